"""How a study simulates whole outbreaks, and how it scores draws against one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from epinfer import linelist
from epinfer.checks.studies.experiment import Rng, new_seed
from epinfer.distributions.maths import NUMPY
from epinfer.distributions.prior import Columns
from epinfer.linelist import Cases, LineListModel, Outbreak
from epinfer.linelist.data.cases import bounded
from epinfer.linelist.model.delays import law
from epinfer.linelist.simulation import with_all_knots
from epinfer.system.runtime import whole_number

START = date(2020, 1, 1)
LONGEST_OUTBREAK = 1000
GENERATIONS = 5


@dataclass(frozen=True, kw_only=True)
class Design:
    """The settings by which whole outbreaks are simulated and recorded."""

    days: int
    """The cut-off and the span of R's knots. A complete outbreak may run on, at the last R."""
    complete: bool = False
    min_cases: int = 10
    max_cases: int = 60
    window: int = 1
    reports: bool = False
    """Whether cases have report dates, after a delay that is fitted."""

    def __post_init__(self) -> None:
        whole_number("days", self.days)
        whole_number("max_cases", self.max_cases, whole_number("min_cases", self.min_cases))

    @classmethod
    def of(cls, model: LineListModel, values: Mapping[str, float], **given: Any) -> "Design":
        """Make a design, by default with about five generations before its cut-off."""
        prior = model.priors["mu_inc"]
        if not isinstance(prior, float):
            prior = np.median(prior.sample(np.random.default_rng(0), 4000))
        weeks = np.clip(GENERATIONS * np.exp(min(values.get("mu_inc", prior), 9)) / 7, 2, 52)
        return cls(**{"days": 7 * round(weeks), **given})

    def with_knots(self, model: LineListModel) -> LineListModel:
        return with_all_knots(model, START, START + timedelta(days=self.days))

    def run(self, model: LineListModel, values: Mapping[str, Any], rng: Rng) -> Outbreak:
        return linelist.simulate_outbreak(
            replace(model, delays_only=False),
            values,
            days=max(self.days, LONGEST_OUTBREAK) if self.complete else self.days,
            seed=new_seed(rng),
            start=model.knots[0] if model.knots else START,
            max_cases=self.max_cases + self.complete,
            window=self.window,
        )


class Simulated(NamedTuple):
    """A simulated list, with the R that it came from."""

    cases: Cases
    log_r: np.ndarray
    """The truth at each knot."""
    knots: np.ndarray

    @property
    def latest(self) -> int:
        """The knot that closes the list."""
        ends = self.cases.onset[:, 1]
        end = ends[np.isfinite(ends)].max(initial=0) if self.cases.complete else self.cases.cutoff
        return min(int(np.searchsorted(self.knots, end)), len(self.knots) - 1)


def rough_log_likelihood(
    model: LineListModel, values: Columns, data: Simulated, window: int
) -> np.ndarray:
    """Approximate the likelihood, with each time at its window's middle and a crude cut-off."""
    cases, family = data.cases, model.incubation
    given = model.parameters() | {name: x[:, None] for name, x in values.items()}
    mu, sigma, centre = given["mu_inc"], given["sigma_inc"], given["mu_delta"]
    skew = law(family, given, "inc")[3:]
    onset, child = cases.onset.mean(axis=1), np.flatnonzero(cases.candidates)
    source, total = [cases.sources[i][0] for i in child], np.zeros(len(next(iter(values.values()))))
    if bounded(cases.exposure)[child].all():
        infection = cases.exposure[child].mean(axis=1)
        days = np.log(np.maximum(onset[child] - infection, 0.3))
        total += family.log_density(NUMPY, days, mu, np.hypot(sigma, 0.03), *skew).sum(axis=-1)
        gaps, variance = infection - onset[source] - centre, window**2 / 6
    else:
        gaps = onset[child] - onset[source] - centre - np.exp(mu)
        variance = (sigma * np.exp(mu)) ** 2
    variance = variance + given["sigma_delta"] ** 2
    total -= 0.5 * (gaps**2 / variance + np.log(variance)).sum(axis=-1)
    if model.delays_only:
        return total
    knot = np.abs(onset[:, None] - data.knots).argmin(axis=1)
    log_r = values["log_R"][:, knot] if "log_R" in values else given["log_R_init"]
    left = np.log(np.clip(cases.cutoff - onset - centre, 0.3, 1e6))
    mean = np.exp(log_r) * (family.below(NUMPY, left, mu, sigma, *skew) + 0.01)
    k, z = 1 / (given["phi_inv_sqrt"] ** 2 + 1e-6), cases.links
    counts = special.gammaln(k + z) - special.gammaln(k) + z * np.log(mean / (k + mean))
    return total + (counts - k * np.log1p(mean / k)).sum(axis=-1)
