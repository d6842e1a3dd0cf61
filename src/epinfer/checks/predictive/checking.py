"""`prior_predictive` and `posterior_predictive`."""

import os
from typing import TYPE_CHECKING, Any

from epinfer.checks.family import family_of
from epinfer.checks.findings import Findings
from epinfer.checks.predictive.datasets import arviz_groups, simulated_draws
from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.inference.method import Context
from epinfer.results import Fit, load
from epinfer.system.runtime import choose_seed, whole_number

if TYPE_CHECKING:
    from epinfer.linelist import Cases, LineListModel
    from epinfer.model import Model
    from epinfer.series import Counts
    from epinfer.tables import TableSource

SIMULATIONS, MOST_SIMULATIONS = 2000, 100_000


def prior_predictive(
    model: "Model | LineListModel",
    data: "Counts | Cases | TableSource | None" = None,
    *,
    n: int = SIMULATIONS,
    seed: int | None = None,
    threads: int | None = None,
    **design: Any,
) -> PredictiveCheck:
    """Set data beside simulations from the prior, to see whether the priors allow them.

    Args:
        model: A `Model` or a `LineListModel`.
        data: The counts, or a line list. Without a list, whole outbreaks are simulated.
        n: How many simulations.
        seed: Makes the result repeatable. Default: a fresh one, which is recorded.
        threads: Cores to use. Default: all.
        design: For a `Model`, its `covariates`. For whole outbreaks, `days`, `max_cases` and
            `window`, as in `sbc`.

    Returns:
        Bands of the simulations, and where the data's statistics fall among theirs.

    Example:
        >>> ei.prior_predictive(model, data, n=500, seed=1).ok
        True
    """
    n, seed = whole_number("n", n, most=MOST_SIMULATIONS), choose_seed(seed)
    return family_of(model).prior_predictive(model, data, design, n, Context(seed, threads))


def posterior_predictive(
    fit: Fit | str | os.PathLike,
    *,
    n: int = SIMULATIONS,
    seed: int | None = None,
    threads: int | None = None,
) -> PredictiveCheck:
    """Set the fitted data beside simulations from the posterior, to see what the model misses.

    Args:
        fit: The fit of a `Model` or a line list, or its folder.
        n: How many simulations.
        seed: Makes the result repeatable. Default: a fresh one, which is recorded.
        threads: Cores to use. Default: all.

    Returns:
        Bands of the simulations, and where the data's statistics fall among theirs.

    Example:
        >>> ei.posterior_predictive(fit, n=500, seed=1).series
        ('reports',)
    """
    fit = fit if isinstance(fit, Fit) else load(fit)
    n, seed = whole_number("n", n, most=MOST_SIMULATIONS), choose_seed(seed)
    rows, arrays = simulated_draws(fit, n, seed), {**fit.posterior, **fit.scalars}
    values = {name: x.reshape(-1, *x.shape[2:])[rows] for name, x in arrays.items()}
    return family_of(fit).posterior_predictive(fit, values, Context(seed, threads))


def check_simulations(fit: Fit, n: int, threads: int | None, may_fail: bool = False) -> Findings:
    """Make a fit's posterior predictive check, as a part of its verdict."""
    check = posterior_predictive(fit, n=n, seed=fit.seed, threads=threads)
    notes = [
        f"In the check against simulations: {x}" for x in check.warnings if x not in fit.warnings
    ]
    found = Findings(warnings=notes, tables=check.stored(), datasets=arviz_groups(fit, check))
    failed = may_fail and check.gross
    heading = found.failures if failed else found.passed if check.ok else found.cautions
    heading.append(check.verdict)
    return found
