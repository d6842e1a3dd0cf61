"""Training an ensemble: the networks' size, how many there are, and which are kept."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from epinfer.distributions.continuous import LOG_ROOT_TWO_PI
from epinfer.inference.neural.estimators.coordinates import Coordinates
from epinfer.inference.neural.estimators.ensemble import Ensemble, one_blas_thread
from epinfer.inference.neural.estimators.features import MOST_POSITIONS
from epinfer.inference.neural.estimators.layers import Architecture, Weights
from epinfer.inference.neural.estimators.mdn import normal_size
from epinfer.inference.neural.training.descent import Descent, tame_mean
from epinfer.system.progress import Progress

LARGE_BUDGET = 50_000
MOST_MEMBERS, MOST_LARGE_MEMBERS = 8, 4

# Differences in the mean held-out log density.
WORTH_MORE_MEMBERS = 0.03
CLEAR_GAIN = 0.1
LAGGING = 0.25
"""For each parameter: a member this far behind the best is dropped."""


class Trained(NamedTuple):
    """An ensemble, with its coordinates and its scores."""

    ensemble: Ensemble
    coordinates: Coordinates
    held_out: float
    """The mean log density of z over the simulations that were held out."""
    mixing_gain: float
    """How far that exceeds the average member's."""


def choose_architecture(estimator: str, parameters: int, shape: tuple[int, ...]) -> Architecture:
    """Choose the sizes for features of this shape. More simulations support a wider network."""
    n, times, features = shape
    width = max(64 if n >= LARGE_BUDGET else 32, 2 * parameters)
    return Architecture(
        estimator=estimator,
        parameters=parameters,
        times=times,
        features=features,
        width=width,
        blocks=2 if times > 1 and n < LARGE_BUDGET else 3,
        components=min(max(400 // normal_size(parameters), 2), 16),
        summaries=max(width // 2, 2 * parameters) if times > 1 else 0,
        stride=-(-times // MOST_POSITIONS),
    )


@dataclass(eq=False)
class Trainer:
    """The trainer of an ensemble."""

    descent: Descent
    z: np.ndarray
    rng: np.random.Generator
    threads: int
    progress: Progress
    bar: float = -math.inf
    """The held-out log density of a linear regression, if that learnt anything."""

    def train(self, coordinates: Coordinates, members: int | None) -> Trained:
        """Train an ensemble. With `members` unset, add pairs for as long as they improve it."""
        with one_blas_thread():
            best = self._first(coordinates, members or 2)
            if dropped := (members or 2) - len(best.ensemble.members):
                best = self._extend(best.ensemble.members, best.coordinates, dropped)
            most = MOST_MEMBERS if len(self.z) < LARGE_BUDGET else MOST_LARGE_MEMBERS
            gain = best.mixing_gain
            for _ in range(0 if members else most // 2 - 1):
                if gain < WORTH_MORE_MEMBERS:
                    break
                larger = self._extend(best.ensemble.members, best.coordinates, 2)
                gain = 2 * (larger.held_out - best.held_out)
                best = larger if gain > 0 else best
        return best

    def _first(self, coordinates: Coordinates, count: int) -> Trained:
        """Train the first members, and again from a linear regression unless they beat it."""
        held = self.descent.held
        linear = coordinates.with_trend(self.z[held:], self.descent.x[held:])
        linear_score = self._normal_score(linear)
        if linear_score > self._normal_score(coordinates) + CLEAR_GAIN:
            self.bar = linear_score + 0.01
        plain = self._extend((), coordinates, count)
        if plain.held_out > linear_score + CLEAR_GAIN:
            return plain
        return max(plain, self._extend((), linear, count), key=lambda trained: trained.held_out)

    def _normal_score(self, coordinates: Coordinates) -> float:
        held = self.descent.held
        u, log_slope = coordinates.scale(self.z[:held], self.descent.x[:held])
        return log_slope.mean() + tame_mean(-(u * u / 2 + LOG_ROOT_TWO_PI).sum(axis=1))

    def _extend(
        self, earlier: tuple[Weights, ...], coordinates: Coordinates, count: int
    ) -> Trained:
        plan, x, held = self.descent.plan, self.descent.x, self.descent.held
        u, log_slopes = coordinates.scale(self.z, x)
        u, log_slope = u.astype("f4"), float(log_slopes[:held].mean())
        # Around a trend, the start must be the standard normal itself.
        spread = 0.01 if coordinates.trend.any() else 0.3
        stage = f"Training networks {len(earlier) + 1} to {len(earlier) + count}"
        members = earlier + self._side_by_side(count, stage, u, spread, self.bar - log_slope)
        scores = np.array([self.descent.score(member, u) for member in members])
        kept = np.flatnonzero(scores >= scores.max() - LAGGING * max(plan.parameters, 2))
        ensemble = Ensemble(plan, tuple(members[i] for i in kept))
        score = tame_mean(ensemble.log_density(u[:held], x[:held]))
        return Trained(ensemble, coordinates, score + log_slope, score - scores[kept].mean())

    def _side_by_side(
        self, count: int, stage: str, u: np.ndarray, spread: float, bar: float
    ) -> tuple[Weights, ...]:
        """Train members in threads. Each has its own stream, so threads change no draw."""
        stop, done = threading.Event(), np.zeros(count)
        with ThreadPoolExecutor(self.threads) as pool:
            jobs = [
                pool.submit(self.descent.run, u, spread, bar, rng, stop, partial(done.put, i))
                for i, rng in enumerate(self.rng.spawn(count))
            ]
            try:
                while wait(jobs, timeout=0.2).not_done:
                    self.progress(stage if count > 1 else "Training", float(done.mean()))
            finally:
                stop.set()  # So that Ctrl-C need not wait for the members.
        return tuple(job.result() for job in jobs)
