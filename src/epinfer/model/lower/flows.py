"""One step of a model's flows, as a graph of draws."""

from functools import reduce
from operator import add
from typing import NamedTuple

from epinfer.distributions.base import COUNT, MEAN_COUNT, NON_NEGATIVE, PROBABILITY, Rule
from epinfer.model.graph.expressions import Check, Expression, Scope
from epinfer.model.graph.nodes import Node
from epinfer.model.parse.source import Entry
from epinfer.model.parse.structure import Flow, Structure

STEP_SLACK = 1e-5
"""A step may be a little longer than `dt`, and a mean of exactly `dt` must still be allowed."""
_ONE = Rule("1", lambda xp, x: xp.abs(x - 1) <= 1e-6)
_AT_MOST_ONE = Rule("at most 1", lambda _, x: x <= 1 + 1e-6)


def ruled(scope: Scope, entry: Entry, subject: str, rule: Rule, value: Node) -> Node:
    """A value, with a check that it keeps to a rule."""
    scope.check(Check(entry, subject, rule.wording, value, rule.test(scope.graph, value)))
    return value


def whole(scope: Scope, entry: Entry, subject: str, value: Node) -> Node:
    """A count of people. It forgives rounding error, as in 0.99 * 1000, and nothing more."""
    graph = scope.graph
    nearest = graph.rint(value)
    close = graph.abs(value - nearest) <= 1e-9 + 1e-14 * nearest
    return ruled(scope, entry, subject, COUNT, graph.where(close, nearest, value))


class Step(NamedTuple):
    """What the flows do in one step."""

    counts: dict[str, Node]
    sizes: dict[str, Node]
    """The compartments at the step's end."""
    exit_rates: dict[str, Node]
    """The sum of each compartment's `per_capita` rates."""


def step_flows(structure: Structure, scope: Scope) -> Step:
    """Draw every flow's count, and move the people."""
    flows = list(structure.flows.values())
    counts, exit_rates = dict[str, Node](), dict[str, Node]()
    for origin in structure.compartments:
        left = scope.values[origin]
        if exits := [f for f in flows if f.kind == "per_capita" and f.origin == origin]:
            rates = {flow.name: _rate(scope, flow) for flow in exits}
            exit_rates[origin] = total = reduce(add, rates.values())
            leaving = scope.graph.binomial(left, -scope.graph.expm1(-total * scope.values["dt"]))
            counts, left = counts | _split(leaving, rates), left - leaving
        if ends := [f for f in flows if f.kind == "mean" and f.origin == origin]:
            leaving = scope.graph.binomial(left, _chance_of_ending(scope, ends))
            counts |= _split(leaving, _shares(scope, ends))
    counts |= {flow.name: _arrivals(scope, flow) for flow in flows if flow.kind == "total"}
    sizes = {name: scope.values[name] for name in structure.compartments}
    for name, count in counts.items():
        _move(sizes, structure.flows[name], count)
    for flow in flows:
        if flow.kind == "count":
            asked = Expression(flow.amount, scope.extended(counts)).value()
            asked = whole(scope, flow.amount, f"the count of the flow {flow.name}", asked)
            left = asked if flow.origin is None else sizes[flow.origin]
            counts[flow.name] = scope.graph.minimum(asked, left)
            _move(sizes, flow, counts[flow.name])
    if any(flow.origin is None and flow.target for flow in flows):
        for name, size in sizes.items():
            ruled(scope, structure.initial[name], f"the compartment {name}", MEAN_COUNT, size)
    return Step(counts, sizes, exit_rates)


def _rate(scope: Scope, flow: Flow) -> Node:
    rate = Expression(flow.amount, scope).value()
    return ruled(scope, flow.amount, f"the rate of the flow {flow.name}", NON_NEGATIVE, rate)


def _arrivals(scope: Scope, flow: Flow) -> Node:
    mean = _rate(scope, flow) * scope.values["dt"]
    subject = f"the mean count of the flow {flow.name}"
    return scope.graph.poisson(ruled(scope, flow.amount, subject, MEAN_COUNT, mean))


def _chance_of_ending(scope: Scope, ends: list[Flow]) -> Node:
    """dt / mean, which makes the mean stay exact at any dt."""
    graph, dt, first = scope.graph, scope.values["dt"], ends[0]
    mean = Expression(first.amount, scope).value()
    for flow in ends[1:]:
        # Equal text is one mean, even where it holds a draw.
        same = flow.amount.value == first.amount.value
        if not same and Expression(flow.amount, scope).value() is not mean:
            raise flow.amount.error(
                f"{first.name} and {flow.name} end the same stay in {flow.origin}, so they need "
                "the same mean.",
                "Split the stay by share. For an exit at a rate of its own, use per_capita.",
            )
    long_enough = Rule("at least one step, dt", lambda _, x: x * (1 + STEP_SLACK) >= dt)
    ruled(scope, first.amount, f"the mean stay in {first.origin}", long_enough, mean)
    return graph.minimum(dt / mean, 1.0)


def _shares(scope: Scope, ends: list[Flow]) -> dict[str, Node]:
    """Each flow's share of those who end a stay. One may leave its share unsaid, for the rest."""
    shares = {}
    for flow in ends:
        if flow.share is not None:
            share = Expression(flow.share, scope).value()
            shares[flow.name] = ruled(scope, flow.share, f"{flow.name}'s share", PROBABILITY, share)
    unsaid = [flow for flow in ends if flow.share is None]
    if len(unsaid) > 1:
        raise unsaid[1].amount.error(
            f"{unsaid[0].name} and {unsaid[1].name} end the same stay in {ends[0].origin}.",
            'Say how it is split, as in share = "p". One flow may go without, and takes the rest.',
        )
    total = reduce(add, shares.values(), scope.graph.constant(0))
    subject = f"the sum of the shares that leave {ends[0].origin}"
    ruled(scope, ends[-1].amount, subject, _AT_MOST_ONE if unsaid else _ONE, total)
    return {flow.name: shares.get(flow.name, scope.graph.maximum(1 - total, 0.0)) for flow in ends}


def _split(leaving: Node, weights: dict[str, Node]) -> dict[str, Node]:
    """A multinomial draw of which way each person goes, in proportion to the weights."""
    graph, names, parts = leaving.graph, list(weights), list(weights.values())
    counts = {}
    # Minor exits tend to be listed last, and a small share is the quickest to draw.
    for k in range(len(names) - 1, 0, -1):
        share = graph.where(parts[k] > 0, parts[k] / reduce(add, parts[: k + 1]), 0.0)
        counts[names[k]] = graph.binomial(leaving, share)
        leaving = leaving - counts[names[k]]
    return {names[0]: leaving} | counts


def _move(sizes: dict[str, Node], flow: Flow, count: Node) -> None:
    if flow.origin is not None:
        sizes[flow.origin] = sizes[flow.origin] - count
    if flow.target is not None:
        sizes[flow.target] = sizes[flow.target] + count
