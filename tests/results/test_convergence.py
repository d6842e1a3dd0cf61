import numpy as np
import pytest
from scipy.signal import lfilter

from epinfer.results import convergence

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape)


@pytest.mark.parametrize("chains", [1, 4])
@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_effective_size_of_an_autoregression(chains, correlation):
    draws = lfilter([1], [1, -correlation], noise(chains, 20_000 // chains + 1, 12), axis=1)
    figures = convergence(draws)
    ratios = figures.ess_bulk / (20_000 * (1 - correlation) / (1 + correlation))
    assert ratios.mean() == pytest.approx(1, abs=4 * ratios.std(ddof=1) / np.sqrt(12))
    assert ratios.std() < 0.15
    assert (figures.r_hat < 1.01).all()


def test_chains_that_disagree_in_location_or_spread_or_are_stuck():
    draws = noise(4, 1000, 3)
    draws[0, :, 0] += 1
    draws[0, :, 1] *= 3
    draws[:, :, 2] = np.arange(4)[:, None]
    figures = convergence(draws)
    assert (figures.r_hat > 1.05).all()
    assert figures.ess_tail[1] < 400 < figures.ess_bulk[1]
    assert figures.ess_bulk[2] < 10


def test_a_lone_chain_that_drifts():
    assert convergence(noise(1, 1000, 1) + np.linspace(0, 2, 1000)[:, None]).r_hat > 1.1


def test_units_do_not_matter():
    figures = np.array(convergence(noise(2, 500, 1) * [1, 1e-30, 1e30]))
    np.testing.assert_allclose(figures, figures[:, :1].repeat(3, axis=1), rtol=1e-3)


def test_odd_columns_do_not_disturb_the_others():
    draws = noise(4, 500, 4)
    draws[:, :, 0] = 3
    draws[0, 0, 1] = np.nan
    draws[0, :2, 2] = np.inf, -np.inf
    figures = np.array(convergence(draws))
    assert np.isnan(figures[:, :2]).all()
    assert (figures[0, 2:] < 1.01).all()
    assert (figures[1:, 2:] > 1000).all()


def test_too_few_draws():
    assert np.isnan(convergence(noise(4, 3, 2))).all()


@pytest.mark.parametrize("seed", range(40))
def test_the_figures_are_arvizs(seed):
    from arviz_stats.base import array_stats

    rng = np.random.default_rng(seed)
    draws = rng.normal(size=(rng.integers(2, 5), rng.integers(8, 150)))
    draws = lfilter([1], [1, rng.uniform(-1, 0.9)], draws).round(rng.choice([0, 9]))
    theirs = (
        array_stats.rhat(draws, method="rank"),
        array_stats.ess(draws, method="bulk"),
        array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
    )
    np.testing.assert_allclose(np.ravel(convergence(draws[..., None])), theirs)
