"""Training one network: its schedule, and when to stop."""

import math
import threading
from collections.abc import Callable

import numpy as np

from epinfer.inference.neural.estimators.ensemble import Ensemble, all_shapes
from epinfer.inference.neural.estimators.layers import Architecture, Weights, random_weights
from epinfer.inference.neural.training import soap

RATE = 0.008
PENALTY, SERIES_PENALTY = 35.0, 10.0
"""The precision of a normal prior on each weight. Weights shared over time need less."""
MOST_HELD_OUT = 5000
CHECKS = 30
PATIENCE, OVERFIT = 6, 0.15
"""A network stops once it has not improved for so many checks, and has fallen so far behind."""


class Descent:
    """The training loop of one network. Making it compiles the steps.

    It holds out the first of the simulations, which must be in random order.
    """

    def __init__(
        self, plan: Architecture, x: np.ndarray, effort: float, device: str = "cpu"
    ) -> None:
        self.plan, self.x = plan, x
        self.held = min(len(x) // 10, MOST_HELD_OUT)
        self.batch = 256 if plan.positions <= 48 else 128
        # Steps grow more slowly than the simulations, as fresh examples teach more than repeats.
        steps = effort * math.sqrt(len(x)) * (20 if plan.summaries else 40)
        self.runs_between_checks = max(1, round(steps / CHECKS / soap.STEPS))
        self.checks = math.ceil(steps / self.runs_between_checks / soap.STEPS)
        self.run_steps = soap.compiled_steps(plan, self.batch, device)

    def run(
        self,
        u: np.ndarray,
        spread: float,
        bar: float,
        rng: np.random.Generator,
        stop: threading.Event,
        report: Callable[[float], None],
    ) -> Weights:
        """Train, and return the averaged weights that did best on the held-out simulations.

        A mixture's components start `spread` apart. A network that has not reached the score
        `bar` after a quarter of its steps gives up.
        """
        best = self._first_weights(spread, rng)
        state, best_score, best_check = soap.start(best), self.score(best, u), 0
        order, run = np.empty(0, int), 0
        size = soap.STEPS * self.batch
        for check in range(1, self.checks + 1):
            for _ in range(self.runs_between_checks):
                if stop.is_set():
                    return best
                while len(order) < size:
                    order = np.append(order, self.held + rng.permutation(len(u) - self.held))
                rows, order = order[:size].reshape(soap.STEPS, -1), order[size:]
                state = self.run_steps(state, self._settings(run), u[rows], self.x[rows])
                if run < 4 or run % 4 == 0:
                    state = soap.with_new_bases(state)
                run += 1
            weights = {name: np.array(layer.average) for name, layer in state.items()}
            if (score := self.score(weights, u)) > best_score:
                best, best_score, best_check = weights, score, check
            behind = check - best_check >= PATIENCE and score < best_score - OVERFIT
            # Noisy steps set the training score back too, and the falling rate will cure that.
            overfitting = behind and self.score(weights, u, 1) > self.score(best, u, 1)
            if overfitting or (check >= self.checks / 4 and best_score < bar):
                break
            report(check / self.checks)
        report(1)
        return best

    def score(self, weights: Weights, u: np.ndarray, part: int = 0) -> float:
        """Return the mean log density of the held-out simulations, or of a later `part` as long."""
        rows = slice(part * self.held, (part + 1) * self.held)
        member = Ensemble(self.plan, (weights,))
        with np.errstate(all="ignore"):
            return tame_mean(member.log_densities(u[rows], self.x[rows]))

    def _first_weights(self, spread: float, rng: np.random.Generator) -> Weights:
        plan, weights = self.plan, random_weights(all_shapes(self.plan), rng)
        if plan.estimator == "mdn":
            means = slice(plan.components, plan.components * (1 + plan.parameters))
            weights["head"][means, -1] = rng.normal(0, spread, plan.components * plan.parameters)
        return weights

    def _settings(self, run: int) -> soap.Hyperparameters:
        runs = self.checks * self.runs_between_checks
        # The long quiet end lets go of the broad tails that guard against the steps' own noise.
        rate = RATE * min(1.0, (1 - run / runs) / 0.7) ** 3
        forgetting = min(10 / (runs * soap.STEPS), 0.02)
        penalty = (SERIES_PENALTY if self.plan.summaries else PENALTY) / len(self.x)
        values = run * soap.STEPS, rate, penalty, forgetting
        return soap.Hyperparameters(*np.array(values, "f4"))


def tame_mean(log_densities: np.ndarray) -> float:
    """Return a mean that one wild simulation cannot decide."""
    logs = np.fmax(log_densities.astype(float), -1e30)
    return float(np.maximum(logs, np.median(logs) - 50).mean())
