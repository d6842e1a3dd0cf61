"""Many independent runs of a model, each lane with its own parameters."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count

import numpy as np

from epinfer.distributions.prior import NEGLIGIBLE, TRIAL_DRAWS
from epinfer.engine.backends.threads import in_parallel
from epinfer.engine.compile.jit import entry_point, routine
from epinfer.engine.compile.kernels import call_kernel, failed_lane, fault, retire_padding
from epinfer.engine.compile.layout import FIRST_STATE, WEIGHT_ROW, simulation_layout
from epinfer.engine.filter.bootstrap import new_keys
from epinfer.engine.runner import MOST_BYTES, Runner, Schedule, chunks
from epinfer.engine.simd.intrinsics import pointer
from epinfer.engine.simd.lanes import LANES, STRIDE, Floats, new_workspace, padded, seed_streams
from epinfer.errors import InputError, ModelError
from epinfer.model.graph.nodes import Key
from epinfer.model.lower.status import DEAD
from epinfer.series import Problem


class Simulations(Runner):
    """Simulates one problem's design. Building it compiles or loads the kernel."""

    def __init__(self, problem: Problem, threads: int | None = None) -> None:
        super().__init__(problem, threads, simulation_layout)
        self.cells(np.zeros((0, len(problem.parameters.names))), np.random.default_rng(0))

    def cells(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Simulate data, shaped (n, rows, columns), for n rows of `Parameters.complete`.

        A cell is NaN where the design's is missing, and from when a run breaks `require`. So is
        all of a run that reaches an impossible value, as long as such runs are rare.
        """
        outputs = [("drawn", name) for name in self.problem.columns]
        try:
            return self.run(parameters, outputs, rng)
        except ModelError:
            if not self._impossible_is_rare:
                raise
        return self.run(parameters, outputs, rng, spared=5 + int(3 * NEGLIGIBLE * len(parameters)))

    @cached_property
    def _impossible_is_rare(self) -> bool:
        """Whether impossible values are rare under the prior.

        The seed is fixed, so that every run judges a model alike.
        """
        rng, spared = np.random.default_rng(0), int(NEGLIGIBLE * TRIAL_DRAWS)
        try:
            self.run(self.problem.parameters.draw(TRIAL_DRAWS, rng), [], rng, spared=spared)
        except ModelError:
            return False
        return True

    def run(
        self,
        parameters: np.ndarray,
        outputs: Sequence[Key],
        rng: np.random.Generator,
        resume: tuple[int, Mapping[Key, np.ndarray]] | None = None,
        spared: int = 0,
    ) -> np.ndarray:
        """Return any of a particle's values at the end of each row, shaped (n, rows, outputs).

        `resume` is a number of rows that have passed, and each run's values at the last of them.
        Up to `spared` runs may reach an impossible value, and are then lost from their start.
        """
        layout, n = self.kernel.layout, len(parameters)
        passed, values = resume or (0, {})
        data_rows = self.problem.grid.data_rows[passed:]
        first_row = self.problem.grid.data_rows[passed - 1] + 1 if passed else 0
        starts = np.zeros((n if passed or spared else 1, len(layout.carried)))
        for j, carried in enumerate(layout.carried):
            starts[:, j] = values.get(carried, 0)
        check_size(n, len(data_rows) * len(outputs))
        parameters = np.ascontiguousarray(parameters, float)
        offsets = np.array([layout.offsets[key] for key in outputs], np.int64)
        out = np.empty((n, len(data_rows), len(outputs)))
        key = new_keys(rng, 1)[0]
        job = self.schedule, starts, parameters, key, int(first_row), data_rows, offsets
        blocks, run = -(-n // LANES), entry_point(simulate_blocks)
        workers, failures = max(1, min(self.threads, blocks)), count()
        for part in chunks(max(blocks, 1), self.at_once(LANES)):

            def task(worker: int, part: slice = part) -> tuple[int, int, np.ndarray]:
                space, stop = new_workspace(self.kernel.rows), min(part.stop, blocks)
                block, tick = run(*job, out, space, part.start + worker, stop, workers)
                while block >= 0 and next(failures) < spared:
                    starts[block * LANES + failed_lane(space), :FIRST_STATE] = -np.inf, DEAD
                    block, tick = run(*job, out, space, block, stop, workers)
                return block, tick, space

            if faults := [end for end in in_parallel(task, workers, self.threads) if end[0] >= 0]:
                block, tick, space = min(faults, key=lambda end: end[0])
                run_number = block * LANES + failed_lane(space)
                raise fault(self.problem, space, tick, parameters[run_number])
        return out


def check_size(runs: int, values_each: int) -> None:
    if 8 * runs * values_each > MOST_BYTES / 4:
        raise InputError(
            f"{runs:,} simulations would hold {runs * values_each:,} values, and the limit is "
            f"{MOST_BYTES / 32:,.0f}. Simulate in several batches."
        )


def simulate_blocks(
    schedule: Schedule,
    starts: np.ndarray,
    parameters: np.ndarray,
    key: int,
    first_row: int,
    data_rows: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
    space: np.ndarray,
    start: int,
    stop: int,
    stride: int,
) -> tuple[int, int]:
    """Simulate one thread's share of the blocks. Returns the block and tick of any failed check."""
    w, clock = pointer(space, 0), pointer(schedule.clock, 0)
    for block in range(start, stop, stride):
        first = block * LANES
        n = min(LANES, len(parameters) - first)
        _load(w, WEIGHT_ROW, starts, first, n)
        _load(w, WEIGHT_ROW + starts.shape[1] * STRIDE, parameters, first, n)
        retire_padding(w, n)
        seed_streams(w, key, block)
        kept = 0
        for row in range(first_row, len(schedule.steps)):
            cells = pointer(schedule.rows, row * schedule.rows.shape[1])
            arguments = (
                w,
                padded(n),
                w,
                cells,
                clock,
                schedule.first_ticks[row],
                schedule.steps[row],
            )
            tick = call_kernel(schedule.kernel, arguments)
            if tick >= 0:
                return block, tick
            if row == data_rows[kept]:
                for i in range(n):
                    for j in range(len(offsets)):
                        out[first + i, kept, j] = w[offsets[j] + i]
                kept += 1
    return -1, -1


@routine
def _load(w: Floats, row: int, table: np.ndarray, first: int, n: int) -> None:
    """Copy a table's columns into rows. Lanes past its end repeat its last line."""
    for j in range(table.shape[1]):
        for i in range(padded(n)):
            w[row + j * STRIDE + i] = table[min(first + i, len(table) - 1), j]
