"""Expression graphs to the source of one thread's work.

As on the CPU, the source holds only numbers and names of our own.
"""

import inspect
from collections.abc import Callable, Iterable
from itertools import count

from epinfer.engine.codegen import SAMPLERS, _expression, _indented, _literal, _shared_places
from epinfer.engine.gpu.particle import STATUS_SLOT
from epinfer.engine.layout import Layout
from epinfer.model.dynamics import CULPRIT, Dynamics, Program
from epinfer.model.graph import DRAWS, Node, ancestry

_TEMPLATE = """\
from math import cos, inf, nan, sin

from epinfer.engine.functions import exp, expm1, gammaln, log, log1p, log_ndtr
from epinfer.engine.functions import maximum, minimum, power
from epinfer.engine.gpu.draws import STREAM_WORDS, binomial, gamma, poisson
from epinfer.engine.gpu.filter_kernel import MOST_PARTS
from epinfer.engine.gpu.particle import product
from epinfer.engine.gpu.together import THREADS
from epinfer.engine.intrinsics import absolute, floor, rint, sqrt, where
from epinfer.engine.lanes import normal, uniform
from {module} import {body}

CARRIED = {carried}


def advance(w, v, theta, row, clock, first, steps):
{lines}


def on_card({arguments}):
    w, v = cuda.local.array(STREAM_WORDS, float64), cuda.local.array({slots}, float64)
    board, reach = cuda.shared.array(THREADS, float64), cuda.shared.array(MOST_PARTS, float64)
    {body}(int64(cuda.blockIdx.x), int64(cuda.threadIdx.x), w, v, board, reach, {arguments})


def on_host(blocks, w, v, board, reach, {arguments}):
    for block in range(blocks):
        {body}(block, 0, w, v, board, reach, {arguments})
"""


def write_source(dynamics: Dynamics, layout: Layout, body: Callable[..., None]) -> str:
    """A module with the model's `advance`, and two ways into the kernel `body` that calls it."""
    writer = _Writer(dynamics, layout)
    start, roll, step, observe = layout.programs
    lines = ["if first == 1:", *_indented(writer.write(start, "0"))]
    lines += writer.write(roll, "(first - 1)")
    fixed: list[str] = []
    stepping = writer.write(step, "tick", fixed)
    lines += [*fixed, "for tick in range(first, first + steps):", *_indented(stepping)]
    lines += [*writer.write(observe, "(first + steps)"), "return -1"]
    names = list(inspect.signature(body).parameters)
    return _TEMPLATE.format(
        module=body.__module__,
        body=body.__name__,
        carried=len(layout.carried),
        slots=len(writer.slots),
        lines="\n".join(_indented(lines)),
        arguments=", ".join(names[names.index("cells") :]),
    )


class _Writer:
    def __init__(self, dynamics: Dynamics, layout: Layout) -> None:
        self.slots = {key: slot for slot, key in enumerate((*layout.carried, CULPRIT))}
        self.places = _shared_places(dynamics) | {k: f"v[{j}]" for k, j in self.slots.items()}
        self.clock_width = len(dynamics.clock)
        self.serial = count()

    def write(self, program: Program, tick: str, fixed: list[str] | None = None) -> list[str]:
        """A program's lines. Those that are the same at every step go to `fixed`, if given."""
        names: dict[Node, str] = {}
        lines: list[str] = []
        changing: set[Node] = set()
        for node in ancestry(program.values()):
            if node.constant:
                names[node] = _literal(node.payload)
                continue
            text = self._text(node, names)
            if self._changes(node, text, changing):
                changing.add(node)
            names[node] = f"v{next(self.serial)}"
            line = f"{names[node]} = {text.format(now=f'{tick} * {self.clock_width}')}"
            (lines if fixed is None or node in changing else fixed).append(line)
        lines += [f"v[{self.slots[key]}] = {names[node]}" for key, node in program.items()]
        if CULPRIT in program:
            lines += [f"if v[{STATUS_SLOT}] > 0:", f"    return {tick}"]
        return lines

    def _changes(self, node: Node, text: str, changing: set[Node]) -> bool:
        if node.op == "input":
            return node.payload in self.slots or "{now}" in text
        return node.op in DRAWS or not changing.isdisjoint(node.args)

    def _text(self, node: Node, names: dict[Node, str]) -> str:
        if node.op == "input":
            return self.places[node.payload]
        args = [names[arg] for arg in node.args]
        if node.op in SAMPLERS:
            return _call(node.op, ["w", *args])
        return _call("product", args) if node.op == "multiply" else _expression(node, names, "0")


def _call(function: str, args: Iterable[str]) -> str:
    return f"{function}({', '.join(args)})"
