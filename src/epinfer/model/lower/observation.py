"""The [observe] section: each column's density and draw, and the memory that they need."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from epinfer.distributions import Distribution
from epinfer.model.graph.expressions import Expression, choose, is_false, is_nan, is_true
from epinfer.model.graph.nodes import Key, Node, inputs_of
from epinfer.model.graph.scope import Scope
from epinfer.model.parse.source import Entry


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


class Observation:
    """Reads the observed columns, and notes the lags and running sums that they use."""

    def __init__(self, entries: dict[str, Entry], scope: Scope, summed: list[str]) -> None:
        self._scope, self._graph, self._summed = scope, scope.graph, summed
        self._longest_lag: dict[str, int] = {}
        self._held: dict[Key, Node] = {}
        self.columns = {name: self._column(entry) for name, entry in entries.items()}
        self.lagged = bool(self._longest_lag)

    def roll(self) -> dict[Key, Node]:
        """Return the program that moves the lags and sums on to a new row.

        The clock still shows the row before.
        """
        graph = self._graph
        outputs: dict[Key, Node] = {("sum", name): graph.constant(0) for name in self._summed}
        for key, so_far in self._held.items():
            outputs[key] = graph.where(graph.input("carry", key[1]) > 0, so_far, 0.0)
        for name, longest in self._longest_lag.items():
            for n in range(1, longest + 1):
                earlier = self._earlier(name, n - 1)
                outputs["lag", name, n] = graph.where(graph.input("follows") > 0, earlier, 0.0)
        return outputs

    def _column(self, entry: Entry) -> Column:
        graph = self._graph
        sums = {name: self._seen_by(entry.name, name, 0) for name in self._summed}
        lag = partial(self._seen_by, entry.name)
        scope = replace(self._scope.extended(sums), lag=lag, checks=[])
        datum = graph.input("datum", entry.name)
        expression, wanted = Expression(entry, scope), ~is_nan(datum)
        families: list[Distribution] = []
        mixed = _branches(expression, expression.tree, expression.always, families)
        for check in scope.checks:
            self._scope.check(check._replace(holds=check.holds | ~wanted))
        if len({family.discrete for family in families}) > 1:
            raise entry.error("one column cannot be both a count and a continuous value.")
        density = graph.where(wanted, mixed(lambda family: family.log_density(datum, graph)), 0.0)
        draw = graph.where(wanted, mixed(lambda family: family.draw(graph)), math.nan)
        counts_interval = any(key[0] == "held" for key in inputs_of([draw]))
        names = tuple(family.family for family in families)
        return Column(entry, wanted, density, draw, names, families[0].discrete, counts_interval)

    def _seen_by(self, column: str, name: str, lag: int) -> Node:
        """Return a value `lag` intervals ago.

        A count includes what the column holds over from gaps.
        """
        if lag:
            self._longest_lag[name] = max(lag, self._longest_lag.get(name, 0))
        value = self._earlier(name, lag)
        if name in self._summed:
            key = "held", column, name, lag
            value = self._held[key] = self._graph.input(*key) + value
        return value

    def _earlier(self, name: str, lag: int) -> Node:
        if lag:
            return self._graph.input("lag", name, lag)
        return self._graph.input("sum", name) if name in self._summed else self._scope.values[name]


Mixed = Callable[[Callable[[Distribution], Node]], Node]
"""Applies a function to whichever distribution the conditions around it choose."""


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
