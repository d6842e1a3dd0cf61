"""The family of black-box simulators."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from epinfer.checks import priors
from epinfer.checks.family import Check, Family
from epinfer.checks.findings import Findings
from epinfer.checks.studies.fixed_designs import BlackBoxExperiment
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.inference.neural.designs import design_from_json
from epinfer.inference.neural.method import BlackBox
from epinfer.results import Fit

UNCHECKED = "The model was not checked against the data, as a fit does not hold a simulator."


class SimulatorFamily(Family):
    """`Simulator`, which a fit cannot hold, and so cannot be checked against."""

    kind = "simulator"
    experiment = staticmethod(BlackBoxExperiment)

    def problem(self, model: Any, data: Any, options: dict[str, Any]) -> BlackBox:
        return BlackBox(model, data)

    def prior_of(self, fit: Fit) -> tuple[Prior, Callable[[Columns], Columns]]:
        return design_from_json(fit.model).prior, dict

    def checks(self, fit: Fit, prior_draws: Columns, threads: int | None) -> Iterator[Check]:
        yield partial(priors.check_contraction, fit, prior_draws, {x: x for x in prior_draws})
        yield partial(Findings, warnings=[UNCHECKED])
