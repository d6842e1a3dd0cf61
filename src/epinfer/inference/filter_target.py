"""A count model's posterior, with its likelihood estimated by particle filters."""

import time
from typing import Any

import numpy as np

from epinfer.distributions.prior import NEGLIGIBLE, TRIAL_DRAWS, Columns
from epinfer.engine.backends.devices import filters_on
from epinfer.engine.filter.advice import more_spread, steadier_filter
from epinfer.engine.filter.bootstrap import new_keys
from epinfer.engine.filter.collapse import explain_collapse
from epinfer.engine.filter.loops import LOG_LIKELIHOOD
from epinfer.engine.simd.vectors import GROUP
from epinfer.inference.method import Context
from epinfer.inference.target import Remedies, Target, check_fitted
from epinfer.series import Problem
from epinfer.system.runtime import Device

LONGER_STEP = (
    ". A longer dt is quicker too, but lengthens each stay that a per_capita rate ends by about "
    "dt / 2, and slows an epidemic's growth"
)


class FilterTarget(Target):
    """A problem's prior, and a bootstrap filter for each estimate."""

    def __init__(
        self, problem: Problem, threads: int | None = None, device: Device = "cpu"
    ) -> None:
        super().__init__(problem.parameters.prior)
        check_fitted(self.prior)
        self.problem, self.device, model = problem, device, problem.model
        self.particle_work, self.terms = problem.particle_work, len(problem.values)
        self.stochastic = model.dynamics.stochastic
        cheaper = "more cores" + f" or {more_spread(model)}" * self.stochastic
        self.remedies = Remedies(
            slow=cheaper + LONGER_STEP * bool(model.structure.flows),
            noisy=more_spread(model),
            sticky=steadier_filter(model) if self.stochastic else "a larger --population",
        )
        self.filters = filters_on(device, problem, threads)
        self.filters.load(self.filters.threads, 1)

    def estimate(self, values: Columns, particles: int, rng: np.random.Generator) -> np.ndarray:
        """Run a filter for each row."""
        batches = self.problem.parameters.batches(values, len(values[self.prior.names[0]]))
        parts = [self.filters.attempt(x, particles, new_keys(rng, len(x))) for x in batches]
        logs = np.concatenate(parts)
        if np.isnan(logs).any() and not self.rejected:
            self._check_prior_mass()
        return logs

    def _check_prior_mass(self) -> None:
        """Raise the model's error, unless it is met only far in the prior's tails.

        The seed is fixed, so that every run judges a model alike.
        """
        rng = np.random.default_rng(0)
        thetas, keys = self.problem.parameters.draw(TRIAL_DRAWS, rng), new_keys(rng, TRIAL_DRAWS)
        impossible = np.isnan(self.filters.attempt(thetas, GROUP, keys))
        if impossible.mean() > NEGLIGIBLE:
            raise self.filters.error_of(thetas[impossible][0], GROUP, keys[impossible][0])

    def reported(self, z: np.ndarray) -> Columns:
        """Return the fitted and derived values at z."""
        return self.problem.parameters.reported(self.prior.constrain(z))

    def explain_zeros(self, z: np.ndarray, particles: int, rng: np.random.Generator) -> str:
        """Say which of the points got through most rows, and what stopped it."""
        filters, parameters = self.filters, self.problem.parameters
        z = z[self.prior.log_density(z) > -np.inf][:50]
        thetas = parameters.complete(self.prior.constrain(z), len(z))
        keys, records = new_keys(rng, len(z)), filters.blank_records(len(z))
        totals = filters.attempt(thetas, particles, keys, records)
        rows = np.isfinite(records[..., LOG_LIKELIHOOD]).sum(axis=1)
        best = int(np.where(totals == -np.inf, rows, -1).argmax())
        stopped = explain_collapse(filters, thetas[best], particles, keys[best])
        return f"One that got far was {parameters.describe(thetas[best])}. {stopped}"

    def identity(self) -> tuple[Any, bytes]:
        """Return the model's entries, and the bytes of the rows and the clock."""
        problem = self.problem
        return problem.model.to_dict(), problem.row_table().tobytes() + problem.clock.tobytes()

    def provenance(self) -> dict[str, Any]:
        """Return the problem's description, tables and warnings."""
        problem = self.problem
        described = {"model": problem.description(), "tables": problem.tables()}
        return described | {"warnings": problem.warnings}


def load_target(source: Problem | Target, context: Context) -> tuple[Target, float]:
    """Return a target that is ready to sample, and the seconds that compiling and loading took."""
    began = time.monotonic()
    if not isinstance(source, Target):
        context.progress("Compiling the model", None)
        source = FilterTarget(source, context.threads, context.device)
    return source, time.monotonic() - began
