"""Computing a graph's values with NumPy.

A value's last axes are its dimensions, in order. Any axes before those, such as draws or times,
broadcast as usual.
"""

from collections.abc import Mapping

import numpy as np

from epinfer.distributions.maths import NUMPY, Maths, Value
from epinfer.model.graph.dimensions import Dims
from epinfer.model.graph.nodes import DRAWS, Key, Node, ancestry


def evaluate(roots: list[Node], inputs: Mapping[Key, Value], xp: Maths = NUMPY) -> list[Value]:
    """Compute the roots' values. Graphs with draws need an `xp` that can make them.

    An input with dimensions may be given whole, or as a value for each of its elements.
    """
    values: dict[Node, Value] = {}
    with np.errstate(all="ignore"):
        for node in ancestry(roots):
            if node.op == "input":
                values[node] = _input(node, inputs)
            else:
                values[node] = compute(node, [values[arg] for arg in node.args], xp)
    return [values[root] for root in roots]


def compute(node: Node, args: list[Value], xp: Maths = NUMPY) -> Value:
    """Compute one node that is not an input, given its arguments' values."""
    dimensions = node.graph.dimensions
    if node.constant:
        return node.payload
    if node.op == "position":
        return np.arange(float(dimensions.size(node.dims)))
    if node.op == "index":
        return _indexed(node, np.asarray(args[0]))
    if node.op in ("dot", "least"):
        return _reduced(node, args)
    if not node.dims:
        return getattr(xp, node.op)(*args)
    xp = xp.by_level(dimensions.shape(node.dims)) if node.op in DRAWS else xp
    pairs = zip(args, node.args, strict=True)
    return getattr(xp, node.op)(*(_aligned(x, arg.dims, node.dims) for x, arg in pairs))


def spread(node: Node, value: Value, dims: Dims) -> np.ndarray:
    """Return a node's value with all of these dimensions, repeated along those that it lacks."""
    value = _aligned(value, node.dims, dims)
    leading = value.shape[: value.ndim - len(dims)]
    return np.broadcast_to(value, (*leading, *node.graph.dimensions.shape(dims)))


def _aligned(value: Value, own: Dims, dims: Dims) -> np.ndarray:
    return np.asarray(value)[(..., *(slice(None) if dim in own else None for dim in dims))]


def _input(node: Node, inputs: Mapping[Key, Value]) -> Value:
    if node.payload in inputs or not node.dims:
        return inputs[node.payload]
    elements = np.broadcast_arrays(*(inputs[key] for key in node.graph.elements(node.payload)))
    shape = node.graph.dimensions.shape(node.dims)
    return np.stack(elements, axis=-1).reshape(*elements[0].shape, *shape)


def _indexed(node: Node, value: np.ndarray) -> np.ndarray:
    dimensions = node.graph.dimensions
    grid = dict(zip(node.dims, np.indices(dimensions.shape(node.dims), sparse=True), strict=True))
    moved = {
        old: np.clip(offset + grid.get(new, 0), 0, dimensions.size([old]) - 1)
        for old, new, offset in node.payload
    }
    return value[(..., *((grid | moved)[dim] for dim in node.args[0].dims))]


def _reduced(node: Node, args: list[Value]) -> np.ndarray:
    dims = node.graph.dimensions.ordered({*node.dims, *node.payload})
    a, b = (spread(arg, value, dims) for arg, value in zip(node.args, args, strict=True))
    axes, kept = list(range(len(dims))), [dims.index(dim) for dim in node.dims]
    if node.op == "dot":
        return np.einsum(a, [..., *axes], b, [..., *axes], [..., *kept])
    over = [dims.index(dim) - len(dims) for dim in node.payload]
    a, b = (np.moveaxis(x, over, range(-len(over), 0)) for x in np.broadcast_arrays(a, b))
    a, b = (x.reshape(*x.shape[: -len(over)], -1) for x in (a, b))
    first = np.take_along_axis(b, a.argmin(axis=-1, keepdims=True), -1)[..., 0]
    return np.where(a.min(axis=-1) < np.inf, first, 0.0)
