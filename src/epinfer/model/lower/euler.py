"""The Euler-multinomial scheme: one step of a model's transitions, as a graph of draws."""

from functools import reduce
from itertools import accumulate, pairwise
from operator import add

from epinfer.distributions.base import FINITE, MEAN_COUNT, Rule
from epinfer.model.graph import levels
from epinfer.model.graph.dimensions import Selection
from epinfer.model.graph.nodes import Node, Sampling, ancestry
from epinfer.model.graph.scope import Scope
from epinfer.model.lower.compartments import Compartments
from epinfer.model.lower.flows import Transition, Transitions
from epinfer.model.parse.source import Entry
from epinfer.model.parse.structure import Structure

STEP_SLACK = 1e-5
"""A step may be a little longer than `dt`, and a mean of exactly `dt` must still be allowed."""

Way = tuple[Transition, Selection]
"""A flow into one level of each dimension that it has and its origin lacks."""


class EulerStep:
    """Draws every flow's count, and moves the people.

    In each compartment the rates act first, and then the ends of stays. Arrivals follow, and
    counts come last, each limited to those who are left.
    """

    def __init__(self, structure: Structure, transitions: Transitions, scope: Scope) -> None:
        self._scope, self._graph, self._dt = scope, scope.graph, scope.values["dt"]
        self._copies = {node: node for node in ancestry(scope.values.values())}
        self._dims, self.people = structure.dims, Compartments(structure, scope.graph)
        self.counts: dict[str, Node] = {}
        self._move_at_rates(transitions)
        for each in transitions.get(("count", None), []):
            self._move_count(each)
        arriving = (
            flow.kind for flow in structure.flows.values() if not flow.origin and flow.target
        )
        if any(kind == "count" or not structure.ode for kind in arriving):
            for name in structure.compartments:
                size = self.people.size(name)
                scope.ensure(structure.initial[name], f"the compartment {name}", MEAN_COUNT, size)

    def total(self, entry: Entry, value: Node) -> Node:
        """Return this step's part of a total."""
        return self._scope.ensure(entry, f"the total {entry.name}", FINITE, value)

    def _move_at_rates(self, transitions: Transitions) -> None:
        for origin, left in self.people.before.items():
            if exits := transitions.get(("per_capita", origin)):
                left = self._leave_at_rates(left, exits)
            if ends := transitions.get(("mean", origin)):
                self._end_stays(origin, left, ends)
        for each in transitions.get(("total", None), []):
            subject = f"the mean count of the flow {each.flow.name}"
            mean = self._amount(each) * self._dt
            self._scope.ensure(each.flow.amount, subject, MEAN_COUNT, mean)
            self._move(
                (each, {}), 0, Sampling(self._graph, self._dims[each.flow.name]).poisson(mean)
            )

    def _leave_at_rates(self, stages: list[Node], exits: list[Transition]) -> list[Node]:
        """Draw the exits from each stage, and return those who are left."""
        ways = _by_way({k: self._amount(each) for k, each in enumerate(exits)}, exits)
        chance = -self._graph.expm1(-reduce(add, (rate for _, rate in ways)) * self._dt)
        left = []
        for stage, size in enumerate(stages):
            self._split(stage, leaving := self._graph.binomial(size, chance), ways)
            left.append(size - leaving)
        return left

    def _end_stays(self, origin: str, stages: list[Node], ends: list[Transition]) -> None:
        """End each stage with probability stages dt / mean, so the mean is exact at any dt."""
        least, mean = len(stages) * self._dt, self._placed(ends[0].amount)
        chance = self._graph.minimum(least / mean, 1.0)
        for stage, size in enumerate(stages[:-1]):
            self.people.progress(origin, stage, self._graph.binomial(size, chance))
        leaving = self._graph.binomial(stages[-1], chance)
        shares = {k: self._placed(each.share) for k, each in enumerate(ends)}
        self._split(len(stages) - 1, leaving, _by_way(shares, ends))
        wording = "at least one step, dt" + ", for each stage" * (len(stages) > 1)
        long_enough = Rule(wording, lambda _, x: x * (1 + STEP_SLACK) >= least)
        subject = f"the mean stay in {origin}"
        self._scope.ensure(ends[0].flow.amount, subject, long_enough, self._amount(ends[0]))

    def _split(self, stage: int, leaving: Node, ways: list[tuple[Way, Node]]) -> None:
        """Draw from a multinomial which way each person goes, in proportion to the weights."""
        so_far = list(accumulate(weight for _, weight in ways))
        # Minor exits tend to be listed last, and a small share is the quickest to draw.
        for (way, weight), whole in zip(ways[:0:-1], so_far[:0:-1], strict=True):
            share = self._graph.where(weight > 0, weight / whole, 0.0)
            self._move(way, stage, count := self._graph.binomial(leaving, share))
            leaving = leaving - count
        self._move(ways[0][0], stage, leaving)

    def _move_count(self, transition: Transition) -> None:
        graph, origin = self._graph, transition.flow.origin
        for way, asked in _by_way({0: self._amount(transition)}, [transition]):
            if origin is None:
                self._move(way, 0, asked)
                continue
            stages, size = self.people.now[origin], self.people.size(origin)
            for stage, count in enumerate(self._in_proportion(graph.minimum(asked, size), stages)):
                self._move(way, stage, count)

    def _in_proportion(self, count: Node, stages: list[Node]) -> list[Node]:
        """Share a count among stages by systematic sampling, which overdraws none."""
        if len(stages) == 1:
            return [count]
        graph, (*so_far, size) = self._graph, accumulate(stages)
        offset, part = graph.draw("uniform", dims=size.dims), count / graph.maximum(size, 1.0)
        edges = [graph.minimum(graph.floor(x * part + offset), count) for x in so_far]
        return [edges[0], *(high - low for low, high in pairwise([*edges, count]))]

    def _move(self, way: Way, stage: int, count: Node) -> None:
        flow, count = way[0].flow, levels.place(count, way[1])
        self.people.move(flow, stage, count)
        count = self.counts.get(flow.name, 0.0) + levels.select(count, flow.leaves)
        self.counts[flow.name] = self._copies[self._graph.input("count", flow.name)] = count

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


def _by_way(weights: dict[int, Node], flows: list[Transition]) -> list[tuple[Way, Node]]:
    """Return each way out of a compartment with its weight, given a weight for each flow."""
    return [
        ((each, branch), levels.select(weights[k], branch))
        for k, each in enumerate(flows)
        for branch in each.branches
    ]
