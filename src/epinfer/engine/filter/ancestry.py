"""Hidden paths given the data: one particle's line of descent, traced back through a filter."""

import math

import numpy as np
from numba.extending import register_jitable

from epinfer.engine.backends.threads import in_parallel
from epinfer.engine.compile.jit import entry_point
from epinfer.engine.compile.layout import path_layout
from epinfer.engine.filter.bootstrap import BETWEEN_INTERRUPTS, Filters
from epinfer.engine.filter.loops import Cloud, Plan, move, new_cloud, reweigh
from epinfer.engine.simd.intrinsics import pointer
from epinfer.engine.simd.lanes import LANES, new_workspace, words
from epinfer.engine.simulator import check_size
from epinfer.model.graph.nodes import Key
from epinfer.series import Problem


class Tracer:
    """Draws paths for one problem. It keeps ancestors and not states, so that memory stays small,
    and repeats the filter to read the chosen line."""

    def __init__(self, problem: Problem, threads: int | None = None) -> None:
        self.filters = Filters(problem, threads, lay_out=path_layout)

    def draw(
        self, thetas: np.ndarray, particles: int, keys: np.ndarray, rng: np.random.Generator
    ) -> dict[Key, np.ndarray]:
        """A path from each of these filters, which `filters` has run before without an error.

        Values are shaped (paths, rows of data), and are NaN where a filter ended at zero.
        """
        filters, n = self.filters, len(thetas)
        carried, data_rows = filters.kernel.layout.carried, filters.problem.grid.data_rows
        check_size(n, len(data_rows) * len(carried))
        out = np.full((n, len(data_rows), len(carried)), np.nan)
        self._trace(np.ascontiguousarray(thetas), keys, rng.random(n), particles, out)
        return {key: out[..., j] for j, key in enumerate(carried)}

    def _trace(
        self,
        thetas: np.ndarray,
        keys: np.ndarray,
        picks: np.ndarray,
        particles: int,
        out: np.ndarray,
    ) -> None:
        filters, run = self.filters, entry_point(trace_paths)
        threads, rows = filters.threads, len(filters.plan.steps)
        check_size(particles, rows // 2)
        chunk = threads * max(1, BETWEEN_INTERRUPTS // (2 * particles * filters.ticks))
        for start in range(0, len(keys), chunk):

            def task(worker: int, start: int = start) -> None:
                cloud = new_cloud(out.shape[2], particles)
                space, record = new_workspace(filters.kernel.rows), filters.blank_records(1)[0]
                lineage = np.empty((rows, particles), np.uint32)
                tools = filters.plan, cloud, space, record, lineage, filters.problem.grid.data_rows
                jobs = np.arange(start + worker, min(start + chunk, len(keys)), threads)
                run(*tools, thetas, keys, picks, jobs, out)

            in_parallel(task, threads, threads)


def trace_paths(
    plan: Plan,
    cloud: Cloud,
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
    """These filters have run before with the same keys, so none can fail a check."""
    rows, particles = lineage.shape
    for job in jobs:
        row = 0
        while row < rows and _filter_row(plan, cloud, space, record, thetas[job], keys[job], row):
            for i in range(particles):
                lineage[row, i] = words(pointer(cloud.ancestors, 0), 0)[i]
            row += 1
        if row < rows:
            continue
        # After resampling all are equally likely. Column 0 then takes the chosen line.
        chosen = int(picks[job] * particles)
        for row in range(rows - 1, -1, -1):
            chosen = lineage[row, 0] = lineage[row, chosen]
        kept = 0
        for row in range(rows):
            _filter_row(plan, cloud, space, record, thetas[job], keys[job], row)
            if row == data_rows[kept]:
                for j in range(1, out.shape[2]):
                    out[job, kept, j] = cloud.tables[row % 2, j, lineage[row, 0]]
                out[job, kept, 0] = 0.0  # The log weight.
                kept += 1


@register_jitable(inline="always")  # As a routine, all that it calls would be optimised again.
def _filter_row(
    plan: Plan,
    cloud: Cloud,
    space: np.ndarray,
    record: np.ndarray,
    theta: np.ndarray,
    key: int,
    row: int,
) -> bool:
    for block in range((cloud.particles + LANES - 1) // LANES):
        move(plan, cloud, space, theta, key, row, block)
    return reweigh(plan, cloud, record, key, row) > -math.inf
