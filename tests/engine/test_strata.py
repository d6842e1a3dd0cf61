"""Models with dimensions and delays, against references. benchmarks/fuzz.py runs more seeds."""

import numpy as np
import pytest
import twin_checks
import twin_flows
from models import ANSWERS, REFERENCE
from uncompiled import by_source, course, design

import epinfer as ei
from epinfer.engine.compile import codegen
from epinfer.engine.compile.layout import filter_layout

AGES = ei.Model.from_file(REFERENCE / "ages.toml").with_parameters(ANSWERS["ages"].at)
CASES = ei.read_counts(REFERENCE / "ages" / "cases.csv")
DIMENSIONS = {"age": ["child", "adult"], "dose": ["none", "one", "two"]}


def test_ages_has_the_likelihood_of_a_plain_filter():
    result, answer = ei.pfilter(AGES, CASES, particles=2000, replicates=8, seed=1), ANSWERS["ages"]
    assert result.se < 0.1
    error = np.hypot(result.se, answer.error)
    assert result.log_likelihood == pytest.approx(answer.log_likelihood, abs=3 * error)


def test_a_large_models_way_through_the_lanes_has_that_likelihood_too(monkeypatch):
    monkeypatch.setattr(codegen, "ROWS_IN_CACHE", 0)
    result = ei.pfilter(AGES.with_keys(), CASES, particles=970, replicates=8, seed=1)
    assert result.log_likelihood == pytest.approx(ANSWERS["ages"].log_likelihood, abs=0.3)


def test_a_failed_check_names_its_level():
    words = r"mean in cases, for 10-14, must be .*, but is -\d+(\.\d+)? at t = 7"
    with pytest.raises(ei.ModelError, match=words):
        ei.pfilter(AGES, CASES, {"rho[10-14]": -1, "rho[75+]": -1}, particles=50, seed=1)
    with pytest.raises(ei.ModelError, match=r"flow infection, for 65-69, must be .*, but is -"):
        ei.pfilter(AGES, CASES, {"contacts[65-69,5-9]": -900}, particles=50, seed=1)


def test_the_wave_with_delays_fits_as_well_as_with_compartments():
    week = {"w_tue": 1.0, "w_wed": 0.92, "w_thu": 0.9, "w_fri": 0.88, "w_sat": 0.45, "w_sun": 0.28}
    truth = {"R_start": 1.25, "drift_sd": 0.04, "seeds": 3000, "ihr": 0.02, "a_low": 0.75}
    truth |= {"k_cases": 60, "k_adm": 80}
    long, short = (ei.Model.from_file(REFERENCE / x) for x in ("wave.toml", "wave_short.toml"))
    theirs, ours = (
        ei.pfilter(model, REFERENCE / "wave" / "counts.csv", truth | days, particles=10_000, seed=1)
        for model, days in ((long, week), (short, {"w": [1, *week.values()]}))
    )
    assert ours.log_likelihood == pytest.approx(theirs.log_likelihood, abs=1.5)
    assert len(short.fitted) == len(long.fitted)
    assert len((REFERENCE / "wave_short.toml").read_text().splitlines()) < 30


@pytest.mark.parametrize("seed", range(12))
def test_a_random_model_equals_its_twin_and_the_interpreter(seed):
    assert twin_checks.faults(seed, most_dims=2 if seed % 4 else 3) == []


def test_the_comparison_notices_a_wrong_twin(monkeypatch):
    monkeypatch.setattr(twin_flows.Route, "is_shut", lambda self, at: self.along)
    assert twin_checks.faults(10)


def test_a_compiled_random_model_runs_as_the_interpreter_runs_its_twin():
    assert {name: p for name, p in twin_checks.p_values(13, runs=150).items() if not p > 1e-5} == {}


def test_a_kernel_reports_the_first_level_that_fails():
    model = ei.Model(
        dt=1,
        t0=0,
        dimensions=DIMENSIONS,
        initial={"X": {"values": [[9, 9, 9], [9, 4, 2]], "by": ["age", "dose"]}},
        flows={"out": {"from": "X", "per_capita": "X - 5"}},
    )
    (row,) = by_source(design(model, [1]), filter_layout)
    error = model.dynamics.checks.failed(int(row["status",])).error(row["culprit",])
    assert "flow out, for adult,one, must be finite and at least 0, but is -1." in str(error)


def test_a_stay_that_ends_in_another_level_starts_again():
    model = ei.Model(
        dt=0.5,
        t0=0,
        dimensions=DIMENSIONS,
        initial={"V": "1000 * (dose == 'none')"},
        flows={"next": {"from": "V", "along": "dose", "mean": 3, "stages": 3}},
        totals={"time": "V * dt / 1000"},
    )
    found = course(model, [60])
    assert [found["time[none]"], found["time[one]"]] == pytest.approx([3, 3])


def test_a_count_takes_from_each_stage_in_proportion():
    flows = {
        "end": {"from": "X", "mean": 4, "stages": 2},
        "take": {"from": "X", "count": "(t == 0) * 30"},
    }
    initial = {"X": {"values": [10, 100], "by": "age"}}
    model = ei.Model(dt=1, t0=0, dimensions=DIMENSIONS, initial=initial, flows=flows)
    found = course(model, [1, 2], runs=4000)
    assert (found["take[child]"][0] == 10).all()
    assert (found["end[child]"] == 0).all()
    assert (found["X[adult]"][0] == 70).all()
    assert found["end[adult]"][1].mean() == pytest.approx(70 / 4, abs=0.25)


def test_compartments_gain_the_dimensions_of_their_flows():
    model = ei.Model(
        dt=1,
        dimensions=DIMENSIONS,
        parameters={"N": {"values": [100, 200], "by": "age"}},
        initial={"S": "N", "V": 0, "R": 0, "D": {"values": 0, "by": []}},
        flows={
            "first": {"from": "S", "to": "V['one']", "per_capita": 1},
            "second": {"from": "V['one']", "to": "R", "per_capita": 1},
            "death": {"from": "V", "to": "D", "per_capita": 1},
        },
    )
    both, age = ("age", "dose"), ("age",)
    assert [model.structure.dims[x] for x in ("S", "V", "R", "D", "second")] == [
        age,
        both,
        age,
        (),
        age,
    ]


def test_new_values_nest_as_the_old_ones_did():
    square = {"age": ["child", "adult"], "dose": ["none", "one"]}
    model = ei.Model(
        t0=0,
        dimensions=square,
        parameters={"p": {"values": 0, "by": ["dose", "age"]}},
        define={"x": "p"},
    )
    assert course(model.with_parameters({"p": [[1, 2], [3, 4]]}), [1])["x[adult,none]"] == 2


def test_a_hierarchical_prior_pools_its_levels():
    parameters = {
        "mu": {"prior": "Normal(3 * (age == 'adult'), 1)", "by": "age"},
        "r": {"prior": "Normal(mu, 0.5)", "by": ["dose", "age"]},
        "r[child,two]": 7,
    }
    model = ei.Model(t0=0, dimensions=DIMENSIONS, parameters=parameters)
    drawn = design(model, [1]).parameters.prior.sample(4000, np.random.default_rng(0))
    assert "r[child,two]" not in model.fitted
    assert len(model.fitted) == 7
    names = "r[adult,none]", "r[adult,one]", "r[child,one]"
    np.testing.assert_allclose([drawn[x].mean() for x in names], [3, 3, 0], atol=0.07)
    expected = [[1.25, 1, 0], [1, 1.25, 0], [0, 0, 1.25]]
    np.testing.assert_allclose(np.cov([drawn[x] for x in names]), expected, atol=0.1)
