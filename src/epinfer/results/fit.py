"""The one result type that every method returns."""

import html
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.results.diagnostics import LAYOUT, summarise
from epinfer.results.folders import RECORD, read_record
from epinfer.results.frozen import Frames, frozen_arrays, frozen_json
from epinfer.results.pages import reported_folder
from epinfer.results.versions import installed_versions
from epinfer.tables import write_csv

if TYPE_CHECKING:
    import xarray as xr

_JSON_FIELDS = ("seed", "settings", "versions", "seconds", "log_evidence", "diagnostics", "model")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """Equally weighted posterior draws, with all that is needed to judge and repeat them."""

    posterior: Mapping[str, np.ndarray]
    """Arrays shaped (chain, draw) for scalars and (chain, draw, ...) for vectors."""
    method: str
    seed: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    seconds: Mapping[str, float] = field(default_factory=dict)
    """Time spent on `compile` and on `inference`."""
    sample_stats: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What the sampler recorded at each (chain, draw)."""
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    """Figures that describe the whole run."""
    warnings: tuple[str, ...] = ()
    """Things to know that do not discredit the draws."""
    failures: tuple[str, ...] = ()
    """Diagnostics that failed, each with advice."""
    log_evidence: float | None = None
    model: Mapping[str, Any] = field(default_factory=dict)
    """The description from which the model is rebuilt."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Tables kept in `fit.nc` only, such as the data."""
    outputs: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Tables that are also written as NAME.csv."""
    versions: Mapping[str, str] = field(default_factory=installed_versions)
    """The software that made the draws."""

    def __post_init__(self) -> None:
        for names, freeze in (
            (("posterior", "sample_stats"), frozen_arrays),
            (_JSON_FIELDS, frozen_json),
            (("warnings", "failures"), tuple),
            (("tables", "outputs"), Frames),
        ):
            for name in names:
                object.__setattr__(self, name, freeze(getattr(self, name)))
        self._check()

    def _check(self) -> None:
        arrays = [*self.posterior.items(), *self.sample_stats.items()]
        if not self._scalars or not all(values.size for values in self._scalars.values()):
            raise ValueError("A fit needs (chain, draw) draws of at least one scalar.")
        for name, values in arrays:
            if name in ("chain", "draw"):
                raise InputError(f"'{name}' labels the draws, so it cannot name a parameter.")
            if values.shape[:2] != self._shape or values.dtype.kind not in "biuf":
                raise ValueError(f"'{name}' must hold numbers for {self._shape} chains and draws.")
        for name in (*self.tables, *self.outputs):
            if not re.fullmatch(r"\w[\w-]*", name):
                raise ValueError(f"'{name}' cannot name a table.")
        if {"draws", "summary"} & set(self.outputs):
            raise ValueError("An output cannot be named 'draws' or 'summary'.")

    @property
    def ok(self) -> bool:
        """Whether every diagnostic passed."""
        return not self.failures

    @property
    def draws(self) -> pd.DataFrame:
        """One row per draw: `chain`, `draw`, then each scalar."""
        chain, draw = np.indices(self._shape)
        columns = {"chain": chain, "draw": draw, **self._scalars}
        return pd.DataFrame({name: values.flatten() for name, values in columns.items()})

    def summary(self) -> pd.DataFrame:
        """One row per scalar: location, spread, central 95% interval and convergence."""
        return self._summary.copy()

    def to_arviz(self) -> "xr.DataTree":
        """The `posterior` and `sample_stats` groups, as ArviZ takes them."""
        from epinfer.results import netcdf

        return netcdf.draws_tree(self)

    def save(self, path: str | os.PathLike, overwrite: bool = False, report: bool = True) -> None:
        """Write a folder that `load` reopens, all or nothing, and then add `report.html` to it."""
        from epinfer.results import netcdf

        names = ("method", "warnings", "failures", *_JSON_FIELDS)
        record = {name: getattr(self, name) for name in names}
        run = {"format": netcdf.FORMAT, "format_version": netcdf.VERSION, "ok": self.ok, **record}
        run["warnings"] = self.failures + self.warnings
        with reported_folder(self if report else None, path, run, overwrite) as folder:
            tables = {"draws": self.draws, "summary": self._summary, **self.outputs}
            for name, frame in tables.items():
                write_csv(frame, folder / f"{name}.csv")
            netcdf.write(self, record, folder / "fit.nc")

    @property
    def _scalars(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in self.posterior.items() if values.ndim == 2}

    @property
    def _shape(self) -> tuple[int, ...]:
        return next(iter(self._scalars.values())).shape

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return summarise(self._scalars)

    def _heading(self) -> str:
        chains, draws = self._shape
        counted = f"{draws:,} draws" if chains == 1 else f"{chains} chains of {draws:,} draws"
        return f"Fit by {self.method}: {counted}, seed {self.seed}"

    def _notes(self) -> list[str]:
        return [f"Failed: {text}" for text in self.failures] + [
            f"Warning: {text}" for text in self.warnings
        ]

    def __repr__(self) -> str:
        return "\n".join([self._heading(), self._summary.to_string(**LAYOUT), *self._notes()])

    def _repr_html_(self) -> str:
        heading, *notes = (f"<p>{html.escape(x)}</p>" for x in (self._heading(), *self._notes()))
        return "\n".join([heading, *notes, self._summary.to_html(**LAYOUT)])

    def __reduce__(self) -> tuple:
        # Through the constructor, so that a copy sent to another process is read-only too.
        return partial(Fit, **{f.name: getattr(self, f.name) for f in fields(self)}), ()


def load(path: str | os.PathLike) -> Fit:
    """Reopen a saved fit, from its folder or its `fit.nc`."""
    from epinfer.results import netcdf

    place = Path(path).expanduser()
    file = place / "fit.nc" if place.is_dir() else place
    if not file.exists():
        if (place / RECORD).is_file():
            read_record(place, netcdf.FORMAT, netcdf.VERSION)
        raise InputError(f"There is no saved fit at {place}: {file} does not exist.")
    try:
        return Fit(**netcdf.read(file))
    except InputError:
        raise
    except Exception as error:  # HDF5 reports damage through many kinds of exception.
        raise InputError(f"{file} is damaged, or is not a saved fit ({error}).") from error
