"""Source for one section of a program, for a block of lanes at one level.

It becomes a few loops over the block's groups of lanes, with a sampler's call between each and the
next. Every variable but a sum's is assigned once, which Numba compiles quickest.
"""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple, Protocol

from epinfer.engine.compile.scalar import ScalarWriter
from epinfer.engine.compile.schedule import REDUCTIONS, Section, is_running, viewed
from epinfer.engine.compile.text import Levels, Writer, as_float, expression, from_float, indented
from epinfer.engine.simd.lanes import ARGUMENT, STRIDE
from epinfer.engine.simd.vectors import GROUP
from epinfer.model.graph.nodes import DRAWS, Key, Node
from epinfer.model.lower.status import CULPRIT, STATUS

ROW = STRIDE // GROUP
"""The groups in a row. Places here are counted in groups."""
LINE = 8
"""The floats in one line of the cache."""


class Surroundings(Protocol):
    """What a section finds outside itself."""

    writer: Writer
    shared: ScalarWriter
    """It reads whatever is the same in every lane."""
    rows: dict[Node, int]
    """The first row of each input and node that is kept for every lane and level."""
    outputs: dict[Key, int]
    samplers: set[str]
    first_spare: int
    large: bool
    """Whether its rows outgrow the cache. The groups of `x` then start at the lane `lane`."""


class _Stage(NamedTuple):
    computed: list[Node]
    read: list[Node]
    """From rows."""


class SectionWriter:
    """Writes one section. `faults` names the variable that marks lanes which fail a check."""

    def __init__(self, section: Section, around: Surroundings, faults: str) -> None:
        self._section, self._around, self._faults = section, around, faults
        self._writer, self._own = around.writer, {*section.nodes}
        self._draws = [node for node in section.nodes if node.op in DRAWS]
        self._stages = self._plan_stages()
        self._spare, self.rows = self._allot_rows()
        """With the rows that the workspace needs."""
        self._names: dict[Node, str] = {}
        self._places: dict[Node, str] = {}
        self._levels: Levels = {}

    def lines(self) -> list[str]:
        section = self._section
        group, rows = self._writer.name("g"), self._around.rows
        starts = [
            f"x[{(rows[node] + k) * ROW} + {group}] = {start}"
            for node in filter(is_running, section.nodes)
            for k, start in enumerate(("0.0", "inf"))
        ]
        loops = self._writer.loops(section.dims, self._at_level, section.descending)
        return [f"for {group} in range(size):", *indented(starts), *loops] if starts else loops

    def _at_level(self, levels: Levels) -> list[str]:
        self._levels, lines = levels, self._look_up(levels)
        for k, (draw, stage) in enumerate(zip(self._draws, self._stages[::2], strict=False)):
            lines += self._loop(stage, {}) + self._fetch_ahead(k) + self._draw(draw)
        return lines + self._loop(self._stages[-1], self._section.stores)

    def _look_up(self, levels: Levels) -> list[str]:
        """Name the shared values, and the places of all rows, at this level."""
        lines, section, around = list[str](), self._section, self._around

        def named(text: str, letter: str) -> str:
            if text.isidentifier() or text.isdigit():
                return text
            lines.append(f"{(name := self._writer.name(letter))} = {text}")
            return name

        plain = (x for node in section.nodes if not _has_own_loop(node) for x in node.args)
        for node in dict.fromkeys([*section.nodes, *plain, *section.stores.values()]):
            if viewed(node) in around.rows:
                self._places[node] = named(self._place(node, levels), "a")
            elif node in self._spare:
                self._places[node] = str(self._spare[node] * ROW)
            elif node not in self._own:
                text = around.shared.read(node, levels)
                self._names[node] = text if node.constant else named(text, "v")
        return lines

    def _place(self, node: Node, levels: Levels) -> str:
        source, flat = self._writer.element(node, levels)
        return _group_at(self._around.rows[source], flat)

    def _draw(self, draw: Node) -> list[str]:
        lines, offsets = [], [self._offset(draw)]
        for j, arg in enumerate(draw.args):
            if arg in self._names:  # A call compiles far sooner than a loop.
                offsets.append(str(ARGUMENT + j * STRIDE))
                lines.append(f"fill(w, size, {offsets[-1]}, to_bits({self._names[arg]}), 0)")
            else:
                offsets.append(self._offset(arg))
        self._around.samplers.update([draw.op, *["fill"] * bool(lines)])
        return [*lines, f"{draw.op}(w, size, {', '.join([*offsets, '0', '0'][:3])})"]

    def _offset(self, node: Node) -> str:
        return f"{GROUP} * {self._places[node]}" + " + lane" * self._around.large

    def _fetch_ahead(self, draw: int) -> list[str]:
        """In a large model, have a share of the next level's rows arrive during each draw."""
        section, around, line = self._section, self._around, self._writer.name("g")
        if not section.dims or not around.large:
            return []
        kept = (x for x in self._places if x in around.rows and x.dims == section.dims)
        ahead = -STRIDE if section.descending else STRIDE
        body = [
            f"prefetch(w, {self._offset(node)} + {ahead} + {line})"
            for node in [*kept][draw :: len(self._draws)]
        ]
        return [f"for {line} in range(0, {GROUP} * size, {LINE}):", *indented(body)] if body else []

    def _in_lanes(self, node: Node) -> bool:
        return node in self._own or viewed(node) in self._around.rows

    def _plan_stages(self) -> list[_Stage]:
        """Plan a loop and a draw in turn, and a last loop for the section's results."""
        done: set[Node] = set()
        stages = []
        for draw in self._draws:
            own = list(filter(self._in_lanes, draw.args))
            fresh = [arg for arg in own if arg in self._own and arg not in done]
            stages += [self._plan_loop(fresh, done), _Stage([draw], own)]
            done |= {*stages[-2].computed, draw}
        kept = [x for x in self._section.nodes if x in self._around.rows and x not in done]
        return [*stages, self._plan_loop([*kept, *self._section.stores.values()], done)]

    def _plan_loop(self, needed: Iterable[Node], done: set[Node]) -> _Stage:
        computed, read, pending = set(), set(), list(needed)
        while pending:
            node = pending.pop()
            if node in computed or not self._in_lanes(node):
                continue
            if node in done or node not in self._own:
                read.add(node)
            else:
                computed.add(node)
                pending.extend(() if _has_own_loop(node) else node.args)
        return _Stage(_in_order(computed), _in_order(read))

    def _allot_rows(self) -> tuple[dict[Node, int], int]:
        """Give a row to each value that passes between loops. They are reused, to stay in cache."""
        last_read = {x: number for number, stage in enumerate(self._stages) for x in stage.read}
        unused, spare, free = count(self._around.first_spare), dict[Node, int](), list[int]()
        for number, (computed, read) in enumerate(self._stages):
            passed = (x for x in computed if x in last_read and x not in self._around.rows)
            spare |= {node: free.pop() if free else next(unused) for node in passed}
            free += [spare[n] for n in dict.fromkeys(read) if n in spare and last_read[n] == number]
        return spare, next(unused)

    def _loop(self, stage: _Stage, stores: dict[Key, Node]) -> list[str]:
        group = self._writer.name("g")
        names = self._names | {x: self._writer.name() for x in (*stage.read, *stage.computed)}
        cells = {node: f"x[{place} + {group}]" for node, place in self._places.items()}

        def read(node: Node, levels: Levels) -> str:
            if viewed(node) in self._around.rows:
                return f"x[{self._place(node, levels)} + {group}]"
            return self._around.shared.read(node, levels)

        body = [f"{names[node]} = {from_float(node, cells[node])}" for node in stage.read]
        for node in stage.computed:
            if is_running(node):
                body += self._keep_least(node, names, group)
            elif node.op in REDUCTIONS:
                zero = "zeros_like(x[0])"
                body += self._writer.reduction(node, names[node], zero, read, self._levels)
            else:
                body.append(f"{names[node]} = {expression(node, names)}")
        body += [f"{cells[x]} = {as_float(x, names[x])}" for x in stage.computed if x in cells]
        body += self._stores(stores, names, group)
        return [f"for {group} in range(size):", *indented(body)] if body else []

    def _keep_least(self, node: Node, names: dict[Node, str], group: str) -> list[str]:
        """Update a running least. Its row holds its value so far, and the next row its key."""
        found, best = (f"x[{(self._around.rows[node] + k) * ROW} + {group}]" for k in (0, 1))
        less, (key, value) = self._writer.name(), map(names.get, node.args)
        return [
            f"{less} = {key} < {best}",
            f"{best} = where({less}, {key}, {best})",
            f"{names[node]} = where({less}, {value}, {found})",
        ]

    def _stores(self, stores: dict[Key, Node], names: dict[Node, str], group: str) -> list[str]:
        flat = self._writer.flat(self._section.dims, self._levels)
        cells = {
            key: f"x[{_group_at(self._around.outputs[key], flat)} + {group}]" for key in stores
        }
        lines = {key: f"{cells[key]} = {names[node]}" for key, node in stores.items()}
        if CULPRIT not in stores:
            return [*lines.values()]
        status = names[stores[STATUS]]  # It rarely changes, and stores are what a loop waits for.
        rare = lines.pop(STATUS), lines.pop(CULPRIT), f"{self._faults} |= marks({status} > 0)"
        return [f"if marks({status} != {cells[STATUS]}):", *indented(rare), *lines.values()]


def _has_own_loop(node: Node) -> bool:
    return node.op in REDUCTIONS and not is_running(node)


def _group_at(row: int, flat: str) -> str:
    return f"{row * ROW} + ({flat}) * {ROW}" if flat else str(row * ROW)


def _in_order(nodes: set[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node.index)
