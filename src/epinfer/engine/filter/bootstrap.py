"""Batches of particle filters, spread over the cores."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from epinfer.engine.backends.threads import in_parallel
from epinfer.engine.compile.jit import entry_point
from epinfer.engine.compile.layout import Layout, filter_layout
from epinfer.engine.filter import loops
from epinfer.engine.filter.loops import NO_PREDICTIVE, Predictive, Records, new_records, new_state
from epinfer.engine.filter.stateful import ParticleFilter, Snapshot
from epinfer.engine.runner import MOST_BYTES, Runner, chunks
from epinfer.engine.simd.lanes import new_workspace
from epinfer.errors import InputError, ModelError
from epinfer.model.lower.dynamics import Dynamics
from epinfer.series import Problem
from epinfer.system.runtime import whole_number

MOST_PARTICLES = 100_000_000
RESAMPLE_BELOW = 1.0

# Work is counted in particle-steps, which take around ten nanoseconds.
WORTH_A_THREAD = 8_000
LARGE_ROW = 1_000_000


class Filters(Runner):
    """Runs particle filters on one problem.

    A filter's result depends on its key, parameters and particle count, and not on how the
    work is shared out.
    """

    def __init__(
        self,
        problem: Problem,
        threads: int | None = None,
        resample_below: float = RESAMPLE_BELOW,
        lay_out: Callable[[Dynamics], Layout] = filter_layout,
    ) -> None:
        if not problem.columns:
            raise InputError("The model has no [observe] section, so it cannot meet data.")
        if not 0 <= resample_below <= 1:
            raise InputError(f"resample_below must be between 0 and 1, not {resample_below}.")
        super().__init__(problem, threads, lay_out, resample_below)

    def load(self, filters: int, particles: int) -> None:
        """Compile or load what such a batch needs now, so that timings can leave that out."""
        whole = self._count_whole(filters, self._checked(particles))
        if whole:
            self.run_whole(np.zeros((0, 1)), 1, np.zeros(0, np.uint64), None, np.zeros(0))
        if whole < filters:  # A row of a filter with no particles to move or weigh.
            state, key, space = new_state(2, 1), np.uint64(0), np.zeros(1)
            state.tables.fill(-np.inf)
            entry_point(loops.propagate)(self.schedule, state, space, space, key, 0, (0, 0))
            entry_point(loops.update)(self.schedule, state, new_records(1, 1)[0], key, 0)

    def start(self, theta: np.ndarray, particles: int, key: np.uint64) -> ParticleFilter:
        """Return a filter before its first row. It runs on this machine's cores."""
        return ParticleFilter(self, theta, self._checked(particles), key)

    def replay(self, theta: np.ndarray, particles: int, key: np.uint64) -> Snapshot:
        """Run one filter of a batch again, to see where it ended or to raise its error."""
        return self.start(theta, particles, key).advance().take()

    def run(
        self, thetas: np.ndarray, particles: int, keys: np.ndarray, records: Records = None
    ) -> np.ndarray:
        """Return the log of an unbiased likelihood estimate for each row of `thetas`.

        Rows hold every parameter, as `Parameters.complete` gives them. Any `records`, from
        `blank_records`, are filled in.
        """
        totals = self.attempt(thetas, particles, keys, records)
        for job in np.flatnonzero(np.isnan(totals))[:1]:
            raise self.error_of(thetas[job], particles, keys[job])
        return totals

    def error_of(self, theta: np.ndarray, particles: int, key: np.uint64) -> ModelError:
        """Return the error of a filter that failed a check, found by running it again."""
        try:
            self.replay(theta, particles, key)
        except ModelError as error:
            return error
        return ModelError(f"The filter gave NaN at {self.problem.parameters.describe(theta)}.")

    def attempt(
        self, thetas: np.ndarray, particles: int, keys: np.ndarray, records: Records = None
    ) -> np.ndarray:
        """Run filters as `run` does, with NaN for one whose model reached an impossible value."""
        particles = self._checked(particles)
        thetas = np.ascontiguousarray(thetas, float)
        totals = np.full(len(keys), np.nan)
        whole = self._count_whole(len(keys), particles)
        for part in chunks(whole, self.at_once(particles)):
            kept = None if records is None else records[part]
            self.run_whole(thetas[part], particles, keys[part], kept, totals[part])
        for job in range(whole, len(keys)):
            one = self.start(thetas[job], particles, keys[job])
            record = None if records is None else records[job]
            with suppress(ModelError):
                totals[job] = one.advance(record=record).log_likelihood
        return totals

    def blank_records(self, filters: int, states: int = 0) -> np.ndarray:
        return new_records(filters, len(self.schedule.steps), states)

    def run_whole(
        self,
        thetas: np.ndarray,
        particles: int,
        keys: np.ndarray,
        records: Records,
        totals: np.ndarray,
        sample: Predictive = NO_PREDICTIVE,
    ) -> None:
        """Run whole filters side by side, each on one thread."""
        run, carried = entry_point(loops.run_filters), len(self.kernel.layout.carried)
        work = len(keys) * particles * self.ticks
        workers = max(1, min(self.threads, len(keys), work // WORTH_A_THREAD))

        def task(worker: int) -> None:
            state, space = new_state(carried, particles), new_workspace(self.kernel.rows)
            kept = self.blank_records(1) if records is None else records
            run(self.schedule, state, space, thetas, keys, kept, totals, sample, worker, workers)

        in_parallel(task, workers, self.threads)

    def _checked(self, particles: int) -> int:
        fitting = int(MOST_BYTES // (16 * (len(self.kernel.layout.carried) + 1)))
        return whole_number("particles", particles, most=min(MOST_PARTICLES, fitting))

    def _count_whole(self, filters: int, particles: int) -> int:
        """Count the filters that run whole. The rest are too large, or would leave cores idle."""
        row_work = particles * self.ticks / len(self.schedule.steps)
        if row_work >= LARGE_ROW:
            return 0
        few = filters < 4 * self.threads and row_work >= 4 * WORTH_A_THREAD
        return filters - filters % self.threads if few else filters


def new_keys(rng: np.random.Generator, n: int) -> np.ndarray:
    """Draw keys for n independent runs of a kernel."""
    return rng.integers(0, 2**64, n, dtype=np.uint64)
