"""Named dimensions: their levels, their order, and the names of a value's elements."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from epinfer.distributions.packing import Packer
from epinfer.errors import InputError, suggest

Dims = tuple[str, ...]
"""The dimensions of a value, in the order in which the model declares them."""
Selection = dict[str, int]
"""A position in each of some dimensions."""

WEEKDAY = "weekday"
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def columns_of(dim: str) -> str:
    """Name the second dimension of a matrix over `dim`."""
    return f"{dim}_column"


class Dimensions:
    """A model's dimensions: those that it declares, their matrices' columns, and the weekday."""

    def __init__(self, declared: Mapping[str, Sequence[str]] | None = None) -> None:
        self.declared: Dims = tuple(declared or ())
        self.levels: dict[str, tuple[str, ...]] = {}
        for dim, levels in (declared or {}).items():
            self.levels[dim] = self.levels[columns_of(dim)] = tuple(levels)
        self.levels[WEEKDAY] = WEEKDAYS
        self.rows_of = {columns_of(dim): dim for dim in self.declared}
        """For the second dimension of a matrix, its first."""

    def add(self, dim: str, size: int) -> None:
        """Add a dimension that users do not see, such as the steps of a delay."""
        self.levels[dim] = tuple(map(str, range(size)))

    def ordered(self, dims: Collection[str]) -> Dims:
        return tuple(dim for dim in self.levels if dim in dims) if dims else ()

    def shape(self, dims: Iterable[str]) -> tuple[int, ...]:
        return tuple(len(self.levels[dim]) for dim in dims)

    def size(self, dims: Iterable[str]) -> int:
        return math.prod(self.shape(dims))

    def packer(self, named: Mapping[str, Dims]) -> Packer:
        """Return the packer of values that have these dimensions."""
        dims = {name: own for name, own in named.items() if own}
        return Packer(dims, {dim: self.levels[dim] for own in dims.values() for dim in own})

    def names(self, name: str, dims: Dims) -> list[str]:
        """Name each element of a value, as in `rho[adult]`."""
        return self.packer({name: dims}).names(name)

    def as_written(self, dims: Dims) -> list[str]:
        """Return dimensions as `by` gives them, with a matrix's twice."""
        return [self.rows_of.get(dim, dim) for dim in dims]

    def select(self, labels: Iterable[tuple[str | None, str]], among: Collection[str]) -> Selection:
        """Find labels among some dimensions. Each comes with its dimension, if that is known."""
        found = Selection()
        for named, label in labels:
            open_ = [d for d in self.ordered(among) if d not in found]
            open_ = [d for d in open_ if named in (None, self.rows_of.get(d, d))]
            having = [dim for dim in open_ if label in self.levels[dim]]
            if not having:
                raise InputError(self._not_a_level(label, open_))
            if len({*self.as_written(tuple(having))}) > 1:
                raise InputError(
                    f"'{label}' is a level of both {having[0]} and {having[-1]}. Say which, as in "
                    f'x[{having[0]} == "{label}"].'
                )
            found[having[0]] = self.levels[having[0]].index(label)
        return found

    def _not_a_level(self, label: str, dims: list[str]) -> str:
        if not dims:
            return f"'{label}' cannot be selected, as this value does not have such levels."
        known = [level for dim in dims for level in self.levels[dim]]
        listed = " or ".join(dict.fromkeys(self.as_written(tuple(dims))))
        return f"'{label}' is not a level of {listed}. {suggest(label, known)}"
