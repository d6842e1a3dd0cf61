"""A forecast's scenario: parameters that change after the last row."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from epinfer.counts.effects import alters
from epinfer.distributions.maths import RandomMaths
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError, listed, suggest
from epinfer.model import Parameters
from epinfer.model.graph import levels
from epinfer.model.graph.evaluation import evaluate, spread
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Graph, Node, inputs_of
from epinfer.model.graph.scope import Scope
from epinfer.model.model import with_delay_steps
from epinfer.model.parameters import check_replacement
from epinfer.model.parse.source import Entry, Source
from epinfer.model.parse.statements import read_overrides, read_statement
from epinfer.model.parse.syntax import as_date
from epinfer.model.parse.tables import inlined, is_table, plain, with_levels
from epinfer.series import Problem

TRIAL_DRAWS, TRIAL_CELLS = 200, 2_000_000


class Change(NamedTuple):
    """One new value."""

    label: str
    """As it was given: `rho`, or `rho[adult]`."""
    name: str
    where: np.ndarray
    """Which of the parameter's levels it is for."""
    value: Node
    """In the old values."""


class Scenario:
    """The changes of a scenario. One for some levels goes over one for all of them."""

    def __init__(self, problem: Problem, given: Mapping[str, Any]) -> None:
        self.problem, self._structure = problem, problem.model.structure
        self._graph = graph = Graph(self._structure.dimensions)
        dims = self._structure.dims
        old = {
            name: graph.input(*graph.declare(("parameter", name), dims[name]))
            for name in self._structure.parameters
        }
        self._scope, self._inputs = Scope(graph, old, dims=dims), dict[Any, Any]()
        self._given = cache(partial(Parameters, self._structure, problem.timeline.time_of))
        self.texts, self.tables = dict[str, str](), dict[str, Any]()
        """What a result records: each change in words, and the values of any table."""
        changes = [self._read(label, value) for label, value in given.items()]
        self.changes = sorted(changes, key=lambda x: (list(old).index(x.name), -x.where.sum()))

    def parameters(self, fitted: Columns, rng: np.random.Generator) -> np.ndarray:
        """Return rows of `Parameters.complete` after the changes."""
        parameters, values = self._completing(fitted, self.changes, self._new_values(fitted, rng))
        return parameters.complete(values, _count(fitted))

    def remembering(self, fitted: Columns) -> Problem:
        """Return the problem, with a longer memory if a changed delay reaches further back."""
        problem, sizes = self.problem, self._structure.dimensions
        if not (self.changes and self._structure.delays):
            return problem
        new = self._new_values(fitted, np.random.default_rng(0))
        parameters, values = self._completing(fitted, self.changes, new)
        before, after = problem.parameters.delay_steps(fitted), parameters.delay_steps(values)
        longer = {x: n for x, n in after.items() if n > max(before[x], sizes.size([x]))}
        if not longer:
            return problem
        model = with_delay_steps(problem.model, longer)
        parameters = Parameters(model.structure, problem.timeline.time_of)
        return replace(problem, model=model, parameters=parameters)

    def check_matters(self, future: Problem, fitted: Columns) -> None:
        """Refuse a change that cannot alter the forecast, which would pass for a finding."""
        if not self.changes:
            return
        passed = self.problem.grid.last_ticks[-1]
        largest = max(map(self._structure.size, self._structure.dims))
        draws = np.clip(TRIAL_CELLS // ((len(future.clock) - passed) * largest), 4, TRIAL_DRAWS)
        fitted = {name: x[np.arange(draws) * len(x) // draws] for name, x in fitted.items()}
        new = self._new_values(fitted, np.random.default_rng(0))

        def under(changes: Sequence[Change]) -> Columns:
            parameters, values = self._completing(fitted, changes, new)
            return parameters.by_name(values, int(draws))

        old, changed = under([]), under(self.changes)
        for change in self.changes:
            self._check_used(change.name)
            alone, others = under([change]), [x for x in self.changes if x is not change]
            if not (
                np.array_equal(alone[change.name], old[change.name])  # Restated.
                or alters(future, passed, old, alone)
                or alters(future, passed, under(others), changed)
            ):
                raise InputError(
                    f"Changing {change.label} cannot alter this forecast: from the last row to the "
                    "horizon, the model is the same with either value. A scenario leaves the "
                    "past as it was fitted."
                )

    def _read(self, label: str, value: Any) -> Change:
        structure, sizes = self._structure, self._structure.dimensions
        if (name := label.partition("[")[0]) not in (known := structure.parameters):
            raise InputError(f"The model has no parameter '{name}'. {suggest(name, known)}")
        check_replacement(known[name], value)
        entry, dims = Entry(Source(), ("scenario", label), value), structure.dims[name]
        selection = read_overrides([entry], dims, sizes)[0].levels if label != name else {}
        where = np.zeros(sizes.shape(dims), bool)
        where[tuple(selection.get(dim, slice(None)) for dim in dims)] = True
        listing = isinstance(value, Mapping | list | tuple) or np.ndim(value) > 0
        self.texts[label] = "a table" if listing else str(value)
        if listing or is_table(value):
            if selection or not dims:
                raise entry.error(f"{label} takes one value, and not a table or a list.")
            whole = inlined(
                replace(entry, value=with_levels(value, structure.written_by(name))), sizes
            )
            entry, self.tables[label] = replace(entry, value=whole), plain(whole)
        node = self._value(entry, dims)
        if extra := {*node.dims} - {*dims}:
            hint = "A scenario keeps each parameter's dimensions: give it by in the model."
            raise entry.error(f"{name} has no levels of {listed(sorted(extra))}.", hint)
        return Change(label, name, where, node)

    def _value(self, entry: Entry, dims: tuple[str, ...]) -> Node:
        graph, statement = self._graph, read_statement(entry, self._structure.dimensions)
        value = graph.constant(np.nan)
        if statement.numbers is not None:
            key = graph.declare(("table", statement.table), statement.by or ())
            value, self._inputs[key] = graph.input(*key), statement.numbers
        for selection, piece in statement.pieces:
            if date := as_date(piece):
                own = graph.constant(self.problem.timeline.time_of(date))
            else:
                own = Expression(piece, self._scope, dims).value()
            value = graph.where(levels.at(graph, selection), own, value)
        return value

    def _check_used(self, name: str) -> None:
        dynamics = self.problem.model.dynamics
        at_rows = (dynamics.roll, dynamics.emit, dynamics.row_defines)
        nodes = [*dynamics.in_step, *(node for program in at_rows for node in program.values())]
        used = [key[1] for key in inputs_of(nodes) if key[0] == "parameter"]
        if name not in self._given((name,)).sources(used):
            raise InputError(
                f"Changing {name} cannot alter a forecast: the model uses it only at its start or "
                "in a prior, if at all, and a forecast goes on from the last row."
            )

    def _new_values(self, fitted: Columns, rng: np.random.Generator) -> Columns:
        """Compute each change, by its label, at every level of its parameter."""
        n, nodes = _count(fitted), [change.value for change in self.changes]
        used = {key[1].partition("[")[0] for key in inputs_of(nodes) if key[0] == "parameter"}
        old = self.problem.parameters.by_name(fitted, n, used)
        inputs = self._inputs | {("parameter", name): x for name, x in old.items()}
        try:
            new = evaluate(nodes, inputs, RandomMaths(rng.spawn(1)[0], n))
        except ValueError as error:
            raise InputError(
                f"The scenario draws from an impossible distribution: {error}."
            ) from None
        return {
            change.label: spread(change.value, x, self._structure.dims[change.name])
            for change, x in zip(self.changes, new, strict=True)
        }

    def _completing(
        self, fitted: Columns, changes: Sequence[Change], new: Columns
    ) -> tuple[Parameters, Columns]:
        """Make changes in the model's order, so that what is computed from one changes with it."""
        parameters, supplied = self.problem.parameters, Columns()
        for label, name, where, _ in changes:
            (rest,) = parameters.by_name(fitted | supplied, _count(fitted), [name]).values()
            supplied[name] = np.where(where, new[label], rest)
            parameters = self._given(tuple(supplied))
        return parameters, fitted | supplied


def _count(fitted: Columns) -> int:
    return len(next(iter(fitted.values())))
