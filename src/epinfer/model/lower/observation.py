"""The [observe] section: each column's density and draw, and the sums that they need."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from epinfer.distributions import Distribution
from epinfer.distributions.base import FINITE
from epinfer.model.graph import levels
from epinfer.model.graph.dimensions import WEEKDAY, Dims, Selection
from epinfer.model.graph.expressions import Expression, choose, is_false, is_nan, is_true
from epinfer.model.graph.nodes import Key, Node, Sampling, ancestry
from epinfer.model.graph.scope import Check, Scope
from epinfer.model.lower.recalling import AtRow
from epinfer.model.lower.status import ALIVE, LOG_WEIGHT, STATUS, Checks
from epinfer.model.parse.source import Entry
from epinfer.model.parse.statements import Statement
from epinfer.model.parse.structure import Structure


@dataclass(frozen=True)
class Column:
    """How one column of data arises. Where its cell is missing, `wanted` is false."""

    entry: Entry
    wanted: Node
    log_density: Node
    draw: Node
    families: tuple[str, ...]
    discrete: bool
    counts_interval: bool
    """Whether it depends on a flow or a total, and so on how long its row lasts."""
    mixes_levels: bool
    """Whether one level's cell counts events in another, so that they cannot have other gaps."""

    def at(self, selection: Selection) -> "Column":
        """Return the column of one level."""
        wanted, density, draw = (
            levels.select(x, selection) for x in (self.wanted, self.log_density, self.draw)
        )
        return replace(self, wanted=wanted, log_density=density, draw=draw)


class Observation:
    """Reads the observed columns, and notes the counts that each holds over from a gap."""

    def __init__(self, structure: Structure, scope: Scope, past: AtRow) -> None:
        self._scope, self._graph, self._past = scope, scope.graph, past
        self._summed = [*structure.flows, *structure.totals]
        inputs = (node for node in ancestry(scope.values.values()) if node.op == "input")
        self._counted = [node for node in inputs if past.is_sum(node.payload)]
        """The counts that defined values use."""
        self._held: dict[Key, Node] = {}
        self.arrays = {
            name: self._column(statement, tuple(structure.observed.dims.get(name, ())))
            for name, statement in structure.statements["observe"].items()
        }
        """The entries of [observe], each with all its levels."""

    def size(self) -> int:
        """Count the values that the columns hold over from gaps."""
        used = ancestry(column.draw for column in self.arrays.values())
        held = (node for node in used if node.op == "input" and node.payload in self._held)
        return sum(self._graph.dimensions.size(node.dims) for node in held)

    def roll(self) -> dict[Key, Node]:
        """Return the program that carries counts over a gap, into a new row."""
        graph = self._graph
        return {
            key: graph.where(graph.input("carry", key[1]) > 0, so_far, 0.0)
            for key, so_far in self._held.items()
        }

    def weigh(self, numbering: Checks) -> dict[Key, Node]:
        """Return the program that weighs a particle against a row."""
        checks, log_weight = list(self._scope.checks), self._graph.input(*LOG_WEIGHT)
        for name, column in self.arrays.items():
            density = column.log_density
            wording = "finite (does its distribution have no spread, or a pole at this value?)"
            subject = f"the log density of {name}"
            checks.append(Check(column.entry, subject, wording, density, density < math.inf))
            log_weight = log_weight + levels.total(density, density.dims)
        outputs = numbering.status(numbering.tests(checks))
        alive = self._graph.equal(outputs[STATUS], ALIVE)
        return outputs | {LOG_WEIGHT: self._graph.where(alive, log_weight, -math.inf)}

    def emit(self, numbering: Checks) -> dict[Key, Node]:
        """Return the program that draws a row."""
        checks = list(self._scope.checks)
        for name, column in self.arrays.items():
            holds = FINITE.test(self._graph, column.draw) | ~column.wanted
            checks.append(Check(column.entry, f"a draw of {name}", "finite", column.draw, holds))
        outputs = numbering.status(numbering.tests(checks))
        alive = self._graph.equal(outputs[STATUS], ALIVE)
        for name, column in self.arrays.items():
            outputs["drawn", name] = self._graph.where(alive, column.draw, math.nan)
        return outputs | {LOG_WEIGHT: self._graph.where(alive, 0.0, -math.inf)}

    def _column(self, statement: Statement, dims: Dims) -> Column:
        graph, entry = self._graph, statement.entry
        for kind in ("datum", "carry", "drawn"):
            graph.declare((kind, entry.name), dims)
        seen = partial(self._seen_by, entry.name)
        sums = {name: seen(("sum", name)) for name in self._summed}
        held = {node: seen(node.payload) for node in self._counted}
        sums |= {name: graph.copy(x, held) for name, x in self._scope.values.items() if held}
        scope = replace(self._scope.extended(sums), past=self._past.with_counts(seen), checks=[])
        datum = graph.input("datum", entry.name)
        wanted, families = ~is_nan(datum), list[Distribution]()
        mixed = _pieces(statement, scope, dims, families)
        for check in scope.checks:
            self._scope.check(check._replace(holds=check.holds | ~wanted))
        if len({family.discrete for family in families}) > 1:
            raise entry.error("one column cannot be both a count and a continuous value.")
        density = graph.where(wanted, mixed(lambda family: family.log_density(datum, graph)), 0.0)
        draw = graph.where(
            wanted, mixed(lambda family: family.draw(Sampling(graph, dims))), math.nan
        )
        names, counting = tuple(family.family for family in families), _counting(draw, dims)
        return Column(entry, wanted, density, draw, names, families[0].discrete, *counting)

    def _seen_by(self, column: str, count: Key) -> Node:
        """Return a count of one interval, with what a column holds over from gaps."""
        graph = self._graph
        dims = {*graph.dims(count), *graph.dims(("carry", column))}
        key = graph.declare(("held", column, *count), dims)
        self._held[key] = graph.input(*key) + graph.input(*count)
        return self._held[key]


def _counting(draw: Node, dims: Dims) -> tuple[bool, bool]:
    """Test whether a column counts events, and whether it counts those of its other levels."""
    counts, mixes = set[Node](), False
    for node in ancestry([draw]):
        if (node.op == "input" and node.payload[0] == "held") or counts.intersection(node.args):
            counts.add(node)
            crossed = [move[0] for move in node.payload] if node.op == "index" else node.payload
            mixes |= node.op in ("index", "dot") and not {*dims}.isdisjoint(crossed)
    return bool(counts), mixes


Mixed = Callable[[Callable[[Distribution], Node]], Node]
"""Applies a function to whichever distribution the conditions around it choose."""


def _pieces(statement: Statement, scope: Scope, dims: Dims, found: list[Distribution]) -> Mixed:
    graph, parts = scope.graph, []
    if statement.numbers is not None:
        raise statement.entry.error("an observed column must be a distribution at every level.")
    if WEEKDAY in (statement.by or ()):
        raise statement.entry.error("a column cannot be by weekday.", "Give that to a parameter.")
    for selection, entry in statement.pieces:
        expression, here = Expression(entry, scope, dims), levels.at(graph, selection)
        parts.append((here, _branches(expression, expression.tree, here, found)))

    def mixed(function: Callable[[Distribution], Node]) -> Node:
        value = graph.constant(math.nan)
        for here, part in parts:
            value = graph.where(here, part(function), value)
        return value

    return mixed


def _branches(
    expression: Expression, tree: ast.expr, chosen: Node, found: list[Distribution]
) -> Mixed:
    if isinstance(tree, ast.IfExp):
        test = expression.read(tree.test, chosen)
        yes = _branches(expression, tree.body, chosen & is_true(test), found)
        no = _branches(expression, tree.orelse, chosen & is_false(test), found)
        return lambda function: choose(test, yes(function), no(function))
    if (family := expression.distribution(tree, chosen)) is None:
        expression.read(tree, chosen)  # Names a misspelt family.
        raise expression.entry.error(
            "an observed column must be a distribution.",
            "For example Poisson(x), or Binomial(x, 1) if every one of x is counted.",
        )
    found.append(expression.checked(family, chosen))
    return lambda function: function(family)
