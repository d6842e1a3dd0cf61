"""The family of line-list models."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from epinfer.checks import priors
from epinfer.checks.family import Check, Family
from epinfer.checks.predictive.checking import check_simulations
from epinfer.checks.predictive.linelist import check_posterior, check_prior
from epinfer.checks.studies.outbreaks import for_line_lists
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.linelist import Cases, LineListModel, restore
from epinfer.linelist.results.outlook import describe
from epinfer.results import Fit

SIMULATED_CASES, FEWEST_OUTBREAKS, MOST_OUTBREAKS = 400_000, 400, 2000
QUOTED = {
    "incubation_mean": "incubation",
    "serial_mean": "the serial interval",
    "presymptomatic_share": "transmission before onset",
    "k": "superspreading",
}
"""The priors are judged by what analysts quote. R(t) has its own marking."""


class LineListFamily(Family):
    """`LineListModel`, whose problem is the model and its cases."""

    kind = "linelist"
    takes_devices = False
    describe = staticmethod(describe)
    experiment = staticmethod(for_line_lists)
    prior_predictive = staticmethod(check_prior)
    posterior_predictive = staticmethod(check_posterior)

    def problem(self, model: Any, data: Any, options: dict) -> tuple[LineListModel, Cases]:
        return model, data

    def prior_of(self, fit: Fit) -> tuple[Prior, Callable[[Columns], Columns]]:
        model, cases = restore(fit)

        def reported(values: Columns) -> Columns:
            shape = next(iter(values.values())).shape
            return values | {k: np.broadcast_to(x, shape) for k, x in model.derived(values).items()}

        return model.prior_for(cases), reported

    def checks(self, fit: Fit, prior_draws: Columns, threads: int | None) -> Iterator[Check]:
        n = np.clip(SIMULATED_CASES / len(fit.tables["cases"]), FEWEST_OUTBREAKS, MOST_OUTBREAKS)
        # A list has no one-step predictions, so gross misfit must show in its simulations.
        yield partial(check_simulations, fit, int(n), threads, may_fail=True)
        yield partial(priors.check_contraction, fit, prior_draws, QUOTED)
