"""What a network was trained for: its prior, and the data that it can take."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError
from epinfer.inference.neural.simulator import named_priors
from epinfer.model import Model
from epinfer.results.frozen import frozen_json
from epinfer.series import Counts, Problem, prepare, read_counts, restore
from epinfer.tables import read_table

RETRAIN = "Train a network for this design, or fit without one."
LONGEST_QUOTED = 60


@dataclass(frozen=True, eq=False)
class ArrayDesign:
    """The design of a black box or stored simulations, whose data sets are arrays of one shape."""

    prior: Prior
    shape: tuple[int, ...]
    warnings: tuple[str, ...] = ()

    def split(self, data: Any) -> list[tuple["Design", np.ndarray]]:
        """Return the cells of each data set, with the design under that data set's own labels."""
        return [(self, cells) for cells in _stacked(data, self.shape)]

    def describe_cell(self, index: int) -> str:
        """Name a cell, given its flat index."""
        place = np.unravel_index(index, self.shape or (1,))
        return f"cell [{', '.join(map(str, place))}]"

    def reported(self, values: Columns) -> Columns:
        """Return the values that a fit reports, which are the parameters alone."""
        return values

    def provenance(self, cells: np.ndarray) -> dict[str, Any]:
        """Return the fields of a `Fit` that say what was fitted to what."""
        table = pd.DataFrame(cells.reshape(len(cells) if cells.ndim > 1 else 1, -1))
        return {"model": self.to_json(), "tables": {"data": table.add_prefix("x")}}

    def to_json(self) -> dict[str, Any]:
        """Return the priors and the shape."""
        priors = {name: repr(part) for name, part in self.prior.parts.items()}
        return {"kind": "simulator", "priors": priors, "shape": self.shape}


@dataclass(frozen=True, eq=False)
class CountDesign:
    """The design of a `Model`, whose tables share their times, gaps and covariates."""

    problem: Problem

    @property
    def prior(self) -> Prior:
        return self.problem.parameters.prior

    @property
    def shape(self) -> tuple[int, ...]:
        return self.problem.values.shape

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.problem.warnings

    def split(self, data: Any) -> list[tuple["Design", np.ndarray]]:
        """Return the design and cells of a table, an array of its values, or several of either."""
        if _is_table(data):
            problem = self.prepare(data)
            return [(CountDesign(problem), problem.values)]
        if isinstance(data, list | tuple) and any(map(_is_table, data)):
            return [pair for table in data for pair in self.split(table)]
        return [(self, cells) for cells in _stacked(data, self.shape)]

    def prepare(self, data: Any) -> Problem:
        """Read a table as the one in training was read, unless it comes with its own options."""
        ours = self.problem.counts
        if not isinstance(data, Counts):
            table = read_table(data)
            time = ours.times.name if table.find(ours.times.name) else None
            reading: dict[str, Any] = self.problem.description()["reading"] | dict(ours.options)
            named = reading.pop("columns", {})
            columns = {name: own for name, own in named.items() if table.find(own)}
            data = read_counts(table, time=time, columns=columns, **reading)
        if data.covariates is None:
            data = replace(data, covariates=ours.covariates)
        problem = prepare(self.problem.model, data)
        self.check(problem)
        return problem

    def check(self, other: Problem) -> None:
        """Refuse a problem whose simulations would differ from those in training."""
        ours, name = self.problem, other.counts.table.name
        if difference := _difference(ours.model, other.model):
            raise InputError(f"The network was trained on a model with {difference}. {RETRAIN}")
        if len(other.values) != len(ours.values):
            raise InputError(
                f"The network was trained on {len(ours.values)} rows, and {name} has "
                f"{len(other.values)}. {RETRAIN}"
            )
        for what, mine, theirs in zip(_PARTS, _fingerprint(ours), _fingerprint(other), strict=True):
            if mine.shape != theirs.shape or not np.allclose(mine, theirs, 1e-9, 1e-12, True):
                raise InputError(
                    f"The network was trained on other {what} than {name}'s. {RETRAIN}"
                )

    def describe_cell(self, index: int) -> str:
        """Name a cell by its column and time, given its flat index."""
        row, column = divmod(index, self.shape[1])
        return f"{self.problem.columns[column]} at {self.problem.describe_row(row)}"

    def reported(self, values: Columns) -> Columns:
        """Return the parameters with their derived values."""
        return self.problem.parameters.reported(values)

    def provenance(self, cells: np.ndarray) -> dict[str, Any]:
        """Return the fields of a `Fit` that say what was fitted to what."""
        problem = self.problem.with_values(cells)
        return {"model": problem.description(), "tables": problem.tables()}

    def to_json(self) -> dict[str, Any]:
        """Return the design without the data's values, which a shared network must not reveal."""
        blank = self.problem.with_values(self.problem.values * 0)
        tables = {name: _as_json(table) for name, table in blank.tables().items()}
        return blank.description() | {"tables": tables}


Design = ArrayDesign | CountDesign
_PARTS = ("times", "times", "gaps", "weekdays or covariates", "dates", "dates")


def design_from_json(saved: Mapping[str, Any]) -> Design:
    """Rebuild a design from what its `to_json` gave."""
    if saved["kind"] == "simulator":
        return ArrayDesign(named_priors(saved["priors"]), tuple(saved["shape"]))
    return CountDesign(restore(saved, {name: _as_table(t) for name, t in saved["tables"].items()}))


def _as_json(table: pd.DataFrame) -> dict[str, list]:
    return {name: [None if pd.isna(x) else x for x in table[name]] for name in table}


def _as_table(columns: Mapping[str, list]) -> pd.DataFrame:
    table = pd.DataFrame(columns)
    if isinstance(table.iloc[0, 0], str):
        table.isetitem(0, pd.to_datetime(table.iloc[:, 0], format="ISO8601"))
    return table


def _fingerprint(problem: Problem) -> list[np.ndarray]:
    """Return all that simulations depend on besides the model's text, in the order of `_PARTS`."""
    prior, clock = problem.parameters.prior, problem.clock
    values, density, _ = prior.evaluate(np.zeros((1, len(prior.names))))
    rows = problem.grid.last_ticks[problem.grid.data_rows]
    dated = problem.parameters.complete(values, 1)  # A date among the parameters becomes a t.
    used = clock[:, problem.model.dynamics.clock_in_use]
    return [rows, clock[:, :2], problem.carried, used, dated, density]


def _difference(ours: Model, theirs: Model) -> str | None:
    """Return the first entry that differs. Derived values play no part in simulation."""
    mine, other = (frozen_json(model.to_dict()) for model in (ours, theirs))
    for key in sorted((mine.keys() | other.keys()) - {"derived"}):
        old, new = mine.get(key), other.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            for name in old.keys() & new.keys():
                if _bare(old[name]) != _bare(new[name]):
                    if max(len(str(x[name])) for x in (old, new)) > LONGEST_QUOTED:
                        return f"other {'levels' if key == 'dimensions' else 'values'} of {name}"
                    return f"{name} = {old[name]}, and this one has {new[name]}"
            old, new = list(old), list(new)
        if old != new:
            return f"{key} = {old}, and this one has {new}"
    return None


def _bare(entry: Any) -> Any:
    """Return an entry without the differences that --set brings: spaces, and numbers as text."""
    if isinstance(entry, dict):
        return {key: _bare(x) for key, x in entry.items()}
    try:
        return float(entry)
    except (TypeError, ValueError):
        return "".join(entry.split()) if isinstance(entry, str) else entry


def _is_table(data: Any) -> bool:
    return isinstance(data, Counts | pd.DataFrame | str) or hasattr(data, "__fspath__")


def as_numbers(data: Any, what: str) -> np.ndarray:
    """Return an array of floats, with NaN for whatever pandas or a masked array calls missing."""
    try:
        if isinstance(data, pd.DataFrame | pd.Series):
            return data.to_numpy(float, na_value=np.nan)
        return (
            np.ma.filled(data.astype(float), np.nan)
            if np.ma.isMA(data)
            else np.asarray(data, float)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers ({error}).") from None


def _stacked(data: Any, shape: tuple[int, ...]) -> np.ndarray:
    values = as_numbers(data, "The data")
    wanted, given = ([n for n in sizes if n != 1] for sizes in (shape, values.shape))
    if not values.size or wanted not in (given, given[1:]):
        raise InputError(
            f"The network was trained on data sets of shape {shape}, and was given shape "
            f"{values.shape}. Give one such data set, or several along the first axis."
        )
    if np.isinf(values).any():
        raise InputError("The data hold an infinite value. Write NaN for a missing one.")
    return values.reshape(-1, *shape)
