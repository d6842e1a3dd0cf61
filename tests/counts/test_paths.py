"""Hidden paths and forecasts, against the Kalman smoother and by coverage."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models import LINEAR, LINEAR_DATA, REPORTS_FILE, SIR, arrivals, kalman, table
from scipy import stats

import epinfer as ei
from epinfer.engine.filter.ancestry import Tracer
from epinfer.engine.filter.bootstrap import new_keys
from epinfer.series import prepare


def smoothed(a=0.8, q=0.7):
    """Rauch, Tung and Striebel's backward pass: each row's mean and variance given all the data."""
    _, means, variances = kalman(LINEAR_DATA.y, a, q)
    for row in reversed(range(len(means) - 1)):
        ahead = a * a * variances[row] + q * q
        gain = a * variances[row] / ahead
        means[row] += gain * (means[row + 1] - a * means[row])
        variances[row] += gain**2 * (variances[row + 1] - ahead)
    return means, variances


def quick_fit(model, data, seed=1, **options):
    settings = {"target_ess": 200, "target_r_hat": 1.1, "states": False}
    return ei.fit(model, data, seed=seed, progress=False, **settings | options)


@pytest.mark.parametrize("particles", [4, 300])
def test_paths_weighted_by_their_likelihood_average_to_the_smoother(particles):
    problem, n = prepare(LINEAR, LINEAR_DATA), 400_000 // particles
    thetas, rng = problem.parameters.complete({}, n), np.random.default_rng(0)
    tracer, keys = Tracer(problem), new_keys(rng, n)
    values, logs = (
        tracer.draw(thetas, particles, keys, rng),
        tracer.filters.run(thetas, particles, keys),
    )
    weights, (means, variances) = np.exp(logs), smoothed()
    size = weights.sum() ** 2 / (weights @ weights)
    errors = (values["state", "x"] - means) / np.sqrt(variances)
    np.testing.assert_allclose(np.average(errors, 0, weights), 0, atol=4 / np.sqrt(size))
    np.testing.assert_allclose(np.average(errors**2, 0, weights), 1, atol=6 / np.sqrt(size))


@pytest.mark.parametrize("options", [{"method": "pmcmc"}, {"method": "nuts", "draws": 2500}])
def test_states_and_forecasts_of_a_fit_are_kalmans(options):
    model = LINEAR.with_parameters({"a": "Uniform(0.7999, 0.8001)"})
    fit = quick_fit(model, LINEAR_DATA, **options)
    paths, (means, variances) = ei.states(fit, draws=20_000, seed=1), smoothed()
    np.testing.assert_allclose(paths.values["x"].mean(axis=0), means, atol=0.025)
    np.testing.assert_allclose(paths.values["x"].var(axis=0), variances, rtol=0.05)
    ahead = ei.forecast(fit, 3, draws=20_000, seed=1)
    _, means, variances = kalman([*LINEAR_DATA.y, np.nan, np.nan, np.nan])
    assert ahead.times.tolist() == [9, 10, 11]
    np.testing.assert_allclose(ahead.values["y"].mean(axis=0), means[-3:], atol=0.04)
    np.testing.assert_allclose(ahead.values["y"].var(axis=0), variances[-3:] + 0.81, rtol=0.05)


@pytest.mark.parametrize("particles", [32, None])
def test_paths_follow_a_last_row_that_jumps_however_few_particles_the_fit_had(particles):
    y = [0.3, 1.1, 0.2, -0.8, -0.1, 0.2]
    _, means, variances = kalman([*y, np.nan])
    y.append(means[-1] + 4 * np.sqrt(variances[-1] + 0.81))
    model = LINEAR.with_parameters({"a": "Uniform(0.7999, 0.8001)"})
    options = {"particles": particles, "draws": 200, "seed": 1, "progress": False}
    fit, (_, means, variances) = ei.fit(model, table(range(1, 8), y=y), **options), kalman(y)
    paths, sd = ei.states(fit, draws=4000, seed=1, progress=False), np.sqrt(variances[-1])
    assert paths.values["x"][:, -1].mean() == pytest.approx(means[-1], abs=0.07 * sd)
    assert paths.values["x"][:, -1].std() == pytest.approx(sd, rel=0.06)
    assert len(paths.failures) == len(fit.failures)  # So short a fit may have its own.


def test_paths_from_too_few_particles_fail(monkeypatch):
    monkeypatch.setattr("epinfer.counts.smoothing.MOST_STEPS", 20)
    fit = quick_fit(SIR, REPORTS_FILE)
    paths = ei.states(fit, draws=200, particles=6, seed=1, progress=False)
    assert not paths.ok
    assert "too noisy to give exact paths" in paths.failures[0]


def test_paths_are_whole_epidemics_that_explain_the_data():
    fit = quick_fit(SIR, REPORTS_FILE)
    paths = ei.states(fit, draws=300, seed=1)
    values = paths.values
    assert (values["S"] == 990 - values["infection"].cumsum(axis=1)).all()
    assert (values["infection"] >= pd.read_csv(REPORTS_FILE).reports.to_numpy()).all()
    assert np.corrcoef(paths.parameters["gamma"], values["I"].sum(axis=1))[0, 1] < -0.8
    assert ei.states(fit, draws=300, seed=1, threads=1).samples().equals(paths.samples())


def calibrated(ranks):
    """Whether ranks among 99 draws are uniform, by their 90% band, centre and spread."""
    n, sd = len(ranks), 100 / np.sqrt(12)
    least, most = stats.binom.interval(0.995, n, 0.9)
    return (
        least <= np.sum((ranks >= 5) & (ranks < 95)) <= most < n
        and abs(ranks.mean() - 49.5) < 3 * sd / np.sqrt(n)
        and abs(ranks.std() / sd - 1) < 3 * np.sqrt(0.2 / n)
    )


def test_ninety_per_cent_bands_cover_on_simulated_outbreaks():
    """Ties are split at random, since a count's quantiles cover more than they say."""
    rng, draws, truths = np.random.default_rng(0), [], []
    for seed, run in ei.simulate(SIR, range(1, 7), n=60, seed=1).groupby("replicate"):
        fit = quick_fit(SIR, run[:4], seed)
        past, ahead = ei.states(fit, draws=99, seed=seed), ei.forecast(fit, 2, draws=99, seed=seed)
        draws.append([past.values["I"][:, 1], ahead.values["reports"][:, 1]])
        truths.append([[run.I.iloc[1]], [run.reports.iloc[5]]])
    draws, truths = (x + rng.random(np.shape(x)) for x in (draws, truths))
    centres = np.median(draws, axis=2, keepdims=True)
    for width in (1, 0.5, 2):  # Bands of the wrong width must not pass.
        ranks = np.sum(centres + width * (draws - centres) < truths, axis=2)
        assert [calibrated(each) for each in ranks.T] == [width == 1] * 2


@pytest.fixture(scope="module")
def steady():
    model = arrivals(
        parameters={
            "start": "Uniform(0, 1)",
            "rate": 10,
            "double": "2 * rate",
            "noise": "Uniform(1, 2)",
        },
        initial={"X": "floor(start)"},
        define={"half": "X / 2", "luck": "Binomial(3, 1)"},
        flows={"arrive": {"to": "X", "count": "double"}},
        observe={"y": "Normal(lag(arrive, 1), noise)"},
    )
    return quick_fit(model, table(["2021-01", "2021-02"], y=[0, 620]))


def test_a_scenario_acts_after_the_last_row_through_computed_parameters(steady, tmp_path):
    steady.save(tmp_path / "fit", report=False)
    ahead = ei.forecast(ei.load(tmp_path / "fit"), 2, {"rate": "rate / 10", "noise": 0}, draws=50)
    median = ahead.summary().pivot_table("median", "time", "quantity").to_dict("list")
    assert ahead.times.astype("datetime64[D]").astype(str).tolist() == ["2021-03-31", "2021-04-30"]
    assert median["arrive"] == [62, 60]
    assert median["X"] == [1242, 1302]
    assert median["y"] == [560, 62]
    assert (median["half"], median["luck"]) == ([621, 651], [3, 3])


@pytest.mark.parametrize("failures", [(), ("The chains disagree.",)])
def test_states_and_forecasts_reopen_whole(steady, failures, tmp_path):
    fit = replace(steady, failures=failures)
    for made in (ei.states(fit, draws=20, seed=1), ei.forecast(fit, 2, draws=20, seed=1)):
        made.save(folder := tmp_path / made.kind, report=False)
        found = ei.load(folder)
        assert (type(found), repr(found), found.ok) == (ei.Paths, repr(made), not failures)
        assert (found.kind, found.settings, found.seed) == (made.kind, made.settings, 1)
        pd.testing.assert_frame_equal(found.samples(), made.samples())
        np.testing.assert_equal(dict(found.parameters), dict(made.parameters))
        assert repr(found.fit) == repr(fit)
        assert repr(ei.load(folder / "paths.nc")) == repr(made)
        with pytest.raises(ei.InputError, match="where a fit is needed"):
            ei.check_fit(folder)


def test_costly_filters_give_fewer_paths_and_shared_starts(steady, monkeypatch):
    assert len(ei.states(steady, seed=1).parameters["noise"]) == 1000
    monkeypatch.setattr("epinfer.counts.states.USUAL_WORK", 1)
    assert len(ei.states(steady, seed=1).parameters["noise"]) == 250
    assert len(ei.states(steady, draws=400, seed=1).parameters["noise"]) == 400
    ahead = ei.forecast(steady, 1, seed=1)
    assert ahead.settings["starts"] == 250
    scores = (ahead.values["y"][:, 0] - 560) / ahead.parameters["noise"]
    assert len(np.unique(scores)) == 2000
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.08)


@pytest.mark.parametrize(
    ("scenario", "words"),
    [({"start": 5}, "only at its start"), ({"rat": 1}, "'rate'"), ({"rate": "X"}, "not defined")],
)
def test_scenarios_that_mean_nothing_are_refused(steady, scenario, words):
    with pytest.raises(ei.InputError, match=words):
        ei.forecast(steady, 2, scenario)


def test_a_forecast_needs_its_covariates():
    model = arrivals(
        covariates=["more"],
        parameters={"p": "Uniform(0, 1)"},
        flows={"arrive": {"to": "X", "count": "more"}},
        observe={"y": "Binomial(arrive, p)"},
    )
    counts = ei.read_counts(table([1, 2], y=1), covariates=table([0, 2], more=3))
    fit = quick_fit(model, counts)
    with pytest.raises(ei.InputError, match="needs it at t = 3"):
        ei.forecast(fit, 2)
    ahead = ei.forecast(fit, 2, covariates=table([0, 2, 3], more=[3, 3, 8]), draws=5)
    assert ahead.values["arrive"][0].tolist() == [3, 8]


@pytest.fixture(scope="module")
def controlled():
    model = arrivals(
        t0="2024-03-01",
        parameters={"controls": "2024-03-03", "before": 10, "after": "Uniform(4, 6)", "extra": 1},
        flows={"arrive": {"to": "X", "total": "before + X / 9 if t < controls else after"}},
        observe={"y": "Poisson(arrive + X * extra * (t < 2))"},
    )
    return quick_fit(model, table(pd.date_range("2024-03-01", periods=5), y=[19, 12, 5, 4, 6]))


@pytest.mark.parametrize(
    "scenario",
    [{"controls": "2024-03-02"}, {"controls": "2024-03-06"}, {"before": 3}, {"extra": 2}],
)
def test_a_scenario_that_changes_only_the_past_is_refused(controlled, scenario):
    with pytest.raises(ei.InputError, match=f"Changing {next(iter(scenario))} cannot alter this"):
        ei.forecast(controlled, 3, scenario | {"after": 2})


def test_a_scenario_may_move_a_date_into_the_forecast_or_restate_a_value(controlled):
    later = ei.forecast(controlled, 3, {"controls": "2024-03-07", "before": 300}, seed=1)
    # Five days bring about 30 arrivals, of which a ninth adds to the rate.
    np.testing.assert_allclose(later.values["arrive"].mean(axis=0), [303.3, 5, 5], atol=1.5)
    same = ei.forecast(controlled, 3, {"controls": "2024-03-03"}, seed=1)
    assert same.samples().equals(ei.forecast(controlled, 3, seed=1).samples())
