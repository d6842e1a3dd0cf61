"""The result of refitting data simulated at a known truth."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from epinfer.checks.studies.study import LINES, Study
from epinfer.checks.studies.uniformity import binomial_interval
from epinfer.distributions.packing import in_brief
from epinfer.errors import InputError

BARELY_INFORMED = 0.5
"""A contraction below this leaves an interval over 70% as wide as the prior's."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Recovery(Study):
    """The result of `recover`: how posteriors stood against the truth that their data came from.

    A right posterior covers 95% of the time on average over the prior, and at any one truth may
    cover more or less. So low coverage is reported, and only a failed refit fails the study.
    """

    kind, title = "recover", "Recovery by"
    files = ("coverage.csv", "recovery.csv", "refits.csv", LINES)

    @property
    def truth(self) -> Mapping[str, float]:
        return self.settings["truth"]

    @property
    def coverage(self) -> pd.DataFrame:
        """For each replicate and quantity, the 95% interval and whether it `covered` the truth.

        These are empty for a failed refit.
        """
        table = self._measures
        # A quantity that follows from fixed values may differ from its truth by rounding alone.
        slack = 1e-12 * table["truth"].abs()
        covered = table["truth"].between(table["lower_95"] - slack, table["upper_95"] + slack)
        return table[["replicate", "parameter", "truth", "lower_95", "upper_95"]].assign(
            covered=covered.astype("boolean").mask(table["median"].isna()),
            **table[["median", "mean", "sd", "contraction"]],
        )

    def summary(self) -> pd.DataFrame:
        """Tabulate how well each quantity was recovered.

        Returns:
            Averages over the refits, and coverage with its 95% interval.

        Example:
            >>> study = ei.recover(network, truth={"beta": 2}, replicates=2, progress=False)
            >>> float(study.summary()["truth"][0])
            2.0
        """
        return self._summary.copy()

    def draws(self, replicate: int = 0) -> pd.DataFrame:
        """Return one refit's posterior draws.

        Args:
            replicate: One of the first five, which keep theirs.

        Returns:
            Up to 1,000 draws.

        Example:
            >>> study = ei.recover(network, truth={"beta": 2}, replicates=2, progress=False)
            >>> len(study.draws(0))
            1000
        """
        kept = {one.number: one.draws for one in self.replicates if one.draws}
        if replicate not in kept:
            raise InputError(f"Replicate {replicate} has no draws. These do: {list(kept)}.")
        return pd.DataFrame(dict(kept[replicate]))

    @property
    def verdict(self) -> str:
        table, n = self._summary, len(self.replicates) - self.failed_refits
        if not n:
            return "Not checked: no refit gave draws."
        if n == 1:
            missed = ", ".join(table.loc[table["coverage"] == 0, "parameter"])
            held = f"{int(table['coverage'].sum())} of {len(table)} 95% intervals hold the truth"
            return f"{held}; not those of {missed}." if missed else f"{held}."
        covered = (table["coverage"].fillna(1) * table["refits"]).round()
        low = table[special.bdtr(covered, table["refits"], 0.95) < 0.05 / len(table)]
        if low.empty:
            return "No quantity's coverage is clearly below 95%."
        listed = ", ".join(f"{row.parameter} ({row.coverage:.0%})" for row in low.itertuples())
        return (
            f"Coverage is below 95% for {listed}. At one truth, the prior's pull can cause that; "
            "sbc tests the method itself."
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        table, found = self._summary, []
        if weak := ", ".join(in_brief(table.loc[table["barely_informed"], "parameter"])):
            found.append(f"The data barely inform {weak}, so coverage there reflects the prior.")
        if drawn := ", ".join(in_brief(self.settings["drawn"])):
            found.append(f"No truth was given for {drawn}: each replicate draws it from the prior.")
        if self.share_rejected:
            found.append("At a fixed truth, rejecting simulations distorts bias and coverage.")
        return (*super().warnings, *found)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        table = self.coverage
        table["error"] = table["median"] - table["truth"]
        table["width"] = table["upper_95"] - table["lower_95"]
        groups = table.groupby("parameter", sort=False)
        covered, refits = groups["covered"].sum().astype(float), groups["covered"].count()
        lower, upper = binomial_interval(covered.to_numpy(), refits.to_numpy(float))
        contraction = groups["contraction"].mean()
        columns = {
            "truth": groups["truth"].first().where(groups["truth"].nunique() == 1),
            "median": groups["median"].mean(),
            # A few intervals of a heavy-tailed quantity, such as k, would swamp a mean.
            **{name: groups[name].median() for name in ("lower_95", "upper_95")},
            "bias": groups["error"].mean(),
            "bias_se": groups["error"].sem(),
            "width": groups["width"].median(),
            "coverage": covered / refits.astype(float).replace(0, np.nan),
            "coverage_lower": lower,
            "coverage_upper": upper,
            "contraction": contraction,
            "barely_informed": contraction < BARELY_INFORMED,
            "refits": refits.astype(int),
        }
        return pd.DataFrame(columns).reset_index()

    def _table(self) -> pd.DataFrame:
        table = self._summary
        informed = np.select(
            [table["barely_informed"], table["contraction"].notna()], ["barely", "yes"], ""
        )
        if len(self.replicates) == 1:
            shown = table[["parameter", "truth", "median", "lower_95", "upper_95"]]
            return shown.assign(covered=table["coverage"] == 1, informed=informed)
        shares = table[["coverage", "coverage_lower", "coverage_upper"]].itertuples(index=False)
        return table[["parameter", "truth", "median", "bias", "width"]].assign(
            coverage=["" if np.isnan(x) else f"{x:.0%} ({a:.0%} to {b:.0%})" for x, a, b in shares],
            contraction=table["contraction"].round(2),
            informed=informed,
        )

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"coverage.csv": self.coverage, "recovery.csv": self._summary}
