"""The posterior that particle MCMC, importance sampling and the mode search aim at."""

import time
from abc import ABC, abstractmethod
from collections import deque
from typing import Any, NamedTuple, Protocol

import numpy as np

from epinfer.distributions.prior import NEGLIGIBLE, Columns, Prior
from epinfer.errors import InputError
from epinfer.results import Fit
from epinfer.system.runtime import Device, device_name, on_gpu

GPU_PACE = 100
WORK_AT_ONCE = 1_000_000_000
"""In the units of `Target.particle_work`: a few seconds of one core."""


class Points(NamedTuple):
    """Points in the prior's unconstrained coordinates, with the densities at each."""

    z: np.ndarray
    log_prior: np.ndarray
    log_likelihood: np.ndarray

    def take(self, index: np.ndarray | slice) -> "Points":
        """Return some of the points."""
        return Points(*(part[index] for part in self))

    def join(self, *others: "Points") -> "Points":
        """Return these points followed by the others."""
        return Points(*map(np.concatenate, zip(self, *others, strict=True)))

    def log_density(self, power: float = 1.0) -> np.ndarray:
        """Return the log of the prior times a power of the likelihood."""
        return self.log_prior + power * self.log_likelihood


class Proposal(Protocol):
    """A distribution over the prior's unconstrained coordinates, one row a point."""

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray: ...

    def log_density(self, z: np.ndarray) -> np.ndarray: ...


class Remedies(NamedTuple):
    """What a user can turn to when a fit is in trouble, each as a phrase that follows "use"."""

    slow: str = "more cores"
    noisy: str = "a less noisy estimate"
    sticky: str = "more particles"


class Target(ABC):
    """A prior, and unbiased estimates of the likelihood at a batch of points.

    A subclass gives `estimate`. The other members have defaults, which it may refine.
    """

    stochastic = True
    """Whether estimates vary."""
    particle_work = 1000
    """What one particle costs an estimate, in steps of a few nanoseconds."""
    terms = 1
    """How many independent errors add up to that of a log estimate."""
    remedies = Remedies()
    device: Device = "cpu"

    def __init__(self, prior: Prior) -> None:
        self.prior = prior
        self.evaluations = self.rejected = 0
        """Estimates made, and those among them at which the model could not run."""
        self._timings = deque[float](maxlen=4)

    @abstractmethod
    def estimate(self, values: Columns, particles: int, rng: np.random.Generator) -> np.ndarray:
        """Return the log of an unbiased estimate for each row, or NaN if the model cannot run.

        Its variance should fall as 1 / `particles`. An exact likelihood ignores them.
        """

    def evaluate(
        self, z: np.ndarray, particles: int, rng: np.random.Generator, floor: float = -np.inf
    ) -> Points:
        """Evaluate each row of z. The likelihood is 0 where the log prior is not over `floor`."""
        values, log_prior, _ = self.prior.evaluate(z)
        inside, began = log_prior > floor, time.monotonic()
        logs = self.estimate({name: x[inside] for name, x in values.items()}, particles, rng)
        self._timings.append((time.monotonic() - began) / (max(len(logs), 1) * particles))
        self.evaluations += len(logs)
        self.rejected += int(np.isnan(logs).sum())
        log_likelihood = np.full(len(z), -np.inf)
        log_likelihood[inside] = np.where(np.isnan(logs), -np.inf, logs)
        return Points(z, log_prior, log_likelihood)

    def replicates(
        self, z: np.ndarray, repeats: int, particles: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return independent log-likelihood estimates, shaped (point, repeat)."""
        points = self.evaluate(z.repeat(repeats, axis=0), particles, rng)
        return points.log_likelihood.reshape(-1, repeats)

    @property
    def seconds_per_particle(self) -> float:
        """The pace of the quickest of the latest batches, so that a pause does not count."""
        return min(self._timings, default=0.0)

    def batch_size(self, particles: int) -> float:
        """Return how many estimates to make between one report of progress and the next."""
        pace = GPU_PACE if on_gpu(self.device) else 1
        return WORK_AT_ONCE * pace / (particles * self.particle_work)

    def reported(self, z: np.ndarray) -> Columns:
        """Return the values that a fit reports at z."""
        return self.prior.constrain(z)

    def explain_zeros(self, z: np.ndarray, particles: int, rng: np.random.Generator) -> str:
        """Say why the likelihood was estimated as 0 at all of these points."""
        return "Check the priors."

    def identity(self) -> tuple[Any, bytes]:
        """Return the model's description and the data, by which a checkpoint knows its run."""
        raise NotImplementedError(f"{type(self).__name__} does not support checkpoints.")

    def provenance(self) -> dict[str, Any]:
        """Return the `model`, `tables` and `warnings` of a fit, where there are any."""
        return {}

    def result(
        self,
        posterior: Columns,
        log_likelihood: np.ndarray,
        settings: dict[str, Any],
        notes: list[str],
        diagnostics: dict[str, Any],
        **fields: Any,
    ) -> Fit:
        """Return a fit of this target. Arrays are shaped (chain, draw)."""
        about = self.provenance()
        notes = [*about.pop("warnings", ()), *notes]
        notes += [f"{n} is NaN for some draws." for n, x in posterior.items() if np.isnan(x).any()]
        if self.rejected:
            notes.append(
                f"The model could not run at {self.rejected:,} of {self.evaluations:,} proposals, "
                f"which were rejected. The prior gives such values under {NEGLIGIBLE:.0%} of its "
                "mass."
            )
        counts = {"filters": self.evaluations, "impossible_proposals": self.rejected}
        return Fit(
            **self.prior.packer.fields(posterior),
            settings=settings | {"device": device_name(self.device)},
            sample_stats={"log_likelihood_estimate": log_likelihood},
            warnings=tuple(notes),
            diagnostics=diagnostics | counts,
            **about | fields,
        )


def check_fitted(prior: Prior) -> None:
    """Refuse a model that leaves nothing to estimate."""
    if not prior.names:
        raise InputError(
            "There is nothing to fit: every parameter is fixed. Give at least one a prior, "
            'as in beta = "Uniform(0.5, 5)".'
        )
