"""Whether a change of parameters can make any difference to what a model does next."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_

import numpy as np

from epinfer.distributions.prior import Columns
from epinfer.model.graph.evaluation import compute, evaluate, spread
from epinfer.model.graph.nodes import DRAWS, Key, Node, ancestry
from epinfer.series import Problem

Values = Mapping[Node, np.ndarray]


def alters(future: Problem, passed: int, old: Columns, new: Columns) -> bool:
    """Test whether any step or row after the tick `passed` tells two sets of arrays apart."""
    dynamics, ends = future.model.dynamics, future.grid.last_ticks[future.grid.last_ticks > passed]
    steps = np.setdiff1d(np.arange(passed + 1, ends[-1]), ends)
    for programs, ticks in (
        ([dynamics.before, dynamics.solve, dynamics.step], steps),
        ([dynamics.roll, dynamics.emit, dynamics.row_defines], ends),
    ):
        inputs: dict[Key, np.ndarray] = {
            ("parameter", name): np.stack([old[name], new[name]])[:, :, None] for name in old
        }
        for kind, rows in (("clock", ticks), ("next", np.minimum(ticks + 1, ends[-1]))):
            inputs |= {
                (kind, name): np.stack([x, x])[:, None]
                for name, x in zip(dynamics.clock, future.clock[rows].T, strict=True)
            }
        roots = [
            node
            for program in programs
            for key, node in program.items()
            if key[0] not in ("culprit", "status", "log_weight")
        ]
        if _differ(roots, inputs):
            return True
    return False


def _differ(roots: Iterable[Node], inputs: Mapping[Key, np.ndarray]) -> bool:
    """Test whether the roots can differ between the two sides of each input's first axis.

    The next axes are draws, ticks and levels. What rests on states or draws is unknown, and differs
    wherever anything that it uses does.
    """
    known, differs = dict[Node, np.ndarray](), dict[Node, np.ndarray]()
    for node in ancestry(roots):
        shape = node.graph.dimensions.shape(node.dims)
        if node.op == "input" and node.payload[0] in ("parameter", "clock", "next"):
            known[node] = evaluate([node], inputs)[0]
        elif node.op not in {*DRAWS, "input"} and all(arg in known for arg in node.args):
            with np.errstate(all="ignore"):
                value = compute(node, [known[arg] for arg in node.args])
            known[node] = value if node.args else np.broadcast_to(value, (2, 1, 1, *shape))
        if node in known:
            before, after = known[node]
            differs[node] = (before != after) & ~(np.isnan(before) & np.isnan(after))
        else:
            differs[node] = np.zeros((1, 1, *shape), bool) | _passed_on(node, known, differs)
    return any(np.any(differs[root]) for root in roots)


def _passed_on(node: Node, known: Values, differs: Values) -> np.ndarray:
    """Pass on the differences in a node's arguments, unless unchosen or multiplied by zero."""
    if node.op == "index":
        return compute(node, [differs[node.args[0]]])
    over = node.payload if node.op in ("dot", "least") else ()
    dims = node.graph.dimensions.ordered({*node.dims, *over})
    each = [spread(arg, differs[arg], dims) for arg in node.args]
    if node.op == "where" and (test := node.args[0]) in known:
        return each[0] | np.where(spread(test, known[test][0], dims), each[1], each[2])
    found = reduce(or_, each, np.array(False))
    for arg in node.args if node.op in ("multiply", "dot") else ():
        found = found & spread(arg, (known[arg] != 0).any(axis=0), dims) if arg in known else found
    return np.asarray(found.any(axis=tuple(dims.index(dim) - len(dims) for dim in over)))
