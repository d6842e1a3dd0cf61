"""Networks of one architecture, mixed in equal shares. All here is in scaled coordinates."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from epinfer.inference.neural.estimators import flow, mdn
from epinfer.inference.neural.estimators.layers import (
    Architecture,
    Shapes,
    Weights,
    encode,
    encoder_shapes,
    log_sum_exp,
)

ESTIMATORS: dict[str, Any] = {"mdn": mdn, "flow": flow}
VALUES_AT_ONCE = 250_000
"""Work goes in pieces whose arrays hold about this many numbers, and so stay in the cache."""


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, as these matrices are small and idle threads spin."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


_thread_pools = cache(ThreadpoolController)


def all_shapes(plan: Architecture) -> Shapes:
    """Return the outputs and inputs of every layer."""
    return encoder_shapes(plan) | ESTIMATORS[plan.estimator].shapes(plan)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """An equal mixture of networks, for points (n, parameters) and inputs (n, times, features)."""

    plan: Architecture
    members: tuple[Weights, ...]

    def log_density(self, u: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return the log density, given one data set or one for each point."""
        return log_sum_exp(np, self.log_densities(u, x)) - np.log(len(self.members))

    @one_blas_thread()
    def log_densities(self, u: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return each member's log density, shaped (members, n)."""
        plan, found = self.plan, np.empty((len(self.members), len(u)))
        cost = max(plan.components * mdn.normal_size(plan.parameters), 2 * plan.width)
        for row, weights in zip(found, self.members, strict=True):
            context = self._contexts(weights, x)
            for part in pieces(len(u), cost):
                given = context if len(x) == 1 else context[:, part]
                points = np.ascontiguousarray(u[part].T)
                row[part] = ESTIMATORS[plan.estimator].log_density(np, plan, weights, given, points)
        return found

    @one_blas_thread()
    def sample(
        self, x: np.ndarray, n: int, rng: np.random.Generator, strays: bool = True
    ) -> np.ndarray:
        """Draw n points for each data set, shaped (data sets, n, parameters)."""
        plan, draws = self.plan, np.empty((len(x) * n, self.plan.parameters))
        chosen = rng.integers(len(self.members), size=len(draws), dtype=np.uint8)
        for member, weights in enumerate(self.members):
            context, rows = self._contexts(weights, x), np.flatnonzero(chosen == member)
            for part in pieces(len(rows), max(mdn.normal_size(plan.parameters), plan.width)):
                owners = rows[part] // n
                given, owners = context[:, owners[0] : owners[-1] + 1], owners - owners[0]
                drawn = ESTIMATORS[plan.estimator].sample(plan, weights, given, owners, rng, strays)
                draws[rows[part]] = drawn.T
        return draws.reshape(len(x), n, -1)

    def _contexts(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        plan = self.plan
        cost = max(plan.positions * plan.summaries, plan.times * plan.features, plan.width)
        return np.hstack([encode(np, plan, weights, x[part].T) for part in pieces(len(x), cost)])


def pieces(n: int, values_each: int) -> Iterator[slice]:
    """Split n rows into slices of about `VALUES_AT_ONCE` values."""
    size = max(1, VALUES_AT_ONCE // values_each)
    return (slice(start, start + size) for start in range(0, n, size))
