"""The Euler-multinomial scheme: one step of a model's transitions, as a graph of draws."""

from functools import reduce
from operator import add

from epinfer.distributions.base import MEAN_COUNT, Rule
from epinfer.model.graph.nodes import Node, ancestry
from epinfer.model.graph.scope import Scope
from epinfer.model.lower.flows import Transition, Transitions
from epinfer.model.parse.structure import Structure

STEP_SLACK = 1e-5
"""A step may be a little longer than `dt`, and a mean of exactly `dt` must still be allowed."""


class EulerStep:
    """Draws every flow's count, and moves the people.

    In each compartment the rates act first, and then the ends of stays. Arrivals follow, and
    counts come last, each limited to those who are left.
    """

    def __init__(self, structure: Structure, transitions: Transitions, scope: Scope) -> None:
        self._scope, self._graph, self._dt = scope, scope.graph, scope.values["dt"]
        self._copies = {node: node for node in ancestry(scope.values.values())}
        self.counts: dict[str, Node] = {}
        self.sizes = {name: scope.values[name] for name in structure.compartments}
        """The compartments at the step's end."""
        for origin in structure.compartments:
            left = scope.values[origin]
            if exits := transitions.get(("per_capita", origin)):
                left = left - self._leave_at_rates(left, exits)
            if ends := transitions.get(("mean", origin)):
                self._end_stays(left, ends)
        for each in transitions.get(("total", None), []):
            subject = f"the mean count of the flow {each.flow.name}"
            mean = self._amount(each) * self._dt
            scope.ensure(each.flow.amount, subject, MEAN_COUNT, mean)
            self._move(each, self._graph.poisson(mean))
        for each in transitions.get(("count", None), []):
            asked, source = self._amount(each), each.flow.origin
            self._move(each, self._graph.minimum(asked, self.sizes[source] if source else asked))
        if any(flow.origin is None and flow.target for flow in structure.flows.values()):
            for name, size in self.sizes.items():
                scope.ensure(structure.initial[name], f"the compartment {name}", MEAN_COUNT, size)

    def _leave_at_rates(self, size: Node, exits: list[Transition]) -> Node:
        rates = [self._amount(each) for each in exits]
        leaving = self._graph.binomial(size, -self._graph.expm1(-reduce(add, rates) * self._dt))
        self._split(leaving, exits, rates)
        return leaving

    def _end_stays(self, size: Node, ends: list[Transition]) -> None:
        """End each stay with probability dt / mean, which makes its mean exact at any dt."""
        flow, mean = ends[0].flow, self._placed(ends[0].amount)
        leaving = self._graph.binomial(size, self._graph.minimum(self._dt / mean, 1.0))
        self._split(leaving, ends, [self._placed(each.share) for each in ends])
        long_enough = Rule("at least one step, dt", lambda _, x: x * (1 + STEP_SLACK) >= self._dt)
        subject = f"the mean stay in {flow.origin}"
        self._scope.ensure(flow.amount, subject, long_enough, self._amount(ends[0]))

    def _split(self, leaving: Node, ways: list[Transition], weights: list[Node]) -> None:
        """Draw from a multinomial which way each person goes, in proportion to the weights."""
        # Minor exits tend to be listed last, and a small share is the quickest to draw.
        for k in range(len(ways) - 1, 0, -1):
            share = self._graph.where(
                weights[k] > 0, weights[k] / reduce(add, weights[: k + 1]), 0.0
            )
            self._move(ways[k], count := self._graph.binomial(leaving, share))
            leaving = leaving - count
        self._move(ways[0], leaving)

    def _move(self, transition: Transition, count: Node) -> None:
        name = transition.flow.name
        self.counts[name] = self._copies[self._graph.input("count", name)] = count
        for end, change in transition.stoichiometry.items():
            self.sizes[end] = self.sizes[end] + count if change > 0 else self.sizes[end] - count

    def _amount(self, transition: Transition) -> Node:
        """Place a transition's amount in the step, and then its checks."""
        amount = self._placed(transition.amount)
        for check in transition.checks:
            value, holds = self._placed(check.value), self._placed(check.holds)
            self._scope.check(check._replace(value=value, holds=holds))
        return amount

    def _placed(self, node: Node) -> Node:
        """Return a node as it reads the counts so far, with its own draws made at this point."""
        return self._graph.copy(node, self._copies)
