"""The parts that let the default model answer while an outbreak runs."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linelist.skewed import Skewed, clock
from scipy import integrate, special, stats

import epinfer as ei
from epinfer.distributions import NUMPY
from epinfer.linelist.density import coordinates, untraced
from epinfer.linelist.density.arrays import UntracedCounts
from epinfer.linelist.density.problem import prepare
from epinfer.linelist.model import delays, walks
from epinfer.linelist.model.branching import Process
from epinfer.linelist.model.clock import Clocks

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
STEADY = {"mu_inc": np.log(6), "mu_delta": 0.0, "sigma_rw": 0.7}


def listed(onsets, sources, **more):
    table = pd.DataFrame({"id": map(str, range(len(onsets))), "onset": onsets, "source": sources})
    return ei.read_linelist(table.assign(**more), as_of=max(onsets) + 3)


@pytest.mark.parametrize(
    ("skew", "law"),
    [(0, stats.lognorm(0.5, scale=5)), (-0.25, stats.gamma(4)), (-0.6, stats.weibull_min(2.5))],
)
def test_the_flexible_family_comes_close_to_the_usual_three(skew, law):
    mu = law.expect(np.log)
    sigma = np.sqrt(law.expect(lambda x: (np.log(x) - mu) ** 2))
    found = delays.FlexibleDelay().quantile(LEVELS, mu, sigma, skew)
    assert found == pytest.approx(law.ppf(LEVELS), rel=0.04)


@given(st.floats(-1.5, 1.5), st.floats(0.05, 1.5), st.floats(-1, 4))
def test_the_flexible_family_follows_its_definition(skew, sigma, x):
    family, law, given = delays.FlexibleDelay(), Skewed(1.6, sigma, skew), (1.6, sigma, skew)
    assert np.exp(family.log_density(NUMPY, x, *given)) == pytest.approx(law.pdf(x), abs=1e-6)
    assert family.below(NUMPY, x, *given) == pytest.approx(law.cdf(x), abs=1e-7)
    assert family.above(NUMPY, x, *given) == pytest.approx(law.sf(x), abs=1e-7)
    assert np.log(family.quantile(LEVELS, *given)) == pytest.approx(law.ppf(LEVELS), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_report_comes_when_the_clock_has_run_through_the_delay(seed):
    rng, knots = np.random.default_rng(seed), np.array([0.0, 4, 8, 12, 13])
    walk, onset = np.append(0, rng.normal(size=4)), rng.uniform(-5, 20, 200)
    delay, reading = rng.exponential(3, 200), clock(knots, walk)
    report = Clocks.of(knots, walk[None]).after(np.zeros(200, int), onset, delay)
    assert reading(report) - reading(onset) == pytest.approx(delay, abs=1e-4)


def test_shocks_are_drawn_from_their_density():
    x = np.linspace(-300, 10, 310_001)
    below = integrate.cumulative_trapezoid(np.exp(walks.shock_log_density(NUMPY, x)), x)
    assert below[-1] == pytest.approx(1, abs=1e-6)
    values = {name: np.full(20_000, x) for name, x in (STEADY | {"log_R_init": -50.0}).items()}
    steps = walks.continued(np.random.default_rng(1), values, np.zeros((20_000, 1)), 1, 6)[:, 1]
    assert stats.kstest(steps / 0.7, lambda y: np.interp(y, x[1:], below)).pvalue > 0.01


def test_the_fits_prior_on_r_is_the_one_that_forecasts_draw_from():
    model = ei.LineListModel(priors=STEADY | {"log_R_init": 1.5}, knots="1970-01-01:1970-01-07:3")
    problem = prepare(model, listed([0, 5], ["index", "0"]))
    free, axis = len(problem.structure.priors), np.sinh(np.linspace(-4, 4, 161))
    u = np.zeros((len(axis), len(axis), problem.head))
    u[..., free], u[..., free + 1] = np.meshgrid(axis, axis)
    values, log_density = coordinates.parameters(
        NUMPY, problem.structure.priors, True, u, problem.data.parameters
    )
    weights = np.exp(log_density) * np.outer(np.gradient(axis), np.gradient(axis))
    fixed = {name: np.full(50_000, x) for name, x in model.fixed().items()}
    drawn = Process(model, fixed, problem.knots, np.random.default_rng(1)).with_walks()
    for power in (1, 2):
        found = np.average(np.tanh(values["walk"][..., 2]) ** power, weights=weights)
        assert found == pytest.approx(
            np.mean(np.tanh(drawn.values["walk"][:, 2]) ** power), abs=0.01
        )


@pytest.mark.parametrize(("r", "most"), [(4, 2), (0.5, 0.5)])
def test_r_goes_on_moving_and_tends_to_fall_only_in_a_damped_walk(r, most):
    values = {name: np.full(4000, x) for name, x in (STEADY | {"log_R_init": np.log(r)}).items()}
    values["walk"], knots, found = np.zeros((4000, 2)), np.array([0.0, 3]), {}
    for rt in ("damped", "walk"):
        model = ei.LineListModel(rt=rt)
        ahead = Process(model, values, knots, np.random.default_rng(0)).continued(5, 20)
        found[rt] = model.log_r(ahead.values, ahead.knots, np.array([[5], [11]]), np.arange(4000))
        assert found[rt][0] == pytest.approx(np.log(r))
    assert found["walk"][1] == pytest.approx(np.log(r))
    assert found["damped"][1].std() > 0.5
    assert 0.6 * most < np.exp(np.median(found["damped"][1])) < most


@pytest.mark.parametrize(("serial", "step"), [(3, 2), (12, 6), (21, 11), (60, 14)])
def test_knots_are_half_a_generation_apart(serial, step):
    cases = listed([0, *[serial] * 3], ["index", *"000"])
    assert set(np.diff(ei.LineListModel().knot_times(cases))) == {step}
    assert set(np.diff(ei.LineListModel(priors="andes").knot_times(cases))) == {7}


@pytest.mark.parametrize("k", [0.2, 50])
def test_untraced_counts_have_the_mean_and_variance_of_the_branching_process(k):
    seen, traced, q = np.array([2, 1, 0.3]), np.array([9, 0, 1]), 0.4
    counts = []
    for mean, links in zip(seen, traced, strict=True):
        every = np.arange(200)
        chances = stats.nbinom(k, k / (k + mean)).pmf(every) * stats.binom(every, q).pmf(links)
        counts.append(stats.rv_discrete(values=(every - links, chances / chances.sum())))
    n = np.arange(300.0)

    def log_likelihood(count):
        data = UntracedCounts(count[None], np.ones((1, 3)), traced, 1.0)
        return untraced.log_likelihood(data, seen, q, 1 / k)

    with jax.enable_x64(True):
        chances = np.exp(np.array(jax.jit(jax.vmap(log_likelihood))(n)) - special.gammaln(n + 1))
    background = untraced.BACKGROUND
    assert chances.sum() == pytest.approx(1)
    assert chances @ n == pytest.approx(sum(x.mean() for x in counts) + background)
    variance = chances @ (n - chances @ n) ** 2
    assert variance == pytest.approx(sum(x.var() for x in counts) + 2 * background)


def test_untraced_cases_go_to_sources_of_the_generation_before():
    onsets = [0, *[10] * 8, 20, 20, *[30] * 12]
    cases = listed(onsets, ["index", *"0" * 8, *"11", *["unknown"] * 12])
    periods, ones = prepare(ei.LineListModel(), cases).data.untraced, np.ones((500, 1))
    assert periods.counts.sum() == periods.counts.max() == 12
    traced, seen = np.tile(cases.links, (500, 1)), np.where(np.less(onsets, 30), 2, 0.01)
    found = untraced.attributed(periods, traced, seen, ones / 2, ones, np.random.default_rng(0))
    assert found[:, 9:11].sum(axis=1).mean() > 9
    assert found[:, 0].mean() < 0.3


def test_mers_is_forecast_as_it_came(shared):
    folder = shared / "data/mers"
    reading = {"contacts": folder / "contacts.csv", "unlinked": "untraced", "as_of": "2015-06-08"}
    cases = ei.read_linelist(folder / "linelist.csv", **reading)
    fit = ei.linelist.fit(ei.LineListModel(), cases, seed=1, chains=1, draws=300)
    total = ei.linelist.forecast(fit, horizon=7, paths=1000, seed=1).totals.iloc[0]
    assert total["lower_95"] <= 55 < 67 <= total["upper_95"]
    assert total["median"] < 200
    assert 0.025 < np.mean(fit.posterior["incubation_mean"] < 7.4) < 0.975
