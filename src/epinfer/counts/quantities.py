"""What a run records, under the names that users see: by level, and summed over levels."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from epinfer.distributions.packing import Packer
from epinfer.model import Model
from epinfer.model.graph.nodes import Key
from epinfer.series.problem import free_name


class Quantities:
    """A model's observed columns, states, flows, totals and [define] values.

    A value whose name an observed column has taken is NAME_true.
    """

    def __init__(self, model: Model) -> None:
        structure, dynamics = model.structure, model.dynamics
        self.keys: dict[str, Key] = {}
        for key in dynamics.recorded:
            taken = {*self.keys, *(name for _, name in dynamics.recorded)}
            self.keys[free_name(f"{key[1]}_true", taken) if key[1] in self.keys else key[1]] = key
        dims = {name: dynamics.graph.dims(key) for name, key in self.keys.items()}
        self.packer = structure.dimensions.packer(dims)
        counts = {("drawn", name) for name, x in dynamics.observed.items() if x.discrete}
        people = {("state", name) for name in structure.compartments}
        people |= {("sum", name) for name in structure.flows}
        whole = counts if structure.ode else counts | people
        self.counts = [name for name, key in self.keys.items() if key in whole]
        adding = (
            name for name, key in self.keys.items() if key in counts | people or key[0] == "sum"
        )
        self.summed = [name for name in adding if name in self.packer.dims]
        """Those whose levels add up to something: a sum of rates would mean nothing."""

    def arrays(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Name values whose last axis follows `Dynamics.recordable`, and give them their levels."""
        found, first = {}, 0
        for name in self.keys:
            shape = self.packer.shape(name)
            own = values[..., first : (first := first + int(np.prod(shape)))]
            own = own.reshape(*values.shape[:-1], *shape)
            found[name] = as_integers(own) if name in self.counts else own
        return found

    def fields(self, values: np.ndarray) -> dict[str, Any]:
        """Return the `values`, `dims`, `coords` and `summed` of `Paths`."""
        return {"values": self.arrays(values), **self.packer._asdict(), "summed": self.summed}


def with_totals(
    arrays: Mapping[str, np.ndarray], packer: Packer, summed: Collection[str]
) -> dict[str, np.ndarray]:
    """Split arrays into their levels. Each of `summed` is led by its total, under its own name."""
    found = {}
    for name, values in arrays.items():
        if name in summed:
            found[name] = values.sum(axis=tuple(range(-len(packer.dims[name]), 0)))
        found |= packer.flatten({name: values})
    return found


def as_integers(values: np.ndarray) -> np.ndarray:
    """Convert to integers where that loses nothing, so that a count is not written as 3.0."""
    exact = np.all(values == np.rint(values)) and np.all(np.abs(values) < 2**62)
    return values.astype(np.int64) if exact else values
