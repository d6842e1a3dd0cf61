import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epinfer as ei


def normal(n, seed, d=2):
    return np.random.default_rng(seed).normal(size=(n, d))


def metropolis(n, step, seed):
    rng, chain = np.random.default_rng(seed), np.zeros((n, 2))
    for i in range(1, n):
        tried = chain[i - 1] + step * rng.normal(size=2)
        accept = np.log(rng.random()) < (chain[i - 1] @ chain[i - 1] - tried @ tried) / 2
        chain[i] = tried if accept else chain[i - 1]
    return chain


def test_unequal_sizes_do_not_count_as_a_difference():
    assert ei.c2st(normal(8000, 1), normal(2000, 2)) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("step", "shuffled"), [(8, False), (8, True), (0.4, False)])
def test_repeats_and_neighbours_do_not_leak(step, shuffled):
    """These chains are worth about 30 independent draws, which sets the tolerance."""
    scores = []
    for seed in range(6):
        chain = metropolis(2000, step, seed)
        chain = np.random.default_rng(seed).permutation(chain) if shuffled else chain
        scores.append(ei.c2st(chain, normal(2000, seed + 10)))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)


def test_a_chain_that_is_wrong_is_still_caught():
    assert ei.c2st(metropolis(3000, 3, 1) + np.array([2, 0]), normal(3000, 2)) > 0.78


def test_spread_is_seen_as_well_as_the_best_classifier_could():
    edge = np.sqrt(8 / 3 * np.log(2))
    best = stats.norm.cdf(edge) - stats.norm.cdf(edge / 2) + 0.5
    assert ei.c2st(normal(3000, 1, 1), 2 * normal(3000, 2, 1)) == pytest.approx(best, abs=0.025)


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_a_shift_is_seen_in_any_units(unit):
    a, b = 1000 + normal(2000, 1, 1)[:, 0], 1002 + normal(2000, 2, 1)[:, 0]
    assert ei.c2st(unit * a, unit * b) == pytest.approx(stats.norm.cdf(1), abs=0.025)


def test_a_difference_across_a_thin_ridge_is_seen():
    a, b = normal(2000, 1) @ [[1, 1], [0, 0.01]], normal(2000, 2) @ [[1, 1], [0, 0.04]]
    assert ei.c2st(a, b) > 0.72


def test_constant_columns():
    a, b = normal(1000, 1) * [1, 0], normal(1000, 2)
    assert ei.c2st(a, b * [1, 0]) == pytest.approx(0.5, abs=0.04)
    assert ei.c2st(a, b) > 0.9
    assert ei.c2st(0 * a, 0 * a) == 0.5


def test_whole_numbers_sorted_rows_and_a_sample_against_itself():
    rng, a = np.random.default_rng(1), normal(2000, 1, 1)
    assert ei.c2st(*rng.poisson(3, (2, 2000))) == pytest.approx(0.5, abs=0.03)
    assert ei.c2st(rng.poisson(3, 2000), rng.poisson(6, 2000)) == pytest.approx(0.765, abs=0.03)
    assert ei.c2st(np.sort(a, axis=0), normal(2000, 2, 1)) == pytest.approx(0.5, abs=0.03)
    assert ei.c2st(a, a) == pytest.approx(0.5, abs=0.001)


def test_tables_are_matched_by_name():
    a = pd.DataFrame(normal(1000, 1) + np.array([0, 5]), columns=["x", "y"])
    b = pd.DataFrame(normal(1000, 2) + np.array([5, 0]), columns=["y", "x"])
    fit = ei.Fit(posterior={name: a[name].to_numpy()[None] for name in a}, method="x", seed=0)
    assert ei.c2st(fit, b.assign(chain=7, draw=range(1000), z=1)) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (normal(10, 1), normal(100, 1), "at least 50 draws"),
        (normal(100, 1), normal(100, 1, 3), "2 columns, and the second 3"),
        (normal(100, 1), normal(100, 1) * [1, np.nan], "no value in row 0, column 1"),
        ({"a": range(100)}, {"b": range(100)}, "share no column"),
    ],
)
def test_mistakes_are_explained(a, b, message):
    with pytest.raises(ei.InputError, match=message):
        ei.c2st(a, b)


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(ei.InputError, match="same length"):
        ei.c2st({"x": range(60), "y": range(70)}, {"x": range(60)})
