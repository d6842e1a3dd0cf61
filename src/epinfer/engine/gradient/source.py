"""The source of `density`, which runs a model forwards and then back.

Before a program overwrites a value that some adjoint reads, it goes onto a tape. On the way back
it comes off again, so that each adjoint sees what its program saw. All memory is one array `w`:
a header, then places that are fixed for a model, then arrays whose sizes depend on the data.
"""

from epinfer.engine.compile.codegen import shared_places
from epinfer.engine.compile.scalar import Place, ScalarWriter, place_in
from epinfer.engine.compile.schedule import is_computed, viewed, with_copies
from epinfer.engine.compile.text import Writer, constants, indented
from epinfer.engine.gradient.latent import LOG_LATENT
from epinfer.engine.gradient.reverse import FIXED, LOG_PRIOR, ReversePass, fixed_nodes
from epinfer.model.graph.nodes import Key, ancestry
from epinfer.model.lower.dynamics import Dynamics, Program
from epinfer.model.lower.status import ACCEPTED, LOG_WEIGHT, STATUS, UNSOLVED

NUMBERS = ("size", "head", "rows", "row_width", "room")
ARRAYS = ("table", "clock", "steps", "slots", "first_latent", "padded", "slopes", "tape")
HEADER = (*NUMBERS, *ARRAYS, "log_likelihood")
"""The first floats of `w`. For an array, it is the offset; `room` is the tape's length."""
IMPOSSIBLE, OUT_OF_ROOM = 1, 2

_TEMPLATE = """\
from math import exp, expm1, inf, lgamma as gammaln, log, log1p, nan, pow as power

from epinfer.engine.gradient.functions import chain, digamma, gammaincc, log_ndtr, offset
from epinfer.engine.simd.functions import maximum, minimum
from epinfer.engine.simd.intrinsics import absolute, cos, floor, rint, sin, sqrt, where


def density(_, x, gradient, out, w):
    out[0] = -inf
    w[{log_likelihood}] = -inf
{header}
    for j in range({zeroed}, {zeroed_end}):
        w[j] = 0.0
    for j in range(head):
        w[int(slots[j])] = x[j]
    squares = 0.0
    for j in range(head, size):
        padded[j] = x[j]
        slopes[j] = -x[j]
        squares = squares + x[j] * x[j]
    top = 0
    tick = 0
    row = table
{fixed}
{start}
    for r in range(rows):
        row = offset(table, r * row_width)
{roll}
        for k in range(int(steps[r])):
            tick = tick + 1
{step}
        tick = tick + 1
    log_latent = {log_latent} - 0.5 * squares - 0.9189385332046727 * (size - head)
    log_likelihood = 0.0
    for r in range(rows - 1, -1, -1):
        row = offset(table, r * row_width)
{observe_back}
        log_likelihood = log_likelihood + {log_weight}
        for k in range(int(steps[r])):
            tick = tick - 1
{step_back}
        tick = tick - 1
{roll_back}
{start_back}
{end}
    for j in range(head):
        slopes[j] = w[int(slots[head + j])]
    steepness = 0.0
    for j in range(size):
        gradient[j] = slopes[j]
        steepness = steepness + absolute(slopes[j])
    total = {log_prior} + log_latent + log_likelihood
    if ~(absolute(total) + steepness < inf):
        return {impossible}
    w[{log_likelihood}] = log_likelihood
    out[0] = total
    return 0
"""


class DensityWriter:
    """Writes `density`. It returns 0, `IMPOSSIBLE` or `OUT_OF_ROOM`."""

    def __init__(self, dynamics: Dynamics, passes: ReversePass) -> None:
        self._passes, self._graph = passes, passes.graph
        self._writer, self.size = Writer(passes.graph.dimensions), len(HEADER)
        """With how many floats of `w` have fixed places."""
        self.offsets: dict[Key, int] = {}
        self._forward = {name: with_copies(x) for name, x in passes.forward.items()}
        self._backward = {name: with_copies(x) for name, x in passes.backward.items()}
        programs = [*self._forward.values(), *self._backward.values()]
        nodes = ancestry(node for program in programs for node in program.values())
        self._places = shared_places(dynamics, "tick")
        self._variables: list[str] = []
        zeroed = self._place(programs, [node.payload for node in nodes if node.op == "input"])
        self._scalars = ScalarWriter(self._writer, self._places, self._allot, constants(nodes))
        self._fixed = fixed_nodes(nodes)
        later = (arg for node in nodes if node not in self._fixed for arg in node.args)
        wanted = {*map(viewed, later), *(viewed(x) for p in programs for x in p.values())}
        fixed = self._scalars.lines(
            [x for x in nodes if x in self._fixed and is_computed(x)], wanted
        )
        back = ancestry(node for program in self._backward.values() for node in program.values())
        self._read_back = {node.payload for node in back if node.op == "input"}
        self.source = self._filled(fixed, zeroed)

    def taped(self, name: str) -> int:
        """Count the floats that one run of a program puts on the tape."""
        return sum(map(self._size, self._saved(name)))

    def _place(self, programs: list[Program], inputs: list[Key]) -> range:
        """Give every value a place. Return the stretch of `w` that a run starts by zeroing."""
        own = (x.payload for part in self._passes.coordinates.parts for x in part[:2])
        for key in dict.fromkeys([*own, *(key for key in inputs if key[0] in FIXED)]):
            self._in_memory(key)
        for number, latent in enumerate(self._passes.latents):
            self._places[latent.key] = place_in("padded", f"latent{number}")
            self._places["latent slope", latent.key[1]] = place_in("slopes", f"latent{number}")
        first = self.size
        for key in [*inputs, *(key for program in programs for key in program), LOG_LATENT]:
            if key in self._places:
                continue
            if self._graph.dims(key) or key[0] == "gradient":
                self._in_memory(key)
            else:  # As a variable, it can stay in a register.
                self._variables.append(name := self._writer.name("s"))
                self._places[key] = name.format
        return range(first, self.size)

    def _in_memory(self, key: Key) -> None:
        self.offsets[key], self._places[key] = self.size, self._allot(self._size(key))

    def _allot(self, size: int) -> Place:
        self.size += size
        return place_in("w", self.size - size)

    def _size(self, key: Key) -> int:
        return self._graph.dimensions.size(self._graph.dims(key))

    def _filled(self, fixed: list[str], zeroed: range) -> str:
        header = [f"{name} = int(w[{HEADER.index(name)}])" for name in NUMBERS]
        header += [f"{name} = offset(w, int(w[{HEADER.index(name)}]))" for name in ARRAYS]
        solving, unsolving = self._solver()
        blocks = {
            "header": (1, header + [f"{name} = 0.0" for name in self._variables]),
            "fixed": (1, fixed),
            "start": (1, self._run("start")),
            "roll": (2, self._run("roll")),
            "step": (3, self._run("before") + solving + self._run("step")),
            "observe_back": (2, self._program("observe", self._backward["observe"])),
            "step_back": (3, self._undo("step") + unsolving + self._undo("before")),
            "roll_back": (2, self._undo("roll")),
            "start_back": (1, self._undo("start")),
            "end": (1, self._program("end", self._backward["end"])),
        }
        named = {"log_latent": LOG_LATENT, "log_weight": LOG_WEIGHT, "log_prior": LOG_PRIOR}
        return _TEMPLATE.format(
            **{
                k: "\n".join("    " * depth + x for x in lines)
                for k, (depth, lines) in blocks.items()
            },
            **{name: self._places[key]("") for name, key in named.items()},
            log_likelihood=HEADER.index("log_likelihood"),
            zeroed=zeroed.start,
            zeroed_end=zeroed.stop,
            impossible=IMPOSSIBLE,
        )

    def _solver(self) -> tuple[list[str], list[str]]:
        """Write the attempts of an ODE's solver within a tick, and undo those that it accepts."""
        if not self._forward["solve"]:
            return [], []
        needed = sum(map(self.taped, self._forward)) + 1
        attempt = [f"if top + {needed} > room:", f"    return {OUT_OF_ROOM}", *self._run("solve")]
        attempt += [
            f"accepted = int({self._places[ACCEPTED]('')})",
            f"top = top - (1 - accepted) * {self.taped('solve')}",
            "attempts = attempts + accepted",
            f"unsolved = {self._places[UNSOLVED]('')} > 0",
        ]
        forward = ["attempts = 0", "unsolved = True", "while unsolved:", *indented(attempt)]
        back = ["for attempt in range(int(tape[top])):", *indented(self._undo("solve"))]
        return [*forward, "tape[top] = attempts", "top = top + 1"], ["top = top - 1", *back]

    def _saved(self, name: str) -> list[Key]:
        return [key for key in self._forward[name] if key in self._read_back]

    def _run(self, name: str) -> list[str]:
        saving = *self._taping(name, "{tape} = {value}"), f"top = top + {self.taped(name)}"
        return [*saving, *self._program(name, self._forward[name])]

    def _undo(self, name: str) -> list[str]:
        back = f"top = top - {self.taped(name)}", *self._taping(name, "{value} = {tape}")
        return [*back, *self._program(name, self._backward[name])]

    def _taping(self, name: str, form: str) -> list[str]:
        lines, used = [], 0
        for key in self._saved(name):
            j = self._writer.name("j") if self._graph.dims(key) else ""
            line = form.format(
                tape=place_in("tape", f"top + {used}")(j), value=self._places[key](j)
            )
            lines += [f"for {j} in range({self._size(key)}):", f"    {line}"] if j else [line]
            used += self._size(key)
        return lines

    def _program(self, name: str, program: Program) -> list[str]:
        latents = self._passes.latents
        lines = [
            f"latent{j} = int(first_latent[tick * {len(latents)} + {j}])"
            for j, latent in enumerate(latents)
            if latent.program == name
        ]
        nodes = [x for x in ancestry(program.values(), self._fixed) if is_computed(x)]
        lines += self._scalars.lines(nodes, (), program)
        if STATUS in program:
            lines += [f"if {self._places[STATUS]('')} != 0:", f"    return {IMPOSSIBLE}"]
        return lines
