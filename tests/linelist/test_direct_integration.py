"""The density, integrated over its latent coordinates, against the formula integrated over days.

The reference below shares no code with the package. It sums over every assignment of sources, at
quasi-random times, with SciPy's distributions and a fine midpoint rule inside.
"""

import itertools
import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
import pytest
from linelist.skewed import Skewed, clock
from scipy import optimize, special, stats

from epinfer.distributions import NUMPY, Uniform
from epinfer.linelist import LineListModel, read_linelist
from epinfer.linelist.density import coordinates
from epinfer.linelist.density.posterior import LineListDensity
from epinfer.linelist.density.problem import prepare

REPEATS, POINTS = 8, 2**11
GRID = np.linspace(0, 80, 8001)
TRUTH = {"mu_inc": 1.4, "sigma_inc": 0.45, "mu_delta": -0.5, "sigma_delta": 2.5, "log_R_init": 0.4}
TRUTH |= {"sigma_rw": 0.6, "phi_inv_sqrt": 0.9, "q": 0.7, "mu_rep": 0.6, "sigma_rep": 0.7}
TRUTH |= {"skew_inc": -0.5, "skew_delta": 0.4, "skew_rep": -0.6, "sigma_rep_rw": 0.8}
PLAIN = dict.fromkeys(("skew_inc", "skew_delta", "skew_rep", "sigma_rep_rw"), 0)
KNOTS = [0, 4, 8, 10]


class Case(NamedTuple):
    """Days are whole numbers, and a range includes its last day."""

    onset: int | None
    exposure: tuple = (None, None)
    sources: tuple = ()
    report: int | None = None
    untraced: bool = False
    offspring: int | None = None


@dataclass
class Setup:
    cases: list
    as_of: int | None = None
    model: dict = field(default_factory=dict)
    values: dict = field(default_factory=dict)


CHAIN = [Case(3), Case(4, (1, 4), (0,)), Case(8, (2, 9), (1,))]
SETUPS = {
    "overlapping windows": Setup(CHAIN, model={"rt": "walk"}, values=PLAIN),
    "as of a date": Setup(CHAIN, 9),
    "ill before the source, no windows": Setup(
        [Case(5), Case(4, sources=(0,)), Case(7, sources=(1,))]
    ),
    "exposed on the day of onset": Setup([Case(2, (2, 2)), Case(5, (2, 3), (0,))]),
    "missing onset, stated counts": Setup(
        [
            Case(2, offspring=3),
            Case(None, (1, 2), (0,), offspring=0),
            Case(9, (5, 6), (1,), offspring=2),
        ]
    ),
    "shared candidates": Setup(
        [Case(2), Case(4, (0, 2), (0,)), Case(7, (1, 5), (0, 1)), Case(9, sources=(0, 1, 2))], 10
    ),
    "source of uncertain source": Setup(
        [Case(2), Case(4, (-1, 3)), Case(6, sources=(0, 1)), Case(6, (1, 4), (2,))]
    ),
    "unsourced and untraced": Setup(
        [
            Case(2, (-4, 0)),
            Case(6, (1, None), untraced=True),
            Case(7, (None, 5)),
            Case(8, (4, 4), (0,)),
        ],
        8,
        {"incubation": "weibull"},
    ),
    "report dates": Setup(
        [Case(2, report=5), Case(None, (1, 3), (0,), 8), Case(6, (0, 3), report=6)], 9
    ),
    "known report delay": Setup(
        CHAIN, 9, {"report_delay": "Gamma(shape=2, scale=1.5)", "incubation": "gamma"}
    ),
    "delays only, little seen": Setup(
        CHAIN, 8, {"delays_only": True}, {"mu_inc": 2.8, "sigma_inc": 0.5, "sigma_delta": 1.0}
    ),
}


def iso(day):
    return None if day is None else str(np.datetime64("2024-03-01") + np.timedelta64(day, "D"))


def table(cases):
    rows = [
        {
            "id": str(i),
            "onset": iso(case.onset),
            "exposure_lower": iso(case.exposure[0]),
            "exposure_upper": iso(case.exposure[1]),
            "source": "/".join(map(str, case.sources)) or ("unknown" if case.untraced else "index"),
            "report": iso(case.report),
            "offspring": case.offspring,
        }
        for i, case in enumerate(cases)
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def with_log_moments(family, mu, sigma, skew):
    if family == "gamma":
        shape = optimize.brentq(lambda a: special.polygamma(1, a) - sigma**2, 0.01, 1e4)
        return stats.gamma(shape, scale=math.exp(mu - special.digamma(shape)))
    if family == "weibull":
        shape = math.pi / math.sqrt(6) / sigma
        return stats.weibull_min(shape, scale=math.exp(mu + np.euler_gamma / shape))
    return Skewed(mu, sigma, skew, of_log=True)


class Formula:
    def __init__(self, setup, values):
        self.cases, self.v, self.model = setup.cases, values, setup.model
        self.c = math.inf if setup.as_of is None else setup.as_of + 1
        self.f = with_log_moments(
            setup.model.get("incubation"), values["mu_inc"], values["sigma_inc"], values["skew_inc"]
        )
        self.g = Skewed(values["mu_delta"], values["sigma_delta"], values["skew_delta"])
        self.clock = clock([0, 3, 6, 9, 12], values.get("report_walk", np.zeros(5)))
        self.rep = stats.gamma(2, scale=1.5) if "report_delay" in setup.model else None
        if any(case.report is not None for case in self.cases):
            self.rep = with_log_moments(
                None, values["mu_rep"], values["sigma_rep"], values["skew_rep"]
            )
        seen = self.f.cdf(GRID)
        if self.rep:
            middles = self.f.cdf(GRID - GRID[1] / 2)
            seen = np.convolve(middles, np.diff(self.reported(self.c - GRID, self.c)))[: len(GRID)]
        self.seen = partial(np.interp, xp=GRID, fp=seen)

    def reported(self, onset, by):
        return self.rep.cdf(self.clock(by) - self.clock(onset))

    def times(self, case, u, v):
        """An onset in its window, an incubation period from f, and the mass they stand for."""
        start, width = (0, 12 if case.report else 24) if case.onset is None else (case.onset, 1)
        onset, (first, last) = start + width * u, case.exposure
        least = 0 if last is None else self.f.cdf(onset - last - 1)
        most = 1 if first is None else self.f.cdf(onset - first)
        incubation = self.f.ppf(least + (most - least) * v)
        return onset, incubation, width * (most - least) * (onset < self.c)

    def share_seen(self, onset, incubation):
        if self.c == math.inf:
            return np.ones_like(onset)
        reach = np.maximum(self.c - onset + incubation, 1e-9)[:, None]
        delta = reach * (np.arange(64) + 0.5) / 64 - incubation[:, None]
        density = self.g.pdf(delta)
        area = np.mean(reach * density * self.seen(self.c - onset[:, None] - delta), axis=1)
        return area / self.g.sf(-incubation) + 1e-30

    def observation(self, case, onset):
        factor, (first, last) = 1.0, case.exposure
        if self.rep:
            low, high = (-99, self.c) if case.report is None else (case.report, case.report + 1)
            factor = self.reported(onset, high) - self.reported(onset, low)
        if case.sources or self.c == math.inf:
            return factor
        if first is None:
            return factor / self.reported(onset, self.c) if self.rep else factor
        end = self.c if last is None else last + 1
        mean = self.seen(self.c - first - (end - first) * (np.arange(1000) + 0.5) / 1000).mean()
        return factor / (mean * (end - first) if last is None else mean)

    def offspring(self, case, onset, p, n):
        if self.model.get("delays_only"):
            return p**-n
        v, q = self.v, self.v["q"] if any(x.untraced for x in self.cases) else 1
        mean = np.exp(v["log_R_init"] + np.interp(onset, KNOTS, v["walk"])) * p * q
        k, z = v["phi_inv_sqrt"] ** -2, n if case.offspring is None else case.offspring
        tracing = q if case.sources else 1 - q if case.untraced else 1
        # Where counts are stated, n! and z! are both constants, and the density carries z!.
        return math.factorial(z) * stats.nbinom.pmf(z, k, k / (k + mean)) / p**n * tracing

    def by_assignment(self, seed):
        """The likelihood's term for each way to choose the sources."""
        u = stats.qmc.Sobol(2 * len(self.cases), seed=seed).random(POINTS).T
        s, inc, mass = zip(*map(self.times, self.cases, u[::2], u[1::2]), strict=True)
        p, terms = list(map(self.share_seen, s, inc)), {}
        for chosen in itertools.product(*(case.sources or [None] for case in self.cases)):
            term = np.prod(mass, axis=0, dtype=float)
            for j, (case, i) in enumerate(zip(self.cases, chosen, strict=True)):
                term *= self.observation(case, s[j])
                term *= self.offspring(case, s[j], p[j], chosen.count(j))
                if i is not None:
                    delta = s[j] - inc[j] - s[i]
                    term *= self.g.pdf(delta) * (delta > -inc[i]) / self.g.sf(-inc[i])
            terms[chosen] = term.mean()
        return terms


def integrate_density(setup):
    """Estimates of the likelihood from the package's density, and the values that they are at."""
    values = TRUTH | setup.values
    # One parameter must be free. With the delays' fixed, all points share their tables.
    free = "mu_delta" if setup.model.get("delays_only") else "phi_inv_sqrt"
    priors = values | {free: Uniform(values[free] - 0.5, values[free] + 0.5)}
    model = LineListModel(priors=priors, knots=(iso(0), iso(10), 4), **setup.model)
    when = {"complete": True} if setup.as_of is None else {"as_of": iso(setup.as_of)}
    problem = prepare(model, read_linelist(table(setup.cases), **when))
    # The renewal term is an approximation, with tests of its own.
    problem = replace(problem, data=problem.data._replace(untraced=None))
    head = np.sin(np.arange(problem.head))
    log_prior = coordinates.parameters(
        NUMPY, problem.structure.priors, problem.structure.damped, head, problem.data.parameters
    )[1]
    real = np.tile(problem.data.real > 0, 2)
    # Wider than the standard normal that the coordinates aim at, to keep the weights bounded.
    proposal, estimates = stats.t(5, scale=1.2), []
    at = jax.jit(jax.vmap(LineListDensity(problem.structure), (0, None)))
    points = POINTS // 4 if model.report_delay else POINTS  # A gamma's tails are slow in JAX.
    for seed in range(REPEATS):
        z = np.zeros((points, len(real)))
        z[:, real] = proposal.ppf(stats.qmc.Sobol(real.sum(), seed=seed).random(len(z)))
        with jax.enable_x64(True):
            density = np.asarray(at(np.hstack([np.tile(head, (len(z), 1)), z]), problem.data))
        padding = stats.norm.logpdf(0) * (~real).sum()
        weights = density - log_prior - padding - proposal.logpdf(z[:, real]).sum(axis=1)
        estimates.append(np.exp(weights).mean())
    return np.array(estimates), values | problem.values(head)


@pytest.mark.parametrize("name", SETUPS)
def test_the_density_integrates_to_the_likelihood(name):
    ours, values = integrate_density(SETUPS[name])
    formula = Formula(SETUPS[name], values)
    direct = np.array([sum(formula.by_assignment(seed).values()) for seed in range(REPEATS)])
    error = math.hypot(*(x.std(ddof=1) / x.mean() for x in (ours, direct))) / math.sqrt(REPEATS)
    assert error < 0.01
    # The reference's midpoint rule adds up to 5e-4.
    assert ours.mean() == pytest.approx(direct.mean(), rel=4 * error + 5e-4, abs=0)
