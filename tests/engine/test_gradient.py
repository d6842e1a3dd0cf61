"""The compiled log posterior against filters and formulas, and its gradient by differences."""

import random

import numpy as np
import pandas as pd
import pytest
from random_models import CONTINUOUS, positive
from scipy import special, stats

import epinfer as ei
from epinfer.engine.filter.bootstrap import Filters
from epinfer.engine.gradient.posterior import Posterior, why_no_gradient
from epinfer.series import prepare

DAYS = pd.date_range("2031-03-03", periods=24)
RENEWAL = ei.Model(
    time_unit="day",
    dimensions={"place": ["north", "south", "west"]},
    parameters={
        "mixing": {"values": [[8, 1, 1], [2, 7, 1], [0, 1, 9]], "by": ["place", "place"]},
        "mu": "Normal(0.1, 0.2)",
        "tau": "HalfCauchy(0.1, upper=1)",
        "R": {"prior": "LogNormal(mu, tau)", "by": "place"},
        "R[west]": 1.1,
        "seeds": {"prior": "Normal(40 * exp(mu), 5, lower=1, upper=90)", "by": "place"},
        "gap": "Gamma(mean=4, sd=0.3)",
        "late": {"prior": "Weibull(mean=3, sd=0.3)", "by": "place"},
        "w": {"prior": "Beta(9, 9)", "by": "weekday"},
        "k": "Exponential(mean=20)",
    },
    define={
        "pressure": "delayed(infections, Gamma(mean=gap, sd=2), before=seeds * exp(mu * t / 9))",
        "infections": "R * (mixing @ pressure) / 10",
    },
    totals={"onsets": "infections"},
    observe={
        "cases": "NegBinomial(w / mean(w) * delayed(onsets, LogNormal(mean=late, sd=1)) + 1, k)",
        "deaths": "Poisson(0.1 * sum(lag(onsets, 2)) + 0.1 * infections['north'])",
    },
)


def posterior_of(model, times=DAYS):
    rng = np.random.default_rng(1)
    cells = {name: rng.poisson(20, len(times)) for name in model.dynamics.columns}
    return Posterior(prepare(model, pd.DataFrame({"time": times} | cells)))


def assert_gradient_is_right(posterior, position):
    density, rng = posterior.evaluator(), np.random.default_rng(0)
    value, gradient = density(position)
    assert np.isfinite(value)
    for direction in rng.standard_normal((4, posterior.size)):
        above, below = (density(position + by * direction)[0] for by in (1e-6, -1e-6))
        noise = 1e-8 * (abs(value) + 100)
        assert gradient @ direction == pytest.approx((above - below) / 2e-6, rel=1e-5, abs=noise)


def prior_position(posterior, seed):
    rng = np.random.default_rng(seed)
    head = posterior.from_prior(posterior.problem.parameters.prior.draw(1, rng))[0]
    return np.append(head, rng.standard_normal(posterior.size - posterior.head))


def test_the_density_is_the_prior_times_what_a_filter_gives():
    posterior = posterior_of(RENEWAL)
    problem, density = posterior.problem, posterior.evaluator()
    prior = problem.parameters.prior
    z = prior.draw(1, np.random.default_rng(1))
    fitted = {name: x[0] for name, x in prior.constrain(z).items()}
    # A filter of fixed delays would cut them elsewhere, so it is given the same rows of parameters.
    theta = problem.parameters.complete(fitted, 1)
    (expected,) = Filters(problem, 1).run(theta, 1, np.zeros(1, np.uint64))
    assert density(z[0])[0] == pytest.approx(expected + prior.log_density(z)[0], rel=1e-10)
    assert density.log_likelihood == pytest.approx(expected, rel=1e-10)
    assert_gradient_is_right(posterior, z[0])


def test_centring_changes_the_coordinates_and_not_the_posterior():
    posterior = posterior_of(RENEWAL)
    names = np.array(posterior.problem.parameters.prior.names)
    assert [*names[posterior.pooled]] == ["R[north]", "R[south]"]
    z = prior_position(posterior, 2)
    centred = posterior.evaluator()(z)[0]
    posterior.centring[posterior.pooled] = 0, 0.4
    position = posterior.from_prior(z)
    assert posterior.to_prior(position) == pytest.approx(z)
    tau = posterior.problem.parameters.prior.constrain(z)["tau"]
    assert position[2] == pytest.approx((z[2] - z[0]) / tau)
    assert posterior.evaluator()(position)[0] == pytest.approx(centred + 1.6 * np.log(tau))
    assert_gradient_is_right(posterior, position)


def test_draws_become_latent_values_with_their_own_densities():
    model = ei.Model(
        t0=0,
        parameters={"shape": "Uniform(2, 9)"},
        initial={"x": "Uniform(1, 3)"},
        define={"level": "RandomWalk(0, 0.5, every=2)"},
        totals={"noise": "Gamma(shape=shape, scale=2)"},
        observe={"y": "Normal(x + level + noise, 1)"},
    )
    y = np.array([9.0, 12, 7, 11])
    posterior = Posterior(prepare(model, pd.DataFrame({"t": [1, 2, 3, 4], "y": y})))
    assert posterior.size == 1 + 1 + 4 * 2 + 2  # A gamma takes two, and the walk moves twice.
    position = prior_position(posterior, 3)
    latent = {}
    for draw, values in posterior.draws(position[None]).items():
        latent.setdefault(draw.op, []).append(values[~np.isnan(values)])
    share = special.expit(position[0])
    shape, (z,), (moves,) = 2 + 7 * share, latent["gamma"], latent["normal"]
    start = 1 + 2 * stats.norm.cdf(min(latent["uniform"], key=len))
    gammas = shape * np.exp(z / np.sqrt(shape))
    expected = np.log(share * (1 - share))
    expected += np.sum(stats.gamma.logpdf(gammas, shape) + np.log(gammas / np.sqrt(shape)))
    expected += stats.norm.logpdf(np.concatenate([moves, *latent["uniform"]])).sum()
    expected += stats.norm.logpdf(
        y, start + 0.5 * moves[0] * np.array([0, 0, 1, 1]) + 2 * gammas
    ).sum()
    assert posterior.evaluator()(position)[0] == pytest.approx(expected)
    assert_gradient_is_right(posterior, position)


@pytest.mark.parametrize("seed", range(8))
def test_gradients_of_random_models_match_finite_differences(seed):
    rng = random.Random(seed)

    def filled(form, names):
        return form.format(*(positive(rng, names) for _ in range(form.count("{}"))))

    names = ["a", "b", "x", "y", "t"]
    model = ei.Model(
        dt=0.5,
        dimensions={"age": ["young", "old"]},
        parameters={"a": "LogNormal(0, 0.5)", "b": {"prior": "Normal(a, 1)", "by": "age"}},
        initial={"x": "b + Normal(0, 1)", "y": "a"},
        define={"d": filled(rng.choice(CONTINUOUS), names)},
        update={
            "x": f"0.5 * x + {positive(rng, [*names, 'd'])}",
            "y": f"0.3 * y + mean(x * {positive(rng, names)})",
        },
        totals={"s": f"dt * {positive(rng, [*names, 'd'])}"},
        observe={
            "u": filled("NegBinomial(0.5 + s + {}, 1 + {})", names),
            "v": filled(
                "StudentT(4, delayed(y, Exponential(mean=a), longest=3), 1 + sum({}))",
                names,
            ),
        },
    )
    posterior = posterior_of(model, range(1, 7))
    assert_gradient_is_right(posterior, prior_position(posterior, seed))


def test_a_branch_that_is_not_taken_does_not_spoil_the_gradient():
    model = ei.Model(
        parameters={"a": "Normal(0, 1)"},
        initial={"x": 0},
        update={"x": "log(t - 2) * a + sqrt(-x) if t > 99 else min(x + a * a, 1 / (t > 99))"},
        observe={"y": "Normal(x + sqrt(0 * a), 1)"},
    )
    posterior = Posterior(prepare(model, pd.DataFrame({"t": [1, 2, 3], "y": [1, None, 2]})))
    a = 0.7
    expected = -a + (1 - a * a) * 2 * a + (2 - 3 * a * a) * 6 * a
    assert posterior.evaluator()(np.array([a]))[1] == pytest.approx([expected])


def test_an_impossible_value_has_no_density():
    model = ei.Model(parameters={"a": "Normal(5, 1)"}, observe={"y": "Poisson(a)"})
    density = Posterior(prepare(model, pd.DataFrame({"t": [1, 2], "y": [4, 6]}))).evaluator()
    assert density.batch(np.array([[-1.0], [5.0]]))[1] == pytest.approx(
        [-np.inf, stats.poisson.logpmf([4, 6], 5).sum()]
    )


@pytest.mark.parametrize(
    ("prior", "mean", "reason"),
    [
        ("Uniform(1, 5)", "max(a, t) if t > 2 else abs(a)", None),
        ("Uniform(1, 5)", "1 if t < a else 2", "comparison"),
        ("Uniform(1, 5)", "round(a)", "rounding"),
        ("Poisson(3)", "a", "whole number"),
        ("Uniform(1, 5)", "x", "random whole numbers"),
    ],
)
def test_the_graph_shows_where_gradients_cannot_serve(prior, mean, reason):
    model = ei.Model(
        parameters={"a": prior},
        initial={"x": "Poisson(a)" if mean == "x" else 1},
        observe={"y": f"NegBinomial({mean}, a + 1)"},
    )
    found = why_no_gradient(model)
    assert found is None if reason is None else reason in found
