"""Every estimator is a density, and draws from it, whatever its weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import epinfer as ei
from epinfer.distributions import Prior
from epinfer.inference.neural.estimators import mdn, spline
from epinfer.inference.neural.estimators.coordinates import Coordinates
from epinfer.inference.neural.estimators.ensemble import ESTIMATORS, Ensemble, all_shapes
from epinfer.inference.neural.estimators.features import Features
from epinfer.inference.neural.estimators.layers import Architecture, encode, random_weights

seeds = st.integers(0, 2**32 - 1)


def random_ensemble(estimator, parameters, rng):
    plan = Architecture(estimator, parameters, 7, 2, 8, 1, 3, 4, 2)
    members = [random_weights(all_shapes(plan), rng) for _ in range(2)]
    for weights in members:
        weights["entry"] *= 0.1
        for name in weights:
            if name.startswith(("head", "knots")):
                weights[name] += rng.normal(0, 0.12, weights[name].shape).astype("f4")
    return Ensemble(plan, tuple(members)), rng.normal(size=(2, 7, 2)).astype("f4")


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("parameters", [1, 2, 4])
def test_draws_follow_a_density_that_sums_to_one(estimator, parameters):
    rng, n = np.random.default_rng(1), 60_000
    ensemble, x = random_ensemble(estimator, parameters, rng)
    draws = ensemble.sample(x, n, rng)[1]
    wide = stats.multivariate_t(draws.mean(0), np.cov(draws.T), df=3, seed=rng)
    points = wide.rvs(n).reshape(n, -1)
    weights = np.exp(ensemble.log_density(points, x[1:]) - wide.logpdf(points))
    for statistic in (
        lambda u: np.ones(n),
        lambda u: np.tanh(u[:, 0]),
        lambda u: np.cos(u[:, -1]),
        lambda u: np.tanh(u[:, 0] * u[:, -1]),
    ):
        drawn, integrated = statistic(draws), weights * statistic(points)
        error = np.sqrt((drawn.var() + integrated.var()) / n)
        assert drawn.mean() == pytest.approx(integrated.mean(), abs=4 * error)
        assert error < 0.01


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_jax_and_numpy_agree(estimator):
    import jax

    rng = np.random.default_rng(2)
    ensemble, x = random_ensemble(estimator, 3, rng)
    u, weights = rng.normal(size=(2, 3)).astype("f4"), ensemble.members[0]
    xp, plan = jax.numpy, ensemble.plan

    @jax.jit
    def found(weights, u, x):
        return ESTIMATORS[estimator].log_density(xp, plan, weights, encode(xp, plan, weights, x), u)

    expected = ensemble.log_densities(u, x)[0]
    np.testing.assert_allclose(found(weights, u.T, x.T), expected, rtol=1e-4)


@given(seeds)
def test_a_spline_inverts_and_knows_its_slope(seed):
    rng = np.random.default_rng(seed)
    knots, x = rng.normal(size=(spline.KNOT_VALUES, 50)), rng.uniform(-6, 6, 50)
    y, log_slope = spline.forward(np, knots, x)
    np.testing.assert_allclose(spline.inverse(knots, y), x, atol=1e-7)
    rise = spline.forward(np, knots, x + 1e-7)[0] - spline.forward(np, knots, x - 1e-7)[0]
    np.testing.assert_allclose(np.exp(log_slope), rise / 2e-7, rtol=1e-3)


@given(seeds, st.booleans())
def test_coordinates_invert_and_know_their_jacobian(seed, trend):
    rng = np.random.default_rng(seed)
    prior = Prior({"a": ei.Uniform(1000, 1001), "b": ei.LogNormal(0, 2), "c": ei.Beta(2, 5)})
    z, x = prior.draw(200, rng), rng.normal(size=(200, 3, 2))
    coordinates = Coordinates.learn(prior, z, 2)
    coordinates = coordinates.with_trend(z, x) if trend else coordinates
    u, log_slope = coordinates.scale(z, x)
    np.testing.assert_allclose(coordinates.unscale(u[:, None], x)[:, 0], z, atol=1e-8)
    moved = coordinates.scale(z[0] + 1e-6 * np.eye(3), x[:1])[0]
    assert log_slope[0] == pytest.approx(np.linalg.slogdet((moved - u[0]) / 1e-6)[1], abs=1e-3)


@given(st.lists(st.floats(allow_infinity=False), min_size=9, max_size=9))
def test_features_are_finite_for_any_data(values):
    rng = np.random.default_rng(3)
    channels = rng.poisson(3, (200, 3)), rng.standard_cauchy((200, 3)), np.full((200, 3), 0.1)
    features = Features.learn(np.stack(channels, axis=2))
    assert np.abs(features(np.reshape(values, (1, 3, 3)))).max() < 32


def test_only_a_proposal_draws_from_an_idle_component():
    plan = Architecture("mdn", 1, 1, 1, width=1, blocks=0, components=2, summaries=0, stride=1)
    biases = [0, np.log(5e-4) / mdn.LOGIT_GAIN, 0, 100, 0, 0]
    head = np.column_stack([np.zeros(6), biases])
    ensemble = Ensemble(plan, ({"entry": np.zeros((1, 2)), "head": head},))
    x, rng = np.zeros((1, 1, 1)), np.random.default_rng(1)
    assert np.sum(ensemble.sample(x, 200_000, rng) > 50) == pytest.approx(100, abs=40)
    assert ensemble.sample(x, 200_000, rng, strays=False).std() == pytest.approx(1, abs=0.01)


def test_a_long_series_keeps_its_autocorrelation_when_pooled():
    rng, slopes = np.random.default_rng(1), np.linspace(0, 0.9, 200)
    cells = rng.standard_normal((200, 1001, 1))
    for row in range(1, 1001):
        cells[:, row, 0] = slopes * cells[:, row - 1, 0] + np.sqrt(1 - slopes**2) * cells[:, row, 0]
    cells[:, 100:130] = np.nan
    inputs = Features.learn(cells)(cells)
    assert inputs.shape[1] == 126
    assert np.isfinite(inputs).all()
    roughness = inputs[..., -4].mean(axis=1)
    assert np.corrcoef(roughness, np.log(1 - slopes))[0, 1] > 0.99
