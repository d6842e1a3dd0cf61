"""One step of a model's flows, as a graph of draws."""

from functools import reduce
from operator import add

from epinfer.distributions.base import COUNT, MEAN_COUNT, NON_NEGATIVE, Rule
from epinfer.model.expressions import Check, Expression, Scope
from epinfer.model.graph import Node
from epinfer.model.source import Entry
from epinfer.model.structure import Flow, Structure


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


def step_flows(structure: Structure, scope: Scope) -> tuple[dict[str, Node], dict[str, Node]]:
    """Each flow's count in one step, and the compartments at its end."""
    flows = list(structure.flows.values())
    counts: dict[str, Node] = {}
    for origin in structure.compartments:
        if exits := [f for f in flows if f.kind == "per_capita" and f.origin == origin]:
            counts |= _compete(scope, scope.values[origin], exits)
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
    return counts, sizes


def _rate(scope: Scope, flow: Flow) -> Node:
    rate = Expression(flow.amount, scope).value()
    return ruled(scope, flow.amount, f"the rate of the flow {flow.name}", NON_NEGATIVE, rate)


def _arrivals(scope: Scope, flow: Flow) -> Node:
    mean = _rate(scope, flow) * scope.values["dt"]
    subject = f"the mean count of the flow {flow.name}"
    return scope.graph.poisson(ruled(scope, flow.amount, subject, MEAN_COUNT, mean))


def _compete(scope: Scope, size: Node, exits: list[Flow]) -> dict[str, Node]:
    """An Euler-multinomial draw: how many leave at all, then which way each goes."""
    graph = scope.graph
    rates = [_rate(scope, flow) for flow in exits]
    leaving = graph.binomial(size, -graph.expm1(-reduce(add, rates) * scope.values["dt"]))
    counts = {}
    # Minor exits tend to be listed last, and a small share is the quickest to draw.
    for k in range(len(exits) - 1, 0, -1):
        share = graph.where(rates[k] > 0, rates[k] / reduce(add, rates[: k + 1]), 0.0)
        counts[exits[k].name] = graph.binomial(leaving, share)
        leaving = leaving - counts[exits[k].name]
    return {exits[0].name: leaving} | counts


def _move(sizes: dict[str, Node], flow: Flow, count: Node) -> None:
    if flow.origin is not None:
        sizes[flow.origin] = sizes[flow.origin] - count
    if flow.target is not None:
        sizes[flow.target] = sizes[flow.target] + count
