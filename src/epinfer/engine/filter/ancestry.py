"""Hidden paths given the data: one particle's line of descent, traced back through a filter."""

import math

import numpy as np

from epinfer.engine.backends.threads import in_parallel
from epinfer.engine.compile.jit import entry_point
from epinfer.engine.compile.layout import path_layout
from epinfer.engine.filter.bootstrap import Filters
from epinfer.engine.filter.loops import FilterState, new_state, propagate, update
from epinfer.engine.runner import Schedule, chunks
from epinfer.engine.simd.intrinsics import pointer
from epinfer.engine.simd.lanes import LANES, new_workspace, words
from epinfer.engine.simulator import check_size
from epinfer.model.graph.nodes import Key
from epinfer.series import Problem


class Tracer:
    """Draws paths for one problem.

    It keeps ancestors and not states, so that memory stays small, and repeats the filter to read
    the chosen line.
    """

    def __init__(self, problem: Problem, threads: int | None = None) -> None:
        self.filters = Filters(problem, threads, lay_out=path_layout)

    def draw(
        self, thetas: np.ndarray, particles: int, keys: np.ndarray, rng: np.random.Generator
    ) -> dict[Key, np.ndarray]:
        """Draw a path from each of these filters, which `filters` has run before without an error.

        Values are shaped (paths, rows of data), and are NaN where a filter ended at zero.
        """
        filters, n = self.filters, len(thetas)
        carried, data_rows = filters.kernel.layout.carried, filters.problem.grid.data_rows
        check_size(n, len(data_rows) * len(carried))
        out = np.full((n, len(data_rows), len(carried)), np.nan)
        rows, height = len(filters.schedule.steps), filters.kernel.rows
        check_size(particles, rows // 2)
        thetas, picks = np.ascontiguousarray(thetas), rng.random(n)
        for part in chunks(n, filters.at_once(2 * particles)):

            def task(worker: int, part: slice = part) -> None:
                state, record = new_state(len(carried), particles), filters.blank_records(1)[0]
                space, lineage = new_workspace(height), np.empty((rows, particles), np.uint32)
                tools = filters.schedule, state, space, record, lineage, data_rows
                jobs = np.arange(part.start + worker, part.stop, filters.threads)
                entry_point(trace_paths)(*tools, thetas, keys, picks, jobs, out)

            in_parallel(task, filters.threads, filters.threads)
        return {key: out[..., j] for j, key in enumerate(carried)}


def trace_paths(
    schedule: Schedule,
    state: FilterState,
    space: np.ndarray,
    record: np.ndarray,
    lineage: np.ndarray,
    data_rows: np.ndarray,
    thetas: np.ndarray,
    keys: np.ndarray,
    picks: np.ndarray,
    jobs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Trace one line of descent through each filter.

    These filters have run before with the same keys, so none can fail a check.
    """
    rows, particles = lineage.shape
    blocks = 0, (particles + LANES - 1) // LANES
    for job in jobs:
        theta, key, row = thetas[job], keys[job], 0
        while row < rows:
            propagate(schedule, state, space, theta, key, row, blocks)
            if not update(schedule, state, record, key, row) > -math.inf:
                break
            for i in range(particles):
                lineage[row, i] = words(pointer(state.ancestors, 0), 0)[i]
            row += 1
        if row < rows:
            continue
        # After resampling all are equally likely. Column 0 then takes the chosen line.
        chosen = int(picks[job] * particles)
        for row in range(rows - 1, -1, -1):
            chosen = lineage[row, 0] = lineage[row, chosen]
        kept = 0
        for row in range(rows):
            propagate(schedule, state, space, theta, key, row, blocks)
            update(schedule, state, record, key, row)
            if row == data_rows[kept]:
                for j in range(1, out.shape[2]):
                    out[job, kept, j] = state.tables[row % 2, j, lineage[row, 0]]
                out[job, kept, 0] = 0.0  # The log weight.
                kept += 1
