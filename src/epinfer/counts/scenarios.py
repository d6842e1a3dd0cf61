"""A forecast's scenario: parameters that change after the last row."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from epinfer.distributions.maths import NUMPY, RandomMaths
from epinfer.errors import InputError, suggest
from epinfer.model import Parameters
from epinfer.model.graph.evaluation import evaluate
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import DRAWS, Graph, Key, Node, ancestry, inputs_of
from epinfer.model.graph.scope import Scope
from epinfer.model.parameters import check_replacement
from epinfer.model.parse.source import Entry, Source
from epinfer.model.parse.syntax import as_date
from epinfer.series import Problem

TRIAL_DRAWS, TRIAL_CELLS = 200, 200_000


class Scenario:
    """The changes of a scenario, with each new value as a graph in the old values."""

    def __init__(self, problem: Problem, given: Mapping[str, Any]) -> None:
        names, graph = problem.parameters.names, Graph()
        scope = Scope(graph, {name: graph.input("parameter", name) for name in names})
        self.problem, self.changes = problem, dict[str, Node]()
        for name, value in given.items():
            if name not in names:
                raise InputError(f"The model has no parameter '{name}'. {suggest(name, names)}")
            check_replacement(problem.model.structure.parameters[name], value)
            entry = Entry(Source(), ("scenario", name), value)
            date = as_date(entry)
            time = None if date is None else graph.constant(problem.timeline.time_of(date))
            self.changes[name] = time or Expression(entry, scope).value()

    def parameters(self, fitted: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Return rows of `Parameters.complete` after the change."""
        return self._completed(fitted, self._new_values(fitted, rng))

    def check_matters(self, future: Problem, posterior: Mapping[str, np.ndarray]) -> None:
        """Refuse a change that cannot alter the forecast, which would pass for a finding."""
        passed, names = self.problem.grid.last_ticks[-1], self.problem.parameters.names
        draws = int(np.clip(TRIAL_CELLS // (len(future.clock) - passed), 8, TRIAL_DRAWS))
        fitted = {
            name: np.resize(posterior[name], draws) for name in self.problem.parameters.prior.names
        }
        new = self._new_values(fitted, np.random.default_rng(0))
        old, changed = self._completed(fitted, {}), self._completed(fitted, new)
        for name in new:
            self._check_used(name)
            alone = self._completed(fitted, {name: new[name]})
            others = self._completed(fitted, {k: x for k, x in new.items() if k != name})
            restated = np.array_equal(alone[:, names.index(name)], old[:, names.index(name)])
            if not (
                restated
                or _alters(future, passed, old, alone)
                or _alters(future, passed, others, changed)
            ):
                raise InputError(
                    f"Changing {name} cannot alter this forecast: from the last row to the "
                    "horizon, the model is the same with either value. A scenario leaves the "
                    "past as it was fitted."
                )

    def _check_used(self, name: str) -> None:
        problem = self.problem
        dynamics = problem.model.dynamics
        programs = dynamics.roll, dynamics.step, dynamics.emit, dynamics.row_defines
        used = [key[1] for p in programs for key in inputs_of(p.values()) if key[0] == "parameter"]
        parameters = Parameters(problem.model.structure, problem.timeline.time_of, [name])
        if name not in parameters.sources(used):
            raise InputError(
                f"Changing {name} cannot alter a forecast: the model uses it only at its start, if "
                "at all, and a forecast goes on from the last row."
            )

    def _new_values(
        self, fitted: dict[str, np.ndarray], rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        old, names = self._completed(fitted, {}), self.problem.parameters.names
        inputs = {("parameter", name): x for name, x in zip(names, old.T, strict=True)}
        try:
            new = evaluate(
                list(self.changes.values()), inputs, RandomMaths(rng.spawn(1)[0], len(old))
            )
        except ValueError as error:
            raise InputError(
                f"The scenario draws from an impossible distribution: {error}."
            ) from None
        return dict(zip(self.changes, new, strict=True))

    def _completed(self, fitted: dict[str, np.ndarray], new: dict[str, np.ndarray]) -> np.ndarray:
        """Complete the parameters, so that those computed from a changed one change with it."""
        changed = Parameters(self.problem.model.structure, self.problem.timeline.time_of, new)
        return changed.complete(fitted | new, len(next(iter(fitted.values()))))


def _alters(future: Problem, passed: int, old: np.ndarray, new: np.ndarray) -> bool:
    """Test whether any step or row after the tick `passed` tells two sets of parameters apart."""
    dynamics, ends = future.model.dynamics, future.grid.last_ticks[future.grid.last_ticks > passed]
    steps = np.setdiff1d(np.arange(passed + 1, ends[-1]), ends)
    for programs, ticks in (
        ([dynamics.step], steps),
        ([dynamics.roll, dynamics.emit, dynamics.row_defines], ends),
    ):
        inputs: dict[Key, np.ndarray] = {
            ("parameter", name): np.stack([old[:, j], new[:, j]])[..., None]
            for j, name in enumerate(future.parameters.names)
        }
        for kind, rows in (("clock", ticks), ("next", np.minimum(ticks + 1, ends[-1]))):
            inputs |= {
                (kind, name): np.stack([x, x])[:, None]
                for name, x in zip(dynamics.clock, future.clock[rows].T, strict=True)
            }
        roots = [
            node
            for program in programs
            for key, node in program.items()
            if key[0] not in ("culprit", "status", "log_weight")
        ]
        if _differ(roots, inputs):
            return True
    return False


def _differ(roots: Iterable[Node], inputs: Mapping[Key, np.ndarray]) -> bool:
    """Test whether the roots can differ between the two sides of each input's first axis.

    What rests on states or draws is unknown, and differs wherever anything that it uses does.
    """
    known: dict[Node, np.ndarray] = {}
    differs: dict[Node, Any] = {}
    for node in ancestry(roots):
        if node.constant:
            known[node] = np.full((2, 1, 1), node.payload)
        elif node.op == "input" and node.payload in inputs:
            known[node] = inputs[node.payload]
        elif node.op not in {*DRAWS, "input"} and all(arg in known for arg in node.args):
            with np.errstate(all="ignore"):
                known[node] = getattr(NUMPY, node.op)(*(known[arg] for arg in node.args))
        if node in known:
            before, after = known[node]
            differs[node] = (before != after) & ~(np.isnan(before) & np.isnan(after))
        else:
            differs[node] = _passed_on(node, known, differs)
    return any(np.any(differs[root]) for root in roots)


def _passed_on(node: Node, known: Mapping[Node, np.ndarray], differs: Mapping[Node, Any]) -> Any:
    """Pass on the differences in a node's arguments, unless unchosen or multiplied by zero."""
    if node.op == "where" and node.args[0] in known:
        test, yes, no = node.args
        return differs[test] | np.where(known[test][0], differs[yes], differs[no])
    found = reduce(or_, (differs[arg] for arg in node.args), np.False_)
    for arg in node.args if node.op == "multiply" else ():
        found = found & (known[arg] != 0).any(axis=0) if arg in known else found
    return found
