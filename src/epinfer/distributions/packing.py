"""Arrays with named dimensions, and the scalars such as `rho[adult]` that they flatten to."""

from collections.abc import Iterable, Mapping, Sequence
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


def parameter_of(element: str) -> str:
    """Return the name of an element's array: `rho` for `rho[adult]`."""
    return element.partition("[")[0]


def label_of(element: str) -> str:
    """Return the labels in an element's name: `adult` for `rho[adult]`."""
    return element.partition("[")[2].removesuffix("]")


def by_parameter(elements: Iterable[str]) -> dict[str, list[str]]:
    """Group the names of elements by their arrays'. A scalar is a group of its own."""
    found: dict[str, list[str]] = {}
    for element in elements:
        found.setdefault(parameter_of(element), []).append(element)
    return found


def levels_in(elements: Iterable[str]) -> dict[str, list[str]]:
    """Group the names of levels by their arrays', leaving out scalars and totals."""
    return by_parameter(element for element in elements if "[" in element)


def in_brief(elements: Iterable[str]) -> list[str]:
    """Shorten names for a sentence, by counting the levels of an array that has over three."""
    found = []
    for name, own in by_parameter(elements).items():
        found += own if len(own) <= 3 else [f"{name} ({len(own):,} levels)"]
    return found


def by_label(given: Mapping[str, Any]) -> dict[str, Any]:
    """Name the levels of values that come in a dict by label. One that is named already wins."""
    found: dict[str, Any] = {}
    for name, value in given.items():
        if isinstance(value, Mapping):
            named = {f"{name}[{','.join(map(str, np.ravel(k)))}]": x for k, x in value.items()}
            found = named | found
        else:
            found[name] = value
    return found


def for_each_level(given: Mapping[str, Any], elements: Iterable[str]) -> dict[str, Any]:
    """Give the value of `rho` to each of its elements that has none of its own."""
    groups, found = by_parameter(elements), dict[str, Any]()
    for name in given:
        found |= {x: given.get(x, given[name]) for x in groups.get(name, [name])}
    return found


def _labels(levels: ArrayLike) -> list[str]:
    levels = np.asarray(levels)
    dated = levels.dtype.kind == "M"
    return [str(x) for x in (np.datetime_as_string(levels, "auto") if dated else levels)]
