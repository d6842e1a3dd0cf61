"""Expressions with each draw replaced by its mean, as for large numbers of people."""

import math
from functools import reduce
from operator import add

from epinfer.distributions import Distribution
from epinfer.distributions.discrete import FractionalTrials
from epinfer.model.graph.nodes import DRAWS, Graph, Node, ancestry

_OF_PEOPLE = ("count", "history", "lag")
_SUMS = ("add", "subtract", "negative", "index")
_BOUNDS = ("minimum", "maximum", "rint", "floor")
"""These keep a draw in range or whole, and are taken to leave its mean alone."""


class Means:
    """Maps a node to its mean given the states. That is NaN where no formula gives it.

    In `counts` of people, rounding is dropped, as it comes to nothing among many.
    """

    def __init__(
        self, graph: Graph, compartments: list[str], given: dict[Node, Node], counts: bool = False
    ) -> None:
        self._graph, self._done, self._counts = graph, dict(given), counts
        self._people = {graph.input("state", name) for name in compartments}
        self._draws: dict[Node, frozenset[Node]] = dict.fromkeys(given, frozenset())

    def __call__(self, root: Node) -> Node:
        for node in ancestry([root], self._done):
            own = [node] if node.op in DRAWS else []
            self._draws[node] = frozenset(own).union(*(self._draws[x] for x in node.args))
            counted = node.op == "input" and node.payload[0] in _OF_PEOPLE
            if counted or not self._people.isdisjoint(node.args):
                self._people.add(node)
            self._done[node] = self._mean(node)
        return self._done[root]

    def _mean(self, node: Node) -> Node:
        graph = self._graph
        if node in graph.drawn_from:
            return graph.constant(self._of_distribution(graph.drawn_from[node]))
        of_people = node in self._people
        if node.op in ("rint", "floor") and (node.random or (self._counts and of_people)):
            return self._done[node.args[0]]
        if node.op in DRAWS:  # Part of a distribution's draw, whose mean is taken whole.
            return graph.constant(math.nan)
        at_means = graph.rebuilt(node, [self._done[x] for x in node.args])
        if not node.random or self._is_linear(node):
            return at_means
        if node.op == "exp" and (variance := self._variance(node.args[0])):
            return at_means * graph.exp(variance / 2)
        # As in 1 - exp(-noise * I / N), a count's chance is linear in its noise while it is small.
        return at_means if self._counts and of_people else graph.constant(math.nan)

    def _is_linear(self, node: Node) -> bool:
        """Test whether the mean of an operation is that operation on its arguments' means."""
        draws = [self._draws[x] for x in node.args]
        if node.op in ("multiply", "dot"):
            return draws[0].isdisjoint(draws[1])
        if node.op == "where":  # Its test may be the check that a count is whole.
            return not draws[0] or self._done[node.args[1]] is self._done[node.args[2]]
        return not draws[1] if node.op == "divide" else node.op in (*_SUMS, *_BOUNDS)

    def _variance(self, node: Node) -> Node | None:
        """Return the variance of a weighted sum of normal draws, or None for anything else."""
        graph, draws = self._graph, self._draws[node]
        for part in (x for x in ancestry([node]) if x.random):
            scaled = part.op in ("multiply", "divide") and self._is_linear(part)
            scaled &= sum(x.random for x in part.args) == 1
            if not scaled and part.op not in ("normal", *_SUMS):
                return None

        def at(one: Node | None) -> Node:
            return self(graph.copy(node, {x: graph.constant(float(x is one)) for x in draws}))

        slopes = [at(x) - at(None) for x in sorted(draws, key=lambda x: x.index)]
        return reduce(add, (x * x for x in slopes))

    def _of_distribution(self, drawn: Distribution) -> Node | float:
        drawn = drawn.whole if isinstance(drawn, FractionalTrials) else drawn
        x = {name: self(value) for name, value in drawn.arguments.items()}
        match drawn.family:
            case _ if "mean" in x:
                return x["mean"]
            case "Binomial":
                return x["n"] * x["p"]
            case "Beta" | "BetaBinomial":
                return x.get("n", 1.0) * (x["a"] / (x["a"] + x["b"]))
            case "Uniform":
                return (x["low"] + x["high"]) / 2
            case "Gamma":
                return x["shape"] * x["scale"] if "scale" in x else x["shape"] / x["rate"]
            case "LogNormal" | "Weibull" | "Exponential" | "HalfNormal":
                return self(drawn.stop_loss(0.0, self._graph))  # type: ignore[attr-defined]
        return math.nan
