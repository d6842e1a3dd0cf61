"""What each part of a model does when it runs."""

import numpy as np
import pytest
from families import goodness_of_fit
from hypothesis import given
from hypothesis import strategies as st
from models import REPORTS_FILE, SIR, TRUTH, arrivals, table
from scipy import stats

import epinfer as ei

EXITS = ei.Model(
    dt=1,
    t0=0,
    parameters={"n": 1, "a": 10, "b": 10, "c": 0},
    initial={"I": "n", "A": 0, "B": 0, "C": 0},
    flows={k: {"from": "I", "to": k[-1].upper(), "per_capita": k[-1]} for k in ("_a", "_b", "_c")},
)


def test_one_person_leaves_once():
    runs = ei.simulate(EXITS, [1], n=20_000, seed=1)
    assert (runs.I + runs.A + runs.B == 1).all()
    assert (runs[["I", "A", "B"]] >= 0).all(axis=None)
    assert runs.A.mean() == pytest.approx(0.5, abs=0.015)


def test_exits_compete_in_one_multinomial_draw():
    rates = np.array([0.5, 0.02, 0.9])
    runs = ei.simulate(EXITS, [1], dict(zip("abc", rates, strict=True), n=40), n=100_000, seed=1)
    shares = -np.expm1(-rates.sum()) * rates / rates.sum()
    for name, share in zip("ABC", shares, strict=True):
        assert goodness_of_fit(runs[name], stats.binom(40, share)) > 1e-4
    assert runs.A.cov(runs.C) == pytest.approx(-40 * shares[0] * shares[2], abs=0.12)


@pytest.mark.parametrize(("size", "p"), [(1000, 0.999), (3 * 10**9, 1e-9)])
def test_extreme_step_probabilities_are_exact(size, p):
    runs = ei.simulate(EXITS, [1], {"n": size, "a": -np.log1p(-p), "b": 0}, n=100_000, seed=1)
    assert goodness_of_fit(runs.A, stats.binom(size, p)) > 1e-4
    assert (size == runs.I + runs.A).all()


@given(st.integers(10, 10**12), st.floats(0, 1e3), st.floats(0, 1e3))
def test_people_are_conserved(size, beta, gamma):
    runs = ei.simulate(SIR, [1, 2], {"N": size, "beta": beta, "gamma": gamma}, n=20, seed=1)
    assert (size == runs.S + runs.I + runs.R).all()
    assert (runs[["S", "I", "R"]] >= 0).all(axis=None)
    assert (runs.reports <= runs.infection).all()


def test_arrivals_are_poisson_over_the_interval():
    model = arrivals(dt=0.3, flows={"arrive": {"to": "X", "total": 10}})
    runs = ei.simulate(model, [7, 14], n=50_000, seed=1)
    assert goodness_of_fit(runs.arrive, stats.poisson(70)) > 1e-4


def test_counts_move_after_other_flows_and_at_most_those_left():
    model = ei.Model(
        dt=1,
        t0=0,
        initial={"A": 7, "B": 0, "C": 5, "last": 0},
        flows={
            "move": {"from": "A", "to": "B", "count": 3},
            "late": {"from": "C", "count": 2},
            "empty": {"from": "C", "per_capita": "1e9 * (t >= 1)"},
            "echo": {"count": "2 * move + B"},
        },
        update={"last": "A + 100 * move"},
        totals={"person_days": "A * dt"},
    )
    run = ei.simulate(model, [1, 2, 3, 4]).to_dict("list")
    assert run["A"] == [4, 1, 0, 0]
    assert run["late"] == [2, 0, 0, 0]
    assert run["empty"] == [0, 3, 0, 0]
    assert run["echo"] == [6, 9, 8, 7]
    assert run["last"] == [307, 304, 101, 0]
    assert run["person_days"] == [7, 4, 1, 0]


def test_updates_read_the_start_of_the_step():
    model = ei.Model(t0=0, initial={"a": 1, "b": "a + 1"}, update={"a": "b", "b": "a + b"})
    assert ei.simulate(model, range(1, 6)).a.tolist() == [2, 3, 5, 8, 13]


def test_a_defined_draw_is_made_once_a_step_and_others_are_independent():
    model = ei.Model(
        t0=0,
        initial={"same": 0, "other": 0},
        define={"x": "Normal(0, 1)"},
        update={"same": "same + x - x", "other": "other + Normal(0, 1) - Normal(0, 1)"},
    )
    runs = ei.simulate(model, [3], n=50_000, seed=1)
    assert not runs.same.any()
    assert goodness_of_fit(runs.other, stats.norm(0, np.sqrt(6))) > 1e-4


def test_lags_reach_back_by_intervals_and_are_zero_before_the_start():
    seen = ["lag(arrive, 2)", "lag(X, 1)", "lag(twice, 2)", "lag(arrive, 0)"]
    model = arrivals(
        initial={"X": 5},
        define={"twice": "2 * X"},
        flows={"arrive": {"to": "X", "count": "t + 1"}},
        observe={f"y{j}": f"Binomial({text}, 1)" for j, text in enumerate(seen)},
    )
    run = ei.simulate(model, [1, 2, 3, 4]).to_dict("list")
    assert run["y0"] == [0, 0, 1, 2]
    assert run["y1"] == [5, 6, 8, 11]
    assert run["y2"] == [0, 10, 12, 16]
    assert run["y3"] == [1, 2, 3, 4]
    early = ei.Model(**model.to_dict() | {"t0": 0})
    assert ei.simulate(early, [4, 5, 7], gaps="missing").y0.tolist() == [2, 3, 5]


def test_a_column_may_share_a_flows_name_and_switch_distribution():
    model = arrivals(observe={"arrive": "Binomial(arrive, 1) if t < 2 else Poisson(0)"})
    run = ei.simulate(model, [1, 2])
    assert run.arrive.tolist() == [10, 0]
    assert run.arrive_true.tolist() == [10, 10]
    assert ei.pfilter(model, run).log_likelihood == pytest.approx(0, abs=1e-12)


def test_only_the_chosen_branch_can_fail():
    model = ei.Model(
        t0=0,
        parameters={"low": 1},
        initial={"x": "Normal(0, 1)", "y": 0},
        update={"y": "Poisson(x) + log(x) if x > 0 and sqrt(x) > 0 else Poisson(low)"},
    )
    assert np.isfinite(ei.simulate(model, [1], n=1000).y).all()
    with pytest.raises(ei.ModelError, match="Poisson's mean in y must be between 0"):
        ei.simulate(model, [1], {"low": -1}, n=1000)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"N": 9}, r"compartment S must be a whole number.* is -1 at t = 0"),
        ({"N": 1009.5}, r"compartment S must be a whole number.* is 999.5 at t = 0"),
        ({"gamma": -1}, r"rate of the flow recovery must be .* is -1 at t = 0"),
        ({"rho": 1.5}, r"Binomial's p in reports must be between 0 and 1, but is 1.5 at t = 1"),
    ],
)
def test_impossible_values_name_the_part_the_time_and_the_parameters(values, message):
    for run in (
        lambda: ei.simulate(SIR, [1, 2], TRUTH | values),
        lambda: ei.pfilter(SIR, REPORTS_FILE, TRUTH | values),
        lambda: ei.pfilter(SIR, REPORTS_FILE, TRUTH | values, particles=200_000),
    ):
        with pytest.raises(ei.ModelError, match=message) as caught:
            run()
        assert "beta = 2" in str(caught.value)
        assert "sir.toml, line" in str(caught.value)


@pytest.mark.parametrize(
    ("rate", "value"), [("2.5 - t", "-0.5"), ("1 if sqrt(2.5 - t) > 0 else 2", "nan")]
)
def test_a_rate_that_turns_impossible_is_an_error_then(rate, value):
    model = arrivals(flows={"arrive": {"to": "X", "total": rate}})
    with pytest.raises(ei.ModelError, match=f"flow arrive must be .* is {value} at t = 3"):
        ei.pfilter(model, table([2, 4, 6], y=1))


def test_each_run_draws_unset_parameters_from_the_prior():
    runs = ei.simulate(SIR, [5], {"gamma": 1}, n=20_000, seed=1, interval=5)
    assert goodness_of_fit(runs.beta, stats.uniform(0.5, 4.5)) > 1e-4
    assert runs.beta.corr(runs.infection) > 0.8
    assert runs.R0.equals(runs.beta)


def test_one_seed_gives_one_simulation_at_any_thread_count():
    one, *others = (ei.simulate(SIR, range(1, 9), n=1001, seed=2, threads=n) for n in (1, 2, 3))
    assert all(other.equals(one) for other in others)
    assert not ei.simulate(SIR, range(1, 9), n=1001, seed=3).equals(one)


def test_runs_that_break_require_are_blanked_and_counted():
    model = ei.Model(t0=0, require="x < 1", initial={"x": 0}, update={"x": "Binomial(1, 0.2)"})
    runs = ei.simulate(model, [1, 2], n=20_000, seed=1)
    assert runs.attrs["share_lost"] == pytest.approx(1 - 0.8**2, abs=0.015)
    assert runs.x.isna().equals(runs.lost)


def test_only_the_runs_asked_for_can_fail_a_check():
    model = ei.Model(t0=0, initial={"x": "Normal(2, 1)"}, observe={"y": "Poisson(x)"})
    failures = 0
    for seed in range(100):
        try:
            ei.simulate(model, [1], seed=seed)
        except ei.ModelError:
            failures += 1
    assert failures < 10  # A run's x is negative 2.3% of the time.


def test_powers_of_a_state_are_exact_where_pythons_are():
    states = {"n": "25 + floor(Uniform(0, 1))", "h": "n / 50", "k": "n - 22"}
    powers = {"a": "n ** h", "b": "h ** -k", "c": "(n - 15) ** (5 * k)", "d": "(-2) ** k"}
    run = ei.simulate(ei.Model(t0=0, initial=states | powers), [1])
    assert run[list(powers)].iloc[0].tolist() == [5, 8, 10**15, -8]
