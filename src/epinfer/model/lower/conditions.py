"""The `require` setting, as tests of a particle.

A condition holds at the start and after each step. One that uses the past may name values that
only a step knows, so it is tested as each step opens, and again at its end if that can be known.
"""

import ast
from collections.abc import Mapping
from dataclasses import replace

from epinfer.model.graph.expressions import Expression, is_nan
from epinfer.model.graph.nodes import Key, Node, inputs_of
from epinfer.model.graph.scope import Check, Scope
from epinfer.model.lower.memory import Memory
from epinfer.model.lower.status import Checks, Test
from epinfer.model.parse.source import Entry
from epinfer.model.parse.structure import CLOCK, Structure
from epinfer.model.parse.syntax import parse


class Conditions:
    """A model's conditions, given the scope of its step."""

    def __init__(self, structure: Structure, checks: Checks, step: Scope) -> None:
        self._clock, self._checks = (*CLOCK, *structure.covariates), checks
        self.plain: list[Entry] = []
        """Those that use nothing of the past."""
        self._remembering: list[tuple[Entry, Node]] = []
        for entry in structure.require:
            syntax = parse(entry)
            names = {syntax.spelling(x) for x in ast.walk(syntax.tree) if isinstance(x, ast.Name)}
            defined = inputs_of(step.values[name] for name in names & {*structure.define})
            if any(key[0] in ("walk", "history", "lag") for key in defined):
                self._remembering.append((entry, _read(entry, step)))
            else:
                self.plain.append(entry)

    def tests(self, scope: Scope) -> list[Test]:
        """Test the plain conditions in a scope."""
        return [test for entry in self.plain for test in self._tests(entry, _read(entry, scope))]

    def opening(self) -> list[Test]:
        """Test the others on the values that a step uses."""
        return [test for entry, value in self._remembering for test in self._tests(entry, value)]

    def closing(self, memory: Memory, outputs: Mapping[Key, Node]) -> list[Test]:
        """Test those of the others that can be known from a step's outputs."""
        tests = list[Test]()
        for entry, value in self._remembering:
            if not (value.random or memory.of_step(value)):
                graph = value.graph
                later = {graph.input(*key): node for key, node in outputs.items()}
                later |= {graph.input("clock", x): graph.input("next", x) for x in self._clock}
                tests += self._tests(entry, graph.copy(value, later))
        return tests

    def _tests(self, entry: Entry, value: Node) -> list[Test]:
        known = Check(entry, "this condition", "true or false", value, ~is_nan(value))
        return [*self._checks.tests([known]), self._checks.required(value)]


def _read(entry: Entry, scope: Scope) -> Node:
    scope = replace(scope, past=None, no_draws="A condition cannot be random.")
    return Expression(entry, scope).value()
