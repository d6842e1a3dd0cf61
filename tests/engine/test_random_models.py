"""The compiled engine against slow references. benchmarks/fuzz.py runs more seeds."""

import pytest
import random_families
import random_models
import random_text

import epinfer as ei


@pytest.mark.parametrize("seed", range(5))
def test_a_random_model_runs_as_the_interpreter_runs_it(seed):
    assert {name: p for name, p in random_models.p_values(seed).items() if not p > 1e-6} == {}


def test_the_comparison_notices_a_wrong_interpreter(monkeypatch):
    right = random_models.Interpreter._clock
    monkeypatch.setattr(
        random_models.Interpreter, "_clock", lambda self, t: right(self, t + 1) | {"t": t}
    )
    assert min(random_models.p_values(1).values()) < 1e-6


def test_draws_and_densities_at_extreme_arguments_are_scipys():
    for seed in range(3):
        assert min(random_families.p_values(seed).values()) > 1e-6
        assert random_families.density_faults(seed) == []


def test_random_expressions_have_their_values():
    compared, faults = random_text.expression_faults(0)
    assert compared > 3000
    assert faults == []


def test_the_root_of_a_square_is_whole():
    define = {"root": "floor((x * x)**0.5)"}
    runs = ei.simulate(
        ei.Model(initial={"x": "Poisson(50)"}, define=define, t0=0), [1], n=500, seed=1
    )
    assert (runs.root == runs.x).all()
