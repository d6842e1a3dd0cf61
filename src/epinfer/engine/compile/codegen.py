"""Expression graphs to the source of a kernel.

What is the same in every lane is computed once, before the loops over lanes, and outside the loop
over steps if it can be.
"""

from collections.abc import Container

from epinfer.engine.compile.layout import Layout
from epinfer.engine.compile.scalar import Place, ScalarWriter, place_in
from epinfer.engine.compile.schedule import (
    is_computed,
    is_running,
    read_elsewhere,
    sections,
    viewed,
    with_copies,
)
from epinfer.engine.compile.text import Writer, constants, indented
from epinfer.engine.compile.vector import SectionWriter
from epinfer.engine.simd.lanes import LANES, STRIDE
from epinfer.engine.simd.vectors import GROUP
from epinfer.model.graph.nodes import Key, Node, ancestry
from epinfer.model.lower.dynamics import Dynamics, Program
from epinfer.model.lower.status import CULPRIT, UNSOLVED

ROWS_IN_CACHE = 5_000
"""A model with more takes half a block at a time, and fetches its rows ahead of their use."""

_HEADER = """\
from math import inf, nan

from epinfer.engine.simd.functions import exp, expm1, gammaln, log, log1p, log_ndtr
from epinfer.engine.simd.functions import maximum, minimum, power
from epinfer.engine.simd.intrinsics import absolute, cos, floor, marks, rint, sin, sqrt
from epinfer.engine.simd.intrinsics import prefetch, to_bits, where, zeros_like
from epinfer.engine.compile.kernels import binomial, fill, gamma, normal, poisson, uniform
from epinfer.engine.simd.lanes import groups, padded


def advance(w, n, theta, row, clock, first, steps):
"""


class KernelWriter:
    """Writes `advance`, which takes a block of `n` lanes through one row of data.

    `theta`, `row` and `clock` point to the parameters, this row of `Problem.row_table` and the
    whole clock. The row's `steps` start at tick `first`. It returns -1, or the tick at which a
    lane failed a check.
    """

    def __init__(self, dynamics: Dynamics, layout: Layout) -> None:
        self.dynamics, self.writer = dynamics, Writer(dynamics.graph.dimensions, "(n >> 32)")
        self.offsets, self.samplers = layout.offsets, set[str]()
        self.large = len(self.offsets) > ROWS_IN_CACHE
        programs, free = layout.programs, max(self.offsets.values()) // STRIDE + 1
        start = _ProgramWriter(self, programs.start, "0", free)
        roll = _ProgramWriter(self, programs.roll, "(first - 1)", free)
        # These three take turns, so none may write over what another has fixed.
        before = _ProgramWriter(self, programs.before, "tick", free)
        solve = _ProgramWriter(self, programs.solve, "tick", before.height)
        step = _ProgramWriter(self, programs.step, "tick", solve.height)
        observe = _ProgramWriter(self, programs.observe, "(first + steps)", free)
        self.rows = max(program.height for program in (start, roll, step, observe))
        """How many rows the workspace needs."""
        body = [
            "if first == 1:",
            *indented(start.fixed + start.timed),
            *(roll.fixed + roll.timed),
            *(before.fixed + solve.fixed + step.fixed),
            "for tick in range(first, first + steps):",
            *indented(before.timed + self._until_solved(solve.timed) + step.timed),
            *(observe.fixed + observe.timed),
        ]
        self.source = _HEADER + "\n".join(indented([*self._over_lanes(body), "return -1\n"]))

    def _over_lanes(self, body: list[str]) -> list[str]:
        if not self.large:
            return [f"x, size = groups(w, 0), padded(n) // {GROUP}", *body]
        half = f"x, size = groups(w, lane), min(padded(n) - lane, {LANES // 2}) // {GROUP}"
        return [f"for lane in range(0, n, {LANES // 2}):", *indented([half, *body])]

    def _until_solved(self, attempt: list[str]) -> list[str]:
        if not attempt:
            return []
        mark = f"unsolved |= marks(x[{self.offsets[UNSOLVED] // GROUP} + g] > 0)"
        again = ["unsolved = 0", "for g in range(size):", f"    {mark}", "if not unsolved:"]
        return ["while True:", *indented([*attempt, *again, "    break"])]


def shared_places(dynamics: Dynamics, tick: str) -> dict[Key, Place]:
    """Return the place of each array, and each element, that all lanes share at a tick."""
    structure, width = dynamics.structure, len(dynamics.clock)
    named = structure.dimensions.names
    parameters = [x for name, dims in structure.arrays.items() for x in named(name, dims)]
    columns = [x for name in structure.observe for x in structure.observed.names(name)]
    parts = (
        ("parameter", parameters, structure.arrays, "theta", ""),
        ("clock", dynamics.clock, dynamics.clock_arrays, "clock", f"{tick} * {width} + "),
        ("next", dynamics.clock, structure.covariates, "clock", f"{tick} * {width} + {width} + "),
        ("datum", columns, structure.observe, "row", "1 + "),
        ("carry", columns, structure.observe, "row", f"{1 + len(columns)} + "),
    )
    places: dict[Key, Place] = {("follows",): place_in("row", 0)}
    for kind, elements, arrays, array, start in parts:
        places |= {(kind, x): place_in(array, f"{start}{j}") for j, x in enumerate(elements)}
        places |= {(kind, x): places[dynamics.graph.elements((kind, x))[0]] for x in arrays}
    return places


def shared_nodes(nodes: list[Node], own: Container[Key]) -> list[Node]:
    """List the nodes, constants aside, that depend on no draw and on none of a particle's values.

    `nodes` is an ancestry, and `own` holds the keys of those values' elements.
    """
    differing: set[Node] = set()
    for node in nodes:
        carried = node.op == "input" and node.graph.elements(node.payload)[0] in own
        if node.random or carried or differing & {*node.args}:
            differing.add(node)
    return [node for node in nodes if node not in differing and not node.constant]


class _ProgramWriter:
    """Writes one program: `fixed` lines that hold from step to step, and `timed` ones."""

    def __init__(self, kernel: KernelWriter, program: Program, tick: str, free: int) -> None:
        self.writer, self.samplers, graph = kernel.writer, kernel.samplers, kernel.dynamics.graph
        self.first_spare, self.large, program = free, kernel.large, with_copies(program)
        nodes = ancestry(program.values())
        shared = shared_nodes(nodes, kernel.offsets)
        settled = {*shared, *constants(nodes)}
        own = [node for node in nodes if node not in settled]
        self.outputs = {key: kernel.offsets[graph.elements(key)[0]] // STRIDE for key in program}
        inputs = (node for node in own if node.op == "input")
        self.rows = {x: kernel.offsets[graph.elements(x.payload)[0]] // STRIDE for x in inputs}
        planned = sections(computed := list(filter(is_computed, own)), program, lanes=True)
        for node in dict.fromkeys(read_elsewhere(planned, {*computed})):
            self.rows[node] = self._allot(self.writer.dimensions.size(node.dims) + is_running(node))
        places = shared_places(kernel.dynamics, tick)
        self.shared = ScalarWriter(self.writer, places, self._allot_floats, constants(nodes))
        self.fixed, self.timed = self._write_shared(shared, own, program)
        faults = self.writer.name()
        parts = [SectionWriter(section, self, faults) for section in planned]
        lines = [line for part in parts for line in part.lines()]
        checked = [f"{faults} = 0", *lines, f"if {faults}:", f"    return {tick}"]
        self.timed += checked if CULPRIT in program else lines
        self.height = max([self.first_spare, *(part.rows for part in parts)])

    def _write_shared(
        self, shared: list[Node], own: list[Node], program: Program
    ) -> tuple[list[str], list[str]]:
        timed: set[Node] = set()
        for node in shared:
            clock = node.op == "input" and node.payload[0] in ("clock", "next")
            if clock or timed.intersection(node.args):
                timed.add(node)
        wanted = {viewed(arg) for node in (*own, *timed) for arg in node.args}
        wanted |= {*map(viewed, program.values())}
        computed = list(filter(is_computed, shared))
        fixed = self.shared.lines([node for node in computed if node not in timed], wanted)
        return fixed, self.shared.lines([node for node in computed if node in timed], wanted)

    def _allot(self, rows: int) -> int:
        self.first_spare += rows
        return self.first_spare - rows

    def _allot_floats(self, size: int) -> Place:
        return place_in("w", self._allot(-(-size // STRIDE)) * STRIDE)
