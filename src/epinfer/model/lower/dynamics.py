"""A model as seven small programs, each a graph from a particle's values to its next ones.

A particle is given `start`; then for each row `roll`, `step` as often as needed, and `weigh` or
`emit`. In an ODE, each `step` follows `before`, and `solve` until it leaves nothing `unsolved`.
The first item of a key says where a value lives:

- in the particle: `state`, `stage`, `sum` (a flow or total in this interval), `held` (one carried
  over a gap), `lag`, `history`, `walk`, `drawn` (a simulated cell), `define`, and `log_weight`,
  `status` and `culprit`; and for an ODE, `flowed` (a flow or total in this step), `noise` (a draw
  held for it), a `state at start` of it, the time `reached` in it, and the `solver`'s own;
- outside it: `parameter`; `clock` and `next` (the time and covariates, now and after this step);
  and the row's `datum`, `carry` and `follows`.

A program's keys name whole arrays. Everywhere else, a key names one of `Graph.elements`.
"""

import math
from dataclasses import replace
from functools import cached_property
from itertools import chain

from epinfer.distributions.base import FINITE
from epinfer.errors import ModelError
from epinfer.model.graph import levels
from epinfer.model.graph.nodes import Graph, Key, Node, ancestry, inputs_of
from epinfer.model.graph.scope import Check, Scope
from epinfer.model.lower.conditions import Conditions
from epinfer.model.lower.euler import EulerStep
from epinfer.model.lower.flows import read_transitions
from epinfer.model.lower.memory import Memory, moves_name, walk_period
from epinfer.model.lower.observation import Column, Observation
from epinfer.model.lower.ode import OdeStep
from epinfer.model.lower.ode_time import slope_name
from epinfer.model.lower.recalling import T_WITHIN, AtRow, AtStart
from epinfer.model.lower.scopes import Scopes
from epinfer.model.lower.status import DEAD, LOG_WEIGHT, STATUS, Checks, Test
from epinfer.model.parse.past import calls_of
from epinfer.model.parse.structure import CLOCK, Structure

Program = dict[Key, Node]
"""New values, all computed from the old ones before any is stored."""

ODE_WORK = 8
"""About how many draws cost as much as solving one flow through a step."""


class Dynamics:
    """The programs of one model, and the checks that they make."""

    def __init__(self, structure: Structure) -> None:
        self.structure, self.graph = structure, Graph(structure.dimensions)
        self.checks, self._memory = Checks(self.graph), Memory(structure, self.graph)
        walks = calls_of("RandomWalk", structure.expressions())
        periods = (walk_period(call, structure.kinds) for call in walks)
        self.walk_periods = sorted({*filter(None, periods)})
        moves = map(moves_name, self.walk_periods)
        self.clock_arrays = [*structure.covariates, *map(slope_name, structure.sloped)]
        self._scopes = Scopes(structure, self.graph)
        by_level = (
            x for name in self.clock_arrays for _, x in self.graph.elements(("clock", name))
        )
        self.clock = (*CLOCK, *by_level, *moves, T_WITHIN)
        in_step, moved = self._step()  # First, as it finds the mistakes in [define].
        self._in_step = in_step
        rates = (x for each in chain(*self.transitions.values()) for x in (each.amount, each.share))
        past, used = AtRow(self._memory, in_step), [*moved[0].values(), *rates]
        at_row, fresh = self._scopes.at_row(past, self._memory, in_step.values, used)
        self.row_defines: Program = {("define", name): at_row.values[name] for name in fresh}
        """[define] values to record at a row's time. The others keep their last step's."""
        defined = (name for name in structure.define if ("define", name) not in self.row_defines)
        self.step_defines: Program = {("define", name): in_step.values[name] for name in defined}
        observation = Observation(structure, at_row, past)
        structure.check_size(self._memory.size() + observation.size())
        self.observed = observation.arrays
        self._conditions = Conditions(structure, self.checks, in_step)
        self.step, self.start = self._finished(in_step, *moved), self._start()
        self.lagged, self.walk_moves = bool(self._memory.lags), self._memory.walk_moves
        self.roll = self._roll(at_row) | observation.roll()
        self.weigh, self.emit = observation.weigh(self.checks), observation.emit(self.checks)
        self.before: Program = {}
        self.solve: Program = {}
        self.stepped = True
        """Whether anything works by steps, so that they must be even and no longer than dt."""
        if isinstance(self._scheme, OdeStep):
            self._solve(self._scheme)

    @property
    def in_step(self) -> list[Node]:
        """All that a step computes, in whichever of its programs."""
        return [*self.before.values(), *self.solve.values(), *self.step.values()]

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Each column of data, with one for each level, named as in `cases[adult]`."""
        found = dict[str, Column]()
        for name, column in self.observed.items():
            each = levels.selections(self.graph, self.graph.dims(("datum", name)))
            found |= zip(self.structure.observed.names(name), map(column.at, each), strict=True)
        return found

    @property
    def recorded(self) -> list[Key]:
        """Everything about a run that a user can ask to see, as whole arrays."""
        structure, matrices = self.structure, {*self.graph.dimensions.rows_of}
        kinds = {
            "drawn": structure.observe,
            "state": structure.initial,
            "sum": (*structure.flows, *structure.totals),
            "define": [name for name in structure.define if not matrices & {*structure.dims[name]}],
        }
        return [(kind, name) for kind, names in kinds.items() for name in names]

    @property
    def recordable(self) -> list[Key]:
        """The elements of `recorded`."""
        return [element for key in self.recorded for element in self.graph.elements(key)]

    @cached_property
    def stochastic(self) -> bool:
        """Whether the states are random. If not, one particle gives the exact likelihood."""
        return any(node.random for node in (*self.start.values(), *self.in_step))

    @cached_property
    def step_work(self) -> int:
        """The cost of a step, counted in flows of one level and stage."""
        structure, size = self.structure, self.graph.dimensions.size
        flows = sum(
            structure.size(x.name) * structure.stages.get(x.origin or "", 1)
            for x in structure.flows.values()
        )
        walks = sum(size(node.dims) for key, node in self.step.items() if key[0] == "walk")
        sums = (x for x in ancestry(self.in_step) if x.op == "dot")
        terms = sum(size((*node.dims, *node.payload)) for node in sums)
        terms += sum(size(node.dims) for key, node in self.step.items() if key[0] == "history")
        flows *= ODE_WORK if self.solve else 1
        return max(flows + structure.size(*structure.update) + walks + terms // 8, 2)

    @cached_property
    def clock_in_use(self) -> list[bool]:
        """For each of `clock`, whether it can change the data that the model gives."""
        programs = self.start, self.roll, self.before, self.solve, self.step, self.weigh
        keys = {*inputs_of(node for program in programs for node in program.values())}
        return [("clock", name) in keys or ("next", name) in keys for name in self.clock]

    def given_counts(self) -> tuple[dict[str, Node], dict[str, Node]]:
        """Return each name's value in a step, and each update, with flows as ("count", name)."""
        structure = self.structure
        scope = self._in_step.extended({x: self.graph.input("count", x) for x in structure.flows})
        totals = {name: self._scopes.read("totals", name, scope) for name in structure.totals}
        return scope.values | totals, {
            x: self._scopes.read("update", x, scope) for x in structure.update
        }

    def _start(self) -> Program:
        structure, states = self.structure, dict[str, Node]()
        scope = self._scopes.with_defines(self._scopes.with_states(states, AtStart()))
        for name, entry in structure.initial.items():
            known = scope.extended(states)
            rounds = not (structure.ode and name in structure.compartments)
            try:
                value = self._scopes.read("initial", name, replace(known, rounds=rounds))
            except ModelError:  # It may use a [define] value that needs the states so far.
                value = self._scopes.read(
                    "initial", name, replace(self._scopes.with_defines(known), rounds=rounds)
                )
            if name in structure.compartments:
                subject = f"the start of the compartment {name}"
                states[name] = scope.ensure_count(entry, subject, value)
            else:
                states[name] = scope.ensure(entry, f"the start of {name}", FINITE, value)
        outputs: Program = {("state", name): value for name, value in states.items()}
        outputs |= self._memory.start(self._scopes.with_defines(scope.extended(states)))
        no_flows = dict.fromkeys(structure.flows, self.graph.constant(0))
        required = self._required(self._scopes.with_states(states | no_flows, AtStart()))
        return outputs | self.checks.status(required + self.checks.tests(scope.checks))

    def _step(self) -> tuple[Scope, tuple[Program, list[Check]]]:
        """Return the scope at a step's end, its outputs, and the checks that follow `require`."""
        structure, scope = (
            self.structure,
            self._scopes.with_states(self._scopes.states, self._memory),
        )
        self._memory.check_delays(scope)
        for name in structure.define:
            scope.values[name] = self._scopes.read("define", name, scope)
        self.transitions = read_transitions(structure, scope)
        for each in chain(*self.transitions.values()):
            if each.flow.kind != "count":
                self._memory.check_rate(each.flow.amount, each.amount)
        moved = (OdeStep if structure.ode else EulerStep)(structure, self.transitions, scope)
        self._scheme, totals = moved, self._memory.totals
        counts, outputs = (
            {name: moved.counts[name] for name in structure.flows},
            moved.people.outputs(),
        )
        scope, after = scope.extended(counts), Scope(self.graph)
        for name, entry in structure.totals.items():
            totals[name] = moved.total(entry, self._scopes.read("totals", name, scope))
        for name, entry in structure.update.items():
            value = self._scopes.read("update", name, scope)
            outputs["state", name] = after.ensure(entry, f"the next value of {name}", FINITE, value)
        outputs |= {
            ("sum", n): self.graph.input("sum", n) + x for n, x in (counts | totals).items()
        }
        return scope, (outputs, after.checks)

    def _finished(self, scope: Scope, outputs: Program, after: list[Check]) -> Program:
        """Add to a step what it must remember, now that every use of the past is known."""
        outputs = outputs | self._memory.step(scope)
        known = self._scopes.states | {key[1]: x for key, x in outputs.items() if key[0] == "state"}
        known |= {name: scope.values[name] for name in self.structure.flows}
        # The first to fail decides, so a state that `require` rules out is no error.
        tests = self._conditions.opening() + self.checks.tests(scope.checks)
        tests += self._required(self._scopes.with_states(known, None, "next"))
        tests += self._conditions.closing(self._memory, outputs)
        return outputs | self.checks.status(tests + self.checks.tests(after))

    def _solve(self, ode: OdeStep) -> None:
        """Divide an ODE's step into its three programs."""
        self.stepped = ode.needs_steps([*self.start.values(), *self.weigh.values()])
        programs = ode.programs(self.checks, self.step, self.step_defines)
        self.before, self.solve, self.step, self.step_defines = programs

    def _roll(self, at_row: Scope) -> Program:
        """Move the sums and lags on to a new row. The clock still shows the row before."""
        graph, memory = self.graph, self._memory
        outputs: Program = {key: graph.constant(0) for key in self.step if key[0] == "sum"}
        for name, longest in memory.lags.items():
            kind = "sum" if memory.is_count(name) else "define"
            earlier = at_row.values.get(name) or graph.input(kind, name)
            for n in range(1, longest + 1):
                outputs[key := memory.lag_key(name, n)] = graph.where(
                    graph.input("follows") > 0, earlier, 0.0
                )
                earlier = graph.input(*key)
        weighted = graph.input(*LOG_WEIGHT) > -math.inf
        return outputs | {STATUS: graph.where(weighted, graph.input(*STATUS), DEAD)}

    def _required(self, scope: Scope) -> list[Test]:
        return (
            self._conditions.tests(self._scopes.with_defines(scope))
            if self._conditions.plain
            else []
        )
