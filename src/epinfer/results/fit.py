"""The one result type that every method returns."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from epinfer.distributions.packing import Packer, by_parameter, parameter_of
from epinfer.errors import InputError
from epinfer.results.diagnostics import summarise
from epinfer.results.frozen import Copies, Frames, FrozenDict, frozen_arrays
from epinfer.results.records import earlier_record
from epinfer.results.result import Result, open_as
from epinfer.results.versions import installed_versions

if TYPE_CHECKING:
    import xarray as xr

LABEL_COLUMNS = ("chain", "draw", ".chain", ".iteration", ".draw")
"""The columns of `draws.csv` that are no parameter."""
INTERRUPTED = "interrupted"
"""The folder, among finished results, for a fit that Ctrl-C cut short."""
MOST_PRINTED = 24
"""An array with more levels is left out of what is printed, as is one by date."""
_DRAWS, _TABLES = ("posterior", "sample_stats"), ("tables", "outputs")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Result):
    """Equally weighted posterior draws, with all that is needed to judge and repeat them.

    Example:
        >>> rho = np.random.default_rng(1).beta(2, 5, size=(4, 100, 2))
        >>> levels = {"dims": {"rho": ["age"]}, "coords": {"age": ["child", "adult"]}}
        >>> own = ei.Fit(posterior={"rho": rho}, method="mine", seed=1, **levels)
        >>> list(own.draws)
        ['chain', 'draw', 'rho[child]', 'rho[adult]']
    """

    FORMAT: ClassVar = "epinfer-fit"
    FILE: ClassVar = "fit.nc"
    _RECORDED: ClassVar = (
        *("passed", "method", "versions", "seconds"),
        *("log_evidence", "diagnostics", "model", "dims"),
    )

    posterior: Mapping[str, np.ndarray]
    """Arrays shaped (chain, draw), and then by any dimensions of their own."""
    dims: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Those dimensions, by array. An array that has none named is kept, but not summarised."""
    coords: Mapping[str, ArrayLike] = field(default_factory=dict)
    """The levels of each dimension."""
    method: str
    seconds: Mapping[str, float] = field(default_factory=dict)
    """Time spent on `compile`, `inference`, `checks` and `states`."""
    sample_stats: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What the sampler recorded at each (chain, draw)."""
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    """Figures that describe the whole run."""
    passed: tuple[str, ...] = ()
    """Checks that passed."""
    log_evidence: float | None = None
    model: Mapping[str, Any] = field(default_factory=dict)
    """The description from which the model is rebuilt."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Tables kept in `fit.nc` only, such as the data."""
    outputs: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Tables that are also written as NAME.csv."""
    datasets: Mapping[str, "xr.Dataset"] = field(default_factory=dict)
    """ArviZ's other groups, such as `observed_data` and `posterior_predictive`."""
    versions: Mapping[str, str] = field(default_factory=installed_versions)
    """The software that made the draws."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze(tuple, "passed")
        self._freeze(frozen_arrays, *_DRAWS, "coords")
        self._freeze(Frames, *_TABLES)
        self._freeze(Copies, "datasets")
        self._check()

    def _check(self) -> None:
        if not self.scalars or not all(values.size for values in self.scalars.values()):
            raise ValueError("A fit needs (chain, draw) draws of at least one scalar.")
        for name, values in (*self.posterior.items(), *self.sample_stats.items()):
            if name in LABEL_COLUMNS:
                raise InputError(f"'{name}' labels the draws, so it cannot name a parameter.")
            if values.shape[:2] != self.shape or values.dtype.kind not in "biuf":
                raise ValueError(f"'{name}' must hold numbers for {self.shape} chains and draws.")
        for name, dims in self.dims.items():
            if not dims or np.ndim(self.posterior.get(name, 0)) != 2 + len(dims):
                raise ValueError(f"'{name}' must be shaped by chain, draw and {list(dims)}.")
        for name in (*self.tables, *self.outputs, *self.datasets):
            if not re.fullmatch(r"\w[\w-]*", name):
                raise ValueError(f"'{name}' cannot name a table.")
        if {"draws", "summary"} & set(self.outputs):
            raise ValueError("An output cannot be named 'draws' or 'summary'.")

    @property
    def checked(self) -> bool:
        """Whether `check_fit` has been run, as it has on whatever `fit` returns."""
        return "checks" in self.seconds

    @property
    def has_chains(self) -> bool:
        """Whether the draws are a Markov chain's, so that R-hat means something."""
        return self.method != "npe" and self.diagnostics.get("route", "pmcmc") == "pmcmc"

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of chains, and of draws in each."""
        return next(iter(self.scalars.values())).shape

    @cached_property
    def scalars(self) -> Mapping[str, np.ndarray]:
        """The (chain, draw) draws of each scalar, and of each level as in `rho[adult]`.

        A level whose draws are all NaN has no estimate, and is left out.
        """
        return FrozenDict(
            (name, x)
            for name, x in Packer(self.dims, self.coords).flatten(self.posterior).items()
            if x.ndim == 2 and (name in self.posterior or not np.isnan(x).all())
        )

    @property
    def draws(self) -> pd.DataFrame:
        """A table with a row for each draw: `chain`, `draw`, then each of `scalars`."""
        chain, draw = np.indices(self.shape)
        columns = {"chain": chain, "draw": draw, **self.scalars}
        return pd.DataFrame({name: values.flatten() for name, values in columns.items()})

    @property
    def headline(self) -> str:
        """The method, the number of draws and the seed, in a line."""
        chains, draws = self.shape
        counted = f"{draws:,} draws" if chains == 1 else f"{chains} chains of {draws:,} draws"
        return f"Fit by {self.method}: {counted}, seed {self.seed}"

    @property
    def brief(self) -> pd.DataFrame:
        """The summary without the arrays that run by date or have over 24 levels."""
        groups, table = by_parameter(self.undated), self.summary()
        long = {name for name in self.dims if len(groups.get(name, ())) > MOST_PRINTED}
        short = [x for x in self.undated if parameter_of(x) not in long]
        return table[table["parameter"].isin(short)] if short else table

    @property
    def undated(self) -> list[str]:
        """The names of `scalars`, without the arrays that run by date."""
        dated = {dim for dim, levels in self.coords.items() if np.asarray(levels).dtype.kind == "M"}
        return [x for x in self.scalars if dated.isdisjoint(self.dims.get(parameter_of(x), ()))]

    def summary(self) -> pd.DataFrame:
        """Summarise each scalar, and each level of an array.

        Returns:
            A row for each `parameter`: its `mean`, `sd` and `median`, its central 95% interval,
            `ess_bulk` and `r_hat`.

        Example:
            >>> beta = fit.summary().set_index("parameter").loc["beta"]
            >>> print(beta["lower_95"] < beta["median"] < beta["upper_95"])
            True
        """
        return self._summary.copy()

    def to_arviz(self) -> "xr.DataTree":
        """Convert the fit for ArviZ, with its dimensions and coordinates.

        Returns:
            The groups `posterior`, `sample_stats` and those of `datasets`, as an xarray
            `DataTree`, or as an `InferenceData` where ArviZ 0.x is installed.

        Example:
            >>> fit.to_arviz()["posterior_predictive"]["reports"].dims
            ('chain', 'draw', 'week')
        """
        import xarray as xr

        tree = xr.DataTree.from_dict(self._arviz_groups())
        if any(found.version.startswith("0.") for found in metadata.distributions(name="arviz")):
            import arviz

            return arviz.from_datatree(tree)
        return tree

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return summarise(self.scalars)

    def _arviz_groups(self) -> dict[str, "xr.Dataset"]:
        from epinfer.results.netcdf import dataset

        leading = dict(zip(("chain", "draw"), map(np.arange, self.shape), strict=True))
        groups = {
            "posterior": dataset(self.posterior, leading, Packer(self.dims, self.coords)),
            "sample_stats": dataset(self.sample_stats, leading),
        }
        return {name: group for name, group in {**groups, **self.datasets}.items() if group}

    def _destination(self, path: str | os.PathLike) -> Path:
        return destination(self, path)

    def _csv_tables(self) -> dict[str, pd.DataFrame]:
        draws = self.draws
        # R's posterior package tells chains apart by these, counted from 1.
        for_r = {".chain": draws["chain"], ".iteration": draws["draw"], ".draw": draws.index}
        draws = draws.assign(**{name: values + 1 for name, values in for_r.items()})
        return {"draws": draws, "summary": self._summary, **self.outputs}

    def _texts(self) -> dict[str, str]:
        return {"model.toml": self.model["text"]} if "text" in self.model else {}

    def _stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        tables = {f"{x}/{name}": frame for x in _TABLES for name, frame in getattr(self, x).items()}
        return self._record(), {**self._arviz_groups(), **tables}

    @classmethod
    def _restored(cls, record: dict[str, Any], groups: dict[str, Any]) -> Self:
        from epinfer.results.netcdf import arrays_of, coords_of

        parts: dict[str, Any] = {"coords": coords_of(groups["posterior"], record.get("dims", {}))}
        parts |= {name: arrays_of(groups.pop(name, None)) for name in _DRAWS}
        for path, group in groups.items():
            holder, _, name = path.rpartition("/")
            parts.setdefault(holder or "datasets", {})[name] = group
        return cls(**record, **parts)


def interrupted(diagnostics: Mapping[str, Any], failures: Iterable[str]) -> bool:
    """Test whether Ctrl-C stopped a fit. Importance sampling says so only in its failure."""
    return diagnostics.get("interrupted", any("was interrupted" in text for text in failures))


def destination(fit: Fit, path: str | os.PathLike) -> Path:
    """Choose where a fit replaces earlier results: one cut short spares any that were not."""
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
    return open_as(Fit, path)
