"""The particle filter, against likelihoods that are known by other means."""

import tracemalloc
from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from models import (
    ANSWERS,
    LINEAR,
    LINEAR_DATA,
    REPORTS_FILE,
    SIR,
    TRUTH,
    arrivals,
    kalman,
    reference,
    table,
)
from scipy import stats

import epinfer as ei


@pytest.mark.parametrize("threshold", [0, 0.3, 0.7, 1])
def test_the_mean_likelihood_is_kalmans_at_any_resampling_threshold(threshold):
    result = ei.pfilter(
        LINEAR, LINEAR_DATA, particles=20, replicates=40_000, resample_below=threshold, seed=1
    )
    assert result.se < 0.02
    assert result.log_likelihood == pytest.approx(kalman(LINEAR_DATA.y)[0].sum(), abs=4 * result.se)


def test_each_rows_terms_and_states_are_kalmans():
    result = ei.pfilter(LINEAR, LINEAR_DATA, particles=50_000, replicates=3, seed=1)
    terms, means, variances = kalman(LINEAR_DATA.y)
    np.testing.assert_allclose(result.by_time.log_likelihood, terms, atol=0.02)
    np.testing.assert_allclose(result.states.x, means, atol=0.015)
    np.testing.assert_allclose(result.states.x_sd, np.sqrt(variances), rtol=0.02)
    assert result.by_time.log_likelihood.sum() == pytest.approx(result.log_likelihood)
    assert result.by_time.ess[2] == pytest.approx(50_000)


def test_the_standard_error_matches_the_spread_over_seeds():
    runs = [
        ei.pfilter(LINEAR, LINEAR_DATA, particles=200, replicates=20, seed=s) for s in range(60)
    ]
    spread = np.std([run.log_likelihood for run in runs])
    assert np.mean([run.se for run in runs]) == pytest.approx(spread, rel=0.3)


def forward_recursion(reports, beta, gamma, size, steps):
    """The exact likelihood of an SIR with ten infectives, by summing over every history."""
    mass, total = {(size - 10, 10): 1.0}, 0.0
    for datum in reports:
        for_now = {(s, i, 0): p for (s, i), p in mass.items()}
        for _ in range(steps):
            after = defaultdict(float)
            for (s, i, new), p in for_now.items():
                infected = stats.binom.pmf(range(s + 1), s, -np.expm1(-beta * i / size / steps))
                recovered = stats.binom.pmf(range(i + 1), i, -np.expm1(-gamma / steps))
                for a, b in product(range(s + 1), range(i + 1)):
                    after[s - a, i + a - b, new + a] += p * infected[a] * recovered[b]
            for_now = after
        mass = defaultdict(float)
        for (s, i, new), p in for_now.items():
            mass[s, i] += p * stats.binom.pmf(datum, new, 0.5)
        total = np.log(sum(mass.values()))
    return total


def test_a_tiny_epidemic_has_the_likelihood_of_the_forward_recursion():
    data = table([1, 2, 3], reports=[1, 1, 0])
    result = ei.pfilter(SIR, data, TRUTH | {"N": 13}, particles=20_000, replicates=20, seed=1)
    exact = forward_recursion(data.reports, 2, 1, 13, 10)
    assert result.log_likelihood == pytest.approx(exact, abs=4 * result.se)
    assert result.se < 0.01


@pytest.mark.parametrize("name", ["sir", "sir_large", "consett"])
def test_published_log_likelihoods(request, name):
    result = ei.pfilter(*reference(request, name), particles=10_000, replicates=20, seed=1)
    answer, error = ANSWERS[name].log_likelihood, ANSWERS[name].error
    assert result.log_likelihood == pytest.approx(answer, abs=4 * np.hypot(error, result.se))


def test_london_measles(request):
    options = {"particles": 10_000, "replicates": 4, "seed": 1}
    result = ei.pfilter(*reference(request, "london_measles"), **options)
    assert result.log_likelihood == pytest.approx(ANSWERS["london_measles"].log_likelihood, abs=2.5)


@pytest.mark.parametrize(
    ("particles", "replicates"), [(37, 50), (1000, 5), (9000, 1), (110_000, 2)]
)
def test_one_seed_gives_one_result_at_any_thread_count(particles, replicates):
    options = {"particles": particles, "replicates": replicates, "seed": 5}
    one, *others = (ei.pfilter(SIR, REPORTS_FILE, TRUTH, threads=n, **options) for n in (1, 2, 3))
    for other in others:
        assert other.replicates == one.replicates
        assert other.states.equals(one.states)
    assert len(set(one.replicates)) == replicates


def test_impossible_data_have_no_likelihood_and_are_named():
    result = ei.pfilter(SIR, table([1, 2], reports=[0, 11]), TRUTH | {"N": 10}, replicates=3)
    assert result.log_likelihood == -np.inf
    assert "at time 2, no particle could give reports = 11 (they predict 0 to 0)" in repr(result)


def test_particles_that_cannot_give_the_datum_still_count_in_the_mean():
    model = ei.Model(
        t0=0, initial={"I": "2 + 8 * Binomial(1, 0.5)"}, observe={"y": "Binomial(I, 0.5)"}
    )
    result = ei.pfilter(model, table([1], y=[5]), particles=400_000, seed=1)
    assert np.exp(result.log_likelihood) == pytest.approx(0.5 * 0.2461, rel=0.006)


def test_missing_cells_add_nothing_column_by_column():
    model = arrivals(observe={"y": "Poisson(arrive)", "z": "Poisson(X)"})
    data = table([1, 2, 3], y=[None, None, 3], z=[12, None, 0])
    terms = ei.pfilter(model, data).by_time.log_likelihood
    logpmf = stats.poisson.logpmf
    np.testing.assert_allclose(terms, [logpmf(12, 10), 0, logpmf(3, 10) + logpmf(0, 30)])


def test_breaking_require_gives_zero_weight_and_is_reported():
    model = ei.Model(
        t0=0,
        require=["x >= 0"],
        initial={"x": 0},
        update={"x": "Normal(0, 1)"},
        observe={"y": "Poisson(0 * sqrt(x))"},
    )
    for threshold in (0, 1):
        data, options = table([1, 2], y=[0, 0]), {"particles": 200_000, "seed": 1}
        result = ei.pfilter(model, data, resample_below=threshold, **options)
        assert result.log_likelihood == pytest.approx(np.log(0.25), abs=0.015)
        assert result.states.x[1] == pytest.approx(np.sqrt(2 / np.pi), abs=0.01)
        assert result.by_time.lost[0] == pytest.approx(0.5, abs=0.005)
    assert "require ruled out" in result.warnings[-1]


def test_memory_does_not_grow_with_time():
    def peak(rows):
        data = table(range(1, rows + 1), y=0.5)
        ei.pfilter(LINEAR, data, particles=100_000)
        tracemalloc.start()
        ei.pfilter(LINEAR, data, particles=100_000)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(200) < 1.1 * peak(5)


def test_a_likelihood_needs_every_parameter():
    with pytest.raises(ei.InputError, match="needs a value for gamma"):
        ei.pfilter(SIR, REPORTS_FILE, {"beta": 2})
    with pytest.raises(ei.InputError, match="Did you mean 'gamma'"):
        ei.pfilter(SIR, REPORTS_FILE, {"beta": 2, "gama": 1})
    with pytest.raises(ei.InputError, match="particles is limited"):
        ei.pfilter(SIR, REPORTS_FILE, TRUTH, particles=10**10)
