"""Stays that have a mean, and how far a step lengthens those that end at a rate."""

from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import REPORTS_FILE, SIR, TRUTH

import epinfer as ei

PEOPLE = 10**9


def ward(dt=1, **flows):
    return ei.Model(
        dt=dt,
        parameters={"stay": 4, "p": 0.3},
        initial={"I": PEOPLE, "D": 0},
        flows=flows,
        totals={"bed_time": "I * dt"},
    )


def starter(name):
    return ei.Model.from_file(str(files("epinfer") / "examples" / f"{name}.toml"))


@given(st.sampled_from([1, 0.5, 1 / 7]), st.floats(1, 5), st.floats(0, 1))
def test_the_mean_stay_and_the_shares_are_exact_at_any_step(dt, stay, p):
    model = ward(
        dt,
        home={"from": "I", "mean": "stay"},
        dying={"from": "I", "to": "D", "mean": "stay", "share": "p"},
    )
    run = ei.simulate(model, [100, 200], {"stay": stay, "p": p}, seed=1)
    assert run.bed_time.sum() / PEOPLE == pytest.approx(stay, rel=2e-4)
    assert run.D.iloc[-1] / PEOPLE == pytest.approx(p, abs=1e-4)
    assert not run.attrs["warnings"]


def test_an_exit_at_a_rate_acts_first():
    model = ward(home={"from": "I", "mean": "stay"}, dying={"from": "I", "per_capita": "p"})
    first = ei.simulate(model, [1, 2], seed=1).iloc[0]
    assert first.dying / PEOPLE == pytest.approx(1 - np.exp(-0.3), rel=1e-3)
    assert first.home / PEOPLE == pytest.approx(np.exp(-0.3) / 4, rel=1e-3)


@pytest.mark.parametrize(
    ("flows", "words"),
    [
        ({"a": {"mean": 0.9}}, "mean stay in I must be at least one step, dt, but is 0.9"),
        ({"a": {"mean": 2}, "b": {"mean": 3, "share": 0.5}}, "need the same mean"),
        ({"a": {"mean": 2}, "b": {"mean": 2}}, "Say how it is split"),
        ({"a": {"mean": 2, "share": "p"}}, "shares that leave I must be 1, but is 0.3"),
        ({"a": {"mean": 2}, "b": {"mean": 2, "share": 1.2}}, "between 0 and 1"),
        ({"a": {"per_capita": 2, "share": 1}}, "share splits a stay that has a mean"),
        ({"a": {"per_capita": 2, "mean": 1}}, "exactly one of"),
    ],
)
def test_impossible_stays_are_named(flows, words):
    with pytest.raises(ei.ModelError, match=words):
        ei.simulate(ward(**{name: {"from": "I"} | flow for name, flow in flows.items()}), [1, 2])


@pytest.mark.parametrize(
    ("name", "values", "times"),
    [
        ("sir", {"beta": 0.95 * 2.5, "gamma": 2.5, "N": 10**9}, [100, 200]),
        ("walk", {"drift_sd": 0, "R_start": 0.95, "N": 10**9}, [200, 400]),
        (
            "seir",
            {"R0": 0.95, "reduction": 0, "seeds": 50, "N": 10**9},
            ["2026-01-01", "2027-11-02"],
        ),
    ],
)
def test_each_starters_r_is_the_r_of_what_it_simulates(name, values, times):
    """Below 1, each first case leads to R / (1 - R) more."""
    runs = ei.simulate(starter(name), times, values, n=4000 if name == "sir" else 400, seed=1)
    more = runs.infection.sum() / runs.replicate.nunique() / (10 if name == "sir" else 100)
    assert more / (1 + more) == pytest.approx(0.95, abs=0.004)


def test_results_say_how_much_a_step_lengthens_a_stay():
    run = ei.simulate(ward(0.5, home={"from": "I", "per_capita": "1 / stay"}), [200, 400], seed=1)
    assert run.bed_time.sum() / PEOPLE / 4 == pytest.approx(1.064, abs=1e-3)
    assert "longer than 1 / rate by 6% in I" in run.attrs["warnings"][0]
    assert "by 5% in I" in ei.pfilter(SIR, REPORTS_FILE, TRUTH, seed=1).warnings[-1]
    short = ei.simulate(ward(0.1, home={"from": "I", "per_capita": "1 / stay"}), [1, 2], seed=1)
    assert not short.attrs["warnings"]
