"""Expression graphs to the source of a kernel.

A program becomes a few loops over a block's groups of lanes, with a sampler's call between each
and the next. What is the same in every lane is computed once, before the loops. The source holds
only numbers and names of our own: nothing that a user wrote is copied into it.
"""

import math
from collections.abc import Container, Iterable, Iterator
from itertools import count
from typing import NamedTuple

from epinfer.engine.compile.layout import CULPRIT_ROW, STATUS_ROW, Layout
from epinfer.engine.simd.lanes import ARGUMENT, STRIDE
from epinfer.engine.simd.vectors import GROUP
from epinfer.model.graph.nodes import DRAWS, Key, Node, ancestry
from epinfer.model.lower.dynamics import CULPRIT, STATUS, Dynamics, Program

_HEADER = """\
from math import inf, nan

from epinfer.engine.simd.functions import exp, expm1, gammaln, log, log1p, log_ndtr
from epinfer.engine.simd.functions import maximum, minimum, power
from epinfer.engine.simd.intrinsics import absolute, cos, floor, marks, rint, sin, sqrt
from epinfer.engine.simd.intrinsics import to_bits, where
from epinfer.engine.compile.kernels import binomial, fill, gamma, normal, poisson, uniform
from epinfer.engine.simd.lanes import groups, padded


def advance(w, n, theta, row, clock, first, steps):
"""
_FORMS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "mod": "{} % {}",
    "negative": "-{}",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "logical_and": "{} & {}",
    "logical_or": "{} | {}",
    "logical_not": "~{}",
    "abs": "absolute({})",
}


class KernelWriter:
    """Writes `advance`, which takes a block of `n` lanes through one row of data.

    `theta`, `row` and `clock` point to the parameters, this row of `Problem.row_table` and the
    whole clock. The row's `steps` start at tick `first`. It returns -1, or the tick at which a
    lane failed a check.
    """

    def __init__(self, dynamics: Dynamics, layout: Layout) -> None:
        self.offsets = layout.offsets
        self.first_spare = max(self.offsets.values()) // STRIDE + 1
        self.rows = self.first_spare
        """How many rows the workspace needs."""
        self.samplers: set[str] = set()
        self.places = shared_places(dynamics)
        self.clock_width = len(dynamics.clock)
        self.serial = count()
        start, roll, step, observe = (_ProgramWriter(self, p) for p in layout.programs)
        body = [
            f"x, size = groups(w, 0), padded(n) // {GROUP}",
            "if first == 1:",
            *indented(start.fixed + start.lines("0")),
            *(roll.fixed + roll.lines("(first - 1)")),
            *step.fixed,
            "for tick in range(first, first + steps):",
            *indented(step.lines("tick")),
            *(observe.fixed + observe.lines("(first + steps)")),
            "return -1",
        ]
        self.source = _HEADER + "\n".join(indented(body)) + "\n"


def shared_places(dynamics: Dynamics) -> dict[Key, str]:
    """Write the place of each input that all lanes share. This tick's clock starts at `{now}`."""
    places: dict[Key, str] = {("follows",): "row[0]"}
    for j, name in enumerate(dynamics.structure.parameters):
        places["parameter", name] = f"theta[{j}]"
    for j, name in enumerate(dynamics.clock):
        places["clock", name] = f"clock[{{now}} + {j}]"
        places["next", name] = f"clock[{{now}} + {len(dynamics.clock) + j}]"
    for j, name in enumerate(dynamics.columns, start=1):
        places["datum", name] = f"row[{j}]"
        places["carry", name] = f"row[{len(dynamics.columns) + j}]"
    return places


def shared_nodes(nodes: list[Node], own: Container[Key]) -> list[Node]:
    """List the nodes, constants aside, that depend on no draw and on none of a particle's values.

    `nodes` is an ancestry, and `own` holds the keys of those values.
    """
    differing: set[Node] = set()
    for node in nodes:
        if node.random or (node.op == "input" and node.payload in own) or differing & {*node.args}:
            differing.add(node)
    return [node for node in nodes if node not in differing and not node.constant]


def constants(nodes: list[Node]) -> dict[Node, str]:
    """Write each constant among these nodes as a literal."""
    values = {node: node.payload for node in nodes if node.constant}
    return {n: f"({x!r})" if math.copysign(1, x) < 0 else repr(x) for n, x in values.items()}


class _Stage(NamedTuple):
    computed: list[Node]
    read: list[Node]
    """From rows."""


class _ProgramWriter:
    """Writes one program. Every variable is assigned once, which Numba compiles quickest."""

    def __init__(self, kernel: KernelWriter, program: Program) -> None:
        self.kernel, self.program = kernel, program
        self.fixed: list[str] = []
        """Lines for shared values that stay the same from step to step."""
        self.timed: list[str] = []
        nodes = ancestry(program.values())
        self.shared = constants(nodes)
        self._write_shared(shared_nodes(nodes, kernel.offsets))
        self.draws = [node for node in nodes if node.op in DRAWS]
        kernel.samplers.update(node.op for node in self.draws)
        self.stages = self._plan_stages()
        self.rows = self._allot_rows()

    def lines(self, tick: str) -> list[str]:
        lines = [line.format(now=f"{tick} * {self.kernel.clock_width}") for line in self.timed]
        loops = self.stages[::2]  # The one before each draw, and the last.
        for draw, stage in zip(self.draws, loops, strict=False):
            places = [self.rows.get(arg, ARGUMENT + j * STRIDE) for j, arg in enumerate(draw.args)]
            lines += self._loop(stage, {})
            for place, arg in zip(places, draw.args, strict=True):
                if arg in self.shared:  # A call compiles far sooner than a loop.
                    self.kernel.samplers.add("fill")
                    lines.append(f"fill(w, size, {place}, to_bits({self.shared[arg]}), 0)")
            offsets = ", ".join(map(str, [self.rows[draw], *places, 0, 0][:3]))
            lines.append(f"{draw.op}(w, size, {offsets})")
        stores = {self.kernel.offsets[key]: node for key, node in self.program.items()}
        if CULPRIT not in self.program:
            return lines + self._loop(loops[-1], stores)
        faults = self._name()
        loop = self._loop(loops[-1], stores, faults)
        return [*lines, f"{faults} = 0", *loop, f"if {faults}:", f"    return {tick}"]

    def _write_shared(self, nodes: list[Node]) -> None:
        timed: set[Node] = set()
        for node in nodes:
            is_input = node.op == "input"
            text = self.kernel.places[node.payload] if is_input else expression(node, self.shared)
            if "{now}" in text or timed.intersection(node.args):
                timed.add(node)
            self.shared[node] = self._name()
            (self.timed if node in timed else self.fixed).append(f"{self.shared[node]} = {text}")

    def _plan_stages(self) -> list[_Stage]:
        """Plan a loop and a draw in turn, and a last loop for the program's results."""
        done: set[Node] = set()
        stages = []
        for draw in self.draws:
            own = [arg for arg in draw.args if arg not in self.shared]
            fresh = [arg for arg in own if arg not in done and arg.op != "input"]
            stages += [self._plan_loop(fresh, done), _Stage([draw], own)]
            done |= {*stages[-2].computed, draw}
        return [*stages, self._plan_loop(self.program.values(), done)]

    def _plan_loop(self, needed: Iterable[Node], done: set[Node]) -> _Stage:
        computed, read, pending = set(), set(), list(needed)
        while pending:
            node = pending.pop()
            if node in self.shared or node in computed:
                continue
            if node in done or node.op == "input":
                read.add(node)
            else:
                computed.add(node)
                pending.extend(node.args)
        return _Stage(_in_order(computed), _in_order(read))

    def _allot_rows(self) -> dict[Node, int]:
        """Return the offset of each value that is kept in a row.

        Rows are reused, to stay in cache.
        """
        last_read = {
            node: number for number, stage in enumerate(self.stages) for node in stage.read
        }
        unused = count(self.kernel.first_spare * STRIDE, STRIDE)
        spare: dict[Node, int] = {}
        free: list[int] = []
        for number, (computed, read) in enumerate(self.stages):
            spare |= {n: free.pop() if free else next(unused) for n in computed if n in last_read}
            free += [spare[n] for n in dict.fromkeys(read) if n in spare and last_read[n] == number]
        self.kernel.rows = max(self.kernel.rows, next(unused) // STRIDE)
        return spare | {n: self.kernel.offsets[n.payload] for n in last_read if n.op == "input"}

    def _loop(self, stage: _Stage, stores: dict[int, Node], faults: str = "") -> list[str]:
        group = f"g{next(self.kernel.serial)}"
        names = self.shared | {node: self._name() for node in (*stage.read, *stage.computed)}
        body = [
            f"{names[node]} = {_cell(self.rows[node], group)}" + (" != 0" if node.is_test else "")
            for node in stage.read
        ]
        body += [f"{names[node]} = {expression(node, names)}" for node in stage.computed]
        for node in filter(self.rows.__contains__, stage.computed):
            value = f"where({names[node]}, 1.0, 0.0)" if node.is_test else names[node]
            body.append(f"{_cell(self.rows[node], group)} = {value}")
        lines = {row: f"{_cell(row, group)} = {names[node]}" for row, node in stores.items()}
        if faults:  # A status rarely changes, and stores are what such a loop waits for.
            status = names[self.program[STATUS]]
            body.append(f"if marks({status} != {_cell(STATUS_ROW, group)}):")
            rare = lines.pop(STATUS_ROW), lines.pop(CULPRIT_ROW), f"{faults} |= marks({status} > 0)"
            body += indented(rare)
        body += lines.values()
        return [f"for {group} in range(size):", *indented(body)] if body else []

    def _name(self) -> str:
        return f"v{next(self.kernel.serial)}"


def _cell(offset: int, group: str) -> str:
    return f"x[{offset // GROUP} + {group}]"


def expression(node: Node, names: dict[Node, str]) -> str:
    args = [names[arg] for arg in node.args]
    return _FORMS[node.op].format(*args) if node.op in _FORMS else f"{node.op}({', '.join(args)})"


def _in_order(nodes: set[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node.index)


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)
