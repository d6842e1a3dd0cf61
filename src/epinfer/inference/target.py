"""The posterior that samplers aim at, in unconstrained coordinates."""

import time
from collections import deque
from importlib import import_module
from typing import Any

import numpy as np

from epinfer.distributions.prior import NEGLIGIBLE, TRIAL_DRAWS
from epinfer.engine.backends.devices import filters_on
from epinfer.engine.filter.bootstrap import new_keys
from epinfer.engine.simd.vectors import GROUP
from epinfer.errors import InputError
from epinfer.results import Fit
from epinfer.series import Problem
from epinfer.system.progress import Progress
from epinfer.system.runtime import Device, device_name, on_gpu

GPU_PACE = 100
WORK_AT_ONCE = 1_000_000_000
"""In the units of `Problem.particle_work`: a few seconds of one core."""


class Target:
    """A problem's prior, and estimates of its likelihood at many points at once."""

    def __init__(
        self, problem: Problem, threads: int | None = None, device: Device = "cpu"
    ) -> None:
        self.problem, self.prior = problem, problem.parameters.prior
        if not self.prior.names:
            raise InputError(
                "There is nothing to fit: every parameter is fixed. Give at least one a prior, "
                'as in beta = "Uniform(0.5, 5)".'
            )
        self.device = device
        self.filters = filters_on(device, problem, threads)
        self.filters.load(self.filters.threads, 1)
        self.evaluations = self.rejected = 0
        """Filters run, and those among them whose model reached an impossible value."""
        self._timings = deque[float](maxlen=4)

    @property
    def seconds_per_particle(self) -> float:
        """In the quickest of the latest batches, so that a pause does not count."""
        return min(self._timings, default=0.0)

    def log_likelihood(self, z: np.ndarray, particles: int, rng: np.random.Generator) -> np.ndarray:
        """The log of an unbiased estimate for each row of z; -inf outside the prior."""
        return self.evaluate(z, particles, rng)[1]

    def evaluate(
        self, z: np.ndarray, particles: int, rng: np.random.Generator, floor: float = -np.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log prior and log-likelihood. No filter runs where the former is not over `floor`."""
        values, log_prior, _ = self.prior.evaluate(z)
        inside = log_prior > floor
        thetas = self.problem.parameters.complete(values, len(z))[inside]
        log_likelihood = np.full(len(z), -np.inf)
        began = time.monotonic()
        logs = self.filters.attempt(thetas, particles, new_keys(rng, len(thetas)))
        self._timings.append((time.monotonic() - began) / (max(len(thetas), 1) * particles))
        self.evaluations += len(thetas)
        if (impossible := np.isnan(logs)).any() and not self.rejected:
            self._check_prior_mass()
        self.rejected += int(impossible.sum())
        log_likelihood[inside] = np.where(impossible, -np.inf, logs)
        return log_prior, log_likelihood

    def _check_prior_mass(self) -> None:
        """Raise the model's error, unless it is met only far in the prior's tails.

        The seed is fixed, so that every run judges a model alike.
        """
        rng = np.random.default_rng(0)
        thetas, keys = self.problem.parameters.draw(TRIAL_DRAWS, rng), new_keys(rng, TRIAL_DRAWS)
        impossible = np.isnan(self.filters.attempt(thetas, GROUP, keys))
        if impossible.mean() > NEGLIGIBLE:
            raise self.filters.error_of(thetas[impossible][0], GROUP, keys[impossible][0])

    def filters_at_once(self, particles: int) -> float:
        """How many to take on between one report of progress and the next."""
        pace = GPU_PACE if on_gpu(self.device) else 1
        return WORK_AT_ONCE * pace / (particles * self.problem.particle_work)

    def reported(self, z: np.ndarray) -> dict[str, np.ndarray]:
        """The fitted and derived values at z."""
        return self.problem.parameters.reported(self.prior.constrain(z))

    def result(
        self,
        posterior: dict[str, np.ndarray],
        log_likelihood: np.ndarray,
        settings: dict[str, Any],
        notes: list[str],
        **fields: Any,
    ) -> Fit:
        """A fit of this problem. Arrays are shaped (chain, draw)."""
        undefined = [
            f"{n} is NaN for some draws." for n, x in posterior.items() if np.isnan(x).any()
        ]
        rejected = (
            f"The model could not run at {self.rejected:,} of {self.evaluations:,} proposals, "
            f"which were rejected. The prior gives such values under {NEGLIGIBLE:.0%} of its mass."
        )
        return Fit(
            posterior=posterior,
            settings=settings | {"device": device_name(self.device)},
            sample_stats={"log_likelihood_estimate": log_likelihood},
            warnings=(
                *self.problem.warnings,
                *notes,
                *undefined,
                *[rejected] * (self.rejected > 0),
            ),
            model=self.problem.description(),
            tables=self.problem.tables(),
            **fields,
        )


def load_target(
    problem: Problem, threads: int | None, device: Device, progress: Progress
) -> tuple[Target, float]:
    """A target that is ready to sample, and the seconds that compiling and loading took."""
    began = time.monotonic()
    progress("Compiling the model", None)
    target = Target(problem, threads, device)
    import_module("arviz_stats.base")  # A second of loading that is no part of inference.
    return target, time.monotonic() - began
