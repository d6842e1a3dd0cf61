"""Batches of particle filters, spread over the cores."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from epinfer.engine.backends.threads import in_parallel
from epinfer.engine.compile.jit import entry_point
from epinfer.engine.compile.kernels import fault, kernel_for
from epinfer.engine.compile.layout import Layout, filter_layout
from epinfer.engine.filter import loops
from epinfer.engine.filter.loops import MOMENTS, NO_SAMPLE, Cloud, Plan, Sample, new_cloud
from epinfer.engine.simd.lanes import LANES, new_workspace
from epinfer.errors import InputError, ModelError
from epinfer.model.lower.dynamics import Dynamics
from epinfer.series import Problem
from epinfer.system.runtime import thread_count, whole_number

MOST_PARTICLES = 100_000_000
MOST_BYTES = 16e9
RESAMPLE_BELOW = 1.0

# Work is counted in particle-steps, which take around ten nanoseconds.
WORTH_A_THREAD = 8_000
LARGE_ROW = 1_000_000
BETWEEN_INTERRUPTS = 50_000_000


class Filters:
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
        self.problem, self.threads = problem, thread_count(threads)
        self.kernel = kernel_for(problem.model.dynamics, lay_out)
        grid = problem.grid
        rows, threshold = problem.row_table(), float(resample_below)
        address = self.kernel.address
        self.plan = Plan(address, rows, problem.clock, grid.first_ticks, grid.steps, threshold)
        self.ticks = len(problem.clock)

    def load(self, filters: int, particles: int) -> None:
        """Compile or load what such a batch needs now, so that timings can leave that out."""
        whole = self._run_whole(filters, self._checked(particles))
        if whole:
            self.side_by_side(np.zeros((0, 1)), 1, np.zeros(0, np.uint64), None, np.zeros(0))
        if whole < filters:
            cloud, key, space = self._cloud(1), np.uint64(0), np.zeros(1)
            cloud.tables.fill(-np.inf)
            entry_point(loops.move_blocks)(self.plan, cloud, space, space, key, 0, 0, 0)
            entry_point(loops.reweigh)(self.plan, cloud, self.blank_records(1)[0], key, 0)

    def log_likelihoods(
        self, parameters: np.ndarray, particles: int, rng: np.random.Generator
    ) -> np.ndarray:
        """The log of an unbiased likelihood estimate for each row of `parameters`.

        Rows hold every parameter, as `Parameters.complete` gives them.
        """
        return self.run(parameters, particles, new_keys(rng, len(parameters)))

    def run(
        self,
        parameters: np.ndarray,
        particles: int,
        keys: np.ndarray,
        records: np.ndarray | None = None,
    ) -> np.ndarray:
        """Like `log_likelihoods`, filling in a record of each filter's rows if given some."""
        totals = self.attempt(parameters, particles, keys, records)
        for job in np.flatnonzero(np.isnan(totals))[:1]:
            raise self.error_of(parameters[job], particles, keys[job])
        return totals

    def error_of(self, theta: np.ndarray, particles: int, key: np.uint64) -> ModelError:
        """Why a filter failed a check, found by running it again."""
        try:
            self.row_by_row(np.array(theta, float), particles, key, self.blank_records(1)[0])
        except ModelError as error:
            return error
        return ModelError(f"The filter gave NaN at {self.problem.parameters.describe(theta)}.")

    def attempt(
        self,
        parameters: np.ndarray,
        particles: int,
        keys: np.ndarray,
        records: np.ndarray | None = None,
    ) -> np.ndarray:
        """Like `run`, with NaN for a filter whose model reached an impossible value."""
        particles = self._checked(particles)
        parameters = np.ascontiguousarray(parameters, float)
        totals = np.full(len(keys), np.nan)
        whole = self._run_whole(len(keys), particles)
        chunk = self.threads * max(1, BETWEEN_INTERRUPTS // (particles * self.ticks))
        for start in range(0, whole, chunk):
            part = slice(start, min(start + chunk, whole))
            kept = None if records is None else records[part]
            self.side_by_side(parameters[part], particles, keys[part], kept, totals[part])
        for job in range(whole, len(keys)):
            record = self.blank_records(1)[0] if records is None else records[job]
            with suppress(ModelError):
                totals[job] = self.row_by_row(parameters[job], particles, keys[job], record)[0]
        return totals

    def blank_records(self, filters: int, states: int = 0) -> np.ndarray:
        return np.full((filters, len(self.plan.steps), MOMENTS + 2 * states), np.nan)

    def row_by_row(
        self, theta: np.ndarray, particles: int, key: np.uint64, record: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """One filter, with each row's blocks shared among the threads, and its `Cloud.tables`."""
        move, reweigh = entry_point(loops.move_blocks), entry_point(loops.reweigh)
        cloud, blocks = self._cloud(particles), -(-particles // LANES)
        workers = min(self.threads, blocks)
        spaces = [new_workspace(self.kernel.rows) for _ in range(workers)]
        edges = [blocks * worker // workers for worker in range(workers + 1)]
        total = 0.0
        for row in range(len(record)):

            def task(worker: int, row: int = row) -> int:
                start, stop = edges[worker : worker + 2]
                return move(self.plan, cloud, spaces[worker], theta, key, row, start, stop)

            for space, tick in zip(spaces, in_parallel(task, workers, self.threads), strict=True):
                if tick >= 0:
                    raise fault(self.problem, space, tick, theta)
            total += reweigh(self.plan, cloud, record, key, row)
            if total == -np.inf:
                break
        return total, cloud.tables

    def side_by_side(
        self,
        thetas: np.ndarray,
        particles: int,
        keys: np.ndarray,
        records: np.ndarray | None,
        totals: np.ndarray,
        sample: Sample = NO_SAMPLE,
    ) -> None:
        """Whole filters, each on one thread."""
        run = entry_point(loops.run_filters)
        work = len(keys) * particles * self.ticks
        workers = max(1, min(self.threads, len(keys), work // WORTH_A_THREAD))

        def task(worker: int) -> None:
            cloud, space = self._cloud(particles), new_workspace(self.kernel.rows)
            kept = self.blank_records(1) if records is None else records
            run(self.plan, cloud, space, thetas, keys, kept, totals, sample, worker, workers)

        in_parallel(task, workers, self.threads)

    def _cloud(self, particles: int) -> Cloud:
        return new_cloud(len(self.kernel.layout.carried), particles)

    def _checked(self, particles: int) -> int:
        fitting = int(MOST_BYTES // (16 * (len(self.kernel.layout.carried) + 1)))
        return whole_number("particles", particles, most=min(MOST_PARTICLES, fitting))

    def _run_whole(self, filters: int, particles: int) -> int:
        """How many filters go side by side. The rest are too large, or would leave cores idle."""
        row_work = particles * self.ticks / len(self.plan.steps)
        if row_work >= LARGE_ROW:
            return 0
        few = filters < 4 * self.threads and row_work >= 4 * WORTH_A_THREAD
        return filters - filters % self.threads if few else filters


def new_keys(rng: np.random.Generator, n: int) -> np.ndarray:
    """Keys for n independent runs of a kernel."""
    return rng.integers(0, 2**64, n, dtype=np.uint64)
