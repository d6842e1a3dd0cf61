"""How an ODE's rates move with time inside a step, and where they jump or bend.

A test on a value that is linear in time, such as `t >= lockdown`, is a switch. So is a `floor`,
`round`, `%`, `min`, `max` or `abs` of one. The solver holds each switch for an attempt, and stops
where the first of them turns, so that it only ever crosses a smooth stretch.
"""

from collections.abc import Container, Iterable, Mapping
from functools import reduce

from epinfer.model.graph import levels
from epinfer.model.graph.expressions import is_nan
from epinfer.model.graph.nodes import DRAWS, Graph, Node, ancestry

CURVED = 2
"""The degree in time of whatever is neither constant nor linear between switches."""
_KEEP_DEGREE = frozenset({"add", "subtract", "negative", "positive", "index"})
_EQUALITIES = ("equal", "not_equal")


def slope_name(covariate: str) -> str:
    """Name the clock's rate of change of a covariate over a step."""
    return f"{covariate} slope"


class Course:
    """Rewrites values at a step's start as values at the time `within` after it."""

    def __init__(self, graph: Graph, slopes: Mapping[str, Node], states: Container[Node]) -> None:
        self._graph, self._states, self.within = graph, states, graph.input("within")
        self._degree, self._new = {self.within: 1}, dict[Node, Node]()
        self._switches = dict[Node, None]()
        self.instants = set[Node]()
        """Tests such as t == 30, which can be true only of a step's start, and are left so."""
        for name, slope in slopes.items():
            start = graph.input("clock", name)
            self._new[start] = start + slope * self.within
            self._degree[self._new[start]] = 1

    def of(self, root: Node) -> Node:
        """Return a value as it moves through the step. Its draws stay as they were made."""
        for node in ancestry([root], self._new):
            self._new[node] = self._rewritten(node)
        return self._new[root]

    def switches(self, roots: Iterable[Node], time: Node) -> dict[Node, Node]:
        """Return the setting at a time of each switch that some rewritten values use."""
        copies = self.at(time, roots := ancestry(roots))
        return {x: self._graph.copy(x, copies) for x in roots if x in self._switches}

    def at(self, time: Node, nodes: Iterable[Node]) -> dict[Node, Node]:
        """Return the replacements with which `Graph.copy` moves these nodes to a time."""
        return {node: node for node in nodes if node.op in DRAWS} | {self.within: time}

    def wait(self, held: dict[Node, Node], time: Node, longest: Node) -> Node:
        """Return how long after a time the first switch turns, or `longest` if that is less."""
        graph, waits = self._graph, []
        now, later = (self.at(x, ancestry(held)) | held for x in (time, time + longest))
        for switch in (x for x in held if x.op not in _EQUALITIES):
            gap = switch.args[0] - switch.args[1] if switch.is_test else switch.args[0]
            value = graph.copy(gap, now)
            slope = (graph.copy(gap, later) - value) / longest
            turn = 0.0 if switch.is_test else held[switch] + graph.where(slope > 0, 1.0, 0.0)
            wait = (turn - 0.5 * (switch.op == "rint") - value) / slope
            waits.append(_least(graph.where((wait >= 0) & (wait < longest), wait, longest)))
        return reduce(graph.minimum, waits) if waits else longest

    def _rewritten(self, node: Node) -> Node:
        if node.op in DRAWS or not node.args:
            self._degree[node] = CURVED if node in self._states else 0
            return node
        graph, args = self._graph, [self._new[arg] for arg in node.args]
        degrees = [self._degree[arg] for arg in args]
        if max(degrees) == 1 and node.op in _EQUALITIES and self._is_instant(node):
            self.instants.add(node)
            self._degree[node] = 0
            return node
        if max(degrees) == 1 and (found := self._by_pieces(node.op, args, degrees)):
            return found
        if node.op == "divide" and degrees == [CURVED, 0]:  # One division then serves every stage.
            found = args[0] * (1 / args[1])
        else:
            found = graph.copy(node, dict(zip(node.args, args, strict=True)))
        self._degree[found] = _degree(node.op, degrees)
        return found

    def _is_instant(self, test: Node) -> bool:
        return test.args[0] is not test.args[1] and self._graph.input("clock", "t") in ancestry(
            [test]
        )

    def _by_pieces(self, op: str, args: list[Node], degrees: list[int]) -> Node | None:
        """Write a function of linear values with switches, if it is linear between them."""
        graph, a, b = self._graph, args[0], args[-1]
        if op in ("less", "less_equal", "floor", "rint", *_EQUALITIES):
            return self._switch(graph.apply(op, *args))
        if op == "mod" and degrees[1] == 0:
            found = a - b * self._switch(graph.floor(a / b))
        elif op == "abs":
            found = graph.where(self._switch(a < 0), -a, a)
        elif op in ("minimum", "maximum"):
            second = self._switch(b < a if op == "minimum" else a < b)
            found = graph.where(second | self._switch(is_nan(b)), b, a)
        else:
            return None
        self._degree[found] = 1
        return found

    def _switch(self, node: Node) -> Node:
        self._degree[node], self._switches[node] = 0, None
        return node


def _degree(op: str, of_args: list[int]) -> int:
    if op in ("multiply", "dot"):
        return min(sum(of_args), CURVED)
    fixed = of_args[0] if op == "where" else of_args[-1] if op == "divide" else None
    return max(of_args) if op in _KEEP_DEGREE or fixed == 0 else CURVED * any(of_args)


def _least(x: Node) -> Node:
    """Return the least of a value's levels, in a form that has a derivative."""
    if not x.dims:
        return x
    graph = x.graph
    least = graph.where(graph.equal(graph.frozen(x), graph.least(x, x, x.dims)), 1.0, 0.0)
    return graph.dot(x, least, x.dims) / levels.total(least, x.dims)
