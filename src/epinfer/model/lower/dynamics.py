"""A model as five small programs, each a graph from a particle's values to its next ones.

A particle is given `start`; then for each row `roll`, `step` as often as needed, and `weigh` or
`emit`. The first item of a key says where a value lives:

- in the particle: `state`, `sum` (a flow or total in this interval), `held` (one carried over a
  gap), `lag`, `drawn` (a simulated cell), `define`, and `log_weight`, `status` and `culprit`;
- outside it: `parameter`; `clock` and `next` (the time and covariates, now and after this step);
  and the row's `datum`, `carry` and `follows`.
"""

import math
from dataclasses import replace

from epinfer.distributions.base import FINITE
from epinfer.errors import ModelError
from epinfer.model.graph.expressions import Expression, is_false, is_nan
from epinfer.model.graph.nodes import Graph, Key, Node, inputs_of
from epinfer.model.graph.scope import Check, Scope
from epinfer.model.lower.euler import EulerStep
from epinfer.model.lower.flows import read_transitions
from epinfer.model.lower.observation import Observation
from epinfer.model.parse.structure import CLOCK, Structure

Program = dict[Key, Node]
"""New values, all computed from the old ones before any is stored."""

LOG_WEIGHT, STATUS, CULPRIT = ("log_weight",), ("status",), ("culprit",)
ALIVE, LOST, DEAD = 0, -1, -2
"""A particle's status. LOST broke `require` in this row; DEAD had no weight before it. A positive
status counts from 1 into `Dynamics.checks`, and `culprit` is then the value at fault."""

T_WITHIN = "t within the row"
"""A dated row ends as the next day begins, but must compare with dates as its own day does."""

_WHY_BARRED = {
    "initial": "A start can use only the states listed above it.",
    "define": "[define] is computed in order, so a value can use only those above it.",
    "flows": "A flow's count is known to [observe], [update], [totals] and later count flows.",
    "totals": "Totals can be used only in [observe].",
    "derived": "Derived values are only reported. Move it to [parameters] to use it.",
}
_LEFT_OUT = "Outside a step, a [define] value must be free of draws and use only what is known."


class Dynamics:
    """The programs of one model, and the checks that they make."""

    def __init__(self, structure: Structure) -> None:
        self.structure, self.graph = structure, Graph()
        self.checks: list[Check] = []
        self.clock = (*CLOCK, *structure.covariates, T_WITHIN)
        self._states = {name: self.graph.input("state", name) for name in structure.initial}
        self.step_defines: Program = {}
        self.step = self._step()  # First, as it finds the mistakes in [define].
        self.start = self._start()
        within = {"t": self.graph.input("clock", T_WITHIN)}
        scope = self._with_defines(replace(self._scope(self._states), compared=within))
        scope = replace(scope, no_draws="To observe a random value, name it under [totals].")
        plain = [name for name in structure.define if name in scope.values]
        self.row_defines: Program = {("define", name): scope.values[name] for name in plain}
        """[define] values to record at a row's time. The random ones keep their last step's."""
        for key in self.row_defines:
            del self.step_defines[key]
        observation = Observation(structure.observe, scope, [*structure.flows, *structure.totals])
        self.columns, self.lagged = observation.columns, observation.lagged
        self.roll = observation.roll() | {STATUS: self._status_of_weight()}
        self.weigh, self.emit = self._weigh(scope), self._emit(scope)

    @property
    def recordable(self) -> list[Key]:
        """Everything about a run that a user can ask to see."""
        structure = self.structure
        kinds = {
            "drawn": structure.observe,
            "state": structure.initial,
            "sum": (*structure.flows, *structure.totals),
            "define": structure.define,
        }
        return [(kind, name) for kind, names in kinds.items() for name in names]

    @property
    def stochastic(self) -> bool:
        """Whether the states are random. If not, one particle gives the exact likelihood."""
        return any(node.random for node in (*self.start.values(), *self.step.values()))

    @property
    def clock_in_use(self) -> list[bool]:
        """For each of `clock`, whether it can change the data that the model gives."""
        programs = self.start, self.roll, self.step, self.weigh
        keys = inputs_of(node for program in programs for node in program.values())
        return [("clock", name) in keys or ("next", name) in keys for name in self.clock]

    def _scope(self, states: dict[str, Node], clock: str = "clock") -> Scope:
        values = {name: self.graph.input("parameter", name) for name in self.structure.parameters}
        values |= {name: self.graph.input(clock, name) for name in self.clock[:-1]}
        kinds = self.structure.kinds
        barred = {name: _WHY_BARRED[kind] for name, kind in kinds.items() if kind in _WHY_BARRED}
        return Scope(self.graph, values | states, barred)

    def _with_defines(self, scope: Scope) -> Scope:
        """Add the [define] values that can be known outside a step."""
        scope = replace(scope.extended({}), barred=dict(scope.barred))
        for name, entry in self.structure.define.items():
            try:
                scope.values[name] = Expression(entry, replace(scope, no_draws=_LEFT_OUT)).value()
            except ModelError:
                scope.barred[name] = _LEFT_OUT
        return scope

    def _start(self) -> Program:
        structure, states = self.structure, dict[str, Node]()
        scope = self._with_defines(self._scope(states))
        for name, entry in structure.initial.items():
            try:
                value = Expression(entry, scope.extended(states)).value()
            except ModelError:  # It may use a [define] value that needs the states so far.
                value = Expression(entry, self._with_defines(scope.extended(states))).value()
            if name in structure.compartments:
                subject = f"the start of the compartment {name}"
                states[name] = scope.ensure_count(entry, subject, value)
            else:
                states[name] = scope.ensure(entry, f"the start of {name}", FINITE, value)
        no_flows = dict.fromkeys(structure.flows, self.graph.constant(0))
        outputs: Program = {("state", name): value for name, value in states.items()}
        return outputs | self._checked_status([], self._scope(states | no_flows), scope.checks)

    def _step(self) -> Program:
        structure, scope = self.structure, self._scope(self._states)
        for name, entry in structure.define.items():
            scope.values[name] = value = Expression(entry, scope).value()
            self.step_defines["define", name] = value
        self.transitions = read_transitions(structure, scope)
        moved = EulerStep(structure, self.transitions, scope)
        counts, states = {name: moved.counts[name] for name in structure.flows}, moved.sizes
        scope = scope.extended(counts)
        for name, entry in structure.totals.items():
            value = Expression(entry, scope).value()
            counts[name] = scope.ensure(entry, f"the total {name}", FINITE, value)
        after = Scope(self.graph)
        for name, entry in structure.update.items():
            value = Expression(entry, scope).value()
            states[name] = after.ensure(entry, f"the next value of {name}", FINITE, value)
        outputs: Program = {("state", name): value for name, value in states.items()}
        outputs |= {("sum", n): self.graph.input("sum", n) + count for n, count in counts.items()}
        flows = {name: counts[name] for name in structure.flows}
        required = self._scope(self._states | states | flows, clock="next")
        return outputs | self._checked_status(scope.checks, required, after.checks)

    def _weigh(self, scope: Scope) -> Program:
        checks, log_weight = list(scope.checks), self.graph.input(*LOG_WEIGHT)
        for name, column in self.columns.items():
            density = column.log_density
            wording = "finite (does its distribution have no spread, or a pole at this value?)"
            subject = f"the log density of {name}"
            checks.append(Check(column.entry, subject, wording, density, density < math.inf))
            log_weight = log_weight + density
        outputs = self._checked_status(checks)
        alive = self.graph.equal(outputs[STATUS], ALIVE)
        return outputs | {LOG_WEIGHT: self.graph.where(alive, log_weight, -math.inf)}

    def _emit(self, scope: Scope) -> Program:
        checks = list(scope.checks)
        for name, column in self.columns.items():
            holds = FINITE.test(self.graph, column.draw) | ~column.wanted
            checks.append(Check(column.entry, f"a draw of {name}", "finite", column.draw, holds))
        outputs = self._checked_status(checks)
        alive = self.graph.equal(outputs[STATUS], ALIVE)
        for name, column in self.columns.items():
            outputs["drawn", name] = self.graph.where(alive, column.draw, math.nan)
        return outputs | {LOG_WEIGHT: self.graph.where(alive, 0.0, -math.inf)}

    def _status_of_weight(self) -> Node:
        graph = self.graph
        return graph.where(graph.input(*LOG_WEIGHT) > -math.inf, graph.input(*STATUS), DEAD)

    def _checked_status(
        self, before: list[Check], required: Scope | None = None, after: list[Check] | None = None
    ) -> Program:
        """Return the status after these checks, with `require` tested in between.

        The first to fail decides, so a state that `require` rules out is no error.
        """
        graph = self.graph
        tests = [self._numbered(check) for check in before]
        if required and self.structure.require:
            scope = replace(self._with_defines(required), no_draws="A condition cannot be random.")
            for entry in self.structure.require:
                value = Expression(entry, scope).value()
                known = Check(entry, "this condition", "true or false", value, ~is_nan(value))
                tests += [self._numbered(known), (~is_false(value), LOST, value)]
        tests += [self._numbered(check) for check in after or []]
        status, culprit = graph.constant(ALIVE), graph.constant(0)
        for holds, code, value in reversed(tests):
            status, culprit = graph.where(holds, status, code), graph.where(holds, culprit, value)
        old = graph.input(*STATUS)
        return {STATUS: graph.where(graph.equal(old, ALIVE), status, old), CULPRIT: culprit}

    def _numbered(self, check: Check) -> tuple[Node, int, Node]:
        self.checks.append(check)
        return check.holds, len(self.checks), check.value
