"""Expression graphs: formulas as data, to be evaluated by NumPy or turned into a kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from epinfer.distributions.base import LARGEST_COUNT
from epinfer.distributions.maths import NUMPY, Maths, Value

Key = tuple[Any, ...]
"""Names an input or output of a graph, kind first: ("state", "S")."""

DRAWS = frozenset({"uniform", "normal", "gamma", "poisson", "binomial"})
TESTS = frozenset(
    {"less", "less_equal", "equal", "not_equal", "logical_and", "logical_or", "logical_not"}
)
ARITHMETIC = frozenset({"add", "subtract", "multiply", "divide", "negative", "mod", "power"})
FUNCTIONS = frozenset(
    {"exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "abs", "floor", "rint"}
    | {"minimum", "maximum", "where", "gammaln", "log_ndtr"}
)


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
    """A constant's value, or an input's key."""
    random: bool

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
        return self.op in TESTS


class Graph:
    """Builds nodes, sharing equal ones and folding constants. It serves as a formula's `xp`."""

    def __init__(self) -> None:
        self._nodes: dict[Any, Node] = {}

    def __getattr__(self, op: str) -> Callable[..., Node]:
        if op not in FUNCTIONS | TESTS | ARITHMETIC | DRAWS:
            raise AttributeError(op)
        return partial(self._draw if op in DRAWS else self.apply, op)

    def constant(self, value: Value) -> Node:
        if isinstance(value, Node):
            return value
        value = bool(value) if isinstance(value, bool | np.bool_) else float(value)
        return self._node("constant", (), value, repr(value))

    def input(self, *key: Any) -> Node:
        return self._node("input", (), key, key)

    def apply(self, op: str, *operands: Value) -> Node:
        args = tuple(map(self.constant, operands))
        if all(arg.constant for arg in args):
            with np.errstate(all="ignore"):
                return self.constant(getattr(NUMPY, op)(*(arg.payload for arg in args))[()])
        return _simplified(op, args) or self._node(op, args, None, None)

    def poisson(self, mean: Value) -> Node:
        # A negative binomial's mean is random, and may pass what a float can count.
        return self.where(mean <= LARGEST_COUNT, self._draw("poisson", mean), math.nan)

    def copy(self, root: Node, copies: dict[Node, Node]) -> Node:
        """Rebuild a node on the replacements in `copies`, which grows. Other draws are new."""
        for node in ancestry([root], copies):
            build = self._draw if node.op in DRAWS else self.apply
            leaf = node.op in ("constant", "input")
            copies[node] = node if leaf else build(node.op, *(copies[arg] for arg in node.args))
        return copies[root]

    def _draw(self, op: str, *args: Value) -> Node:
        """Add a draw. It is never shared, as two draws with the same arguments are independent."""
        return self._node(op, tuple(map(self.constant, args)), None, len(self._nodes))

    def _node(self, op: str, args: tuple[Node, ...], payload: Any, identity: Any) -> Node:
        key = op, args, identity
        if key not in self._nodes:
            random = op in DRAWS or any(arg.random for arg in args)
            self._nodes[key] = Node(self, len(self._nodes), op, args, payload, random)
        return self._nodes[key]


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
    """List the keys of the inputs that the roots depend on."""
    return [node.payload for node in ancestry(roots) if node.op == "input"]


def evaluate(roots: list[Node], inputs: Mapping[Key, Value], xp: Maths = NUMPY) -> list[Value]:
    """Compute the roots' values. Graphs with draws need an `xp` that can make them."""
    values: dict[Node, Value] = {}
    with np.errstate(all="ignore"):
        for node in ancestry(roots):
            args = [values[arg] for arg in node.args]
            if node.op == "constant":
                values[node] = node.payload
            elif node.op == "input":
                values[node] = inputs[node.payload]
            else:
                values[node] = getattr(xp, node.op)(*args)
    return [values[root] for root in roots]
