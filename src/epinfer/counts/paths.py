"""Sampled paths of a model's quantities over time, and their bands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from epinfer.counts.quantities import with_totals
from epinfer.distributions.packing import Packer
from epinfer.errors import InputError
from epinfer.results import Fit
from epinfer.results.bands import bands
from epinfer.results.frozen import frozen_array, frozen_arrays
from epinfer.results.result import Result
from epinfer.series.problem import Problem, free_name
from epinfer.system.runtime import whole_number

MOST_PATHS, ENOUGH_PATHS = 1_000_000, 200
USUAL_VALUES, MOST_VALUES = 5_000_000, 500_000_000
"""In all paths together. Past the first, a model with levels has fewer by default."""


def affordable_paths(
    problem: Problem, rows: int, asked: int | None, usual: int, fewest: int = ENOUGH_PATHS
) -> int:
    """Return how many paths of so many rows to draw, and refuse more than memory can hold."""
    each = rows * max(len(problem.model.dynamics.recordable), 1)
    if problem.model.structure.dimensions.declared:
        usual = min(usual, max(USUAL_VALUES // each, fewest))
    paths = usual if asked is None else asked
    if whole_number("draws", paths, most=MOST_PATHS) * each > MOST_VALUES:
        raise InputError(
            f"{paths:,} paths would hold {paths * each:,} values, and the limit is "
            f"{MOST_VALUES:,}. Ask for at most {MOST_VALUES // each:,} with --draws."
        )
    return paths


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Paths(Result):
    """The paths that `states` or `forecast` drew, each of which goes with one posterior draw.

    A failure or caution of their fit is one of theirs too.

    Example:
        >>> ahead = ei.forecast(fit, 3, draws=50, seed=1, progress=False)
        >>> ahead.save("ahead", report=False)
        >>> ei.load("ahead").values["reports"].shape
        (50, 3)
    """

    FORMAT: ClassVar = "epinfer-paths"
    FILE: ClassVar = "paths.nc"
    _RECORDED: ClassVar = ("kind", "time_name", "dims", "summed")

    kind: str
    """Either "states" or "forecast"."""
    time_name: str
    times: np.ndarray
    values: Mapping[str, np.ndarray]
    """Each observed column, state, flow, total and [define] value, shaped (path, time, ...)."""
    dims: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The further dimensions of each value that has any."""
    coords: Mapping[str, ArrayLike] = field(default_factory=dict)
    """The levels of each dimension."""
    summed: Sequence[str] = ()
    """The values whose levels add up to a total: counts, and not rates."""
    parameters: Mapping[str, np.ndarray]
    """The draw behind each path, named as in the fit's `draws`."""
    fit: Fit | None = None
    """The fit that the paths come from."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze(frozen_array, "times")
        self._freeze(frozen_arrays, "values", "coords", "parameters")

    @property
    def checked(self) -> bool:
        """Whether the fit behind the paths has been checked against its data."""
        return self.fit is None or self.fit.checked

    @property
    def scalars(self) -> dict[str, np.ndarray]:
        """The (path, time) values of each level, as in `I[adult]`, and of their total, `I`."""
        return with_totals(self.values, self._packer, self.summed)

    @property
    def headline(self) -> str:
        """The kind of paths and their number, in a line."""
        return f"{self.kind.capitalize()}: {self._count:,} paths over {len(self.times):,} times"

    @property
    def brief(self) -> pd.DataFrame:
        """The summary as far as its 95% interval, with totals in place of their levels."""
        levels = {x for name in self.summed for x in self._packer.names(name)}
        shown = {name: x for name, x in self.scalars.items() if name not in levels}
        return bands(self.time_name, self.times, shown).iloc[:, :5]

    def summary(self) -> pd.DataFrame:
        """Summarise the paths at each time.

        Returns:
            A row for each time and `quantity`, named as in `scalars`: the `median`, the
            bounds of the central 95, 90 and 50% intervals, and the `mean`.

        Example:
            >>> table = ei.forecast(fit, 3, draws=50, seed=1, progress=False).summary()
            >>> len(table[table["quantity"] == "reports"])
            3
        """
        return bands(self.time_name, self.times, self.scalars)

    def samples(self) -> pd.DataFrame:
        """Tabulate every path.

        Returns:
            A row for each time and `path`, with a column for each of `scalars`.

        Example:
            >>> table = ei.forecast(fit, 3, draws=50, seed=1, progress=False).samples()
            >>> table.groupby("path")["reports"].sum().size
            50
        """
        values = self.scalars
        leading = {
            free_name(self.time_name, values): np.tile(self.times, self._count),
            free_name("path", values): np.repeat(np.arange(self._count), len(self.times)),
        }
        return pd.DataFrame(leading | {name: x.ravel() for name, x in values.items()})

    @property
    def _count(self) -> int:
        return len(next(iter(self.values.values())))

    @property
    def _packer(self) -> Packer:
        return Packer(self.dims, self.coords)

    def _csv_tables(self) -> dict[str, pd.DataFrame]:
        return {self.kind: self.summary(), "paths": self.samples()}

    def _stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        from epinfer.results.netcdf import dataset

        each, time = {"path": np.arange(self._count)}, free_name(self.time_name, ["path"])
        record, groups = self.fit._stored() if self.fit else (None, {})
        return self._record() | {"fit": record}, {
            "paths": dataset(self.values, each | {time: self.times}, self._packer),
            "parameters": dataset(self.parameters, each),
            **{f"fit/{path}": group for path, group in groups.items()},
        }

    @classmethod
    def _restored(cls, record: dict[str, Any], groups: dict[str, Any]) -> Self:
        from epinfer.results.netcdf import arrays_of, coords_of

        paths, parameters, fit = groups.pop("paths"), groups.pop("parameters"), record.pop("fit")
        fit_groups = {path.removeprefix("fit/"): group for path, group in groups.items()}
        return cls(
            **record,
            times=paths[next(iter(paths.values())).dims[1]].values,
            values=arrays_of(paths),
            coords=coords_of(paths, record["dims"]),
            parameters=arrays_of(parameters),
            fit=fit and Fit._restored(fit, fit_groups),
        )
