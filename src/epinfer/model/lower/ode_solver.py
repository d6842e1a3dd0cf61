"""A model's flows as differential equations, and the program that solves them through a step."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

from epinfer.distributions.base import MEAN_COUNT
from epinfer.model.graph import levels
from epinfer.model.graph.nodes import Key, Node, ancestry
from epinfer.model.graph.scope import Check, Scope
from epinfer.model.lower import runge_kutta
from epinfer.model.lower.compartments import Compartments
from epinfer.model.lower.ode_time import Course
from epinfer.model.lower.runge_kutta import ATTEMPTS, LENGTH, MOST_ATTEMPTS
from epinfer.model.lower.status import ACCEPTED, ALIVE, STATUS, UNSOLVED, Checks
from epinfer.model.parse.structure import Structure

_NEED_POSITIVE = ("power", "sqrt", "log")
_NOT_STIFF = (
    f"long enough to end a step in {MOST_ATTEMPTS:,} attempts (is the model stiff, with one rate "
    "far above the others, or does a rate switch back and forth?)"
)


class Term(NamedTuple):
    """One rate to integrate: of a flow out of one stage, of moving on a stage, or of a total."""

    rate: Node
    name: str
    """Of the flow or total, or of the compartment in which people move on."""
    stage: int = 0


class Solver:
    """Writes one attempt to carry the compartments, flows and totals further through a step."""

    def __init__(
        self, structure: Structure, course: Course, terms: list[Term], checks: list[Check]
    ) -> None:
        """Take terms and checks that `course` has rewritten."""
        self._structure, self._course, self._terms, self._checks = structure, course, terms, checks
        self._graph = graph = course.within.graph
        rates = [term.rate for term in terms]
        self._nodes = ancestry(
            [*rates, *(x for check in checks for x in (check.value, check.holds))]
        )
        self._dt, self._ends = graph.input("clock", "dt"), list[dict[Node, Node]]()
        # The gradient follows the time only where it may stop at a parameter.
        timed = course.switches(rates, self._dt)
        self.reached: Key = ("reached",) if timed else ("solver", "reached")
        self._time = graph.input(*self.reached)
        self._instant = 1e-7 * self._dt + 1e-14 * graph.abs(graph.input("clock", "t"))
        self._held = course.switches(rates, self._time + self._instant)

    def program(self, numbering: Checks) -> dict[Key, Node]:
        graph, dt, time = self._graph, self._dt, self._time
        active = graph.equal(graph.input(*STATUS), ALIVE) & (time < dt)
        stop = self._stop()
        length, last = runge_kutta.attempt_length(graph, stop - time)
        moved, errors, rates = runge_kutta.integrate(self._rates, length, len(self._terms))
        new = self._moved_on(moved) | {self.reached: graph.where(last, stop, time + length)}
        sizes = [*zip(errors, (x * dt for x in rates), strict=True), *self._errors(moved, errors)]
        ratio = runge_kutta.error_ratio(sizes)
        accepted = active & (ratio <= 1)
        found = {key: graph.where(accepted, x, graph.input(*key)) for key, x in new.items()}
        found |= runge_kutta.next_attempt(length, ratio, active)
        found |= numbering.status(numbering.tests(self._all_checks(found, active, accepted)))
        unsolved = graph.equal(found[STATUS], ALIVE) & (found[self.reached] < dt)
        flags = {UNSOLVED: unsolved, ACCEPTED: accepted}
        return found | {key: graph.where(test, 1.0, 0.0) for key, test in flags.items()}

    def _stop(self) -> Node:
        """Return the time within the step at which the next switch turns, or else its end."""
        if not self._held:
            return self._dt
        soon = self._time + self._instant
        stop = soon + self._course.wait(self._held, soon, self._dt)
        return self._graph.where(stop + self._instant < self._dt, stop, self._dt)

    def _people(self, moved: Sequence[Node], empty: bool = False) -> Compartments:
        """Return the people after so much of each term; if `empty`, the changes alone."""
        people, flows = Compartments(self._structure, self._graph), self._structure.flows
        if empty:
            people.now = {k: [self._graph.constant(0)] * len(x) for k, x in people.now.items()}
        for term, count in zip(self._terms, moved, strict=True):
            if count.constant and not count.payload:
                continue
            if term.name in flows:
                people.move(flows[term.name], term.stage, count)
            elif term.name in people.now:
                people.progress(term.name, term.stage, count)
        return people

    def _rates(self, after: Node, moved: Sequence[Node]) -> list[Node]:
        graph, people, nodes = self._graph, self._people(moved), self._nodes
        copies = self._course.at(self._time + after, nodes) | self._held
        # On the way to a solution, an empty compartment can dip under 0.
        guarded = {*ancestry(x.args[0] for x in nodes if x.op in _NEED_POSITIVE)}
        for name, stages in people.before.items():
            size, whole = people.size(name), graph.input("state", name)
            copies |= zip(stages, people.now[name], strict=True)
            copies[whole] = graph.maximum(size, 0.0) if whole in guarded else size
        self._ends[1:] = [copies]
        return [graph.copy(term.rate, copies) for term in self._terms]

    def _moved_on(self, moved: list[Node]) -> dict[Key, Node]:
        """Return the values after an attempt, of which only a total can be under 0."""
        graph, flows = self._graph, self._structure.flows
        found = {key: graph.maximum(x, 0.0) for key, x in self._people(moved).outputs().items()}
        parts: dict[str, list[Node]] = {}
        for term, count in zip(self._terms, moved, strict=True):
            if term.name in flows:
                count = graph.maximum(levels.select(count, flows[term.name].leaves), 0.0)
            if term.name not in self._structure.compartments:
                parts.setdefault(term.name, []).append(count)
        for name, counts in parts.items():
            count = reduce(add, counts)
            found |= {(x, name): graph.input(x, name) + count for x in ("sum", "flowed")}
        return found

    def _errors(self, moved: list[Node], errors: list[Node]) -> list[tuple[Node, Node]]:
        """Return the error in each stage of each compartment, and its size."""
        graph, people, wrong = self._graph, self._people(moved), self._people(errors, empty=True)
        return [
            (error, graph.maximum(graph.abs(old), new))
            for name, stages in wrong.now.items()
            for error, old, new in zip(stages, people.before[name], people.now[name], strict=True)
        ]

    def _all_checks(self, found: dict[Key, Node], active: Node, accepted: Node) -> list[Check]:
        """Check the rates where an attempt starts and where it ends, and then its results."""
        graph, structure, (first, last) = self._graph, self._structure, self._ends
        scope = Scope(graph)
        for check in self._checks:
            sound = graph.copy(check.holds, first)
            holds = (sound & (graph.copy(check.holds, last) | ~accepted)) | ~active
            value = graph.where(sound, *(graph.copy(check.value, x) for x in (last, first)))
            scope.check(check._replace(value=value, holds=holds))
        if any(flow.kind == "total" for flow in structure.flows.values()):
            for name in structure.compartments:
                entry, size = structure.initial[name], found["state", name]
                scope.ensure(entry, f"the compartment {name}", MEAN_COUNT, size)
        in_time = found[ATTEMPTS] <= MOST_ATTEMPTS
        subject = "the length of the solver's attempts"
        scope.check(Check(structure.process, subject, _NOT_STIFF, found[LENGTH], in_time))
        return [check._replace(at="in the step from") for check in scope.checks]
