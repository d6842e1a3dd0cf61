"""Expression graphs to the source of one thread's work.

As on the CPU, the source holds only numbers and names of our own.
"""

import inspect
from collections.abc import Callable, Iterable
from itertools import count

from epinfer.engine.backends.gpu.particle import MOST_COMMON, STATUS_SLOT
from epinfer.engine.compile.codegen import shared_nodes, shared_places
from epinfer.engine.compile.layout import Layout
from epinfer.engine.compile.text import constants, expression, indented
from epinfer.errors import InputError
from epinfer.model.graph.levels import unrolled
from epinfer.model.graph.nodes import DRAWS, Node, ancestry
from epinfer.model.lower.dynamics import Dynamics, Program
from epinfer.model.lower.status import CULPRIT, UNSOLVED

MOST_CARRIED = 200
"""For a model with dimensions or delays, whose code is written out for every element."""

_TEMPLATE = """\
from math import cos, inf, nan, sin

from numpy import uint32

from epinfer.engine.simd.functions import exp, expm1, gammaln, log, log1p, log_ndtr
from epinfer.engine.simd.functions import maximum, minimum, power
from epinfer.engine.backends.gpu.draws import binomial, gamma, poisson
from epinfer.engine.backends.gpu.filter_kernel import MOST_PARTS
from epinfer.engine.backends.gpu.particle import MOST_COMMON, product
from epinfer.engine.backends.gpu.reductions import BOARD
from epinfer.engine.simd.intrinsics import absolute, floor, rint, sqrt, where
from epinfer.engine.random.streams import STREAM_WORDS, normal, uniform
from {module} import {body}

CARRIED = {carried}


def share(common, theta, row, clock, first, steps, tick):
    {line}
    if tick < first + steps:
{each_step}
    else:
{each_row}


def advance(stream, v, common, theta, row, clock, first, steps):
{lines}


def on_card({arguments}):
    stream, v = cuda.local.array(STREAM_WORDS, uint32), cuda.local.array({slots}, float64)
    board, reach = cuda.shared.array(BOARD, float64), cuda.shared.array(MOST_PARTS, float64)
    common = cuda.shared.array(MOST_COMMON, float64)
    block, thread = int64(cuda.blockIdx.x), int64(cuda.threadIdx.x)
    {body}(block, thread, stream, v, board, reach, common, {arguments})


def on_host(blocks, stream, v, board, reach, common, {arguments}):
    for block in range(blocks):
        {body}(block, 0, stream, v, board, reach, common, {arguments})
"""


def write_source(
    dynamics: Dynamics, layout: Layout, body: Callable[..., None], longest: int | None
) -> str:
    """Write a module with the model's `advance`, and two ways into the kernel `body`.

    For a filter, `longest` is the most steps in a row. What is the same for all its particles is
    then left to `share`, if that fits in the table `common`: first the row's own values, and then
    a line for each step.
    """
    if (dynamics.structure.packer.dims or dynamics.structure.delays) and (
        len(layout.carried) > MOST_CARRIED
    ):
        raise InputError(
            f"A particle of this model holds {len(layout.carried):,} values, counting each level "
            f"and step of a delay, and a GPU's thread takes {MOST_CARRIED}. Run it on the CPU."
        )
    writer = _Writer(dynamics, layout, sharing=longest is not None)
    if writer.each_row.width + (longest or 0) * writer.each_step.width > MOST_COMMON:
        writer = _Writer(dynamics, layout, sharing=False)
    names = list(inspect.signature(body).parameters)
    return _TEMPLATE.format(
        module=body.__module__,
        body=body.__name__,
        carried=len(layout.carried),
        slots=len(writer.slots),
        line=writer.line,
        each_step="\n".join(indented(indented(writer.each_step.code))),
        each_row="\n".join(indented(indented(writer.each_row.code))),
        lines="\n".join(indented(writer.lines)),
        arguments=", ".join(names[names.index("cells") :]),
    )


class _Writer:
    def __init__(self, dynamics: Dynamics, layout: Layout, sharing: bool) -> None:
        self.slots = {key: slot for slot, key in enumerate((*layout.carried, CULPRIT))}
        shared = {key: place("") for key, place in shared_places(dynamics, "{tick}").items()}
        self.places = shared | {key: f"v[{j}]" for key, j in self.slots.items()}
        self.sharing, self.serial = sharing, count()
        self.each_step, self.each_row = _Line("line"), _Line("0")
        programs = (unrolled(dynamics.graph, x) for x in layout.programs)
        start, roll, before, solve, step, observe = programs
        starting = self._program(start, "0", self.each_row)
        rolling = self._program(roll, "(first - 1)", self.each_row)
        observing = self._program(observe, "(first + steps)", self.each_row)
        stepping = self._program(before, "tick", self.each_step)
        if solve:
            solved = f"if v[{self.slots[UNSOLVED]}] == 0:", "    break"
            attempt = self._program(solve, "tick", self.each_step)
            stepping += ["while True:", *indented([*attempt, *solved])]
        stepping += self._program(step, "tick", self.each_step)
        # The mask changes nothing, but shows the compiler that the index is not negative.
        place = f"{self.each_row.width} + (tick - first) * {self.each_step.width}"
        self.line = f"line = ({place}) & {2 * MOST_COMMON - 1}"
        self.lines = ["if first == 1:", *indented(starting), *rolling]
        self.lines += [
            "for tick in range(first, first + steps):",
            *indented([self.line, *stepping]),
        ]
        self.lines += [*observing, "return -1"]

    def _program(self, program: Program, tick: str, line: "_Line") -> list[str]:
        nodes = ancestry(program.values())
        names, shared = constants(nodes), shared_nodes(nodes, self.slots) if self.sharing else []
        settled = {*names, *shared}
        own = [node for node in nodes if node not in settled]
        line.code += self._computed(shared, in_share := dict(names), tick)
        wanted = {*program.values(), *(arg for node in own for arg in node.args)}
        names |= {node: line.keep(node, in_share[node]) for node in shared if node in wanted}
        lines = self._computed(own, names, tick)
        lines += [f"v[{self.slots[key]}] = {names[node]}" for key, node in program.items()]
        if CULPRIT in program:
            lines += [f"if v[{STATUS_SLOT}] > 0:", f"    return {tick}"]
        return lines

    def _computed(self, nodes: Iterable[Node], names: dict[Node, str], tick: str) -> list[str]:
        """Write the lines for these nodes, whose new names join `names`."""
        lines = []
        for node in nodes:
            text = self._text(node, names).format(tick=tick)
            names[node] = f"v{next(self.serial)}"
            lines.append(f"{names[node]} = {text}")
        return lines

    def _text(self, node: Node, names: dict[Node, str]) -> str:
        if node.op == "input":
            return self.places[node.payload]
        args = [names[arg] for arg in node.args]
        if node.op in DRAWS:
            return f"{node.op}({', '.join(['stream', *args])})"
        return f"product({', '.join(args)})" if node.op == "multiply" else expression(node, names)


class _Line:
    """One line of `common`, and the code that fills it."""

    def __init__(self, start: str) -> None:
        self.start, self.width, self.code = start, 0, ["pass"]

    def keep(self, node: Node, name: str) -> str:
        """Store a value in the line, and give the expression that reads it back."""
        cell = f"common[{self.start} + {self.width}]"
        self.code.append(f"{cell} = " + (f"where({name}, 1.0, 0.0)" if node.is_test else name))
        self.width += 1
        return f"({cell} != 0.0)" if node.is_test else cell
