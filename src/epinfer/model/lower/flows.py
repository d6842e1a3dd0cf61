"""A model's flows as rates, before `euler.py` makes draws of them or `ode.py` equations."""

import math
from dataclasses import replace
from functools import reduce
from itertools import combinations
from operator import add, or_
from typing import NamedTuple

from epinfer.distributions.base import NON_NEGATIVE, PROBABILITY, Rule
from epinfer.model.graph import levels
from epinfer.model.graph.dimensions import Dims, Selection
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Node
from epinfer.model.graph.scope import Check, Scope
from epinfer.model.parse.flows import Flow
from epinfer.model.parse.source import Entry
from epinfer.model.parse.structure import Structure

MOST_BRANCHES = 50
_ONE = Rule("1", lambda xp, x: xp.abs(x - 1) <= 1e-6)
_ABOUT_NON_NEGATIVE = NON_NEGATIVE._replace(test=lambda _, x: (x >= -1e-9) & (x < math.inf))
"""Continuous counts and times leave rounding error in a rate that falls to 0."""
_AT_MOST_ONE = Rule("at most 1", lambda _, x: x <= 1 + 1e-6)


class Transition(NamedTuple):
    """One flow, with its expressions as nodes. They hold no draws but those that the user wrote."""

    flow: Flow
    """Its name, kind, origin and target."""
    amount: Node
    """The rate, mean stay or count, by its kind. A count reads others as ("count", name).

    At levels that nobody leaves by this flow, it is 0, or for a mean that of any other flow.
    """
    share: Node
    """Of those who end a stay; 1 for the other kinds."""
    checks: list[Check]
    """What those must satisfy under any scheme."""
    branches: list[Selection]
    """The levels that compete for one pool: those of any dimensions that the origin lacks."""


Transitions = dict[tuple[str, str | None], list[Transition]]
"""Those that compete for the same people, by kind and origin. Counts, which act one after
another, are all under ("count", None)."""


def read_transitions(structure: Structure, scope: Scope) -> Transitions:
    """Read every flow's expressions in the scope of a step."""
    groups: dict[tuple[str, str | None], list[Flow]] = {("count", None): []}
    for flow in structure.flows.values():
        key = flow.kind, None if flow.kind == "count" else flow.origin
        groups.setdefault(key, []).append(flow)
        scope.graph.declare(("count", flow.name), structure.dims[flow.name])
    counts, found = groups.pop(("count", None)), Transitions()
    for key, flows in groups.items():
        found[key] = _stay(scope, flows) if key[0] == "mean" else [_single(scope, f) for f in flows]
    known = [flow.name for flows in groups.values() for flow in flows]
    scope = scope.extended({name: scope.graph.input("count", name) for name in known})
    for flow in counts:
        found.setdefault(("count", None), []).append(_single(scope, flow))
        scope.values[flow.name] = scope.graph.input("count", flow.name)
    return found


def _open(scope: Scope, flow: Flow) -> Node:
    """Return a test that holds at the levels which people leave by a flow."""
    graph, here = scope.graph, levels.at(scope.graph, flow.leaves)
    if flow.along is None:
        return here
    return here & (graph.position(flow.along) < graph.dimensions.size([flow.along]) - 1)


def _read(scope: Scope, flow: Flow, entry: Entry, elsewhere: Node | float = 0.0) -> Node:
    here = _open(scope, flow)
    value = Expression(entry, scope, scope.dims[flow.name]).value(here)
    return scope.graph.where(here, value, elsewhere)


def _pooled(scope: Scope, flow: Flow) -> Dims:
    """Return the dimensions that a flow has and its origin lacks."""
    own = scope.dims[flow.name]
    return tuple(dim for dim in own if dim not in scope.dims[flow.origin]) if flow.origin else ()


def _transition(scope: Scope, flow: Flow, amount: Node, share: Node, checks: list) -> Transition:
    if (size := scope.graph.dimensions.size(pooled := _pooled(scope, flow))) > MOST_BRANCHES:
        problem = f"{size:,} levels share the people in {flow.origin}"
        raise flow.entry.error(f"{problem}, and the limit is {MOST_BRANCHES}.")
    return Transition(flow, amount, share, checks, levels.selections(scope.graph, pooled))


def _single(scope: Scope, flow: Flow) -> Transition:
    scope, entry = replace(scope, checks=[]), flow.amount
    amount = _read(scope, flow, entry)
    if flow.kind == "count":
        amount = scope.ensure_count(entry, f"the count of the flow {flow.name}", amount)
    else:
        rule = _ABOUT_NON_NEGATIVE if scope.continuous else NON_NEGATIVE
        scope.ensure(entry, f"the rate of the flow {flow.name}", rule, amount)
    return _transition(scope, flow, amount, scope.graph.constant(1), scope.checks)


def _stay(scope: Scope, ends: list[Flow]) -> list[Transition]:
    """Read the flows that end one stay. They have one mean, and the first holds all the checks."""
    scope, graph = replace(scope, checks=[]), scope.graph
    dims, means = scope.dims[str(ends[0].origin)], dict[object, Node]()
    for flow in ends:  # Equal text is one mean, even where it holds a draw.
        if flow.amount.value not in means:
            using = (_open(scope, x) for x in ends if x.amount.value == flow.amount.value)
            expression = Expression(flow.amount, scope, dims)
            means[flow.amount.value] = expression.value(reduce(or_, using))
            if pooled := {*expression.dims} - {*dims}:
                problem = f"{flow.origin} has no levels of {min(pooled)}, so its stay has one mean."
                raise flow.amount.error(problem)
    for first, flow in combinations(ends, 2):
        if first.overlaps(flow) and means[first.amount.value] is not means[flow.amount.value]:
            raise flow.amount.error(
                f"{first.name} and {flow.name} end the same stay in {flow.origin}, so they need "
                "the same mean.",
                "Split the stay by share. For an exit at a rate of its own, use per_capita.",
            )
    mean = graph.constant(math.inf)
    for flow in ends:
        mean = graph.where(_open(scope, flow), means[flow.amount.value], mean)
    pairs = zip(ends, _shares(scope, ends), strict=True)
    return [_transition(scope, f, mean, x, scope.checks if f is ends[0] else []) for f, x in pairs]


def _shares(scope: Scope, ends: list[Flow]) -> list[Node]:
    """Return each flow's share of a stay's ends. One may leave its share unsaid, for the rest."""
    graph, shares, parts = scope.graph, {}, []
    for flow in ends:
        if flow.share is not None:
            share = _read(scope, flow, flow.share)
            shares[flow.name] = scope.ensure(flow.share, f"{flow.name}'s share", PROBABILITY, share)
            parts.append(levels.total(share, _pooled(scope, flow)))
    unsaid = [flow for flow in ends if flow.share is None]
    for first, flow in combinations(unsaid, 2):
        if first.overlaps(flow):
            raise flow.amount.error(
                f"{first.name} and {flow.name} end the same stay in {flow.origin}.",
                'Say how it is split, as in share = "p". '
                "One flow may go without, and takes the rest.",
            )
    total, never = reduce(add, parts, graph.constant(0)), graph.constant(False)
    with_rest, ending = (reduce(or_, (_open(scope, f) for f in x), never) for x in (unsaid, ends))
    subject = f"the sum of the shares that leave {ends[0].origin}"
    for rule, here in (_AT_MOST_ONE, with_rest), (_ONE, ending & ~with_rest):
        scope.check(
            Check(ends[-1].amount, subject, rule.wording, total, rule.test(graph, total) | ~here)
        )
    rest = graph.maximum(1 - total, 0.0)
    return [shares.get(f.name) or graph.where(_open(scope, f), rest, 0.0) for f in ends]
