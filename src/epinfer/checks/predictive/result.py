"""The result of a predictive check: data beside simulations, for either kind of model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from epinfer.checks.shown import Shown
from epinfer.results import Fit
from epinfer.results.bands import intervals
from epinfer.results.frozen import Frames

LEVEL = 0.05
STORED = "predictive_"


class Replicated(NamedTuple):
    """Some data and their simulations, along one axis."""

    name: str
    axis: str
    at: np.ndarray
    values: np.ndarray
    """A row for the data and then one for each simulation, with a column for each of `at`."""
    log_likelihood: np.ndarray | None = None
    """The data's, under each simulation's parameters, if they are independent given those."""
    levels: Mapping[str, ArrayLike] = {}
    """The further axes of both, by dimension."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PredictiveCheck(Shown):
    """Data beside simulations, from `prior_predictive` or `posterior_predictive`."""

    kind: str
    """"prior" or "posterior"."""
    seed: int
    warnings: tuple[str, ...]
    tables: Mapping[str, pd.DataFrame]
    replicated: Sequence[Replicated] = ()
    """The values themselves, with NaN for a simulation that was left out."""

    @property
    def bands(self) -> pd.DataFrame:
        """For each `series` and point `at`, the `observed` value and quantiles of simulations."""
        return self.tables["bands"]

    @property
    def series(self) -> tuple[str, ...]:
        return tuple(self.bands["series"].unique())

    @property
    def simulated(self) -> pd.DataFrame:
        """Each statistic, with a row for each simulation."""
        return self.tables["simulated"]

    def summary(self) -> pd.DataFrame:
        """Tabulate each statistic of the data, and its range in the simulations.

        Returns:
            A table with each one's two-sided `p_value`. It is `surprising` if that is under 5%
            divided by the number of statistics.

        Example:
            >>> ei.posterior_predictive(fit, n=500, seed=1).summary()["statistic"][0]
            'reports: total'
        """
        return self.tables["summary"]

    @property
    def ok(self) -> bool:
        """Whether no statistic of the data is surprising."""
        return not self.summary()["surprising"].any()

    @property
    def gross(self) -> bool:
        """Whether a statistic lies twice as far from the simulations' median as any of them do."""
        table = self.summary().set_index("statistic")
        reach = (self.simulated - table["median"]).abs().max()
        # Whole numbers that never varied may yet be out by one or two.
        reach += (self.simulated.fillna(0) % 1 == 0).all()
        beyond = (table["observed"] - table["median"]).abs() > 2 * reach
        return bool((beyond & table["surprising"] & (reach > 0)).any())

    def stored(self) -> dict[str, pd.DataFrame]:
        """Return the tables, under the names by which a fit keeps them."""
        return {STORED + name: table for name, table in self.tables.items()}

    @property
    def verdict(self) -> str:
        table = self.summary()
        if table["observed"].isna().all():
            return "No data were given. Judge whether the simulations are plausible."
        if self.ok:
            return f"The data look like the simulations, by all {len(table)} statistics."
        odd = "; ".join(
            f"{row.statistic} is {'higher' if row.observed > row.median else 'lower'}"
            for row in table[table["surprising"]].itertuples()
        )
        blame = "The priors or the model" if self.kind == "prior" else "The model"
        return f"{blame} may be wrong. In the data, {odd} than in nearly all simulations."

    def _paragraphs(self) -> list[str]:
        count = len(self.simulated)
        heading = f"{self.kind.title()} predictive check: {count:,} simulations, seed {self.seed}"
        return [heading, self.verdict, *(f"Note: {text}" for text in self.warnings)]


def stored_check(fit: Fit) -> PredictiveCheck | None:
    """Return the posterior predictive check that was made with a fit, if one was."""
    names = [name for name in fit.tables if name.startswith(STORED)]
    tables = Frames({name.removeprefix(STORED): fit.tables[name] for name in names})
    check = PredictiveCheck(kind="posterior", seed=fit.seed, warnings=(), tables=tables)
    return check if names else None


def judge(
    kind: str,
    series: Sequence[Replicated],
    statistics: Mapping[str, np.ndarray],
    seed: int,
    notes: Sequence[str],
    replicated: Sequence[Replicated] = (),
    p_values: Mapping[str, float] | None = None,
) -> PredictiveCheck:
    """Place each statistic's first value, the data's, among the rest. NaN is undefined.

    `p_values` are for statistics that were picked out of many.
    """
    defined = {name: x for name, x in statistics.items() if not np.isnan(x[1:]).all()}
    summary = pd.DataFrame([_placed(name, x[0], x[1:]) for name, x in defined.items()])
    summary["p_value"] = summary["statistic"].map(p_values or {}).fillna(summary["p_value"])
    summary["surprising"] = summary["p_value"] < LEVEL / len(summary)
    simulated = pd.DataFrame({name: x[1:] for name, x in defined.items()})
    if 2 / (len(simulated) + 1) >= LEVEL / len(summary):
        notes = [*notes, "With so few simulations, no statistic can count as surprising."]
    tables = {"bands": pd.concat(map(_band, series)), "summary": summary, "simulated": simulated}
    return PredictiveCheck(
        kind=kind, seed=seed, warnings=tuple(notes), tables=Frames(tables), replicated=replicated
    )


def _placed(name: str, observed: float, simulated: np.ndarray) -> dict[str, object]:
    simulated = simulated[~np.isnan(simulated)]
    as_far = min(np.sum(simulated <= observed), np.sum(simulated >= observed))
    p_value = min(2 * (as_far + 1) / (len(simulated) + 1), 1.0)
    median, lower, upper = np.quantile(simulated, [0.5, 0.025, 0.975])
    figures = {"observed": observed, "median": median, "lower_95": lower, "upper_95": upper}
    return {"statistic": name, **figures, "p_value": np.nan if np.isnan(observed) else p_value}


def _band(series: Replicated) -> pd.DataFrame:
    labels = {"series": series.name, "axis": series.axis, "at": series.at}
    bands = intervals(series.values[1:], (50, 95))
    return pd.DataFrame(labels | {"observed": series.values[0]} | bands)
