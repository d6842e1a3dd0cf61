"""Arrays with named dimensions, and the scalars such as `rho[adult]` that they flatten to."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Packer(NamedTuple):
    """The names of some arrays' last axes. Any earlier axes, such as draws, are left alone."""

    dims: Mapping[str, Sequence[str]]
    """The dimensions of each array that has any."""
    coords: Mapping[str, ArrayLike]
    """The levels of each dimension: text, numbers or dates."""

    @classmethod
    def by_position(cls, shapes: Mapping[str, tuple[int, ...]]) -> "Packer":
        """Make the packer of arrays whose levels have only numbers, counted from 0."""
        dims = {name: [str(size) for size in shape] for name, shape in shapes.items() if shape}
        return cls(dims, {dim: range(int(dim)) for named in dims.values() for dim in named})

    def shape(self, name: str) -> tuple[int, ...]:
        """Return the number of levels along each of an array's dimensions."""
        return tuple(np.size(self.coords[dim]) for dim in self.dims.get(name, ()))

    def names(self, name: str) -> list[str]:
        """Name each element of an array, in C order. A scalar keeps its own name."""
        labels = [_labels(self.coords[dim]) for dim in self.dims.get(name, ())]
        return [f"{name}[{','.join(levels)}]" for levels in product(*labels)] if labels else [name]

    def flatten(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Split each array that has dimensions into its elements."""
        flat: dict[str, np.ndarray] = {}
        for name, values in arrays.items():
            shape, names = self.shape(name), self.names(name)
            if values.shape[values.ndim - len(shape) :] != shape:
                raise ValueError(f"'{name}' is shaped {values.shape}, and has {shape} levels.")
            for label, index in zip(names, np.ndindex(shape), strict=True):
                if label in flat:
                    raise ValueError(f"'{label}' names more than one value.")
                flat[label] = values[(..., *index)]
        return flat

    def gather(self, scalars: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Undo `flatten`. An array takes the place of its first element."""
        owners = {label: name for name in self.dims for label in self.names(name)}
        arrays = {}
        for name in dict.fromkeys(owners.get(label, label) for label in scalars):
            stacked = np.stack([scalars[label] for label in self.names(name)], axis=-1)
            arrays[name] = stacked.reshape(*stacked.shape[:-1], *self.shape(name))
        return arrays

    def fields(self, scalars: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """Gather a sampler's draws into the `posterior`, `dims` and `coords` of a `Fit`."""
        return {"posterior": self.gather(scalars), **self._asdict()}


SCALARS = Packer({}, {})
"""The packer of values that have no dimensions."""


def _labels(levels: ArrayLike) -> list[str]:
    levels = np.asarray(levels)
    dated = levels.dtype.kind == "M"
    return [str(x) for x in (np.datetime_as_string(levels, "auto") if dated else levels)]
