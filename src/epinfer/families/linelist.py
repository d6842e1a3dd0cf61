"""The family of line-list models."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from epinfer.checks import priors
from epinfer.checks.family import Check, Family
from epinfer.checks.predictive.checking import check_simulations
from epinfer.checks.predictive.linelist import check_posterior, check_prior
from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.checks.studies.experiment import Experiment
from epinfer.checks.studies.outbreaks import for_line_lists
from epinfer.checks.studies.refitting import Request
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.inference.method import Context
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
    kind = "linelist"
    takes_devices = False
    describe = staticmethod(describe)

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

    def experiment(self, request: Request, context: Context) -> Experiment:
        return for_line_lists(request, context)

    def prior_predictive(
        self, model: Any, data: Any, design: Mapping[str, Any], n: int, context: Context
    ) -> PredictiveCheck:
        return check_prior(
            model, data, design, n, np.random.default_rng(context.seed), context.seed
        )

    def posterior_predictive(
        self, fit: Fit, values: Columns, rng: np.random.Generator, context: Context
    ) -> PredictiveCheck:
        return check_posterior(fit, values, rng, context.seed)
