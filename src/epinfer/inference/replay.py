"""Runs of a model by NumPy, in which a fit's latent values can stand in for its draws.

It compiles nothing, so that checking a quick fit does not take longer than the fit.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from epinfer.distributions.base import LARGEST_COUNT
from epinfer.distributions.maths import ForgivingMaths
from epinfer.engine.compile.kernels import failed_check
from epinfer.engine.compile.layout import filter_layout, simulation_layout
from epinfer.engine.gradient.latent import from_latent
from epinfer.engine.simulator import check_size
from epinfer.model.graph.evaluation import compute, evaluate, spread
from epinfer.model.graph.nodes import DRAWS, Graph, Key, Node, ancestry
from epinfer.model.lower.dynamics import Program
from epinfer.model.lower.status import ALIVE, CULPRIT, DEAD, LOG_WEIGHT, STATUS, UNSOLVED
from epinfer.series import Problem

Latents = Mapping[Node, np.ndarray]
"""The standard value of some draws, each shaped (run, tick, levels...); NaN where none is made."""


class Replay:
    """Simulates one problem's design, as `Simulations` does. Draws without `latents` are fresh.

    If `weighing`, the runs are weighed against the data, and draw none.
    """

    def __init__(
        self, problem: Problem, latents: Latents | None = None, weighing: bool = False
    ) -> None:
        self.problem, self.latents, self.graph = (
            problem,
            latents or {},
            problem.model.dynamics.graph,
        )
        self.layout = (filter_layout if weighing else simulation_layout)(problem.model.dynamics)

    def cells(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Simulate data, as `Simulations.cells` does. A run that cannot go on is all NaN."""
        outputs = [("drawn", name) for name in self.problem.columns]
        return self.run(parameters, outputs, rng, spared=len(parameters))

    def run(
        self,
        parameters: np.ndarray,
        outputs: Sequence[Key],
        rng: np.random.Generator,
        resume: tuple[int, Mapping[Key, np.ndarray]] | None = None,
        spared: int = 0,
        last_row: bool = False,
    ) -> np.ndarray:
        """Return any of a run's values at each row or at the last, as `Simulations.run` does."""
        n, passed = len(parameters), resume[0] if resume else 0
        unseen = (len(self.problem.values) - passed - 1) * last_row
        check_size(n, (rows := len(self.problem.values) - passed - unseen) * len(outputs))
        out, places = np.empty((n, rows, len(outputs))), {key: j for j, key in enumerate(outputs)}
        arrays = {key: self.graph.elements(key) for x in self.layout.programs for key in x}
        columns = {
            key: np.array(pairs).T
            for key, elements in arrays.items()
            if (pairs := [(j, places[x]) for j, x in enumerate(elements) if x in places])
        }
        runs = _Runs(self, parameters, rng, spared)
        for row, values in enumerate(runs.rows(passed, resume[1] if resume else {}), -unseen):
            for key, (own, wanted) in columns.items() if row >= 0 else ():
                out[:, row, wanted] = values[key].reshape(n, -1)[:, own]
        out[runs.failed] = [-np.inf if key == LOG_WEIGHT else np.nan for key in outputs]
        return out


class _Runs:
    """One batch of runs. Each value is an array by run, and then by its own dimensions."""

    def __init__(
        self, replay: Replay, thetas: np.ndarray, rng: np.random.Generator, spared: int
    ) -> None:
        self.replay, self.problem, self.graph = replay, replay.problem, replay.graph
        self.thetas, self.spared, self.xp = thetas, spared, ForgivingMaths(rng, len(thetas))
        self.failed, self.faults = np.zeros(len(thetas), bool), 0
        written = (key for program in replay.layout.programs for key in program)
        self.values = {key: np.zeros(self._shape(key)) for key in written}
        self._known: dict[Node, Any] = {}
        """The nodes that depend on the parameters alone, and the latest value of each other."""
        self._plans = {id(program): self._plan(program) for program in replay.layout.programs}

    def rows(self, passed: int, resumed: Mapping[Key, np.ndarray]) -> Iterator[dict[Key, Any]]:
        """Yield the values at each row of data, after those that have passed."""
        grid, programs = self.problem.grid, self.replay.layout.programs
        for key, whole in self.values.items() if passed else ():
            for j, element in enumerate(self.graph.elements(key)):
                whole.reshape(len(whole), -1)[:, j] = resumed.get(element, 0)
        table, firsts, shown = self.problem.row_table(), grid.first_ticks, {*grid.data_rows}
        for row in range(grid.data_rows[passed - 1] + 1 if passed else 0, len(table)):
            first, last, self._cells = firsts[row], firsts[row] + grid.steps[row], table[row]
            if not row:
                self._apply(programs.start, 0)
            self._apply(programs.roll, first - 1)
            for tick in range(first, last):
                self._apply(programs.before, tick)
                while programs.solve:
                    self._apply(programs.solve, tick)
                    if not self.values[UNSOLVED].any():
                        break
                self._apply(programs.step, tick)
            self._apply(programs.observe, last)
            if row in shown:
                yield self.values

    def _shape(self, key: Key) -> tuple[int, ...]:
        return len(self.thetas), *self.graph.dimensions.shape(self.graph.dims(key))

    def _plan(self, program: Program) -> list[tuple[Node, Any]]:
        """Compute what is fixed, and list the other nodes with the columns that inputs read."""
        problem, plan, changing = self.problem, [], set[Node]()
        clock = problem.model.dynamics.clock
        cells = [(kind, x) for kind in ("datum", "carry") for x in problem.columns]
        tables: tuple[Sequence[Key], ...] = (
            [("parameter", x) for x in problem.parameters.names],
            *([(kind, x) for x in clock] for kind in ("clock", "next")),
            [("follows",), *cells],
        )
        columns = {key: j for keys in tables for j, key in enumerate(keys)}
        for node in ancestry(program.values()):
            own = None
            if node.op == "input" and (keys := self.graph.elements(node.payload))[0] in columns:
                own = np.reshape([columns[x] for x in keys], self._shape(node.payload)[1:])
            if own is not None and node.payload[0] == "parameter":
                self._known[node] = self.thetas[:, own]
            elif node.op in ("input", *DRAWS) or not changing.isdisjoint(node.args):
                changing.add(node)
                plan.append((node, own))
            else:
                with np.errstate(all="ignore"):
                    self._known[node] = compute(node, [self._known[x] for x in node.args])
        return plan

    def _apply(self, program: Program, tick: int) -> None:
        known = self._known
        with np.errstate(all="ignore"):
            for node, columns in self._plans[id(program)]:
                if node.op == "input":
                    known[node] = self._input(node.payload, columns, tick)
                elif node in self.replay.latents:
                    known[node] = self._drawn(node, tick)
                else:
                    known[node] = compute(node, [known[x] for x in node.args], self.xp)
        for key, node in program.items():
            value, shape = known[node], self.values[key].shape
            if np.shape(value) != shape or node.dims != self.graph.dims(key):
                value = np.broadcast_to(spread(node, value, self.graph.dims(key)), shape)
            self.values[key] = np.asarray(value, float)
        if STATUS in program and (failed := self.values[STATUS] > ALIVE).any():
            self._lose(failed, tick)

    def _input(self, key: Key, columns: np.ndarray | None, tick: int) -> Any:
        if columns is None:
            return self.values[key] if key in self.values else np.zeros(self._shape(key))
        if key[0] in ("clock", "next"):
            return self.problem.clock[tick + (key[0] == "next"), columns]
        return self._cells[columns]

    def _drawn(self, node: Node, tick: int) -> np.ndarray:
        """Return the draw that a latent value stands for."""
        inputs = {("z",): np.nan_to_num(self.replay.latents[node][:, tick])}
        for shape in node.args:
            inputs["shape",] = spread(shape, self._known[shape], node.dims)
        return evaluate([_from_latent(node.op)], inputs)[0]

    def _lose(self, failed: np.ndarray, tick: int) -> None:
        """End the runs that failed a check, or raise the first's error if too many have.

        Where any are spared, so are all that overflow: no data could come from those.
        """
        values, self.failed = self.values, self.failed | failed
        faulty = failed & ~((values[CULPRIT] > LARGEST_COUNT) & bool(self.spared))
        self.faults, first = self.faults + faulty.sum(), faulty.argmax()
        if self.faults > self.spared:
            status, culprit = values[STATUS][first], values[CULPRIT][first]
            raise failed_check(self.problem, tick, status, culprit, self.thetas[first])
        values[STATUS] = np.where(failed, DEAD, values[STATUS])
        values[LOG_WEIGHT] = np.where(failed, -np.inf, values[LOG_WEIGHT])


@cache
def _from_latent(op: str) -> Node:
    graph = Graph()
    return from_latent(op, graph.input("z"), graph.input("shape"))[0]
