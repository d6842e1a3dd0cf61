"""Derivatives of a graph, as more of the same graph.

Factors are joined by `chain`, a product in which 0 times anything is 0. So a branch that is not
taken adds nothing, even where its own slope is infinite or NaN.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from operator import add

from epinfer.model.graph import levels
from epinfer.model.graph.nodes import DRAWS, Node, ancestry

_FLAT = frozenset({"floor", "rint", "frozen", "least"}) | DRAWS
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_NUDGE = 1e-5


def _by_shape(y: Node, a: Node, x: Node) -> Node:
    """Differentiate the incomplete gamma function by its shape, which has no closed form."""
    above, below = (y.graph.gammaincc(a * (1 + e), x) for e in (_NUDGE, -_NUDGE))
    return (above - below) / (2 * _NUDGE * a)


def _by_limit(y: Node, a: Node, x: Node) -> Node:
    graph = y.graph
    return -graph.exp((a - 1) * graph.log(x) - x - graph.gammaln(a))


# For each argument, the slope of the result y, or a test of whether y is that argument.
_SLOPES: dict[str, tuple[Callable[..., Node | float] | None, ...]] = {
    "add": (lambda *_: 1.0, lambda *_: 1.0),
    "subtract": (lambda *_: 1.0, lambda *_: -1.0),
    "multiply": (lambda y, a, b: b, lambda y, a, b: a),
    "chain": (lambda y, a, b: b, lambda y, a, b: a),
    "divide": (lambda y, a, b: 1 / b, lambda y, a, b: -y * (1 / b)),
    "negative": (lambda *_: -1.0,),
    "positive": (lambda *_: 1.0,),
    "mod": (lambda *_: 1.0, lambda y, a, b: -y.graph.floor(a / b)),
    "power": (lambda y, a, b: b * y.graph.power(a, b - 1), lambda y, a, b: y * y.graph.log(a)),
    "exp": (lambda y, x: y,),
    "expm1": (lambda y, x: y + 1,),
    "log": (lambda y, x: 1 / x,),
    "log1p": (lambda y, x: 1 / (1 + x),),
    "sqrt": (lambda y, x: 0.5 / y,),
    "sin": (lambda y, x: y.graph.cos(x),),
    "cos": (lambda y, x: -y.graph.sin(x),),
    "abs": (lambda y, x: y.graph.where(x < 0, -1.0, 1.0),),
    "minimum": (lambda y, a, b: a <= b, lambda y, a, b: ~(a <= b)),
    "maximum": (lambda y, a, b: b <= a, lambda y, a, b: ~(b <= a)),
    "where": (None, lambda y, test, *_: test, lambda y, test, *_: ~test),
    "gammaln": (lambda y, x: y.graph.digamma(x),),
    "log_ndtr": (lambda y, x: y.graph.exp(-0.5 * x * x - _LOG_ROOT_TWO_PI - y),),
    "gammaincc": (_by_shape, _by_limit),
}


def varying(nodes: Iterable[Node], sources: Collection[Node]) -> set[Node]:
    """Return the nodes of an ancestry that change smoothly with the sources, and those too."""
    found = set[Node]()
    for node in nodes:
        smooth = node.op not in _FLAT and not node.is_test
        if node in sources or (smooth and not found.isdisjoint(node.args)):
            found.add(node)
    return found


def tangents(roots: list[Node], seeds: Mapping[Node, Node]) -> list[Node]:
    """Return how the roots change, given how some nodes do (forward mode)."""
    found = dict(seeds)
    nodes = ancestry(roots, seeds)
    for node in sorted(varying([*seeds, *nodes], seeds) - {*seeds}, key=lambda x: x.index):
        moving = [(k, found[arg]) for k, arg in enumerate(node.args) if arg in found]
        found[node] = reduce(add, (_forward(node, k, change) for k, change in moving))
    return [found.get(root) or root.graph.constant(0) for root in roots]


def adjoints(seeds: Iterable[tuple[Node, Node]], wanted: Collection[Node]) -> dict[Node, Node]:
    """Return the slope of one total at each of the `wanted` nodes that it uses (reverse mode).

    Each seed is a node and the total's slope at it. A slope has no dimension that its node lacks.
    Nothing passes through a wanted node to those before it.
    """
    seeds = list(seeds)
    nodes = ancestry((node for node, _ in seeds), wanted)
    active, found = varying([*wanted, *nodes], wanted), dict[Node, Node]()

    def note(node: Node, slope: Node) -> None:
        found[node] = found[node] + slope if node in found else slope

    for node, slope in seeds:
        if node in active:
            note(node, slope)
    for node in reversed(nodes):
        for k, arg in enumerate(node.args if node in found else ()):
            if arg in active:
                note(arg, _backward(node, k, found[node]))
    return {node: slope for node, slope in found.items() if node in wanted}


def _times_slope(node: Node, k: int, change: Node) -> Node:
    """Multiply a change by the slope of a node at one of its arguments."""
    graph = node.graph
    if node.op == "dot":
        return _product(change, node.args[1 - k])
    rule = _SLOPES[node.op][k]
    assert rule is not None
    slope = graph.constant(rule(node, *node.args))
    return graph.where(slope, change, 0.0) if slope.is_test else _product(change, slope)


def _product(a: Node, b: Node) -> Node:
    if any(x.constant and math.isfinite(x.payload) and x.payload for x in (a, b)):
        return -a if b.constant and b.payload == -1 else a * b
    return a.graph.chain(a, b)


def _forward(node: Node, k: int, change: Node) -> Node:
    if node.op == "index":
        return node.graph.index(change, {old: (new, by) for old, new, by in node.payload})
    if node.op == "dot":
        return node.graph.dot(change, node.args[1 - k], node.payload)
    return _times_slope(node, k, change)


def _backward(node: Node, k: int, slope: Node) -> Node:
    if node.op == "index":
        return _unindexed(node, slope)
    dims = {*node.dims, *(node.payload if node.op == "dot" else ())}
    return levels.total(_times_slope(node, k, slope), dims - {*node.args[k].dims})


def _unindexed(node: Node, slope: Node) -> Node:
    """Send the slope at an `index` back to the levels that it read.

    What it reads past an end is never used, so has no slope.
    """
    graph, size = node.graph, node.graph.dimensions.size
    back, inside = {}, graph.constant(True)
    for old, new, offset in node.payload:
        level = graph.position(old) - offset
        if new is None:
            inside &= graph.equal(level, 0)
            continue
        back[new] = old, -offset
        inside &= level >= 0 if offset > 0 else True
        inside &= level < size([new]) if size([old]) - offset > size([new]) else True
    return graph.where(inside, graph.index(slope, back), 0.0)
