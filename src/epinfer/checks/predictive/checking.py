"""`prior_predictive` and `posterior_predictive`."""

import os
from typing import Any

import numpy as np

from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.checks.studies.experiment import draw_given
from epinfer.errors import InputError
from epinfer.model import Model
from epinfer.results import Fit, load
from epinfer.series import prepare, restore
from epinfer.system.runtime import choose_seed, whole_number

SIMULATIONS, MOST_SIMULATIONS = 2000, 100_000


def prior_predictive(
    model: Any,
    data: Any = None,
    *,
    n: int = SIMULATIONS,
    seed: int | None = None,
    threads: int | None = None,
    **design: Any,
) -> PredictiveCheck:
    """Set data beside n simulations from the prior, to see whether the priors allow them.

    Args:
        model: A `Model`, with its counts as `data`; or a `LineListModel`, with or without a list.
        design: For a `Model`, its `covariates`. For a line list, the options of `sbc`.
    """
    n, seed = whole_number("n", n, most=MOST_SIMULATIONS), choose_seed(seed)
    rng = np.random.default_rng(seed)
    if not isinstance(model, Model):
        from epinfer.checks.predictive.linelist import check_prior

        return check_prior(model, data, design, n, rng, seed)
    from epinfer.checks.predictive.counts import check_counts

    if data is None:
        raise InputError("A predictive check of a Model needs its counts.")
    problem = prepare(model, data, **design)
    values = draw_given(problem.parameters.prior, {}, n, rng)
    return check_counts("prior", problem, values, n, rng, seed, threads)


def posterior_predictive(
    fit: Fit | str | os.PathLike,
    *,
    n: int = SIMULATIONS,
    seed: int | None = None,
    threads: int | None = None,
) -> PredictiveCheck:
    """Set the fitted data beside n simulations from the posterior, to see what the model misses."""
    fit = fit if isinstance(fit, Fit) else load(fit)
    n, seed = whole_number("n", n, most=MOST_SIMULATIONS), choose_seed(seed)
    rng = np.random.default_rng(seed)
    pooled = {name: x.reshape(-1, *x.shape[2:]) for name, x in fit.posterior.items()}
    rows = np.resize(rng.permutation(len(next(iter(pooled.values())))), n)
    values = {name: x[rows] for name, x in pooled.items()}
    match fit.model.get("kind"):
        case "counts":
            from epinfer.checks.predictive.counts import check_counts

            problem = restore(fit.model, fit.tables)
            return check_counts("posterior", problem, values, n, rng, seed, threads)
        case "linelist":
            from epinfer.checks.predictive.linelist import check_posterior

            return check_posterior(fit, values, rng, seed)
    raise InputError("This fit does not hold a Model or a LineListModel to simulate from.")
