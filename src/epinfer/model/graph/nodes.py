"""Expression graphs: formulas as data, to be evaluated by NumPy or turned into a kernel.

A node has a value for each level of its `dims`, and operands line up by the dimensions' names.
Only `index`, `dot` and `least` read across levels.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from epinfer.distributions.base import LARGEST_COUNT, Distribution
from epinfer.distributions.maths import NUMPY, Value
from epinfer.model.graph.dimensions import Dimensions, Dims

Key = tuple[Any, ...]
"""Names an input or output of a graph, kind first: ("state", "S")."""

DRAWS = frozenset({"uniform", "normal", "gamma", "poisson", "binomial"})
TESTS = frozenset(
    {"less", "less_equal", "equal", "not_equal", "logical_and", "logical_or", "logical_not"}
)
ARITHMETIC = frozenset({"add", "subtract", "multiply", "divide", "negative", "mod", "power"})
FUNCTIONS = frozenset(
    {"exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "abs", "floor", "rint"}
    | {"minimum", "maximum", "where", "gammaln", "log_ndtr", "gammaincc", "digamma"}
    | {"positive", "frozen", "chain"}
)
"""`positive` is a copy, and `frozen` one that has no derivative. `derivatives` explains `chain`."""


def _operator(op: str, swapped: bool = False) -> Callable[[Node, Value], Node]:
    if swapped:
        return lambda node, other: node.graph.apply(op, other, node)
    return lambda node, other: node.graph.apply(op, node, other)


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A constant, an input, a draw, or a NumPy function of earlier nodes."""

    graph: Graph
    index: int
    op: str
    args: tuple[Node, ...]
    payload: Any
    """A constant's value, an input's key, or the dimensions that an operation acts on."""
    random: bool
    dims: Dims

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __lt__, __gt__ = _operator("less"), _operator("less", True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", True)
    __and__ = __rand__ = _operator("logical_and")
    __or__ = __ror__ = _operator("logical_or")

    def __neg__(self) -> Node:
        return self.graph.apply("negative", self)

    def __invert__(self) -> Node:
        return self.graph.apply("logical_not", self)

    @property
    def constant(self) -> bool:
        return self.op == "constant"

    @property
    def is_test(self) -> bool:
        """Whether its value is true or false, not a float."""
        if self.op == "index":
            return self.args[0].is_test
        return self.op in TESTS or (self.constant and isinstance(self.payload, bool))


class Graph:
    """Builds nodes, sharing equal ones and folding constants. It serves as a formula's `xp`."""

    def __init__(self, dimensions: Dimensions | None = None) -> None:
        self.dimensions = dimensions or Dimensions()
        self._nodes: dict[Any, Node] = {}
        self._declared: dict[Key, Dims] = {}
        self._elements: dict[tuple[Key, Dims], list[Key]] = {}
        self.drawn_from: dict[Node, Distribution] = {}
        """The distribution of each draw that the user wrote."""

    def __getattr__(self, op: str) -> Callable[..., Node]:
        if op not in FUNCTIONS | TESTS | ARITHMETIC | DRAWS:
            raise AttributeError(op)
        return partial(self.draw if op in DRAWS else self.apply, op)

    def declare(self, key: Key, dims: Collection[str]) -> Key:
        """Give an input or output its dimensions, before its first use."""
        self._declared[key] = self.dimensions.ordered(dims)
        return key

    def dims(self, key: Key) -> Dims:
        return self._declared.get(key, ())

    def elements(self, key: Key) -> list[Key]:
        """List the keys of an input's or output's elements, such as ("state", "S[adult]")."""
        if (dims := self.dims(key)) and (key, dims) not in self._elements:
            names = self.dimensions.names(key[1], dims)
            self._elements[key, dims] = [(key[0], name, *key[2:]) for name in names]
        return self._elements[key, dims] if dims else [key]

    def constant(self, value: Value) -> Node:
        if isinstance(value, Node):
            return value
        value = bool(value) if isinstance(value, bool | np.bool_) else float(value)
        return self._node("constant", (), value, repr(value))

    def input(self, *key: Any) -> Node:
        return self._node("input", (), key, key, self.dims(key))

    def apply(self, op: str, *operands: Value) -> Node:
        args = tuple(map(self.constant, operands))
        if all(arg.constant for arg in args):
            with np.errstate(all="ignore"):
                return self.constant(getattr(NUMPY, op)(*(arg.payload for arg in args))[()])
        return _simplified(op, args) or self._node(op, args, None, None, _dims_of(args))

    def draw(self, op: str, *operands: Value, dims: Dims = ()) -> Node:
        """Add a draw, independent in each level of `dims` and of its arguments' dimensions.

        It is never shared, as two draws with the same arguments are independent too.
        """
        args = tuple(map(self.constant, operands))
        return self._node(op, args, None, len(self._nodes), {*dims, *_dims_of(args)})

    def logaddexp(self, a: Value, b: Value) -> Node:
        return self.maximum(a, b) + self.log1p(self.exp(-self.abs(a - b)))

    def position(self, dim: str) -> Node:
        """Return each level's place in a dimension, counted from 0."""
        return self._node("position", (), dim, dim, [dim])

    def index(self, x: Node, sources: Mapping[str, tuple[str | None, int]]) -> Node:
        """Return x with some dimensions read at a new dimension's position plus an offset.

        With no new dimension, the offset is the level. Past either end, it reads the end.
        """
        moves = tuple((old, *sources[old]) for old in x.dims if old in sources)
        dims = {*x.dims} - {*sources} | {new for _, new, _ in moves if new}
        return self._node("index", (x,), moves, moves, dims) if moves else x

    def dot(self, a: Value, b: Value, over: Collection[str]) -> Node:
        """Return the sum of a times b over some dimensions."""
        args = self.constant(a), self.constant(b)
        if not {*over} & _dims_of(args):
            return args[0] * args[1] * self.dimensions.size(over)
        return self._reduction("dot", args, over)

    def least(self, key: Node, value: Node, over: Collection[str]) -> Node:
        """Return `value` at the first level where `key` is least, or 0 if that is infinite."""
        return self._reduction("least", (key, value), over)

    def copy(self, root: Node, copies: dict[Node, Node]) -> Node:
        """Rebuild a node on the replacements in `copies`, which grows. Other draws are new."""
        for node in ancestry([root], copies):
            copies[node] = self.rebuilt(node, [copies[arg] for arg in node.args])
        return copies[root]

    def rebuilt(self, node: Node, args: list[Node]) -> Node:
        """Return the same operation, of this graph or another, on other arguments."""
        if node.op in DRAWS:
            return self.draw(node.op, *args, dims=node.dims)
        if node.op == "index":
            return self.index(args[0], {old: (new, offset) for old, new, offset in node.payload})
        if node.op in ("dot", "least"):
            return getattr(self, node.op)(*args, node.payload)
        if node.op == "input":
            return self.input(*self.declare(node.payload, node.dims))
        return self.apply(node.op, *args) if args else getattr(self, node.op)(node.payload)

    def _reduction(self, op: str, args: tuple[Node, ...], over: Collection[str]) -> Node:
        over = self.dimensions.ordered(over)
        return self._node(op, args, over, over, _dims_of(args) - {*over})

    def _node(
        self,
        op: str,
        args: tuple[Node, ...],
        payload: Any,
        identity: Any,
        dims: Collection[str] = (),
    ) -> Node:
        key = op, args, identity
        if key not in self._nodes:
            random, dims = op in DRAWS or any(x.random for x in args), self.dimensions.ordered(dims)
            self._nodes[key] = Node(self, len(self._nodes), op, args, payload, random, dims)
        return self._nodes[key]


class Sampling:
    """A graph as the `xp` of a draw that is independent in each level of `dims`."""

    def __init__(self, graph: Graph, dims: Dims) -> None:
        self._graph, self._dims = graph, dims

    def __getattr__(self, op: str) -> Callable[..., Node]:
        graph = self._graph
        return partial(graph.draw, op, dims=self._dims) if op in DRAWS else getattr(graph, op)

    def poisson(self, mean: Value) -> Node:
        # A negative binomial's mean is random, and may pass what a float can count.
        drawn = self._graph.draw("poisson", mean, dims=self._dims)
        return self._graph.where(mean <= LARGEST_COUNT, drawn, math.nan)


def _dims_of(args: Iterable[Node]) -> set[str]:
    return {dim for arg in args for dim in arg.dims}


def _simplified(op: str, args: tuple[Node, ...]) -> Node | None:
    """Return a plainer node that equals this operation whatever the inputs, NaN included."""
    if op == "power" and args[1].constant and args[1].payload in (2, 0.5):
        base = args[0]  # These cost far less than a general power.
        return base * base if args[1].payload == 2 else base.graph.sqrt(base)
    if op == "where":
        condition, a, b = args
        return (a if condition.payload else b) if condition.constant or a is b else None
    if op in ("logical_and", "logical_or", "add", "multiply"):
        neutral = op in ("logical_and", "multiply")
        for one, other in (args, args[::-1]):
            if one.constant and one.payload == neutral:
                return other
            if one.constant and op in TESTS:
                return one
    return None


def ancestry(roots: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """List the roots and all that they depend on, short of `known`, each after its arguments."""
    found, pending = set(), list(roots)
    while pending:
        node = pending.pop()
        if node not in found and node not in known:
            found.add(node)
            pending.extend(node.args)
    return sorted(found, key=lambda node: node.index)


def inputs_of(roots: Iterable[Node]) -> list[Key]:
    """List the keys of the inputs that the roots depend on, with one for each element."""
    inputs = (node for node in ancestry(roots) if node.op == "input")
    return [key for node in inputs for key in node.graph.elements(node.payload)]
