"""A particle filter that can stop after any row, be copied, and go on."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from epinfer.engine.backends.threads import in_parallel
from epinfer.engine.compile.jit import entry_point
from epinfer.engine.compile.kernels import fault
from epinfer.engine.filter import loops
from epinfer.engine.runner import Runner
from epinfer.engine.simd.lanes import LANES, new_workspace
from epinfer.errors import InputError
from epinfer.model.graph.nodes import Key


class Snapshot(NamedTuple):
    """A filter after some rows of the grid."""

    rows: int
    log_likelihood: float
    particles: dict[Key, np.ndarray]
    """Each carried value, before the last row's resampling. `LOG_WEIGHT` is not normalised."""


class ParticleFilter:
    """One bootstrap filter with its state, which shares each row's particles among the threads.

    A row's draws follow from `key` and the row's number, so stopping changes no bit of the result.
    Between calls, `theta` and `key` may be replaced. A copy needs a new key to run independently.
    """

    def __init__(self, runner: Runner, theta: np.ndarray, particles: int, key: np.uint64) -> None:
        self.runner, self.theta, self.key = runner, theta, key
        self.rows, self.log_likelihood = 0, 0.0
        """How many rows of the grid have passed, and the estimate for their data."""
        self._state = loops.new_state(len(runner.kernel.layout.carried), particles)

    def advance(self, stop: int | None = None, record: np.ndarray | None = None) -> Self:
        """Filter until `stop` rows have passed, the rows end, or the likelihood is zero.

        `record`, from `loops.new_records`, is filled in for these rows. A failed check raises the
        model's error and leaves the filter as it was before that row.
        """
        runner, state, theta = self.runner, self._state, np.array(self.theta, float)
        schedule, key, blocks = runner.schedule, np.uint64(self.key), -(-state.n // LANES)
        propagate, update = entry_point(loops.propagate), entry_point(loops.update)
        record = loops.new_records(1, len(schedule.steps))[0] if record is None else record
        workers = min(runner.threads, blocks)
        spaces = [new_workspace(runner.kernel.rows) for _ in range(workers)]

        def task(worker: int) -> int:
            edges = blocks * worker // workers, blocks * (worker + 1) // workers
            return propagate(schedule, state, spaces[worker], theta, key, self.rows, edges)

        while self.rows < len(schedule.steps[:stop]) and self.log_likelihood > -np.inf:
            for space, tick in zip(spaces, in_parallel(task, workers, runner.threads), strict=True):
                if tick >= 0:
                    raise fault(runner.problem, space, tick, theta)
            self.log_likelihood += update(schedule, state, record, key, self.rows)
            self.rows += 1
        return self

    def take(self) -> Snapshot:
        """Return the log-likelihood so far, and a copy of the weighted particles."""
        table = self._state.tables[(self.rows - 1) % 2, :, : self._state.n].copy()
        particles = dict(zip(self.runner.kernel.layout.carried, table, strict=True))
        return Snapshot(self.rows, self.log_likelihood, particles)

    def copy(self, runner: Runner | None = None) -> Self:
        """Return a copy. Given a runner with rows added or revised, it goes on over those."""
        if runner and not runner.schedule.continues(self.runner.schedule, self.rows):
            raise InputError("A filter cannot go on: its model or the rows behind it have changed.")
        twin, state = copy(self), loops.new_state(self._state.tables.shape[1], self._state.n)
        for new, old in zip(state[1:], self._state[1:], strict=True):
            np.copyto(new, old)  # Into aligned memory, which `ndarray.copy` does not promise.
        twin.runner, twin.theta, twin._state = runner or self.runner, np.array(self.theta), state
        return twin
