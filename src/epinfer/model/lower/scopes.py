"""Which of a model's names each of its programs may use, and why not the others."""

from collections.abc import Container, Mapping
from dataclasses import replace

from epinfer.errors import ModelError
from epinfer.model.graph.expressions import read_statement_value
from epinfer.model.graph.nodes import Graph, Node
from epinfer.model.graph.scope import Past, Scope
from epinfer.model.lower.memory import Memory
from epinfer.model.lower.ode_time import slope_name
from epinfer.model.lower.recalling import OF_ONE_STEP, T_WITHIN, AtRow
from epinfer.model.parse.structure import CLOCK, Structure

_WHY_BARRED = {
    "initial": "A start can use only the states listed above it.",
    "define": "[define] is computed in order, so a value can use only those above it.",
    "flows": "A flow's count is known to [observe], [update], [totals] and later count flows.",
    "totals": "Totals can be used only in [observe].",
    "derived": "Derived values are only reported. Move it to [parameters] to use it.",
}
_LEFT_OUT = "Outside a step, a [define] value must be free of draws and use only what is known."


class Scopes:
    """Declares a model's inputs, and makes scopes of them."""

    def __init__(self, structure: Structure, graph: Graph) -> None:
        self._structure, self._graph, declare = structure, graph, graph.declare
        for name, dims in structure.arrays.items():
            declare(("parameter", name), dims)
        kinds = {"initial": ["state"], "define": ["define"], "covariates": ["clock", "next"]}
        for name, section in structure.kinds.items():
            for kind in ["sum"] if section in ("flows", "totals") else kinds.get(section, ()):
                declare((kind, name), structure.dims[name])
        for name in structure.sloped:
            declare(("clock", slope_name(name)), structure.dims[name])
        self.states = {name: graph.input("state", name) for name in structure.initial}

    def with_states(
        self, states: dict[str, Node], past: Past | None, clock: str = "clock"
    ) -> Scope:
        """Return the scope of the parameters, the clock and some states."""
        structure, graph = self._structure, self._graph
        values = {name: graph.input("parameter", name) for name in structure.parameters}
        values |= {name: graph.input(clock, name) for name in (*CLOCK, *structure.covariates)}
        barred = {
            x: _WHY_BARRED[kind] for x, kind in structure.kinds.items() if kind in _WHY_BARRED
        }
        values |= states
        return Scope(
            graph, values, barred, dims=structure.dims, past=past, continuous=structure.ode
        )

    def read(self, section: str, name: str, scope: Scope) -> Node:
        statement = self._structure.statements[section][name]
        return read_statement_value(statement, scope, self._structure.dims[name])

    def with_defines(self, scope: Scope, without: Container[str] = ()) -> Scope:
        """Add the [define] values that can be known outside a step."""
        scope = replace(scope.extended({}), barred=dict(scope.barred))
        for name in self._structure.define:
            if name in scope.values or name in without:
                continue
            try:
                scope.values[name] = self.read("define", name, replace(scope, no_draws=_LEFT_OUT))
            except ModelError:
                scope.barred[name] = OF_ONE_STEP if scope.barred[name] == OF_ONE_STEP else _LEFT_OUT
        return scope

    def at_row(
        self, past: AtRow, memory: Memory, step: Mapping[str, Node], used: list[Node]
    ) -> tuple[Scope, list[str]]:
        """Return the scope of a row, and the defined values that it computes afresh.

        `step` has their values in a step. A delayed count is summed over the row, unless it is
        among what the step has `used`.
        """
        within = {"t": self._graph.input("clock", T_WITHIN)}
        scope = replace(self.with_states(self.states, past), compared=within)
        in_step, without = memory.counts(*used), set[str]()
        for name in self._structure.define:
            if counts := memory.counts(step[name]):
                scope.barred[name] = OF_ONE_STEP
                without |= {name} if counts & in_step else set()
            elif memory.of_step(step[name]):
                scope.values[name] = self._graph.input("define", name)
        known, scope = {*scope.values}, self.with_defines(scope, without)
        fresh = [name for name in scope.values if name not in known]
        return replace(scope, no_draws="To observe a random value, name it under [totals]."), fresh
