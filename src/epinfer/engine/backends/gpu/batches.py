"""One problem's kernels on one machine: arrays go in, launches are made, and arrays come back."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from epinfer.engine.backends.gpu.filter_kernel import MOST_PARTS, filter_block
from epinfer.engine.backends.gpu.machine import Machine
from epinfer.engine.backends.gpu.particle import CHECK, TICK, VALUE
from epinfer.engine.backends.gpu.simulation_kernel import simulation_block
from epinfer.engine.backends.gpu.source import write_source
from epinfer.engine.backends.gpu.summaries import PART_MOMENTS
from epinfer.engine.compile.kernels import failed_check
from epinfer.engine.compile.layout import Layout, filter_layout, simulation_layout
from epinfer.engine.filter.loops import MOMENTS
from epinfer.model.graph.nodes import Key
from epinfer.series import Problem

PART = 1024
"""The most particles in a part of a filter, until the filter has `MOST_PARTS`."""


class Filtered(NamedTuple):
    totals: np.ndarray
    records: np.ndarray | None
    faults: np.ndarray
    """(filters, parts, 3)."""
    tables: Any
    """The particles, still on the machine."""


class _Batches:
    """One kernel with a problem's arrays on a machine. `rows` cuts the problem short."""

    def __init__(
        self,
        machine: Machine,
        problem: Problem,
        rows: int | None,
        layout: Layout,
        body: Callable[..., None],
    ) -> None:
        self.machine, self.problem, self.layout = machine, problem, layout
        longest = int(problem.grid.steps.max()) if body is filter_block else None
        self.source = write_source(problem.model.dynamics, layout, body, longest)
        self._launch = machine.kernel(self.source)
        ticks = np.column_stack([problem.grid.first_ticks, problem.grid.steps])[:rows]
        self.rows = len(ticks)
        cells, clock = self._send(problem.row_table()), self._send(problem.clock.ravel())
        self._design = cells, clock, self._send(ticks, np.int64)

    def _send(self, array: Any, kind: type = np.float64) -> Any:
        return self.machine.send(np.array(array, kind, order="C"))

    def _send_parameters(self, thetas: np.ndarray) -> Any:
        """Send the parameters, or zeros if the model has none, as a GPU takes no empty array."""
        return self._send(thetas if np.size(thetas) else np.zeros((len(thetas), 1)))


class FilterBatches(_Batches):
    """Launches of the filter kernel. Its arrays each have a first axis of filters:

    - `tables` (2 sides, carried values, particles), and `running` (2, particles), the running
      sum of the weights within each part;
    - `summaries` (2, parts, columns) and `faults` (parts, 3);
    - `records` (rows, columns), or one row that is written over, and `totals`.
    """

    def __init__(self, machine: Machine, problem: Problem, rows: int | None = None) -> None:
        layout = filter_layout(problem.model.dynamics)
        super().__init__(machine, problem, rows, layout, filter_block)

    def bytes_each(self, particles: int) -> int:
        return 16 * particles * (len(self.layout.carried) + 1)

    def run(
        self,
        thetas: np.ndarray,
        particles: int,
        keys: np.ndarray,
        resample_below: float,
        records: np.ndarray | None = None,
    ) -> Filtered:
        machine, n, parts = self.machine, len(keys), min(-(-particles // PART), MOST_PARTS)
        blank = np.zeros((n, 1, MOMENTS)) if records is None else records
        tables = machine.empty((n, 2, len(self.layout.carried), particles))
        running = machine.empty((n, 2, particles))
        summaries = machine.empty((n, 2, parts, PART_MOMENTS + blank.shape[2] - MOMENTS))
        kept, totals, faults = map(self._send, (blank, np.zeros(n), np.zeros((n, parts, 3))))
        inputs = *self._design, self._send_parameters(thetas), self._send(keys, np.uint64)
        arrays = *inputs, tables, running, summaries, kept, totals, faults
        at_once = self.rows + 1 if parts == 1 else 1
        for row in range(0, self.rows + 1, at_once):
            self._launch(n * parts, *arrays, float(resample_below), row, row + at_once)
        if records is not None:
            machine.fetch(kept, records)
        return Filtered(machine.fetch(totals), records, machine.fetch(faults), tables)


class SimulationBatches(_Batches):
    def __init__(self, machine: Machine, problem: Problem, rows: int | None = None) -> None:
        layout = simulation_layout(problem.model.dynamics)
        super().__init__(machine, problem, rows, layout, simulation_block)
        self._rows_kept = problem.grid.data_rows[problem.grid.data_rows < self.rows]
        places = np.full(self.rows, -1)
        places[self._rows_kept] = np.arange(len(self._rows_kept))
        self._row_places = self._send(places, np.int64)

    def run(
        self, thetas: np.ndarray, outputs: Sequence[Key], key: np.uint64, first_run: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the values (runs, rows, outputs) of distinct outputs, and the faults (runs, 3)."""
        machine, n = self.machine, len(thetas)
        places = np.full(len(self.layout.carried), -1)
        places[[self.layout.carried.index(key) for key in outputs]] = range(len(outputs))
        out = machine.empty((n, len(self._rows_kept), max(len(outputs), 1)))
        faults = self._send(np.zeros((n, 3)))
        inputs = *self._design, self._send_parameters(thetas), self._send([key], np.uint64)
        arrays = *inputs, self._row_places, self._send(places, np.int64), out, faults
        self._launch(-(-n // machine.threads), *arrays, first_run)
        return machine.fetch(out)[..., : len(outputs)], machine.fetch(faults)


def raise_first(problem: Problem, faults: np.ndarray, thetas: np.ndarray) -> None:
    """Raise the CPU's error for the first fault, given some for each row of parameters."""
    for job, part in np.argwhere(faults[..., CHECK] > 0)[:1]:
        fault = faults[job, part]
        raise failed_check(problem, int(fault[TICK]), fault[CHECK], fault[VALUE], thetas[job])
