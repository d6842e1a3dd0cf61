"""The method `pmcmc`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar

from epinfer.errors import InputError
from epinfer.inference.method import Context, Method, names_of
from epinfer.inference.pmcmc.checkpoint import CheckpointMismatchError, saved_seed
from epinfer.inference.pmcmc.fitting import pmcmc
from epinfer.inference.settings import ON_GPU, PMCMCSettings, starting_points
from epinfer.results import Fit
from epinfer.series import Problem
from epinfer.system.runtime import on_gpu


class ParticleMCMC(Method):
    options = (*names_of(PMCMCSettings), "start", "checkpoint")
    for_studies: ClassVar = {"target_ess": 400, "target_r_hat": 1.03}
    fully_described = True

    def prepare(self, problem: Problem, context: Context) -> None:
        given = ON_GPU | self.settings if on_gpu(context.device) else self.settings
        start, self.checkpoint = given.pop("start", None), given.pop("checkpoint", None)
        self.chosen = PMCMCSettings(**given)
        self.settings = asdict(self.chosen)
        self.start = None if start is None else starting_points(start, problem.parameters.prior)

    def fit(self, problem: Problem, context: Context) -> Fit:
        try:
            return pmcmc(problem, self.chosen, context, self.start, self.checkpoint)
        except CheckpointMismatchError:
            if problem.counts.doubts:  # No saved run has answered them.
                raise InputError("\n".join(problem.counts.doubts)) from None
            raise

    @staticmethod
    def saved_seed(given: Mapping[str, Any]) -> int | None:
        return saved_seed(given["checkpoint"]) if given.get("checkpoint") else None
