"""The start of a model, as it would be if nobody had been infected.

People go back to the compartment in which they were susceptible, and keep their levels. Those
whom the model leaves out, as in S = eta * N, are added if it is plain where they belong.
"""

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import add, or_

from epinfer.model.graph import levels
from epinfer.model.graph.nodes import Key, Node, ancestry
from epinfer.model.reproduction.infection import Edges, backwards, reach
from epinfer.model.reproduction.linear_step import LinearStep

CLOSE, SEEDS = 0.01, 0.1
"""A population matches the people within CLOSE of it, or up to SEEDS more, added as seeds."""
_TINY = 1e-30


class AllSusceptible:
    """The states of a model at t0, with everyone susceptible."""

    def __init__(self, step: LinearStep) -> None:
        self._step, self._graph, self._dims = step, step.graph, step.structure.dims
        flows, compartments = step.structure.flows.values(), step.structure.compartments
        self._start = {key: step.mean(x) for key, x in step.dynamics.start.items() if key[1:]}
        self.states = (
            {  # The data tell of a random start, and its mean would ignore them.
                key: self._graph.constant(math.nan) if x.random else self._start[key]
                for key, x in step.dynamics.start.items()
                if key[1:]
            }
            | {("state", name): self._start["state", name] for name in compartments}
        )
        self.known = self._graph.constant(True)
        """Whether the model shows how many people there are."""
        ends = {x.name: (("state", x.origin), ("state", x.target)) for x in flows}
        moves = {x: edge for x, edge in ends.items() if all(key[1] for key in edge)}
        self._moves = {*moves.values()}
        infections = {flow.name for flow in step.infection.flows}
        self._naive = self._never_infected({y for x, y in moves.items() if x not in infections})
        both_ways = self._moves | backwards(self._moves)
        for members in {(*sorted(reach([key], both_ways)),) for key in self._naive}:
            for key in members:
                self._send_back(key)
            self._complete(members)
        if not self._naive:
            self._require_no_immunity()

    def _require_no_immunity(self) -> None:
        """With no susceptibles to fill, the people who slow the spread must start at 0."""
        step = self._step
        people = {("state", name) for name in step.structure.compartments}
        read = {key: {x.payload for x in ancestry([y])} for key, y in step.formulas.items()}
        people |= {key for key in read if key[0] == "count"}
        people = reach(people, {(a, b) for b in read for a in read[b]})
        used = {key for flow in step.infection.flows for key in read["count", flow.name]}
        for key in (used & people & self._start.keys()) - {*step.infection.infected}:
            self.known &= ~levels.anywhere(self._start[key] > 0, self._start[key].dims)

    def _never_infected(self, other_moves: Edges) -> list[Key]:
        """List the susceptible compartments, without any that only infection leads to."""
        keys = [("state", name) for name in self._step.infection.susceptible]
        after = {key: reach([key], self._moves) for key in keys}
        later = {b for a in keys for b in after[a] - reach([a], other_moves) if b in keys}
        return [
            b
            for b in keys
            if b not in later or all(a in after[b] for a in keys if b in after[a])  # By waning.
        ]

    def _send_back(self, key: Key) -> None:
        """Share a compartment's people among the nearest susceptible ones, by their sizes."""
        if key in self._naive:
            return
        for edges in backwards(self._moves), self._moves, self._moves | backwards(self._moves):
            onward = {(a, b) for a, b in edges if a not in self._naive}
            if homes := [x for x in self._naive if x in reach([key], onward)]:
                break
        shared = {*self._dims[key[1]]}.intersection(*(self._dims[x[1]] for x in homes))
        weights = {home: self._start[home] + _TINY for home in homes}
        each = self._total({key: self._start[key]}, shared) / self._total(weights, shared)
        for home, weight in weights.items():
            self.states[home] += weight * each
        self.states[key] = self._graph.constant(0)

    def _total(self, people: dict[Key, Node], by: Iterable[str]) -> Node:
        parts = (levels.total(x, {*self._dims[key[1]]} - {*by}) for key, x in people.items())
        return reduce(add, parts)

    def _complete(self, members: tuple[Key, ...]) -> None:
        """Compare a population with the sizes that divide its force, or that set its start."""
        graph, homes = self._graph, [key for key in members if key in self._naive]
        people = {key: self.states[key] for key in homes}
        shared = {*self._dims[homes[0][1]]}.intersection(*(self._dims[x[1]] for x in homes))
        divisors = [x for x in self._divisors(members) if {*x.dims} <= shared]
        used = ancestry(self._start[key] for key in homes)
        sizes = [x for x in used if not x.args and x.op != "position" and {*x.dims} <= shared]
        ratios = {x: x / self._total(people, x.dims) for x in (*divisors, *sizes)}

        def outside(size: Node, low: float, high: float) -> Node:
            return levels.anywhere((ratios[size] < low) | (ratios[size] > high), size.dims)

        never = graph.constant(False)
        matched = reduce(or_, (~outside(x, 1 - SEEDS, 1 + CLOSE) for x in divisors), never)
        for size in divisors if len(self._naive) == 1 else ():
            if size in used:
                high = math.inf if {*size.dims} == shared else 1 + CLOSE
                fits, whole = ~outside(size, 1 - SEEDS, high), people[homes[0]] * ratios[size]
                whole = graph.where(size > 0, whole, 0.0)
                self.states[homes[0]] = graph.where(fits, whole, self.states[homes[0]])
                matched |= fits
        larger = reduce(or_, (outside(x, -math.inf, 1 + CLOSE) for x in ratios), never)
        self.known &= matched | ~larger

    def _divisors(self, members: tuple[Key, ...]) -> Iterator[Node]:
        """Yield the factors that divide the force on a population, as they are at the start."""
        step, graph = self._step, self._graph
        flows = (x for x in step.infection.flows if ("state", x.origin) in members)
        nodes = ancestry(step.formulas["count", flow.name] for flow in flows)
        start = {graph.input(*key): x for key, x in self._start.items()}
        for factor in (y for x in nodes if x.op == "divide" for y in _factors(x.args[1])):
            keys = {x.payload for x in ancestry([factor]) if x.op == "input"}
            plain = all(key[0] in ("parameter", "clock") or key in self._start for key in keys)
            saturating = keys & {*step.infection.infected} and not keys & {*self._naive}
            if plain and not saturating:
                yield graph.copy(factor, start)


def _factors(node: Node) -> list[Node]:
    return [y for x in node.args for y in _factors(x)] if node.op == "multiply" else [node]
