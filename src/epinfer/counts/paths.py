"""Sampled paths of a model's quantities over time, and their bands."""

import html
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from epinfer.results import Fit
from epinfer.results.bands import bands
from epinfer.results.frozen import frozen_arrays, frozen_json
from epinfer.results.pages import reported_folder
from epinfer.results.verdicts import Verdict, as_record, in_lines, verdict_of
from epinfer.series.problem import free_name
from epinfer.tables import write_csv

FORMAT, VERSION = "epinfer-paths", 1


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Paths:
    """Made by `states` and `forecast`. Each path goes with one posterior draw."""

    kind: str
    """Either "states" or "forecast"."""
    time_name: str
    times: np.ndarray
    values: Mapping[str, np.ndarray]
    """Each observed column, state, flow, total and [define] value, shaped (path, time)."""
    parameters: Mapping[str, np.ndarray]
    """The draw behind each path."""
    seed: int
    settings: Mapping[str, Any]
    warnings: tuple[str, ...]
    cautions: tuple[str, ...] = ()
    """Those of the warnings that call for care."""
    failures: tuple[str, ...] = ()
    """Why the paths cannot be trusted. A failure or caution of the fit is one of theirs too."""
    fit: Fit | None = None
    """The fit that the paths come from."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "times", frozen_arrays({"": self.times})[""])
        object.__setattr__(self, "values", frozen_arrays(self.values))
        object.__setattr__(self, "parameters", frozen_arrays(self.parameters))
        object.__setattr__(self, "warnings", (*dict.fromkeys((*self.cautions, *self.warnings)),))
        object.__setattr__(self, "settings", frozen_json(self.settings))

    @property
    def ok(self) -> bool:
        """Whether the paths and the fit behind them passed every check."""
        return not self.failures

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.failures, self.cautions, self.fit is None or self.fit.checked)

    def summary(self) -> pd.DataFrame:
        """A row for each quantity and time: the median, central intervals and mean."""
        return bands(self.time_name, self.times, self.values)

    def samples(self) -> pd.DataFrame:
        """A row for each path and time, with a column for each quantity."""
        paths, rows = next(iter(self.values.values())).shape
        leading = {
            free_name(self.time_name, self.values): np.tile(self.times, paths),
            free_name("path", self.values): np.repeat(np.arange(paths), rows),
        }
        return pd.DataFrame(leading | {name: x.ravel() for name, x in self.values.items()})

    def save(self, path: str | os.PathLike, overwrite: bool = False, report: bool = True) -> None:
        """Write the summary as KIND.csv and the samples as paths.csv, and then report.html."""
        record = {"format": FORMAT, "format_version": VERSION, "kind": self.kind}
        record |= as_record(self) | {"seed": self.seed, "settings": self.settings}
        with reported_folder(self if report else None, path, record, overwrite) as folder:
            write_csv(self.summary(), folder / f"{self.kind}.csv")
            write_csv(self.samples(), folder / "paths.csv")

    def __repr__(self) -> str:
        return "\n".join([self._heading(), *in_lines(self), repr(self._brief())])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(x)}</p>" for x in (self._heading(), *in_lines(self)))
        return notes + self._brief().to_html(index=False, max_rows=40)

    def _heading(self) -> str:
        paths, rows = next(iter(self.values.values())).shape
        return f"{self.kind.capitalize()}: {paths:,} paths over {rows:,} times"

    def _brief(self) -> pd.DataFrame:
        return self.summary().iloc[:, :5]
