"""The family of black-box simulators."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from epinfer.checks import priors
from epinfer.checks.family import Check, Family
from epinfer.checks.findings import Findings
from epinfer.checks.studies.experiment import Experiment
from epinfer.checks.studies.fixed_designs import BlackBoxExperiment
from epinfer.checks.studies.refitting import Refit, Request
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.inference.method import Context
from epinfer.inference.neural.designs import design_from_json
from epinfer.inference.neural.method import BlackBox
from epinfer.results import Fit

UNCHECKED = "The model was not checked against the data, as a fit does not hold a simulator."


class SimulatorFamily(Family):
    kind = "simulator"

    def problem(self, model: Any, data: Any, options: dict[str, Any]) -> BlackBox:
        return BlackBox(model, data)

    def prior_of(self, fit: Fit) -> tuple[Prior, Callable[[Columns], Columns]]:
        return design_from_json(fit.model).prior, dict

    def checks(self, fit: Fit, prior_draws: Columns, threads: int | None) -> Iterator[Check]:
        yield partial(priors.check_contraction, fit, prior_draws, {x: x for x in prior_draws})
        yield partial(Findings, warnings=[UNCHECKED])

    def experiment(self, request: Request, context: Context) -> Experiment:
        simulator, like = request.model, request.like
        refit = Refit(self.kind, request, BlackBox(simulator, like), context)
        empty = None if like is None else np.isnan(np.asarray(like, float))
        return BlackBoxExperiment(simulator, empty, refit)
