"""The part of an expression that is in proportion to the infected, at the current rates.

It is a chord and not a tangent: in beta * I / N * exp(-k * I), only the first I infects, and the
others set the rate at which it does. With nobody infected, the two are the same.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from epinfer.model.graph.nodes import Key, Node, ancestry

_NUDGE = 1e-7
"""The shortest chord: any less, and rounding would spoil its slope."""
_LINEAR = ("add", "subtract", "negative", "index", "where", "positive")
_PRODUCTS = ("multiply", "dot", "divide")
_RISING = ("exp", "minimum", "maximum", "abs")


class Part(NamedTuple):
    """How a value depends on the carriers: the inputs that may stand for infection."""

    linear: Node
    """A linear function of the carriers' stand-ins. It is NaN if there is none."""
    rest: Node
    """The value without it, such as the force from imports."""
    rising: frozenset[Key]
    falling: frozenset[Key]

    @property
    def vanishes(self) -> bool:
        return _is_zero(self.rest)


class Proportion:
    """Maps a node to its `Part`, or to None if no carrier adds to it or takes from it."""

    def __init__(self, stand_ins: Mapping[Node, Node]) -> None:
        self._parts: dict[Node, Part | None] = {
            x: Part(new, x.graph.constant(0), frozenset([x.payload]), frozenset())
            for x, new in stand_ins.items()
        }

    def __call__(self, root: Node) -> Part | None:
        for node in ancestry([root], self._parts):
            carrying = self._carrying(node)
            self._parts[node] = _part(node, carrying) if carrying else None
        return self._parts[root]

    def _carrying(self, node: Node) -> dict[int, Part]:
        """Return the arguments that carry infection, by place, as they act on the result."""
        found = {k: part for k, x in enumerate(node.args) if (part := self._parts[x])}
        if node.op in ("where", "divide"):
            found.pop(int(node.op == "divide"), None)  # A condition or a divisor sets the rate.
        if node.op in ("multiply", "dot") and len(found) == 2:
            found = {k: x for k, x in found.items() if x.rising} or {0: found[0]}
        return {} if node.is_test else {k: _signed(node, k, x) for k, x in found.items()}


def _signed(node: Node, place: int, part: Part) -> Part:
    """Turn an argument's rising and falling carriers into those of the result."""
    if node.op in _PRODUCTS or (node.op, place) == ("power", 0):
        flips = _is_negative(node.args[1 - place])
    elif node.op in (*_LINEAR, *_RISING, "sqrt", "log"):
        flips = node.op == "negative" or (node.op, place) == ("subtract", 1)
    else:
        return part._replace(rising=part.rising | part.falling, falling=part.rising | part.falling)
    return part._replace(rising=part.falling, falling=part.rising) if flips else part


def _is_negative(node: Node) -> bool:
    """Test whether a factor is written as negative. Parameters and states count as positive."""
    if node.op in ("negative", "multiply", "divide"):
        return (sum(map(_is_negative, node.args)) + (node.op == "negative")) % 2 == 1
    return node.constant and node.payload < 0


def _is_zero(node: Node) -> bool:
    return node.constant and node.payload == 0


def _part(node: Node, parts: dict[int, Part]) -> Part:
    graph = node.graph
    rests = [parts[k].rest if k in parts else x for k, x in enumerate(node.args)]
    gone = node.op in _PRODUCTS and any(_is_zero(x.rest) for x in parts.values())
    rest = graph.constant(0) if gone else graph.rebuilt(node, rests)
    if node.op in _LINEAR:
        others = [x if x.is_test else graph.constant(0) for x in node.args]
        linear = _with(node, others, parts)
    elif len(parts) > 1:
        linear = graph.constant(math.nan)
    elif node.op in _PRODUCTS:
        linear = _with(node, list(node.args), parts)
    else:
        ((place, part),) = parts.items()
        linear = _chord(node, place, part, rest) * part.linear
    rising = frozenset(key for x in parts.values() for key in x.rising)
    falling = frozenset(key for x in parts.values() for key in x.falling)
    return Part(linear, rest, rising, falling)


def _with(node: Node, others: list[Node], parts: dict[int, Part]) -> Node:
    args = [parts[k].linear if k in parts else x for k, x in enumerate(others)]
    return node.graph.rebuilt(node, args)


def _chord(node: Node, place: int, part: Part, rest: Node) -> Node:
    """Return a function's slope from the argument's value without the carriers to its own."""
    graph, args = node.graph, list(node.args)
    gap = args[place] - part.rest
    gap = graph.where(graph.abs(gap) > _NUDGE, gap, graph.where(gap < 0, -_NUDGE, _NUDGE))
    args[place] = part.rest + gap
    slope = (graph.rebuilt(node, args) - rest) / gap
    if node.op in (*_RISING, "power") and not (node.op == "power" and place == 0):
        return slope
    if node.op != "power":
        return graph.constant(math.nan)
    # I**alpha has no slope at 0, and that of (I + iota)**alpha tells only of the imports.
    bounded = _is_negative(args[1]) or not part.rising
    return slope if bounded else graph.where(graph.equal(args[1], 1), slope, math.nan)
