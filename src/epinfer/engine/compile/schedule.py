"""Cutting a program into sections, each of which is one loop over some levels.

A node is computed as late as it can be, so that most values pass straight to their users at the
same level, and few need room for all levels.
"""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from epinfer.model.graph.dimensions import Dims
from epinfer.model.graph.nodes import Key, Node

REDUCTIONS = ("dot", "least")


class Section(NamedTuple):
    """The nodes to compute at each level of `dims`, and the outputs to store after them."""

    dims: Dims
    nodes: list[Node]
    stores: dict[Key, Node]
    descending: bool
    """Whether it must go from the last level to the first, as it shifts an input in place."""


def viewed(node: Node) -> Node:
    """Return the node whose values an `index` reads. Any other node is its own."""
    while node.op == "index":
        node = node.args[0]
    return node


def is_computed(node: Node) -> bool:
    """Test whether a node takes any work, as opposed to being read from somewhere."""
    return node.op not in ("constant", "input", "index")


def with_copies(program: Mapping[Key, Node]) -> dict[Key, Node]:
    """Copy each output that is plainly an input which a section of other dimensions overwrites."""

    def safe(key: Key, node: Node) -> bool:
        source = viewed(node)
        stored = source.op == "input" and source.payload in program
        return not stored or (node is source and node.dims == node.graph.dims(key))

    return {key: x if safe(key, x) else x.graph.positive(x) for key, x in program.items()}


def is_running(node: Node) -> bool:
    """Test whether a node is the least of all levels, which can be kept up as they are computed."""
    return node.op == "least" and not node.dims


def sections(nodes: list[Node], stores: Mapping[Key, Node], lanes: bool = False) -> list[Section]:
    """Schedule computed nodes, each listed after its arguments, and the stores that follow them.

    With `lanes`, one that `is_running` joins the loop over its levels. A model's checks then need
    no room for each level, which would crowd the states out of the cache.
    """
    running = {node: node.payload for node in nodes if lanes and is_running(node)}
    waits = _rounds_after(nodes, stores, running)
    shifting = {x.dims for x in nodes if any(_shifts_back(arg, stores) for arg in x.args)}
    found: dict[tuple[int, Dims], Section] = {}

    def section(rounds: int, dims: Dims) -> Section:
        return found.setdefault((-rounds, dims), Section(dims, [], {}, dims in shifting))

    for node in nodes:
        section(waits[node], running.get(node, node.dims)).nodes.append(node)
    for key, node in stores.items():
        section(0, node.graph.dims(key)).stores[key] = node
    return [found[place] for place in sorted(found)]


def read_elsewhere(planned: list[Section], candidates: Container[Node]) -> Iterator[Node]:
    """Yield the candidates that some section reads, other than the one that computes them."""
    for section in planned:
        own = {*section.nodes}
        read = [*(arg for node in section.nodes for arg in node.args), *section.stores.values()]
        yield from (x for x in map(viewed, read) if x in candidates and x not in own)


def _rounds_after(
    nodes: list[Node], stores: Mapping[Key, Node], running: Container[Node]
) -> dict[Node, int]:
    """Count, for each node, the rounds of sections that must come after its own."""
    waits = dict.fromkeys(nodes, 0)

    def note(arg: Node, user_waits: int, same_level: bool) -> None:
        if (source := viewed(arg)) in waits:
            at_once = same_level and arg is source and source not in running
            waits[source] = max(waits[source], user_waits + (not at_once))

    for key, node in stores.items():
        note(node, 0, node.dims == node.graph.dims(key))
    for node in reversed(nodes):
        if any(_overwritten(arg, node, stores) for arg in node.args):
            waits[node] = max(waits[node], 1)
        for arg in node.args:
            same_level = arg.dims == node.payload if node in running else _aligned(arg, node)
            note(arg, waits[node], same_level)
    return waits


def _aligned(arg: Node, user: Node) -> bool:
    return arg.dims == user.dims and user.op not in REDUCTIONS


def _overwritten(arg: Node, user: Node, stores: Mapping[Key, Node]) -> bool:
    """Test whether, among the stores, a node could read an input that is already replaced."""
    if viewed(arg).op != "input" or viewed(arg).payload not in stores:
        return False
    return not (_aligned(arg, user) and (arg.op == "input" or _shifts_back(arg, stores)))


def _shifts_back(node: Node, stores: Mapping[Key, Node]) -> bool:
    plain = node.op == "index" and node.args[0].op == "input" and node.args[0].payload in stores
    return plain and all(old == new and offset < 0 for old, new, offset in node.payload)
