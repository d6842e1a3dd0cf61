"""Delays, lags, random walks and weekday effects, against sums that are worked out here."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from uncompiled import NUDGE, by_graph, course, design

import epinfer as ei
from epinfer.model import Parameters
from epinfer.model.lower.status import LOST

DAYS = [*range(1, 13)]
DATES = [*pd.date_range("2031-08-04", periods=12)]  # From a Monday.
AGES = {"age": ["child", "adult"]}


def exact(density, dt, steps, breaks=()):
    """The chance of each number of steps, over the first event's time and the delay."""

    def chance(k):
        def within(u):
            low, high = max(k * dt - u, 0), (k + 1) * dt - u
            inside = [x for x in breaks if low < x < high] or None
            return integrate.quad(density, low, high, points=inside, epsabs=1e-11)[0]

        return integrate.quad(within, 0, dt, points=[x % dt for x in breaks] + [0], epsabs=1e-10)[0]

    return np.array([chance(k) / dt for k in range(steps + 1)])


def gamma(mean, sd):
    shape, scale = (mean / sd) ** 2, sd**2 / mean
    return lambda x: (x / scale) ** (shape - 1) * np.exp(-x / scale) / scale / special.gamma(shape)


def weights(model, fitted=None):
    """The first delay's weights, with a line for each level."""
    parameters = Parameters(model.structure, None)
    row = pd.Series(parameters.complete(fitted or {}, 1)[0], parameters.names)
    now, later = (row[row.index.str.startswith(f"delay 0 {x}")].values for x in ("now", "later"))
    return np.column_stack([now, later.reshape(len(now), -1)])


def pulse(delay, **keys):
    """1,000 people arrive in the first step."""
    return ei.Model(
        **{
            "dt": 1,
            "t0": 0,
            "initial": {"X": 0},
            "flows": {"arrive": {"to": "X", "count": "1000 * (t == 0)"}},
            "observe": {"y": f"Normal(delayed(arrive, {delay}), 0)"},
        }
        | keys
    )


@pytest.mark.parametrize("dt", [2, 1, 0.25])
@pytest.mark.parametrize(
    ("delay", "density", "mean"),
    [
        ("Gamma(mean=4, sd=2.5)", gamma(4, 2.5), 4),
        ("Gamma(shape=4, rate=8)", gamma(0.5, 0.25), 0.5),
        ("Exponential(rate=0.5)", gamma(2, 2), 2),
        (
            "LogNormal(1, 0.4)",
            lambda x: np.exp(-((np.log(x) - 1) ** 2) / 0.32) / x / 0.4 / (2 * np.pi) ** 0.5,
            np.exp(1.08),
        ),
        ("Weibull(shape=2, scale=3)", lambda x: 2 * x / 9 * np.exp(-x * x / 9), 1.5 * np.pi**0.5),
        ("HalfNormal(2)", lambda x: np.exp(-x * x / 8) / (2 * np.pi) ** 0.5, (8 / np.pi) ** 0.5),
        ("Uniform(0.7, 3.1)", lambda x: (0.7 < x < 3.1) / 2.4, 1.9),
    ],
)
def test_weights_are_the_double_integral_and_keep_the_mean(delay, density, mean, dt):
    (ours,) = weights(pulse(delay, dt=dt))
    theirs = exact(density, dt, len(ours) - 1, (0.7, 3.1) * ("Uniform" in delay))
    assert theirs[:-1].sum() < 1 - 1e-4 <= theirs.sum() + 1e-9  # It is cut as soon as may be.
    np.testing.assert_allclose(ours, theirs / theirs.sum(), atol=1e-8)
    assert ours @ np.arange(len(ours)) * dt == pytest.approx(mean, rel=2e-3)


@pytest.mark.parametrize("dt", [1, 0.5])
def test_fitted_arguments_by_level(dt):
    parameters = {"m": {"prior": "Uniform(2, 5)", "by": "age"}, "s": "Uniform(1, 2)"}
    model = pulse("Gamma(mean=m, sd=s)", dt=dt, dimensions=AGES, parameters=parameters)
    ours = weights(model, {"m[child]": 2.5, "m[adult]": 5.0, "s": 2.0})
    for own, mean in zip(ours, (2.5, 5), strict=True):
        theirs = exact(gamma(mean, 2), dt, len(own) - 1)
        assert theirs.sum() > 0.998
        np.testing.assert_allclose(own, theirs / theirs.sum(), atol=1e-8)


def test_a_fixed_delay_is_shared_between_two_steps():
    np.testing.assert_allclose(weights(pulse("2.25")), [[0, 0, 0.75, 0.25]], atol=1e-12)
    fitted = pulse("Fixed(d)", parameters={"d": "Uniform(1, 3)"})
    np.testing.assert_allclose(weights(fitted, {"d": 1.5}), [[0, 0.5, 0.5, 0]], atol=1e-12)


def test_longest_cuts_and_rescales():
    theirs = exact(gamma(4, 2), 0.5, 6)
    ours = weights(pulse("Gamma(mean=4, sd=2), longest=3", dt=0.5))
    np.testing.assert_allclose(ours[0], theirs / theirs.sum(), atol=1e-8)


@pytest.mark.parametrize(("dt", "step"), [(1, 1), (0.5, 0.5), (0.3, 0.25)])
def test_a_delayed_flow_is_summed_over_each_row(dt, step):
    seen = course(pulse("Gamma(mean=3, sd=2)", dt=dt), DAYS)["y"]
    by_step = exact(gamma(3, 2), step, round(12 / step) - 1)
    np.testing.assert_allclose(seen, 1000 * by_step.reshape(12, -1).sum(axis=1), 2e-4)


@pytest.mark.parametrize("section", ["define", "totals"])
def test_a_delayed_flow_may_be_named_and_gaps_add_it_up(section):
    keys = {section: {"due": "delayed(arrive, Gamma(mean=3, sd=2))"}, "dt": 0.5}
    named = pulse("", **keys, observe={"y": "Normal(due, 0)"})
    daily = course(pulse("Gamma(mean=3, sd=2)", dt=0.5), DAYS)["y"]
    np.testing.assert_allclose(course(named, DAYS)["due"], daily)
    seen = course(named, [1, 2, 3, 6], gaps="accumulated")["y"]
    np.testing.assert_allclose(seen, [*daily[:3], daily[3:6].sum()])


def test_two_delays_in_turn_add_their_means():
    first = {"due": "delayed(arrive, Gamma(mean=3, sd=1))"}
    model = pulse("", dt=0.5, totals=first, observe={"y": "Normal(delayed(due, 2.2), 0)"})
    seen = course(model, [x / 2 for x in range(1, 41)])["y"]
    assert seen @ np.arange(40) / 2000 == pytest.approx(5.2, abs=1e-3)


@pytest.mark.parametrize("dt", [1, 0.25])
def test_before_continues_a_flow_per_unit_of_time(dt):
    flows = {"arrive": {"to": "X", "total": "40 * exp(0.1 * t)"}}
    model = pulse("Gamma(mean=4, sd=2), before=40 * exp(0.1 * t)", dt=dt, flows=flows)
    found = course(model, DAYS)
    np.testing.assert_allclose(found["y"] / found["arrive"], (1 + 0.1) ** -4, 2e-3)


@pytest.mark.parametrize("dt", [1, 0.5])
def test_a_renewal_equation(dt):
    define = {"new": "1.5 * delayed(new, Gamma(mean=3, sd=2), before=10, longest=8)"}
    model = ei.Model(
        dt=dt, t0=0, define=define, observe={"y": "Normal(delayed(new, 2, before=10), 0)"}
    )
    later = exact(gamma(3, 2), dt, round(8 / dt))[1:]
    new = [10.0] * len(later)
    for _ in range(round(12 / dt)):
        new.append(1.5 * later @ new[: -len(later) - 1 : -1] / later.sum())
    found = course(model, DAYS)
    np.testing.assert_allclose(found["new"], new[len(later) :][round(1 / dt) - 1 :: round(1 / dt)])
    np.testing.assert_allclose(found["y"], [10, 10, *found["new"][:-2]])


def test_a_delayed_state_is_its_earlier_value():
    model = ei.Model(
        dt=0.5,
        t0=0,
        initial={"x": 0},
        update={"x": "x + dt"},
        define={"earlier": "delayed(x, 2.2, before=t)"},
        observe={"y": "Normal(delayed(x, Gamma(mean=3, sd=1), before=t), 0)"},
    )
    found = course(model, DAYS)
    np.testing.assert_allclose(found["earlier"], np.array(DAYS) - 2.2)
    np.testing.assert_allclose(found["y"], np.array(DAYS) - 3, atol=1e-3)


@pytest.mark.parametrize(("name", "times_as_many"), [("cases", 1), ("twice", 2)])
@pytest.mark.parametrize("times", [DAYS, DATES], ids=["numbers", "dates"])
def test_a_delayed_covariate_is_that_of_so_many_rows_before(times, name, times_as_many):
    cases = np.arange(13.0) ** 2
    known = [times[0] - (times[1] - times[0]), *times]
    covariates = pd.DataFrame({"t" if times is DAYS else "date": known, "cases": cases})
    model = ei.Model(
        time_unit="day",
        covariates=["cases"],
        define={"twice": "2 * cases"},
        observe={"y": f"Normal(delayed({name}, 3) / {times_as_many}, 0)"},
    )
    np.testing.assert_allclose(course(model, times, covariates=covariates)["y"][3:], cases[1:-3])


def test_lag_in_a_step_is_of_the_rows_before():
    model = pulse(
        "1", dt=0.5, totals={"echo": "lag(arrive, 2) * dt"}, define={"n": "1 + lag(n, 1)"}
    )
    found = course(model, DAYS)
    assert found["echo"].tolist() == [0, 0, 1000] + [0] * 9
    assert found["n"].tolist() == DAYS


@pytest.mark.parametrize("dt", [1, 0.25])
@pytest.mark.parametrize("section", ["parameters", "initial", "define"])
def test_a_walks_variance_is_the_same_at_any_dt(section, dt):
    walks = {"x": "RandomWalk(3, 0.5)", "z": "RandomWalk(3, 0.5, every=3)"}
    found = course(ei.Model(dt=dt, t0=0, **{section: walks}), DAYS[:7], runs=3000)
    assert stats.kstest(found["x"][3], stats.norm(3, 1).cdf).pvalue > 1e-3
    assert stats.kstest(found["z"][6], stats.norm(3, 0.5**0.5).cdf).pvalue > 1e-3
    assert np.diff(found["z"], axis=0).any(axis=1).tolist() == [0, 0, 1, 0, 0, 1]
    assert (found["z"][0] == 3).all()


def test_a_walk_is_its_own_in_each_level_unless_it_is_named():
    define = {"one": "RandomWalk(0, 1)", "own": "RandomWalk(a, 1)", "both": "a + one"}
    parameters = {"a": {"values": [1, 2], "by": "age"}}
    model = ei.Model(t0=0, dimensions=AGES, parameters=parameters, define=define)
    found = course(model, [1], runs=2000)
    np.testing.assert_allclose(found["both[adult]"] - found["both[child]"], 1)
    assert np.var(found["own[adult]"] - found["own[child]"]) == pytest.approx(2, rel=0.1)


def test_the_past_may_start_from_a_value_made_of_states():
    define = {"d": "2 * X", "x": "RandomWalk(d, 0)", "z": "delayed(d, 2, before=d)"}
    found = course(ei.Model(t0=0, initial={"X": 3}, define=define), [1])
    assert found["x"] == found["z"] == 6


def test_a_parameter_that_wanders_can_be_set():
    model = ei.Model(t0=0, parameters={"x": "RandomWalk(0, 1)"}, observe={"y": "Normal(x, 0)"})
    assert course(model.with_parameters({"x": 3}), [1])["y"] == 3
    assert course(model.with_parameters({"x": "RandomWalk(0, 2)"}), [1])["y"] == 2 * NUDGE


@pytest.mark.parametrize("every", ["", ", every=1"])
def test_require_rules_out_a_walk_before_it_can_do_harm(every):
    model = pulse(
        "",
        require=["x >= 0"],
        define={"x": f"RandomWalk(0.5, 1{every})"},
        flows={"arrive": {"to": "X", "total": "x"}},
        observe={"y": "Poisson(x)"},
    )
    status = course(model, DAYS[:3], runs=2000)["status"]
    assert status.max() == 0
    assert np.mean(status[1 if every else 0] == LOST) == pytest.approx(
        stats.norm.cdf(-0.5), abs=0.04
    )


def test_require_may_name_a_renewal_equation():
    define = {"new": "2 * delayed(new, 1, before=1)"}
    status = course(ei.Model(t0=0, require=["new < 10"], define=define), DAYS[:4])["status"]
    assert status.tolist() == [0, 0, 0, LOST]


@pytest.mark.parametrize("section", ["parameters", "define"])
def test_steps_and_rows_see_the_current_weekday(section):
    by_day = np.arange(1.0, 8)
    model = ei.Model(
        dt=0.25,
        time_unit="day",
        **{section: {"w": {"values": [*by_day[:6], "2 + 5"], "by": "weekday"}}},
        totals={"day": "w * dt", "weekend": "dt * (weekday in ['Saturday', 'Sunday'])"},
        observe={"y": "Normal(lag(w, 0), 0)"},
    )
    found = course(model, DATES)
    assert found["y"].tolist() == found["day"].tolist() == [*by_day, *by_day[:5]]
    assert found["weekend"].tolist() == [0] * 5 + [1, 1] + [0] * 5


def test_a_weekday_effect_is_scaled_by_all_its_days():
    table = np.arange(1.0, 15).reshape(7, 2) ** 2
    parameters = {"v": {"values": table, "by": ["weekday", "age"]}, "w": "v['adult']"}
    parts = {"a": "w / mean(w)", "b": "w['Sunday']", "c": "v / mean(v, 'weekday')", "d": "sum(v)"}
    model = ei.Model(time_unit="day", dimensions=AGES, parameters=parameters, define=parts)
    found = course(model, DATES[:7])
    np.testing.assert_allclose(found["a"], table[:, 1] / table[:, 1].mean())
    np.testing.assert_allclose(found["b"], table[6, 1])
    np.testing.assert_allclose(found["c[child]"], table[:, 0] / table[:, 0].mean())
    np.testing.assert_allclose(found["d"], table.sum(axis=1))


def test_a_delay_needs_even_steps():
    with pytest.raises(ei.InputError, match=r"steps from 0\.75 to 1\. Choose a dt"):
        design(pulse("2", t0=-0.5, observe={"y": "Normal(delayed(X, 2), 1)"}), DAYS)


@pytest.mark.parametrize(
    ("mean", "words"),
    [(-1, "arguments that are in range"), (30, "cut off the delay must be at most")],
)
def test_an_impossible_delay_stops_a_run(mean, words, monkeypatch):
    problem = design(pulse("Gamma(mean=m, sd=1)", parameters={"m": "Normal(3, 0.1)"}), [1])
    row = problem.parameters.complete({"m": np.array([mean])}, 1)
    monkeypatch.setattr(problem.parameters, "complete", lambda *_: row)
    check = problem.model.dynamics.checks.failed(int(by_graph(problem)[0]["status",]))
    assert words in str(check.error(0))
