"""The method `nuts`, for count models."""

import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any, ClassVar

from epinfer.engine.gradient.latent import COUNTS
from epinfer.engine.gradient.posterior import Posterior, why_no_gradient
from epinfer.errors import InputError
from epinfer.inference.hamiltonian.fitting import gave_way, nuts
from epinfer.inference.hamiltonian.settings import MOST_CHAINS, HamiltonianSettings
from epinfer.inference.method import Context, Method, names_of
from epinfer.inference.target import check_fitted
from epinfer.model import Model
from epinfer.model.graph.nodes import ancestry
from epinfer.results import Fit
from epinfer.series import Problem
from epinfer.system.runtime import Device

_why_no_gradient = lru_cache(maxsize=4)(why_no_gradient)


class CountNuts(Method):
    options = names_of(HamiltonianSettings)
    for_studies: ClassVar = {"chains": 2, "target_ess": 200, "target_r_hat": 1.03}
    fully_described = True
    _posterior: Posterior | None = None

    def prepare(self, problem: Problem, context: Context) -> None:
        check_fitted(problem.parameters.prior)
        self.chosen = HamiltonianSettings(**self.settings)
        self.settings = asdict(self.chosen)
        if reason := _why_no_gradient(problem.model):
            raise InputError(f"NUTS cannot fit this model, as {reason}. Use --method pmcmc.")
        if context.device != "cpu":
            raise InputError("NUTS runs on this machine's CPU: give no device or cluster.")

    def fit(self, problem: Problem, context: Context) -> Fit:
        began = time.monotonic()
        context.progress("Compiling the model", None)
        posterior = self._posterior_of(problem)
        compiling, fit = time.monotonic() - began, nuts(posterior, self.chosen, context)
        compiling += fit.seconds.get("compile", 0)
        return replace(fit, seconds={**fit.seconds, "compile": compiling})

    def refit(self, problem: Problem, seed: int) -> Fit:
        return nuts(self._posterior_of(problem), self.chosen, Context(seed, 1), whole=False)

    def __getstate__(self) -> dict[str, Any]:
        """Travel to another process without compiled code."""
        return vars(self) | {"_posterior": None}

    def _posterior_of(self, problem: Problem) -> Posterior:
        known = self._posterior
        self._posterior = found = known.with_problem(problem) if known else Posterior(problem)
        return found


def default_method(
    model: Model, options: Mapping[str, Any], device: Device = "cpu"
) -> tuple[str, list[str]]:
    """Choose NUTS where it can serve, and otherwise particle MCMC, with any note on why.

    Particle MCMC's own options, a GPU or a cluster ask for particle MCMC.
    """
    others = options.keys() - {*CountNuts.options, "covariates"}
    if any(node.op in COUNTS for node in ancestry(model.dynamics.step.values())):
        return "pmcmc", []
    if reason := _why_no_gradient(model):
        return "pmcmc", [gave_way(reason)]
    many = isinstance(chains := options.get("chains"), int) and chains > MOST_CHAINS
    return "pmcmc" if others or device != "cpu" or many else "nuts", []
