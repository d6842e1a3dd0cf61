"""Pieces of generated source: expressions, loops over levels, and the places of elements.

The source holds only numbers and names of our own: nothing that a user wrote is copied into it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count

from epinfer.model.graph.dimensions import Dimensions, Dims
from epinfer.model.graph.nodes import Node

Levels = Mapping[str, str]
"""For each dimension, the text of the current position in it."""

_FORMS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "mod": "{} % {}",
    "negative": "-{}",
    "positive": "{}",
    "frozen": "{}",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "logical_and": "{} & {}",
    "logical_or": "{} | {}",
    "logical_not": "~{}",
    "abs": "absolute({})",
}


def expression(node: Node, names: Mapping[Node, str]) -> str:
    args = [names[arg] for arg in node.args]
    return _FORMS[node.op].format(*args) if node.op in _FORMS else f"{node.op}({', '.join(args)})"


def constants(nodes: Iterable[Node]) -> dict[Node, str]:
    """Write each constant among these nodes as a literal."""
    values = {node: node.payload for node in nodes if node.constant}
    return {n: f"({x!r})" if math.copysign(1, x) < 0 else repr(x) for n, x in values.items()}


def as_float(node: Node, name: str) -> str:
    """Write a node's value as it is kept in memory, where a test is 1 or 0."""
    return f"where({name}, 1.0, 0.0)" if node.is_test else name


def from_float(node: Node, cell: str) -> str:
    """Undo `as_float`."""
    return f"({cell} != 0)" if node.is_test else cell


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)


class Writer:
    """Makes up the names in one function, and writes its loops over levels.

    `zero` is the text of a 0 that the compiler cannot foresee. It keeps LLVM from unrolling the
    loops, which for vectors over 16 ages and 30 regions would take it over a minute.
    """

    def __init__(self, dimensions: Dimensions, zero: str = "0") -> None:
        self.dimensions, self._zero, self._serial = dimensions, zero, count()

    def name(self, letter: str = "v") -> str:
        return f"{letter}{next(self._serial)}"

    def loops(
        self, dims: Dims, body: Callable[[Levels], list[str]], descending: bool = False
    ) -> list[str]:
        """Write nested loops around a body, which is given the positions."""
        levels = {dim: self.name("i") for dim in dims}
        lines = body(levels)
        for dim in reversed(dims) if lines else ():
            size = self.dimensions.size([dim])
            end = f"{size - descending} + {self._zero}"
            span = f"{end}, -1, -1" if descending else end
            lines = [f"for {levels[dim]} in range({span}):", *indented(lines)]
        return lines

    def flat(self, dims: Dims, levels: Levels) -> str:
        """Write the number of an element among those of a value with these dimensions."""
        strides = (self.dimensions.size(dims[k + 1 :]) for k in range(len(dims)))
        terms = (
            f"{levels[d]} * {x}" if x > 1 else levels[d] for d, x in zip(dims, strides, strict=True)
        )
        return " + ".join(terms)

    def element(self, node: Node, levels: Levels) -> tuple[Node, str]:
        """Follow any `index` to the node that holds a value, and write which element it is."""
        while node.op == "index":
            moved = {
                old: self._moved(old, new, offset, levels) for old, new, offset in node.payload
            }
            node, levels = node.args[0], {**levels, **moved}
        return node, self.flat(node.dims, levels)

    def reduction(
        self, node: Node, name: str, zero: str, read: Callable[[Node, Levels], str], levels: Levels
    ) -> list[str]:
        """Write a `dot` or a `least`, whose arguments are already somewhere that `read` finds."""
        best = self.name()

        def body(inner: Levels) -> list[str]:
            a, b = (read(arg, {**levels, **inner}) for arg in node.args)
            if node.op == "dot":
                return [f"{name} = {name} + {a}" + (f" * {b}" if b != "1.0" else "")]
            less = self.name()
            updates = (f"{x} = where({less}, {new}, {x})" for x, new in ((name, b), (best, a)))
            return [f"{less} = {a} < {best}", *updates]

        start = [f"{name} = {zero}", *[f"{best} = {name} + inf"] * (node.op == "least")]
        return start + self.loops(node.payload, body)

    def _moved(self, old: str, new: str | None, offset: int, levels: Levels) -> str:
        if new is None:
            return str(offset)
        last, text = self.dimensions.size([old]) - 1, levels[new]
        text = f"({text} + {offset})" if offset else text
        text = f"max({text}, 0)" if offset < 0 else text
        return f"min({text}, {last})" if self.dimensions.size([new]) - 1 + offset > last else text
