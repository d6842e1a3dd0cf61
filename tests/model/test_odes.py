"""Models as ODEs, against SciPy on hand-written equations, closed forms and the Euler scheme."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import table
from scipy import stats
from scipy.integrate import solve_ivp

import epinfer as ei
from epinfer.engine.gradient.posterior import Posterior, why_no_gradient
from epinfer.series import prepare

AGES = ["child", "adult", "old"]
PEOPLE, MIXING = np.array([2e4, 7e4, 1e4]), np.array([[8, 4, 1], [1, 9, 1], [1, 3, 4]])
BY_DAY = np.array([1.2, 1.1, 1.0, 1.0, 0.9, 0.6, 0.5])
TOWN = ei.Model(
    process="ode",
    time_unit="day",
    t0="2031-03-03",
    dimensions={"age": AGES, "ward": ["left", "right"]},
    covariates={"moving": {"by": "age"}, "imports": "constant"},
    parameters={
        "N": {"values": PEOPLE.tolist(), "by": "age"},
        "C": {"values": MIXING.tolist(), "by": ["age", "age"]},
        "w": {"values": BY_DAY.tolist(), "by": "weekday"},
        "closed": {"values": ["2031-03-13", "2031-03-21", 15.3], "by": "age"},
        "pull": {"values": [0.1, 0.3], "by": "ward"},
        "q": "LogNormal(log(0.07), 0.1)",
        "stay": "Gamma(mean=4, sd=0.5)",
    },
    initial={
        "I": "round(0.00033 * N)",
        "S": "N - I",
        "H": {"values": 0, "by": []},
        "W": {"values": 0, "by": "ward"},
    },
    define={"force": "q * w * moving * (C @ (I / N)) * (0.6 if t >= closed else 1)"},
    flows={
        "infection": {"from": "S", "to": "I", "per_capita": "force"},
        "recovery": {"from": "I", "mean": "stay", "stages": 2},
        "admission": {"from": "I", "to": "H", "mean": "stay", "stages": 2, "share": 0.1},
        "ageing": {"from": "I", "along": "age", "per_capita": 0.02},
        "arrival": {"to": 'I["adult"]', "total": "imports * (1 + t / 9) + sqrt(H)"},
        "placed": {"from": "H", "to": "W", "per_capita": "pull"},
    },
    totals={"bed_days": "H * dt", "found": "sum(infection) * t / 40"},
    observe={"cases": "Poisson(0.001 * infection + 1)", "beds": "Normal(bed_days, 1000)"},
)
WEEKS = pd.date_range("2031-03-09", periods=5, freq="7D")
KNOTS = np.array([0, 4, 9, 10, 23, 34])
MOVING = 1 + 0.3 * np.cos(KNOTS[:, None] + np.arange(3))
IMPORTS = np.array([3, 0, 0, 8, 1, 2])
BESIDE = pd.DataFrame(
    {"date": pd.Timestamp("2031-03-03") + pd.to_timedelta(KNOTS, "D"), "imports": IMPORTS}
    | {f"moving[{age}]": x for age, x in zip(AGES, MOVING.T, strict=True)}
)


def town_by_hand(q, stay):
    """The states of TOWN at each week's end, and then its running sums."""

    def slopes(t, y, middle):
        s, first, second, h = y[:3], y[3:6], y[6:9], y[9]
        moving = np.array([np.interp(t, KNOTS, x) for x in MOVING.T])
        closed = np.where(middle > np.array([10, 18, 15.3]), 0.6, 1)
        force = MIXING @ ((first + second) / PEOPLE)
        infection = q * BY_DAY[int(middle) % 7] * moving * closed * force * s
        arrival = IMPORTS[np.searchsorted(KNOTS, middle) - 1] * (1 + t / 9) + np.sqrt(max(h, 0))
        ageing = np.array([[-1, 0, 0], [1, -1, 0], [0, 1, 0]]) * 0.02
        return np.r_[
            -infection,
            infection - 2 / stay * first + ageing @ first + [0, arrival, 0],
            2 / stay * (first - second) + ageing @ second,
            0.2 / stay * second.sum() - 0.4 * h,
            np.array([0.1, 0.3]) * h,
            infection,
            1.8 / stay * second,
            h,
            infection.sum() * t / 40,
        ]

    y, found = np.r_[PEOPLE * (1 - 0.00033), PEOPLE * 0.00033, np.zeros(14)], {}
    edges = sorted([*range(36), 15.3])
    for a, b in pairwise(edges):
        done = solve_ivp(slopes, (a, b), y, "DOP853", args=((a + b) / 2,), rtol=1e-11, atol=1e-11)
        y = found[b] = done.y[:, -1]
    return np.array([found[day] for day in range(7, 36, 7)])


def test_a_model_with_every_kind_of_rate_follows_its_equations():
    runs = ei.simulate(TOWN, WEEKS, n=3, covariates=BESIDE, seed=1)
    for _, run in runs.groupby("replicate"):
        y = town_by_hand(run["q"].iloc[0], run["stay"].iloc[0])
        sums = np.diff(y[:, 12:], axis=0, prepend=0)
        expected = {"S": y[:, :3], "I": y[:, 3:6] + y[:, 6:9], "H": y[:, 9:10], "W": y[:, 10:12]}
        expected |= {"infection": sums[:, :3], "recovery": sums[:, 3:6]}
        expected |= {"bed_days": sums[:, 6:7], "found": sums[:, 7:]}
        for name, values in expected.items():
            np.testing.assert_allclose(run[TOWN.structure.elements(name)], values, rtol=2e-6)


def test_its_likelihood_and_gradient_follow_them_too():
    data = pd.DataFrame({"date": WEEKS, "beds": 500.0} | {f"cases[{age}]": 3 for age in AGES})

    def by_hand(z):
        sums = np.diff(town_by_hand(*np.exp(z))[:, 12:], axis=0, prepend=0)
        cases = stats.poisson.logpmf(3, 0.001 * sums[:, :3] + 1)
        return cases.sum() + stats.norm.logpdf(500, sums[:, 6], 1000).sum()

    z, way = np.log([0.07, 4.2]), np.array([1e-4, -2e-4])
    density = Posterior(prepare(TOWN, data, BESIDE)).evaluator()
    above, below = density(z + way)[0], density(z - way)[0]
    assert density(z)[1] @ way == pytest.approx((above - below) / 2, rel=1e-4)
    assert density.log_likelihood == pytest.approx(by_hand(z), abs=1e-4)
    assert why_no_gradient(TOWN) is None


def test_covariates_must_cover_the_whole_of_each_step():
    with pytest.raises(ei.InputError, match="but the model needs it at t = 24"):
        ei.simulate(TOWN, WEEKS, covariates=BESIDE[:-1])


SWITCHES = {
    "pulse": ("1000 * (a < t < a + 0.001)", lambda a: 1.0),
    "ramp": ("max(0, min(t - a, 2))", lambda a: 2 + 2 * (18 - a)),
    "vee": ("abs(2 * (t - a))", lambda a: a**2 + (20 - a) ** 2),
    "terms": ("1 if (t + a) % 2.5 < 0.01 else 0", lambda a: 0.08),
    "stairs": ("floor(t / 4 + a)", lambda a: 20 * a + 40),
    "down": ("round(20 - t / 4 + a)", lambda a: 20 * a + 350),
    "curved": ("t * t > a", lambda a: 20 - np.sqrt(a)),
}
FILLING = ei.Model(
    process="ode",
    t0=0,
    require=["left >= least"],
    parameters={"a": 1, "fast": 0.1, "fade": 0, "least": 0},
    initial=dict.fromkeys(SWITCHES, 0) | {"left": 100},
    flows={f"to_{name}": {"to": name, "total": rate} for name, (rate, _) in SWITCHES.items()}
    | {"leaving": {"from": "left", "per_capita": "fast - fade * t"}},
    observe={"y": "Binomial(left, 0.3)"},
)


@given(st.floats(0.1, 17))
def test_the_solver_stops_wherever_a_rate_jumps_or_bends(a):
    run = ei.simulate(FILLING, [20], {"a": a}, seed=1).iloc[0]
    for name, (_, integral) in SWITCHES.items():
        assert run[name] == pytest.approx(integral(a), rel=1e-3 if name == "curved" else 1e-6), name


@pytest.mark.parametrize("fast", [1, 30, 500])
def test_a_fast_decay_is_solved_and_stays_above_zero(fast):
    run = ei.simulate(FILLING, range(1, 21), {"fast": fast}, seed=1)
    np.testing.assert_allclose(run["left"], 100 * np.exp(-fast * run["time"]), 2e-5, 1e-11)
    assert (run[["left", "leaving"]] >= 0).all(axis=None)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"fast": 1e7}, "is the model stiff"),
        (
            {"fade": 0.0051},
            "flow leaving must be .* at least 0, but is -0.002 in the step from t = 0",
        ),
    ],
)
def test_what_cannot_be_solved_is_named(values, message):
    with pytest.raises(ei.ModelError, match=message):
        ei.simulate(FILLING, [20], values)


def test_a_run_that_breaks_require_is_lost():
    run = ei.simulate(FILLING, [5, 6, 7, 8], {"least": 50}, seed=1)
    assert run["left"].isna().tolist() == [False, False, True, True]


def test_a_binomial_of_a_fractional_number_rounds_it_by_chance():
    values, n = {"fast": np.log(100 / 2.25)}, 20_000
    exact = 0.75 * stats.binom.pmf(range(5), 2, 0.3) + 0.25 * stats.binom.pmf(range(5), 3, 0.3)
    drawn = ei.simulate(FILLING, [1], values, n=n, seed=1)["y"]
    assert stats.chisquare(np.bincount(drawn), n * exact[:4]).pvalue > 0.001
    keys = {"initial": {"left": 100}, "flows": {"leaving": {"from": "left", "per_capita": "fast"}}}
    model = FILLING.with_keys(**keys, parameters={"fast": "Normal(4, 1)"}, require=[])
    for y, chance in enumerate(exact):
        density = Posterior(prepare(model, table([1], y=y))).evaluator()
        density(np.array([values["fast"]]))
        assert np.exp(density.log_likelihood) == pytest.approx(chance, rel=1e-4)


STEPPED = {
    "t0": 0,
    "parameters": {"N": 1e10},
    "initial": {"I": "round(N / 1000)", "S": "N - I", "V": 0, "alarm": 0},
    "define": {
        "noise": "Gamma(mean=1, sd=1e-3)",
        "beta": "exp(RandomWalk(0, 1e-5)) * noise / (1 + 3 * delayed(I, 1) / N + lag(I, 1) / N)",
    },
    "flows": {
        "infection": {"from": "S", "to": "I", "per_capita": "beta * I / N / (1 + alarm / N)"},
        "recovery": {"from": "I", "mean": 3, "stages": 2},
        "traced": {"from": "I", "to": "V", "count": "floor(0.1 * infection)"},
        "campaign": {"from": "S", "to": "V", "count": "floor(0.2 * S) if t == 8 else 0"},
    },
    "update": {"alarm": "alarm + recovery"},
    "totals": {"tested": "Binomial(infection, 0.5)", "noisy": "noise * I * dt"},
    "observe": {"y": "Poisson(delayed(infection, 1.5))"},
}


def test_the_euler_scheme_nears_the_ode_as_dt_falls():
    def run(process, dt):
        model = ei.Model(process=process, dt=dt, **STEPPED)
        runs = ei.simulate(model, range(4, 21, 4), seed=1)
        return runs[["S", "I", "V", "alarm", "infection", "tested", "noisy", "y"]].to_numpy()

    ode, coarse, fine = run("ode", 1 / 256), run("euler", 1 / 32), run("euler", 1 / 256)
    errors = [np.abs(x / ode - 1).max() for x in (coarse, fine)]
    assert errors[1] < 0.015
    assert errors[0] > 5 * errors[1]


DECAY = {
    "process": "ode",
    "t0": 0,
    "parameters": {"r": "Uniform(0, 1)"},
    "initial": {"I": 100, "x": 0},
    "flows": {"leaving": {"from": "I", "per_capita": "r"}},
    "observe": {"y": "Poisson(I)"},
}


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"update": {"x": "x + 1"}}, "an update"),
        ({"define": {"z": "Normal(0, 1)"}}, "a draw"),
        ({"define": {"z": "RandomWalk(0, 1)"}}, "RandomWalk"),
        ({"observe": {"y": "Poisson(delayed(leaving, 2))"}}, "delayed"),
        ({"observe": {"y": "Poisson(I * dt)"}}, "an expression that uses dt"),
        ({"flows": {"out": {"from": "I", "count": 1}}}, "a count"),
        *(
            ({"flows": {"out": {"from": "I", "per_capita": rate}}}, "out")
            for rate in ("r / dt", "Uniform(0, r)", "r * (t == 3)")
        ),
        *(
            ({"totals": {"z": total}}, "z")
            for total in ("I", "leaving**2", "leaving + 1", "dt * (leaving > 1)", "Poisson(r * dt)")
        ),
    ],
)
def test_what_works_by_steps_asks_for_dt(keys, named):
    with pytest.raises(ei.ModelError, match=f"{named} works by steps, so this ODE needs dt"):
        ei.Model(**DECAY | keys)
    problem = prepare(ei.Model(**DECAY | keys, dt=0.25), table([1, 2], y=1))
    assert problem.grid.steps.tolist() == [4, 4]


@pytest.mark.parametrize(
    "total", ["I * dt / r", "leaving if t > 1 else 0", "min(leaving, 2 * dt) - r * leaving"]
)
def test_an_integral_needs_no_dt_and_ignores_one(total):
    for dt in None, 0.25:
        model = ei.Model(**DECAY, totals={"z": total}, dt=dt)
        assert prepare(model, table([1, 2], y=1)).grid.steps.tolist() == [1, 1]


def test_the_gradient_at_a_fitted_change_point_is_right():
    flows = {"leaving": {"from": "I", "per_capita": "2 if t > r else 0.5"}}
    density = Posterior(prepare(ei.Model(**DECAY | {"flows": flows}), table([1], y=20))).evaluator()
    assert density(np.zeros(1))[1] == pytest.approx((20 - 100 * np.exp(-1.25)) * 1.5 / 4, rel=1e-5)


def test_a_fast_exchange_has_a_likelihood_up_to_the_limit_of_stiffness():
    back = {"from": "x", "to": "I", "per_capita": "r"}
    flows = {"out": {"from": "I", "to": "x", "per_capita": "r"}, "back": back}
    model = ei.Model(**DECAY | {"flows": flows, "parameters": {"r": "LogNormal(0, 9)"}})
    density = Posterior(prepare(model, table(range(1, 11), y=40))).evaluator()
    density(np.log([15_000.0]))
    assert density.log_likelihood == pytest.approx(10 * stats.poisson.logpmf(40, 50), abs=1e-3)
    assert density(np.log([30_000.0]))[0] == -np.inf


def test_the_setting_is_checked_and_a_parameter_may_share_its_name():
    for keys, message in (
        ({"process": "sde"}, 'must be "euler" or "ode"'),
        ({"flows": {}}, "this model has none"),
        ({"parameters": {"r": 1, "process": "ode"}}, "Settings go above"),
    ):
        with pytest.raises(ei.ModelError, match=message):
            ei.Model(**DECAY | keys)
    assert ei.Model(**DECAY | {"parameters": {"r": 1, "process": "Beta(1, 1)"}}).fitted


def test_the_school_outbreak_has_its_known_posterior(shared):
    model = ei.Model.from_file(shared / "models/school.toml")
    density = Posterior(prepare(model, shared / "data/school/in_bed.csv")).evaluator()
    axes = np.linspace(0.3, 0.85, 36), np.linspace(-1.15, -0.1, 30), np.linspace(-5, 0.5, 24)
    z = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
    weights, (beta, gamma, _) = np.exp(density.batch(z)[0] + 60), np.exp(z.T)
    for x, known in (beta, (1.7349, 0.0528)), (gamma, (0.542, 0.0454)):
        mean, variance = np.average(x, weights=weights), np.cov(x, aweights=weights, ddof=0)
        assert (mean, np.sqrt(variance)) == pytest.approx(known, abs=2e-4)
    assert np.average(beta / gamma, weights=weights) == pytest.approx(3.222, abs=1e-3)
