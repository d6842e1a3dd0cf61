"""Expression graphs to the source of a kernel.

A program becomes a few branch-free loops over the lanes, with a sampler's call between each and
the next. What is the same in every lane is computed once, before the loops. The source holds
only numbers and names of our own: nothing that a user wrote is copied into it.
"""

import math
from collections.abc import Iterator
from itertools import count

from epinfer.engine.lanes import ARGUMENT, DRAWN, STRIDE
from epinfer.engine.layout import Layout
from epinfer.model.dynamics import CULPRIT, STATUS, Dynamics, Program
from epinfer.model.graph import DRAWS, Key, Node, ancestry

SAMPLERS = ("binomial", "poisson", "gamma")

_HEADER = """\
from math import cos, inf, nan, sin

from epinfer.engine.functions import exp, expm1, gammaln, log, log1p, log_ndtr
from epinfer.engine.functions import maximum, minimum, power
from epinfer.engine.intrinsics import absolute, floor, rint, sqrt, where
from epinfer.engine.kernels import binomial, gamma, poisson
from epinfer.engine.lanes import normal, padded, uniform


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
    "logical_not": "not {}",
    "abs": "absolute({})",
    "uniform": "uniform(w, {lane})",
    "normal": "normal(w, {lane})",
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
        self.places = _shared_places(dynamics)
        self.clock_width = len(dynamics.clock)
        self.serial = count()
        start, roll, step, observe = (_ProgramWriter(self, p) for p in layout.programs)
        body = [
            "lanes = padded(n)",
            "if first == 1:",
            *_indented(start.fixed + start.lines("0")),
            *(roll.fixed + roll.lines("(first - 1)")),
            *step.fixed,
            "for tick in range(first, first + steps):",
            *_indented(step.lines("tick")),
            *(observe.fixed + observe.lines("(first + steps)")),
            "return -1",
        ]
        self.source = _HEADER + "\n".join(_indented(body)) + "\n"


def _shared_places(dynamics: Dynamics) -> dict[Key, str]:
    """How to read each input that all lanes share; `{now}` is where this tick's clock starts."""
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


class _ProgramWriter:
    """Writes one program. Every variable is assigned once, which Numba compiles quickest."""

    def __init__(self, kernel: KernelWriter, program: Program) -> None:
        self.kernel, self.program = kernel, program
        self.shared: dict[Node, str] = {}
        self.fixed: list[str] = []
        """Lines for shared values that stay the same from step to step."""
        self.timed: list[str] = []
        nodes = ancestry(program.values())
        self._write_shared(nodes)
        self.draws = [node for node in nodes if node.op in SAMPLERS]
        kernel.samplers.update(node.op for node in self.draws)
        self.loops = self._plan_loops()
        self.spare_rows = self._allot_rows()

    def lines(self, tick: str) -> list[str]:
        now = f"{tick} * {self.kernel.clock_width}"
        lines = [line.format(now=now) for line in self.timed]
        for number, draw in enumerate(self.draws):
            stores = {ARGUMENT + j * STRIDE: arg for j, arg in enumerate(draw.args)}
            lines += [*self._loop(number, stores), f"{draw.op}(w, n)"]
        stores = {self.kernel.offsets[key]: node for key, node in self.program.items()}
        if CULPRIT not in self.program:
            return lines + self._loop(len(self.draws), stores)
        faults = self._name()
        loop = self._loop(len(self.draws), stores, faults)
        return [*lines, f"{faults} = 0", *loop, f"if {faults}:", f"    return {tick}"]

    def _write_shared(self, nodes: list[Node]) -> None:
        timed: set[Node] = set()
        for node in nodes:
            if node.constant:
                self.shared[node] = _literal(node.payload)
                continue
            if node.op == "input" and node.payload not in self.kernel.offsets:
                text = self.kernel.places[node.payload]
            elif node.op not in {*DRAWS, "input"} and all(a in self.shared for a in node.args):
                text = _expression(node, self.shared, "")
            else:
                continue
            if "{now}" in text or timed.intersection(node.args):
                timed.add(node)
            self.shared[node] = self._name()
            (self.timed if node in timed else self.fixed).append(f"{self.shared[node]} = {text}")

    def _plan_loops(self) -> list[tuple[list[Node], list[Node]]]:
        """For each loop, the nodes that it computes and those that it reads from rows."""
        done: set[Node] = set()
        loops = []
        needs = [*(draw.args for draw in self.draws), self.program.values()]
        for previous, needed in zip([None, *self.draws], needs, strict=True):
            computed, read = set(), set()
            pending = [*needed, *filter(None, [previous])]
            while pending:
                node = pending.pop()
                if node in self.shared or node in computed:
                    continue
                if node in done or node.op == "input":
                    read.add(node)
                else:
                    computed.add(node)
                    pending.extend(() if node is previous else node.args)
            done |= computed
            loops.append((_in_order(computed), _in_order(read)))
        return loops

    def _allot_rows(self) -> dict[Node, int]:
        """Rows for the values that later loops need, reused so that the block stays in cache."""
        last_read = {node: number for number, (_, read) in enumerate(self.loops) for node in read}
        unused = count(self.kernel.first_spare)
        rows: dict[Node, int] = {}
        free: list[int] = []
        for number, (computed, read) in enumerate(self.loops):
            free += [rows[node] for node in read if node in rows and last_read[node] == number]
            rows |= {n: free.pop() if free else next(unused) for n in computed if n in last_read}
        self.kernel.rows = max(self.kernel.rows, next(unused))
        return {node: row * STRIDE for node, row in rows.items()}

    def _loop(self, number: int, stores: dict[int, Node], faults: str = "") -> list[str]:
        computed, read = self.loops[number]
        lane = f"i{next(self.kernel.serial)}"
        names = self.shared | {node: self._name() for node in (*read, *computed)}
        body = [f"{names[node]} = {self._load(node, lane)}" for node in read]
        body += [f"{names[node]} = {_expression(node, names, lane)}" for node in computed]
        for node in computed:
            if node in self.spare_rows:
                value = f"where({names[node]}, 1.0, 0.0)" if node.is_test else names[node]
                body.append(f"w[{self.spare_rows[node]} + {lane}] = {value}")
        body += [f"w[{offset} + {lane}] = {names[node]}" for offset, node in stores.items()]
        if faults:
            body.append(f"{faults} += {names[self.program[STATUS]]} > 0")
        return [f"for {lane} in range(lanes):", *_indented(body)]

    def _load(self, node: Node, lane: str) -> str:
        if node.op == "input":
            return f"w[{self.kernel.offsets[node.payload]} + {lane}]"
        return f"w[{self.spare_rows[node]} + {lane}]" + (" != 0" if node.is_test else "")

    def _name(self) -> str:
        return f"v{next(self.kernel.serial)}"


def _expression(node: Node, names: dict[Node, str], lane: str) -> str:
    if node.op in SAMPLERS:
        return f"w[{DRAWN} + {lane}]"
    args = [names[arg] for arg in node.args]
    if node.op in _FORMS:
        return _FORMS[node.op].format(*args, lane=lane)
    return f"{node.op}({', '.join(args)})"


def _literal(value: float | bool) -> str:
    return f"({value!r})" if math.copysign(1, value) < 0 else repr(value)


def _in_order(nodes: set[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node.index)


def _indented(lines: list[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)
