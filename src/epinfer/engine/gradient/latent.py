"""A model's programs with each draw as a function of a latent value, about standard normal."""

import math
from typing import NamedTuple

from epinfer.model.graph import levels
from epinfer.model.graph.nodes import DRAWS, Graph, Key, Node, ancestry
from epinfer.model.lower.dynamics import Program

LOG_LATENT = ("log_latent",)
"""The log density of the latent values, less that of as many standard normals."""
COUNTS = ("poisson", "binomial")
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Latent(NamedTuple):
    """The input that stands for one draw, with all its levels."""

    key: Key
    draw: Node
    """In the model's own graph."""
    program: str


def with_latents(
    name: str, program: Program, graph: Graph, copies: dict[Node, Node], found: list[Latent]
) -> Program:
    """Rebuild a program in `graph`, on the replacements in `copies`. Its draws join `found`."""
    copies, excess = dict(copies), graph.constant(0)
    for node in ancestry(program.values(), copies):
        args = [copies[arg] for arg in node.args]
        if node.op not in DRAWS:
            copies[node] = graph.rebuilt(node, args)
            continue
        found.append(Latent(graph.declare(("latent", str(len(found))), node.dims), node, name))
        copies[node], more = from_latent(node.op, graph.input(*found[-1].key), *args)
        excess += levels.total(more, node.dims)
    rebuilt = {graph.declare(key, x.graph.dims(key)): copies[x] for key, x in program.items()}
    return rebuilt if excess.constant else rebuilt | {LOG_LATENT: graph.input(*LOG_LATENT) + excess}


def from_latent(op: str, z: Node, *args: Node) -> tuple[Node, Node]:
    """Return a continuous draw, and by how much z's log density exceeds a standard normal's."""
    graph = z.graph
    if op != "gamma":
        return z if op == "normal" else graph.exp(graph.log_ndtr(z)), graph.constant(0)
    (shape,) = args
    step = z / graph.sqrt(shape)
    constant = (shape - 0.5) * graph.log(shape) - shape - graph.gammaln(shape) + _LOG_ROOT_TWO_PI
    constant = graph.where(shape > 1e4, -1 / (12 * shape), constant)  # Stirling's series.
    return shape * graph.exp(step), constant + shape * (step - graph.expm1(step)) + 0.5 * z * z
