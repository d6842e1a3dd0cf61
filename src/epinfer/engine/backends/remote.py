"""Batches of particle filters, spread over an executor's workers."""

import pickle
from concurrent.futures import Executor
from functools import lru_cache

import numpy as np

from epinfer.engine.filter.bootstrap import Filters
from epinfer.engine.filter.loops import Records
from epinfer.series import Problem
from epinfer.system.cluster import submitted

WORTH_A_TASK = 10_000_000
"""Particle-steps that take about a tenth of a second, several times a task's round trip."""
MOST_TASKS = 1024


class RemoteFilters(Filters):
    """Runs particle filters on workers. A result follows from its key, wherever it runs."""

    def __init__(
        self, executor: Executor, problem: Problem, threads: int | None, resample_below: float
    ) -> None:
        super().__init__(problem, threads, resample_below)
        self._executor, self._packed = executor, pickle.dumps((problem, resample_below))

    def attempt(
        self, thetas: np.ndarray, particles: int, keys: np.ndarray, records: Records = None
    ) -> np.ndarray:
        work = len(keys) * self._checked(particles) * self.ticks
        tasks = min(work // WORTH_A_TASK, len(keys), MOST_TASKS)
        if not tasks:
            return super().attempt(thetas, particles, keys, records)
        parts = np.array_split(np.arange(len(keys)), tasks)
        width = 0 if records is None else records.shape[2]
        jobs = [(self._packed, thetas[part], particles, keys[part], width) for part in parts]
        totals = np.empty(len(keys))
        with submitted(self._executor, run_task, jobs) as futures:
            for part, future in zip(parts, futures, strict=True):
                totals[part], recorded = future.result()
                if records is not None:
                    records[part] = recorded
        return totals


def run_task(
    packed: bytes, thetas: np.ndarray, particles: int, keys: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Run filters on one thread of a worker. `width` is that of the records, if any are wanted."""
    filters = _unpacked(packed)
    records = np.full((len(keys), len(filters.schedule.steps), width), np.nan) if width else None
    # Arrays arrive read-only, for which Numba would compile again.
    return filters.attempt(thetas.copy(), particles, keys.copy(), records), records


@lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> Filters:
    problem, resample_below = pickle.loads(packed)
    return Filters(problem, 1, resample_below)
