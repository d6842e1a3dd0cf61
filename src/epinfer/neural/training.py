"""Fitting an ensemble to scaled simulations, and choosing its size and schedule."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from epinfer.neural import optimiser
from epinfer.neural.coordinates import Coordinates
from epinfer.neural.ensemble import Ensemble, all_shapes
from epinfer.neural.layers import Architecture, Weights, random_weights
from epinfer.neural.mdn import LOG_ROOT_TAU, normal_size
from epinfer.progress import Progress

RATE = 0.008
PENALTY, SERIES_PENALTY = 35.0, 10.0
"""The precision of a normal prior on each weight. Weights shared over time need less."""
MOST_HELD_OUT = 5000
MOST_MEMBERS = 8
WORTH_MORE_MEMBERS = 0.03
"""The gain in held-out log density from the last pair for which another pair is trained."""
CLEAR_GAIN = 0.1
CHECKS = 30
PATIENCE, OVERFIT = 6, 0.15
"""A member stops once it has not improved for so many checks, and has fallen so far behind."""
LARGE_BUDGET = 50_000
MOST_POSITIONS = 128


class Trained(NamedTuple):
    ensemble: Ensemble
    coordinates: Coordinates
    held_out: float
    """The mean log density of z over the simulations that were held out."""


def choose_architecture(estimator: str, parameters: int, shape: tuple[int, ...]) -> Architecture:
    """For features of this shape. More simulations support a wider network."""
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
    """Holds out the first of the simulations, which must be in random order."""

    plan: Architecture
    z: np.ndarray
    x: np.ndarray
    rng: np.random.Generator
    threads: int
    progress: Progress
    effort: float = 1.0
    bar: float = -math.inf
    """The held-out log density of a linear regression, if that learnt anything. A member that
    has not passed it after a quarter of its steps gives up."""

    def __post_init__(self) -> None:
        n, plan = len(self.z), self.plan
        self.held = min(n // 10, MOST_HELD_OUT)
        self.batch = 256 if plan.positions <= 48 else 128
        # Steps grow more slowly than the simulations, as fresh examples teach more than repeats.
        steps = self.effort * math.sqrt(n) * (20 if plan.summaries else 40)
        self.runs_between_checks = max(1, round(steps / CHECKS / optimiser.STEPS))
        self.checks = math.ceil(steps / self.runs_between_checks / optimiser.STEPS)
        self.progress("Compiling the network", None)
        began = time.monotonic()
        self.run_steps = optimiser.compiled_steps(plan, self.batch)
        self.compile_seconds = time.monotonic() - began

    def train(self, coordinates: Coordinates, members: int | None) -> Trained:
        """With `members` unset, pairs are added for as long as they improve the ensemble.

        If the networks do not clearly beat a linear regression, they restart from it.
        """
        with threadpool_limits(1, "blas"):  # Idle BLAS threads spin, and slow the members.
            linear = coordinates.with_trend(self.z[self.held :], self.x[self.held :])
            linear_score = self._normal_score(linear)
            if linear_score > self._normal_score(coordinates) + CLEAR_GAIN:
                self.bar = linear_score + 0.01
            best = self._extend(None, coordinates, members or 2)
            if best.held_out < linear_score + CLEAR_GAIN:
                restarted = self._extend(None, linear, members or 2)
                best = max(best, restarted, key=lambda trained: trained.held_out)
            gain = self._gain_from_mixing(best)
            while not members and len(best.ensemble.members) < MOST_MEMBERS:
                if gain < WORTH_MORE_MEMBERS:
                    break
                larger = self._extend(best.ensemble, best.coordinates, 2)
                gain = 2 * (larger.held_out - best.held_out)
                best = larger if gain > 0 else best
        return best

    def _held_out(self, coordinates: Coordinates) -> tuple[np.ndarray, np.ndarray, float]:
        u, log_slope = coordinates.scale(self.z[: self.held], self.x[: self.held])
        return u, self.x[: self.held], float(log_slope.mean())

    def _normal_score(self, coordinates: Coordinates) -> float:
        u, _, log_slope = self._held_out(coordinates)
        return log_slope - float((u * u / 2 + LOG_ROOT_TAU).sum(axis=1).mean())

    def _gain_from_mixing(self, trained: Trained) -> float:
        u, x, log_slope = self._held_out(trained.coordinates)
        return trained.held_out - log_slope - _mean(trained.ensemble.log_densities(u, x))

    def _extend(self, earlier: Ensemble | None, coordinates: Coordinates, count: int) -> Trained:
        """Train `count` more members side by side, each from its own random stream."""
        members = earlier.members if earlier else ()
        u = coordinates.scale(self.z, self.x)[0].astype("f4")
        held_u, held_x, log_slope = self._held_out(coordinates)
        # Around a trend, the start must be the standard normal itself.
        spread = 0.01 if coordinates.trend.any() else 0.3
        stop, done = threading.Event(), np.zeros(count)
        stage = f"Training networks {len(members) + 1} to {len(members) + count}"
        with ThreadPoolExecutor(self.threads) as pool:
            jobs = [
                pool.submit(
                    self._member, u, spread, self.bar - log_slope, rng, stop, done[i : i + 1]
                )
                for i, rng in enumerate(self.rng.spawn(count))
            ]
            try:
                while wait(jobs, timeout=0.2).not_done:
                    self.progress(stage if count > 1 else "Training", float(done.mean()))
            finally:
                stop.set()
        ensemble = Ensemble(self.plan, (*members, *(job.result() for job in jobs)))
        return Trained(
            ensemble, coordinates, _mean(ensemble.log_density(held_u, held_x)) + log_slope
        )

    def _member(
        self,
        u: np.ndarray,
        spread: float,
        bar: float,
        rng: np.random.Generator,
        stop: threading.Event,
        done: np.ndarray,
    ) -> Weights:
        """The averaged weights that did best on the held-out simulations."""
        best = self._first_weights(spread, rng)
        state, best_score, best_check = optimiser.start(best), self._score(best, u), 0
        order, run = np.empty(0, int), 0
        size = optimiser.STEPS * self.batch
        for check in range(1, self.checks + 1):
            for _ in range(self.runs_between_checks):
                if stop.is_set():
                    return best
                while len(order) < size:
                    order = np.append(order, self.held + rng.permutation(len(u) - self.held))
                rows, order = order[:size].reshape(optimiser.STEPS, -1), order[size:]
                state = self.run_steps(state, self._settings(run), u[rows], self.x[rows])
                if run < 4 or run % 4 == 0:
                    state = optimiser.with_new_bases(state)
                run += 1
            weights = {name: np.array(layer.average) for name, layer in state.items()}
            if (score := self._score(weights, u)) > best_score:
                best, best_score, best_check = weights, score, check
            overfitting = check - best_check >= PATIENCE and score < best_score - OVERFIT
            if overfitting or (check >= self.checks / 4 and best_score < bar):
                break
            done[0] = check / self.checks
        done[0] = 1
        return best

    def _first_weights(self, spread: float, rng: np.random.Generator) -> Weights:
        plan, weights = self.plan, random_weights(all_shapes(self.plan), rng)
        if plan.estimator == "mdn":
            means = slice(plan.components, plan.components * (1 + plan.parameters))
            weights["head"][means, -1] = rng.normal(0, spread, plan.components * plan.parameters)
        return weights

    def _settings(self, run: int) -> optimiser.Settings:
        runs = self.checks * self.runs_between_checks
        rate = RATE * min(1.0, (1 - run / runs) / 0.7)
        forgetting = min(10 / (runs * optimiser.STEPS), 0.02)
        penalty = (SERIES_PENALTY if self.plan.summaries else PENALTY) / len(self.z)
        values = run * optimiser.STEPS, rate, penalty, forgetting
        return optimiser.Settings(*np.array(values, "f4"))

    def _score(self, weights: Weights, u: np.ndarray) -> float:
        member = Ensemble(self.plan, (weights,))
        with np.errstate(all="ignore"):
            return _mean(member.log_densities(u[: self.held], self.x[: self.held]))


def _mean(log_densities: np.ndarray) -> float:
    """One wild simulation must not decide when training stops."""
    return float(np.fmax(log_densities, np.nanmedian(log_densities) - 50).mean())
