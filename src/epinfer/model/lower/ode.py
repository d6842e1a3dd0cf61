"""One step of a model as an ODE: what is held before it, what is solved, and what follows.

The rates and the integrals among the totals are solved. All else is a step's, as in the Euler
scheme: it reads the states as they were at the step's start, and needs a `dt`.
"""

import math
from collections.abc import Iterator
from functools import reduce
from operator import add

from epinfer.distributions.base import ABOVE_ZERO, FINITE
from epinfer.model.graph import levels
from epinfer.model.graph.nodes import DRAWS, Key, Node, ancestry
from epinfer.model.graph.scope import Scope
from epinfer.model.lower.compartments import Compartments
from epinfer.model.lower.euler import EulerStep
from epinfer.model.lower.flows import Transition, Transitions
from epinfer.model.lower.ode_solver import Solver, Term
from epinfer.model.lower.ode_time import Course, slope_name
from epinfer.model.lower.runge_kutta import ATTEMPTS
from epinfer.model.lower.status import Checks
from epinfer.model.parse.past import calls_of
from epinfer.model.parse.source import Entry
from epinfer.model.parse.structure import Structure

Program = dict[Key, Node]
_ALIKE = ("add", "subtract", "negative", "abs", "index", "minimum", "maximum", "where")


class OdeStep(EulerStep):
    """Leaves the rates to the solver, and then moves the counts."""

    def __init__(self, structure: Structure, transitions: Transitions, scope: Scope) -> None:
        self._structure, graph = structure, scope.graph
        self._of_defines, self._solving = [*scope.checks], Scope(graph)
        """The checks to make before the solver, and a scope for those that it makes."""
        scope.checks.clear()
        self._states = {graph.input(*key): key for key in Compartments(structure, graph).outputs()}
        self._solved = {
            state: graph.input(*graph.declare((f"{kind} solved", *rest), state.dims))
            for state, (kind, *rest) in self._states.items()
        }
        """Stands for each state at the solver's end, while the step is written."""
        slopes = {x: graph.input("clock", slope_name(x)) for x in structure.sloped}
        self._course = Course(graph, slopes | {"t": graph.constant(1)}, self._states)
        self._terms, self._rates, self._per_step = list[Term](), dict[str, Node](), list[Entry]()
        self._defined = {x: x for x in ancestry(scope.values.values()) if x.op in DRAWS}
        """The draws in [define], as copies of themselves."""
        super().__init__(structure, transitions, scope)

    def total(self, entry: Entry, value: Node) -> Node:
        """Return a step's part of a total. One that is in proportion to the step is an integral."""
        rates = {self._flowed(name): rate * self._dt for name, rate in self._rates.items()}
        at_end = {*self._solved.values(), *map(self._flowed, self._structure.totals)}
        if self._has_own_draw(value) or _power_of_step(value, {self._dt, *rates}, at_end) != 1:
            self._per_step.append(entry)
            return super().total(entry, value)
        rate = self._graph.copy(value, self._defined | rates) / self._dt
        self._solving.ensure(entry, f"the total {entry.name}", FINITE, rate)
        self._add(entry, Term(rate, entry.name))
        return self._flowed(entry.name)

    def programs(self, numbering: Checks, *after: Program) -> tuple[Program, ...]:
        """Return `before` and `solve`, and then these programs as they must be to follow those."""
        graph, moving, solve = self._graph, self._course.of, Program()
        before = numbering.status(numbering.tests(self._of_defines)) if self._of_defines else {}
        checks = [
            x._replace(value=moving(x.value), holds=moving(x.holds)) for x in self._solving.checks
        ]
        nodes = ancestry([*self._defined, *(x.rate for x in self._terms)])
        draws = (node for node in nodes if node.op in DRAWS)
        held = {x: self._kept(before, ("noise", f"draw {x.index}"), x) for x in draws}
        if self._terms:
            solver = Solver(self._structure, self._course, self._terms, checks)
            solve = self._copied(solver.program(numbering), dict(held))
            fresh = solver.reached, ATTEMPTS, *(key for key in solve if key[0] == "flowed")
            before |= dict.fromkeys(fresh, graph.constant(0))
        for state, (kind, *rest) in self._states.items():
            held[state] = self._kept(before, (f"{kind} at start", *rest), state)
            held[self._solved[state]] = state
        counts = (flow for flow in self._structure.flows.values() if flow.kind == "count")
        moved = {name for flow in counts for name in (flow.origin, flow.target)}
        done = {key for key in solve if key[0] in ("sum", "state", "stage") and key[1] not in moved}
        left = ({key: x for key, x in program.items() if key not in done} for program in after)
        return before, solve, *(self._copied(program, held) for program in left)

    def needs_steps(self, elsewhere: list[Node]) -> bool:
        """Test whether anything works by steps, here or `elsewhere`, and insist on a dt if so."""
        found = next(self._by_steps(elsewhere), None)
        if found and not self._structure.dt_given:
            raise found[0].error(
                f"{found[1]} works by steps, so this ODE needs dt, the longest time step.",
                "Put a line such as dt = 0.5 above the first [section].",
            )
        return found is not None

    def _by_steps(self, elsewhere: list[Node]) -> Iterator[tuple[Entry, str]]:
        structure, values = self._structure, self._scope.values
        for function in ("delayed", "RandomWalk"):
            yield from ((x.entry, function) for x in calls_of(function, structure.expressions()))
        yield from ((x, "an update") for x in structure.update.values())
        yield from ((x.entry, "a count") for x in structure.flows.values() if x.kind == "count")
        yield from ((x, "a draw") for name, x in structure.define.items() if values[name].random)
        yield from ((x, x.name) for x in self._per_step)
        if self._dt in ancestry(elsewhere):
            yield structure.process, "an expression that uses dt"

    def _move_at_rates(self, transitions: Transitions) -> None:
        people, outside = self.people, [self._graph.constant(1)]
        for (kind, origin), competing in transitions.items():
            for each in competing if kind != "count" else ():
                self._add_flow(each, people.before[origin] if origin else outside)
            if kind == "mean" and origin:
                self._add_stay(origin, competing[0])
        solved = dict(self._solved)
        people.now = {k: [self._graph.copy(x, solved) for x in v] for k, v in people.now.items()}

    def _add_flow(self, each: Transition, stages: list[Node]) -> None:
        flow, hazard, sizes = each.flow, each.amount, dict(enumerate(stages))
        if flow.kind == "mean":
            hazard, sizes = flow.stages * each.share / each.amount, {flow.stages - 1: stages[-1]}
        for stage, size in sizes.items():
            self._add(flow.entry, Term(hazard * size, flow.name, stage))
        if self._dt in ancestry([hazard]) or self._has_own_draw(hazard):
            self._per_step.append(flow.entry)
        self._solving.checks.extend(each.checks)
        self._rates[flow.name] = levels.select(hazard * reduce(add, sizes.values()), flow.leaves)
        count = self.counts[flow.name] = self._flowed(flow.name)
        self._copies[self._graph.input("count", flow.name)] = count

    def _add_stay(self, origin: str, end: Transition) -> None:
        stages, entry = self.people.before[origin], end.flow.amount
        mean = self._solving.ensure(entry, f"the mean stay in {origin}", ABOVE_ZERO, end.amount)
        for stage, size in enumerate(stages[:-1]):
            self._add(end.flow.entry, Term(len(stages) / mean * size, origin, stage))

    def _add(self, entry: Entry, term: Term) -> None:
        self._terms.append(term._replace(rate=self._course.of(term.rate)))
        if not self._course.instants.isdisjoint(ancestry([term.rate])):
            self._per_step.append(entry)

    def _in_proportion(self, count: Node, stages: list[Node]) -> list[Node]:
        part = self._graph.where(count > 0, count / reduce(add, stages), 0.0)
        return [x * part for x in stages] if stages[1:] else [count]

    def _has_own_draw(self, value: Node) -> bool:
        return any(node.op in DRAWS for node in ancestry([value], self._defined))

    def _flowed(self, name: str) -> Node:
        """Return how much of a flow or total the solver has found in this step."""
        return self._graph.input(*self._graph.declare(("flowed", name), self._structure.dims[name]))

    def _kept(self, before: Program, key: Key, value: Node) -> Node:
        before[self._graph.declare(key, value.dims)] = value
        return self._graph.input(*key)

    def _copied(self, program: Program, copies: dict[Node, Node]) -> Program:
        """Rebuild a program on some replacements. A draw that has no arguments stays itself."""
        copies |= {x: x for x in ancestry(program.values(), copies) if x.op in DRAWS and not x.args}
        return {key: self._graph.copy(node, copies) for key, node in program.items()}


def _power_of_step(root: Node, lengths: set[Node], others: set[Node]) -> float:
    """Return the power of the step's length to which a value is in proportion, or else NaN.

    The `lengths` are in proportion to it, and the `others` to no power of it.
    """
    powers: dict[Node, float] = dict.fromkeys(lengths, 1.0) | dict.fromkeys(others, math.nan)
    for node in ancestry([root], powers):
        of_args = [powers[arg] for arg in node.args]
        if node.op in ("multiply", "dot", "divide"):
            powers[node] = of_args[0] + of_args[1] * (-1 if node.op == "divide" else 1)
        elif node.op in _ALIKE:  # 0 is in proportion to anything, and so is a branch's NaN.
            alike = {powers[x] for x in node.args[node.op == "where" :] if not _is_blank(x)} or {0}
            tested = of_args[0] if node.op == "where" else 0
            powers[node] = alike.pop() if len(alike) == 1 and tested == 0 else math.nan
        else:
            powers[node] = 0 if node.op in DRAWS or not any(of_args) else math.nan
    return powers[root]


def _is_blank(x: Node) -> bool:
    if x.op == "where":
        return all(map(_is_blank, x.args[1:]))
    return x.constant and not abs(x.payload) > 0
