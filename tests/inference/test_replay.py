"""Runs by NumPy, against the compiled kernels and the compiled density."""

import numpy as np
import pytest
from models import table
from random_models import random_model
from scipy import stats

import epinfer as ei
from epinfer.engine.gradient.posterior import Posterior
from epinfer.engine.simulator import Simulations
from epinfer.inference.hamiltonian import counts
from epinfer.inference.replay import Replay
from epinfer.model.lower.status import LOG_WEIGHT
from epinfer.series import prepare


@pytest.mark.parametrize("seed", range(2))
def test_random_models_run_as_their_kernels_do(seed):
    keys, design = random_model(seed)
    reading = {"interval": design.interval, "gaps": design.gaps, "covariates": design.covariates}
    problem = prepare(ei.Model(**keys), ei.read_counts(design.table, **reading))
    outputs, rng = problem.model.dynamics.recordable, np.random.default_rng(seed)
    thetas = problem.parameters.complete({}, 3000)
    ours, theirs = (
        x(problem).run(thetas, [*outputs, LOG_WEIGHT], rng)[:, -1] for x in (Replay, Simulations)
    )
    ours, theirs = (np.nan_to_num(x[x[:, -1] == 0]).round(7) for x in (ours, theirs))
    assert len(ours) == pytest.approx(len(theirs), abs=160)
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 0.01 / len(outputs)


@pytest.mark.parametrize("process", ["euler", "ode"])
def test_a_replay_has_the_likelihood_of_the_position_that_it_came_from(process):
    flows = {"initial": {"I": 100}, "flows": {"gone": {"from": "I", "per_capita": "0.1 * sum(R)"}}}
    model = ei.Model(
        t0=0,
        dt=0.5,
        process=process,
        dimensions={"age": ["young", "old"]},
        parameters={"sd": {"prior": "HalfNormal(0.2)", "by": "age"}, "mean": "Uniform(1, 2)"},
        define={
            "R": "exp(RandomWalk(0, sd, every=2))",
            "jolt": "Gamma(shape=5, rate=5) + Uniform(0, 1)",
            "seen": "delayed(R, Gamma(mean=mean, sd=1), before=1) * jolt",
        },
        totals={"load": "seen * dt"},
        observe={
            "y": "Poisson(10 * load)",
            "z": "Normal(I, 30)" if process == "ode" else "Normal(0, 1)",
        },
        **(flows if process == "ode" else {}),
    )
    data = table([1, 2, 4, 5], **{"y[young]": [9, 12, 7, 20], "y[old]": [8, np.nan, 9, 11]}, z=50)
    problem = prepare(model, ei.read_counts(data, gaps="accumulated"))
    posterior, rng = Posterior(problem), np.random.default_rng(0)
    positions = counts.from_prior(posterior, 20, rng)
    thetas = problem.parameters.complete(counts.fitted_values(posterior, positions), 20)
    replayed = Replay(problem, posterior.draws(positions), weighing=True).run(
        thetas, [LOG_WEIGHT], rng
    )
    np.testing.assert_allclose(
        replayed[:, -1, 0], posterior.evaluator().batch(positions)[1], rtol=1e-6
    )
