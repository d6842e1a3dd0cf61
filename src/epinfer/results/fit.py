"""The one result type that every method returns."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.results.diagnostics import summarise
from epinfer.results.display import as_html, as_text
from epinfer.results.frozen import Frames, frozen_arrays, frozen_json
from epinfer.results.pages import reported_folder
from epinfer.results.records import RECORD, earlier_record, read_record, reading
from epinfer.results.verdicts import Verdict, as_record, verdict_of
from epinfer.results.versions import installed_versions
from epinfer.tables import write_csv

_JSON_FIELDS = ("seed", "settings", "versions", "seconds", "log_evidence", "diagnostics", "model")
_FINDINGS = ("failures", "cautions", "warnings", "passed")
LABEL_COLUMNS = ("chain", "draw", ".chain", ".iteration", ".draw")
"""The columns of `draws.csv` that are no parameter."""
INTERRUPTED = "interrupted"
"""The folder, among finished results, for a fit that Ctrl-C cut short."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """Equally weighted posterior draws, with all that is needed to judge and repeat them."""

    posterior: Mapping[str, np.ndarray]
    """Arrays shaped (chain, draw) for scalars and (chain, draw, ...) for vectors."""
    method: str
    seed: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    seconds: Mapping[str, float] = field(default_factory=dict)
    """Time spent on `compile`, `inference` and `checks`."""
    sample_stats: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What the sampler recorded at each (chain, draw)."""
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    """Figures that describe the whole run."""
    warnings: tuple[str, ...] = ()
    """Things to know that do not discredit the draws."""
    cautions: tuple[str, ...] = ()
    """Those of the warnings that call for care in using the result."""
    failures: tuple[str, ...] = ()
    """Checks that failed, each with advice."""
    passed: tuple[str, ...] = ()
    """Checks that passed."""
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
        object.__setattr__(self, "warnings", dict.fromkeys((*self.cautions, *self.warnings)))
        for names, freeze in (
            (("posterior", "sample_stats"), frozen_arrays),
            (_JSON_FIELDS, frozen_json),
            (_FINDINGS, tuple),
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
            if name in LABEL_COLUMNS:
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
        """Whether no check failed."""
        return not self.failures

    @property
    def checked(self) -> bool:
        """Whether `check_fit` has been run, as it has on whatever `fit` returns."""
        return "checks" in self.seconds

    @property
    def verdict(self) -> Verdict:
        """One of "failed", "unchecked", "caution" and "passed"."""
        return verdict_of(self.failures, self.cautions, self.checked)

    @property
    def has_chains(self) -> bool:
        """Whether the draws are a Markov chain's, so that R-hat means something."""
        return self.method != "npe" and self.diagnostics.get("route", "pmcmc") == "pmcmc"

    @property
    def draws(self) -> pd.DataFrame:
        """One row per draw: `chain`, `draw`, then each scalar."""
        chain, draw = np.indices(self._shape)
        columns = {"chain": chain, "draw": draw, **self._scalars}
        return pd.DataFrame({name: values.flatten() for name, values in columns.items()})

    def summary(self) -> pd.DataFrame:
        """One row per scalar: location, spread, central 95% interval and convergence."""
        return self._summary.copy()

    def to_arviz(self) -> Any:
        """The `posterior` and `sample_stats` groups, as ArviZ takes them.

        That is an xarray `DataTree`, or an `InferenceData` where ArviZ 0.x is installed.
        """
        from epinfer.results import netcdf

        tree = netcdf.draws_tree(self)
        if any(found.version.startswith("0.") for found in metadata.distributions(name="arviz")):
            import arviz

            return arviz.from_datatree(tree)
        return tree

    def save(self, path: str | os.PathLike, overwrite: bool = False, report: bool = True) -> None:
        """Write a folder that `load` reopens, all or nothing, and then add `report.html` to it.

        A fit that Ctrl-C cut short goes in the subfolder `interrupted` of any finished results.
        """
        from epinfer.results import netcdf

        path = destination(self, path) if overwrite else path
        record = {name: getattr(self, name) for name in (*_FINDINGS, "method", *_JSON_FIELDS)}
        run = {"format": netcdf.FORMAT, "format_version": netcdf.VERSION}
        run |= as_record(self) | {name: x for name, x in record.items() if name != "warnings"}
        with reported_folder(self if report else None, path, run, overwrite) as folder:
            tables = {
                "draws": _numbered_for_r(self.draws),
                "summary": self._summary,
                **self.outputs,
            }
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

    def __repr__(self) -> str:
        return as_text(self._heading(), self, self._summary)

    def _repr_html_(self) -> str:
        return as_html(self._heading(), self, self._summary)

    def __reduce__(self) -> tuple:
        # Through the constructor, so that a copy sent to another process is read-only too.
        return partial(Fit, **{f.name: getattr(self, f.name) for f in fields(self)}), ()


def _numbered_for_r(draws: pd.DataFrame) -> pd.DataFrame:
    """With the columns by which R's posterior package tells chains apart, counted from 1."""
    numbers = {".chain": draws["chain"], ".iteration": draws["draw"], ".draw": draws.index}
    return draws.assign(**{name: values + 1 for name, values in numbers.items()})


def interrupted(diagnostics: Mapping[str, Any], failures: Iterable[str]) -> bool:
    """Whether Ctrl-C stopped a fit. Importance sampling says so only in its failure."""
    return diagnostics.get("interrupted", any("was interrupted" in text for text in failures))


def destination(fit: Fit, path: str | os.PathLike) -> Path:
    """Where a fit replaces earlier results: one that was cut short spares any that were not."""
    folder = Path(path).expanduser()
    if fit.ok or not interrupted(fit.diagnostics, fit.failures):
        return folder
    earlier = earlier_record(folder)
    failures = earlier.get("failures")
    if not earlier or (failures and interrupted(earlier.get("diagnostics") or {}, failures)):
        return folder
    aside = destination(fit, folder / INTERRUPTED)
    logging.getLogger("epinfer").warning(
        "The earlier results in %s are kept. The interrupted fit goes in %s.", folder, aside
    )
    return aside


def load(path: str | os.PathLike) -> Fit:
    """Reopen a saved fit, from its folder or its `fit.nc`."""
    from epinfer.results import netcdf

    place = Path(path).expanduser()
    file = place / "fit.nc" if place.is_dir() else place
    if not file.exists():
        if (place / RECORD).is_file():
            read_record(place, netcdf.FORMAT, netcdf.VERSION)
        raise InputError(f"There is no saved fit at {place}: {file} does not exist.")
    with reading(file, f"{file} is damaged, or is not a saved fit") as content:
        return Fit(**netcdf.read(content, file))
