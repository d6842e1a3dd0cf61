import os

import numpy as np
import pandas as pd
import pytest

import epinfer as ei
from epinfer.inference.neural import simulator as black_box

PRIORS = {"a": ei.Uniform(0, 1)}


def run(function, n=2000, threads=1, **options):
    values = {"a": np.full(n, 0.5)}
    return ei.Simulator(function, PRIORS, **options).simulate(
        values, np.random.default_rng(0), threads
    )


@pytest.mark.parametrize(
    ("function", "vectorised"),
    [
        (lambda p, rng: rng.normal(p["a"], 1), True),
        (lambda p, rng: p["a"][:, None] + rng.normal(size=(len(p["a"]), 3)), True),
        (lambda p, rng: np.array([rng.normal(a) for a in p["a"]]), True),
        (lambda p, rng: np.c_[p["a"]] + rng.normal(size=2 * np.size(p["a"])).reshape(-1, 2), True),
        (lambda p, rng: rng.normal(rng.poisson(40 * p["a"]) * 0 + p["a"]), True),
        (lambda p, rng: p["a"] + rng.normal(), False),
        (lambda p, rng: rng.normal(p["a"] + rng.normal(0, 0.8), 0.6), False),
        (lambda p, rng: p["a"] + np.random.default_rng().normal(), False),
        (lambda p, rng: np.column_stack([p["a"] + rng.normal(), p["a"]]), False),
        (lambda p, rng: rng.normal(p["a"], 1, size=13), False),
        (lambda p, rng: [rng.normal(p["a"]), rng.normal(p["a"])], False),
        (lambda p, rng: rng.normal(float(p["a"])), False),
    ],
)
def test_every_row_gets_its_own_noise_however_the_function_is_written(function, vectorised):
    assert ei.Simulator(function, PRIORS).vectorised == vectorised
    first = run(function).reshape(2000, -1)[:, 0]
    assert len(np.unique(first)) == 2000
    assert (first.mean(), first.std()) == pytest.approx((0.5, 1), abs=0.12)


@pytest.mark.parametrize(
    "function",
    [
        lambda p, rng: p["a"] / np.linalg.norm([p["a"], p["b"]]),
        lambda p, rng: rng.normal(p["a"] - np.mean([p["a"], p["b"]]), 1e-9),
        lambda p, rng: rng.normal(p["a"], 1e-9) * np.max([p["a"], p["b"]]),
        lambda p, rng: rng.normal(p["a"], 1e-9 * np.sum([p["a"], p["b"]]) ** 3),
        lambda p, rng: (x := rng.normal(p["a"], 1e-9)) / np.sum(x),
    ],
)
def test_a_function_for_one_draw_that_reduces_over_its_parameters_gives_the_one_draw_answer(
    function,
):
    rng = np.random.default_rng(1)
    values = {"a": rng.random(500), "b": rng.random(500)}
    singly = [function({"a": a, "b": b}, rng) for a, b in zip(*values.values(), strict=True)]
    simulated = ei.Simulator(function, PRIORS | {"b": ei.Uniform(0, 1)}).simulate(values, rng)
    np.testing.assert_allclose(simulated, singly, atol=1e-6)


def test_slow_work_goes_to_other_processes_with_the_same_result(monkeypatch):
    def function(p, rng):
        return [rng.normal(p["a"]), os.getpid()]

    alone = run(function, 200)
    monkeypatch.setattr(black_box, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(black_box, "SHORTEST_TRIAL", 0)
    shared = run(function, 200, threads=2)
    np.testing.assert_array_equal(shared[:, 0], alone[:, 0])
    assert shared[-1, 1] != os.getpid()


def test_a_function_may_change_its_arguments():
    def function(p, rng):
        p["a"] *= 0
        return rng.normal(p["a"])

    values = {"a": np.ones(5)}
    ei.Simulator(function, PRIORS).simulate(values, np.random.default_rng(0))
    assert values["a"].min() == 1


THETA, X = np.linspace(0, 1, 200), np.zeros(200)


def simulator(function):
    return ei.Simulator(function, PRIORS)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (simulator(lambda p: p), {}, r"function\(parameters, rng\)"),
        (simulator(lambda p, rng: p["b"]), {}, "KeyError"),
        (simulator(lambda p, rng: None), {}, "returned None"),
        (simulator(lambda p, rng: np.ones(1 + int(p["a"] > 0.5))), {}, "one shape"),
        (simulator(lambda p, rng: p["a"] * np.nan), {}, "10,000 of 10,000 simulations failed"),
        (simulator(lambda p, rng: p["a"]), {"simulations": 5}, "at least 100"),
        (simulator(lambda p, rng: np.ones(10**6)), {}, "at most 100 simulations"),
        (simulator(lambda p, rng: p["a"]), {"estimator": "flwo"}, "Did you mean 'flow'"),
        (simulator(lambda p, rng: p["a"]), {"missing": 30}, "from 0 to 1"),
        ((THETA, X), {}, "need priors="),
        ((THETA, X[1:]), {"priors": PRIORS}, "200 rows of parameters"),
        ((2 * THETA, X), {"priors": PRIORS}, "Row 100 has a = 1.005.*outside Uniform"),
        ((THETA, X), {"priors": {"a": ei.Poisson(1)}}, "Row 1 has"),
        ((THETA**3, X), {"priors": PRIORS}, "were not drawn from Uniform"),
        ((pd.DataFrame({"A": THETA}), X), {"priors": PRIORS}, "lack 'a'. Did you mean 'A'"),
        ((THETA, X), {"priors": {"a": 3}}, "must be a distribution"),
        (print, {}, "Train on a Model"),
    ],
)
def test_mistakes_are_explained(source, options, message):
    with pytest.raises(ei.InputError, match=message):
        ei.train(source, seed=1, progress=False, **options)
