"""The result of simulation-based calibration, and its verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from epinfer.checks.studies import uniformity
from epinfer.checks.studies.replicate import FEW_DRAWS
from epinfer.checks.studies.study import LINES, Study
from epinfer.distributions.packing import in_brief
from epinfer.errors import InputError, listed, suggest

MOST_TOLD = 8
FEW_REPLICATES = 200
COVERAGES = (0.5, 0.9, 0.95)
_EXPLANATIONS = {
    "too narrow": "too narrow, so its intervals miss the truth too often",
    "too wide": "too wide, so it claims less than the data tell",
    "biased low": "biased low",
    "biased high": "biased high",
    "misshapen": "of the wrong shape",
}
_OF_SCORES = {"biased low": "ignores data", "biased high": "overfits"}
_SCORE_EXPLANATIONS = {
    "ignores data": "explain the data worse than the truth does: the posterior is too wide or "
    "misplaced, or ignores some of the data",
    "overfits": "explain the data better than the truth does: the posterior is too narrow",
    "misshapen": "explain some data sets too well or too badly",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Calibration(Study):
    """The result of `sbc`: where truths from the prior ranked among the draws of their refits."""

    kind, title = "sbc", "Calibration of"
    files = ("ranks.csv", "sbc.csv", "refits.csv", LINES)

    @property
    def passed(self) -> bool:
        """The verdict: every quantity's ranks are uniform, and the refits worked."""
        return self.ok

    @property
    def level(self) -> float:
        """The chance that a right method fails."""
        return self.settings["level"]

    @property
    def p_value(self) -> float:
        """The smallest of the quantities', corrected for their number."""
        return float(self._summary["p_value"].min())

    @property
    def ranks(self) -> pd.DataFrame:
        """For each replicate and quantity, the truth's `rank` from 0 to `draws`.

        A failed refit has no rank and 0 draws.
        """
        table = self._measures[["replicate", "parameter", "rank", "draws", "position"]]
        return table.fillna({"draws": 0}).astype({"rank": "Int64", "draws": int})

    def summary(self) -> pd.DataFrame:
        """Tabulate the tests.

        Returns:
            Each quantity's p-value and its meaning, interval coverage and contraction.

        Example:
            >>> study = ei.sbc(network, replicates=5, seed=1, progress=False)
            >>> list(study.summary()["parameter"])
            ['beta', 'gamma', 'R0', 'log_likelihood']
        """
        return self._summary.copy()

    def positions(self, quantity: str) -> np.ndarray:
        """Scale the ranks to [0, 1], where a right method's are uniform.

        Args:
            quantity: One of `quantities`.

        Returns:
            A position for each replicate that gave draws.

        Example:
            >>> study = ei.sbc(network, replicates=5, seed=1, progress=False)
            >>> study.positions("beta").shape
            (5,)
        """
        return self._column(quantity, "position")

    def ecdf(self, quantity: str) -> pd.DataFrame:
        """Set the ECDF of `positions` against the band that gives the verdict.

        Args:
            quantity: One of `quantities`.

        Returns:
            At each `position`, the `difference` from uniform, and its `lower` and `upper` limits.

        Example:
            >>> study = ei.sbc(network, replicates=5, seed=1, progress=False)
            >>> len(study.ecdf("beta"))
            99
        """
        values, grid = self.positions(quantity), uniformity.GRID
        n = max(len(values), 1)
        lower, upper = uniformity.band(n, self.level / len(self.quantities))
        curves = {"difference": uniformity.counts_below(values), "lower": lower, "upper": upper}
        return pd.DataFrame({"position": grid} | {k: x / n - grid for k, x in curves.items()})

    def coverage(self, levels: Iterable[float] = COVERAGES) -> pd.DataFrame:
        """Count how often central intervals held the truth.

        Args:
            levels: The intervals' probabilities.

        Returns:
            Each quantity's `coverage` at each level, with a 95% interval for it.

        Example:
            >>> study = ei.sbc(network, replicates=5, seed=1, progress=False)
            >>> list(study.coverage([0.8])["refits"])
            [5, 5, 5]
        """
        levels = list(levels)
        found = [
            (name, level, np.sum(np.abs(shares - 0.5) <= level / 2), len(shares))
            for name in self.quantities
            if len(shares := self._column(name, "share_below"))
            for level in levels
        ]
        table = pd.DataFrame(found, columns=["parameter", "level", "covered", "refits"])
        covered, refits = table["covered"].to_numpy(float), table["refits"].to_numpy(float)
        lower, upper = uniformity.binomial_interval(covered, refits)
        return table.assign(coverage=covered / refits, lower_95=lower, upper_95=upper)

    @property
    def verdict(self) -> str:
        if self._miscalibration:
            return f"Not calibrated. {self._miscalibration}"
        ranks = f"the ranks of all {len(self.quantities)} quantities look uniform"
        if self.failed_refits == len(self.replicates):
            return "Not checked: no refit gave draws."
        if self.failures:
            return f"Not passed, as refits failed, though {ranks} (p = {self.p_value:.2g})."
        return f"Passed: {ranks} (p = {self.p_value:.2g}, corrected for their number)."

    @property
    def failures(self) -> tuple[str, ...]:
        return (*filter(None, [self._miscalibration]), *super().failures)

    @property
    def warnings(self) -> tuple[str, ...]:
        found = []
        if len(self.replicates) < FEW_REPLICATES and not self._miscalibration:
            found.append(f"Under {FEW_REPLICATES} replicates, only a large fault would show.")
        fewest = self._measures.groupby("replicate")["draws"].min()
        if (few := int((fewest < FEW_DRAWS).sum())) > len(self.replicates) / 20:
            found.append(
                f"{self._some(few)} gave under {FEW_DRAWS} effective draws, which blunts the test."
            )
        return (*found, *super().warnings)

    def _column(self, quantity: str, figure: str) -> np.ndarray:
        if quantity not in self.quantities:
            raise InputError(f"The study has no '{quantity}'. {suggest(quantity, self.quantities)}")
        table = self._measures
        return table.loc[table["parameter"] == quantity, figure].dropna().to_numpy(copy=True)

    def _is_score(self, quantity: str) -> bool:
        return len(self._column(quantity, "share_below")) == 0

    @cached_property
    def _summary(self) -> pd.DataFrame:
        table = pd.DataFrame([self._test(name) for name in self.quantities])
        for level, part in self.coverage().groupby("level"):
            shares = part.set_index("parameter")["coverage"]
            table[f"coverage_{100 * level:.0f}"] = table["parameter"].map(shares)
        contraction = self._measures.groupby("parameter")["contraction"].mean()
        return table.assign(contraction=table["parameter"].map(contraction))

    def _test(self, name: str) -> dict[str, object]:
        values = self.positions(name)
        alone = uniformity.p_value(values)
        corrected = float(np.minimum(alone * len(self.quantities), 1))
        meaning = _meaning(values) if corrected < self.level else None
        if meaning and self._is_score(name):
            meaning = _OF_SCORES.get(meaning, "misshapen")
        found = {"p_value": corrected, "passed": corrected >= self.level, "meaning": meaning or ""}
        return {"parameter": name, **found, "p_uncorrected": alone}

    @cached_property
    def _miscalibration(self) -> str:
        faults = self._summary[self._summary["meaning"] != ""]
        told = faults.nsmallest(MOST_TOLD, "p_value").sort_index()
        rest = in_brief(faults["parameter"].drop(told.index))
        return " ".join(
            f"By {name}, draws {_SCORE_EXPLANATIONS[meaning]} (p = {p:.1g})."
            if self._is_score(name)
            else f"The posterior of {name} is {_EXPLANATIONS[meaning]} (p = {p:.1g})."
            for name, p, _, meaning, *_ in told.itertuples(index=False)
        ) + f" The test also fails for {listed(rest)}." * bool(rest)

    def _table(self) -> pd.DataFrame:
        return self._summary.drop(columns="p_uncorrected")

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"ranks.csv": self.ranks, "sbc.csv": self._summary}


def _meaning(positions: np.ndarray) -> str:
    """Name the location's fault or the spread's, whichever is more standard errors out."""
    n = len(positions)
    location = (positions.mean() - 0.5) * np.sqrt(12 * n)
    spread = (np.abs(positions - 0.5).mean() - 0.25) * np.sqrt(48 * n)
    if abs(location) >= max(abs(spread), 2):
        return "biased low" if location > 0 else "biased high"
    ends = np.mean(np.abs(positions - 0.5) > 0.45)
    # A posterior with thin tails can have the right spread and still miss the truth too often.
    spread = max(spread, (ends - 0.1) * np.sqrt(n / 0.09), key=abs)
    if abs(spread) >= 2:
        return "too narrow" if spread > 0 else "too wide"
    return "misshapen"
