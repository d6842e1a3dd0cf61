import numpy as np
import pytest
from checks.toys import NORMAL, QUIET, SD, exact, noisy
from scipy import stats

import epinfer as ei

TWO = ei.Simulator(noisy, {"a": ei.Normal(0, 1), "idle": ei.LogNormal(0, 3)})


def both(x, rng):
    return {"a": exact(x, rng), "idle": rng.lognormal(0, 3, 400)}


@pytest.mark.parametrize("truth", [0.0, 3.0])
def test_bias_width_and_coverage_match_the_normal_formulas(truth):
    n, z = 1000, stats.norm.ppf(0.975)
    study = ei.recover(
        NORMAL, truth={"a": truth}, method=exact, n=4000, replicates=n, seed=1, **QUIET
    )
    row, bias, spread = study.summary().iloc[0], -truth * SD**2, 2 * SD**2
    covers = np.diff(stats.norm.cdf([-z * SD, z * SD], bias, spread))[0]
    assert row["bias"] == pytest.approx(bias, abs=4 * spread / np.sqrt(n))
    assert row["bias_se"] == pytest.approx(spread / np.sqrt(n), rel=0.1)
    assert row["width"] == pytest.approx(2 * z * SD, rel=0.01)
    assert row["coverage"] == pytest.approx(covers, abs=4 * np.sqrt(covers * (1 - covers) / n))
    interval = stats.binomtest(round(n * row["coverage"]), n).proportion_ci()
    assert (row["coverage_lower"], row["coverage_upper"]) == pytest.approx(tuple(interval))
    assert ("below 95% for" in study.verdict) == (truth == 3)
    assert study.ok


def test_a_parameter_that_the_data_do_not_inform_is_marked():
    study = ei.recover(TWO, truth={"a": 1, "idle": 1}, method=both, replicates=20, seed=2, **QUIET)
    assert list(study.summary()["barely_informed"]) == [False, True]
    assert "barely inform idle" in repr(study)


def test_a_parameter_without_a_truth_is_drawn_each_time():
    study = ei.recover(TWO, truth={"a": 1}, method=both, replicates=20, seed=3, **QUIET)
    assert list(study.coverage.groupby("parameter")["truth"].nunique()) == [1, 20]
    assert "No truth was given for idle" in repr(study)


def test_one_replicate_shows_its_interval_and_keeps_its_draws():
    study = ei.recover(NORMAL, truth={"a": 1}, method=exact, replicates=1, seed=4, **QUIET)
    row = study.coverage.iloc[0]
    assert study.draws()["a"].quantile([0.025, 0.975]).tolist() == pytest.approx(
        [row["lower_95"], row["upper_95"]]
    )
    assert row["covered"] == (row["lower_95"] <= 1 <= row["upper_95"])
    assert "lower_95" in repr(study)


def test_a_failed_refit_keeps_its_row():
    def fragile(x, rng):
        return exact(x, rng) if x[0] > 0 else 1 / 0

    study = ei.recover(NORMAL, truth={"a": 0}, method=fragile, replicates=30, seed=5, **QUIET)
    assert len(study.coverage) == 30
    assert study.coverage["covered"].isna().sum() == study.failed_refits > 5
    assert study.summary()["refits"][0] == 30 - study.failed_refits
    assert not study.ok


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ({"idel": 1}, "Did you mean 'idle'"),
        ({"idle": -1}, "outside its prior"),
        ({"a": "two"}, "must be a number"),
        ({}, "by name"),
    ],
)
def test_a_wrong_truth_is_named(truth, message):
    with pytest.raises(ei.InputError, match=message):
        ei.recover(TWO, truth=truth, method=both, **QUIET)
