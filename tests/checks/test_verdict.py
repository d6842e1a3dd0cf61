import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epinfer as ei
from epinfer.checks.predictive import residuals

LEVEL = ei.Model(parameters={"rate": "LogNormal(3, 1)"}, initial={}, observe={"y": "Poisson(rate)"})
WALK = ei.Model(
    dt=1,
    t0=0,
    parameters={"start": "Normal(0, 1)"},
    initial={"x": "start"},
    update={"x": "Normal(x, 0.1)"},
    observe={"y": "Normal(x, 1)"},
)


def fitted(model, y, **options):
    data = pd.DataFrame({"t": np.arange(1, len(y) + 1), "y": y})
    return ei.fit(model, data, seed=1, progress=False, max_seconds=60, **options)


def walk(n=60, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 0.1, n).cumsum() + rng.normal(size=n)


def test_predictions_are_the_kalman_filters():
    y = walk()
    fixed_start = WALK.with_parameters({"start": "Normal(0, 0.001)"})
    table = fitted(fixed_start, y, method="pmcmc").outputs["predictions"]
    mean, variance, means, sds = 0.0, 0.0, [], []
    for value in y:
        variance += 0.01
        means.append(mean), sds.append(np.sqrt(variance + 1))
        gain = variance / (variance + 1)
        mean, variance = mean + gain * (value - mean), variance * (1 - gain)
    np.testing.assert_allclose(table["observed"], y)
    np.testing.assert_allclose(table["mean"], means, atol=0.06)
    np.testing.assert_allclose(table["upper_95"], np.add(means, 1.96 * np.array(sds)), atol=0.15)
    np.testing.assert_allclose(table["residual"], (y - means) / sds, atol=0.25)


@pytest.mark.parametrize(
    ("method", "words"),
    [("pmcmc", "predicted well from the rows before"), ("nuts", "scatter about the fitted path")],
)
def test_a_right_model_passes(method, words):
    fit = fitted(WALK, walk(), method=method)
    assert fit.verdict == "passed"
    assert any(words in text for text in fit.passed)


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (np.random.default_rng(1).normal(0, 0.21, 60).cumsum(), r"[12]\.\d times as large"),
        (np.repeat([0, 1.0], 30), "at t 31 it must take a random step of 10 sds up"),
    ],
)
def test_a_misfit_that_the_fitted_path_absorbs_shows_in_its_steps(y, words):
    precise = ei.Model(**WALK.to_dict() | {"observe": {"y": "Normal(x, 0.001)"}})
    (failure,) = fitted(precise, y, method="nuts").failures
    assert re.search(words, failure)


@pytest.mark.parametrize("method", ["pmcmc", "nuts"])
def test_a_walk_that_lags_its_last_rows_fails(method):
    y = np.random.default_rng(0).normal(size=60)
    y[-15:] = 1.2 + np.abs(y[-15:])
    stiff = ei.Model(**WALK.to_dict() | {"update": {"x": "Normal(x, 0.03)"}})
    (failure,) = fitted(stiff, y, method=method).failures
    assert re.search(r"does not fit y: .*(to t 60|last 1\d rows).* above", failure)


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (np.random.default_rng(8).negative_binomial(3, 3 / 23, 60), "stray from"),
        (np.random.default_rng(2).poisson(np.linspace(10, 30, 60)), "the data average"),
        (np.insert(np.random.default_rng(3).poisson(20, 200), 30, 90), "at t 31 the value"),
    ],
)
def test_gross_misfit_fails(y, words):
    (failure,) = fitted(LEVEL, y).failures
    assert words in failure


def test_fitted_noise_does_not_hide_a_short_series_that_doubles():
    parameters = {"mu": "LogNormal(3, 2)", "k": "LogNormal(2, 1.5)"}
    model = ei.Model(parameters=parameters, observe={"y": "NegBinomial(mu, k)"})
    (failure,) = fitted(model, 2 ** np.arange(1, 13)).failures
    assert "move steadily above" in failure


def test_a_fit_that_ran_no_filter_is_checked_too():
    fit = fitted(LEVEL, np.random.default_rng(2).poisson(np.linspace(10, 30, 60)))
    bare = replace(fit, method="npe", settings={}, seconds={}, failures=(), outputs={})
    assert ei.check_fit(bare).verdict == "failed"


def test_a_slight_flaw_in_a_long_series_is_a_caution():
    fit = fitted(LEVEL, np.random.default_rng(4).negative_binomial(50, 50 / 70, 1500))
    assert fit.verdict == "caution"
    assert any("may not fit y" in text for text in fit.cautions)


def test_a_weekly_pattern_is_named():
    days = pd.date_range("2024-01-01", periods=140)
    y = np.random.default_rng(5).poisson(np.where(np.arange(140) % 7 < 5, 22, 16))
    model = ei.Model(**LEVEL.to_dict() | {"time_unit": "day"})
    fit = ei.fit(model, pd.DataFrame({"date": days, "y": y}), seed=1, progress=False)
    assert any("day of the week" in text for text in fit.cautions)


def test_residuals_of_counts_are_standard_normal():
    rng = np.random.default_rng(6)
    z = residuals.quantile_residuals(rng.poisson(0.7, (5000, 32)), rng.poisson(0.7, 5000), rng)
    assert stats.kstest(z, "norm").pvalue > 0.01


@pytest.mark.parametrize("n", [5, 30, 200])
def test_no_test_rejects_independent_normals_too_often(n):
    rng = np.random.default_rng(n)
    made = [list(residuals.run_tests(rng.normal(size=(1, n)), np.arange(n))) for _ in range(600)]
    p_values = np.array([[test.p_value for test in row] for row in made])
    assert (p_values < 0.02).mean(axis=0).max() < 0.04


def test_a_bound_that_cuts_the_posterior_off_is_named():
    y = np.random.default_rng(7).poisson(20, 12)
    fit = fitted(LEVEL.with_parameters({"rate": "Uniform(0, 19)"}), y)
    assert any("bound for rate at 19" in text for text in fit.cautions)
    fit = fitted(LEVEL.with_parameters({"rate": "Uniform(0, 1)"}), [1, 2, 0, 1, 3, 1] * 10)
    assert any("bound for rate at 1," in text for text in fit.cautions)


def test_the_verdict_is_saved_and_the_report_repeats_it(tmp_path):
    fit = fitted(LEVEL, np.random.default_rng(2).poisson(np.linspace(10, 30, 60)))
    fit.save(tmp_path / "out")
    record, again = json.loads((tmp_path / "out/run.json").read_text()), ei.load(tmp_path / "out")
    assert (record["ok"], record["verdict"], again.verdict) == (False, "failed", "failed")
    assert record["warnings"][0] == again.failures[0] == fit.failures[0]
    assert (again.cautions, again.passed) == (fit.cautions, fit.passed)
    page = (tmp_path / "out/report.html").read_text()
    assert page.index("Do not rely") < page.index("does not fit y") < page.index("Residuals of y")
    assert repr(fit).index("Failed:") < repr(fit).index("median")
    assert len(pd.read_csv(tmp_path / "out/predictions.csv")) == 60
    assert ei.forecast(fit, 2, seed=1, progress=False).verdict == "failed"


def test_a_fit_is_checked_once():
    fit = fitted(LEVEL, [20, 22, 17, 19, 25])
    assert ei.check_fit(fit) is fit
    bare = replace(fit, seconds={}, passed=(), outputs={})
    assert bare.verdict == "unchecked"
    assert ei.check_fit(bare).passed == fit.passed


@pytest.mark.parametrize(
    ("error", "expected"), [(KeyboardInterrupt, "unchecked"), (RuntimeError, "caution")]
)
def test_a_check_that_breaks_costs_no_draws(monkeypatch, error, expected):
    def broken(*_, **__):
        raise error

    monkeypatch.setattr("epinfer.checks.predictive.checking.posterior_predictive", broken)
    fit = fitted(LEVEL, [20, 22, 17, 19, 25])
    assert fit.verdict == expected
    assert fit.posterior["rate"].mean() == pytest.approx(20.6, abs=0.5)
