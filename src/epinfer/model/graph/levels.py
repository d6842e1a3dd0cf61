"""Operations across the levels of a dimension, built from `index`, `position` and `dot`."""

from collections.abc import Collection, Mapping
from functools import reduce
from itertools import product
from operator import add, and_

import numpy as np

from epinfer.model.graph.dimensions import WEEKDAY, Dims, Selection, columns_of
from epinfer.model.graph.nodes import DRAWS, Graph, Key, Node, ancestry


def at(graph: Graph, selection: Selection) -> Node:
    """Return a test that holds at the selected levels."""
    tests = (graph.equal(graph.position(dim), level) for dim, level in selection.items())
    return reduce(and_, tests, graph.constant(True))


def select(x: Node, selection: Selection) -> Node:
    """Return a value at the selected levels, without their dimensions."""
    return x.graph.index(x, {dim: (None, level) for dim, level in selection.items()})


def place(x: Node, selection: Selection) -> Node:
    """Return a value that is x at the selected levels, and 0 at the others."""
    return x.graph.where(at(x.graph, selection), x, 0.0)


def rename(x: Node, old: str, new: str) -> Node:
    """Return a value whose dimension `old` is `new`, which may be shorter."""
    return x.graph.index(x, {old: (new, 0)})


def shift(x: Node, dim: str, first: Node | float = 0.0) -> Node:
    """Move each level's value to the next, and put `first` in the first."""
    graph = x.graph
    return graph.where(at(graph, {dim: 0}), first, graph.index(x, {dim: (dim, -1)}))


def total(x: Node, over: Collection[str]) -> Node:
    """Add up a value over some dimensions. Along one that it lacks, it repeats."""
    if x.op == "multiply":  # So that the products need no room of their own.
        return x.graph.dot(x.args[0], x.args[1], over)
    return x.graph.dot(x, 1.0, over=over)


def anywhere(test: Node, over: Collection[str]) -> Node:
    """Test whether something holds at any level of some dimensions."""
    over = {*over} & {*test.dims}
    return total(test.graph.where(test, 1.0, 0.0), over) > 0 if over else test


def on_day(x: Node, today: Node | None) -> Node:
    """Return a value by weekday as it is on the current day, if there is one."""
    if today is None or WEEKDAY not in x.dims:
        return x
    graph = x.graph
    return total(graph.where(graph.equal(graph.position(WEEKDAY), today), x, 0.0), [WEEKDAY])


def matrix_product(matrix: Node, x: Node, dim: str) -> Node:
    """Return, for each row of a matrix over `dim`, the sum of its columns times x."""
    return x.graph.dot(matrix, rename(x, dim, columns_of(dim)), over=[columns_of(dim)])


def transposed(matrix: Node, dim: str) -> Node:
    return matrix.graph.index(matrix, {dim: (columns_of(dim), 0), columns_of(dim): (dim, 0)})


def selections(graph: Graph, dims: Dims) -> list[Selection]:
    """List every combination of levels, in the order of a value's elements."""
    ranges = map(range, graph.dimensions.shape(dims))
    return [dict(zip(dims, levels, strict=True)) for levels in product(*ranges)]


def unrolled(graph: Graph, program: Mapping[Key, Node]) -> dict[Key, Node]:
    """Return a program with no dimensions, that has a node and a key for each element."""
    done: dict[Node, np.ndarray] = {}

    def element(node: Node, levels: Selection) -> Node:
        return done[node][tuple(levels[dim] for dim in node.dims)]

    def build(node: Node, levels: Selection, number: int) -> Node:
        if node.op == "input":
            return graph.input(*graph.elements(node.payload)[number])
        if node.op in ("constant", "position"):
            return graph.constant(levels[node.payload]) if node.dims else node
        if node.op == "index":
            return element(node.args[0], levels | _source_levels(node, levels))
        if node.op in ("dot", "least"):
            inner = (levels | more for more in selections(graph, node.payload))
            return _reduced(node.op, [[element(arg, x) for arg in node.args] for x in inner])
        args = [element(arg, levels) for arg in node.args]
        return graph.draw(node.op, *args) if node.op in DRAWS else graph.apply(node.op, *args)

    for node in ancestry(program.values()):
        cells = [build(node, x, n) for n, x in enumerate(selections(graph, node.dims))]
        done[node] = np.array(cells, object).reshape(graph.dimensions.shape(node.dims))
    return {
        name: element(node, levels)
        for key, node in program.items()
        for name, levels in zip(
            graph.elements(key), selections(graph, graph.dims(key)), strict=True
        )
    }


def _source_levels(node: Node, levels: Selection) -> Selection:
    sizes = node.graph.dimensions.size
    return {
        old: min(max(offset + (levels[new] if new else 0), 0), sizes([old]) - 1)
        for old, new, offset in node.payload
    }


def _reduced(op: str, pairs: list[list[Node]]) -> Node:
    if op == "dot":
        return reduce(add, (a * b for a, b in pairs))
    graph = pairs[0][0].graph
    best, found = graph.constant(np.inf), graph.constant(0)
    for key, value in pairs:
        best, found = graph.where(key < best, key, best), graph.where(key < best, value, found)
    return found
