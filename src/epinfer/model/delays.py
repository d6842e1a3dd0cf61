"""A delay as weights on whole steps.

The first event is at a uniform time within its step, and the second is counted in whichever step
it falls: both ends are interval-censored. The chance of k steps is then a second difference of the
stop-loss transform, E max(delay - x, 0).
"""

import ast
import math
from bisect import bisect_left
from collections.abc import Callable, Container
from dataclasses import replace
from functools import reduce
from operator import and_

import numpy as np

from epinfer.distributions import Continuous
from epinfer.distributions.base import NON_NEGATIVE
from epinfer.errors import InputError
from epinfer.model.graph import levels
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Graph, Node
from epinfer.model.graph.scope import Scope
from epinfer.model.parse.settings import number
from epinfer.model.parse.structure import MOST_VALUES, Delay

MOST_STEPS = 4_000
USUAL_CUT, RARE_CUT, MOST_CUT = 1e-4, 1e-3, 0.05
"""The share of a delay that may be left out: at half of its prior, at 99%, and at all."""


class DelayWeights:
    """One delay of a model, as nodes of its parameters, of which `fitted` have priors."""

    def __init__(self, delay: Delay, scope: Scope, dt: float, fitted: Container[str]) -> None:
        self.delay, self._graph, self._dt = delay, scope.graph, dt
        self._entry, arguments = delay.call.part("delay"), delay.call.arguments
        cut = "longest" in arguments
        self._longest = number(delay.call.part("longest"), scope.dims) if cut else None
        expression = Expression(self._entry, scope)
        self._stated = _stated(expression, fitted)
        own = replace(scope, checks=[])
        if isinstance(self._stated, Node):
            own.ensure(self._entry, "the delay", NON_NEGATIVE, self._stated)
        else:
            Expression(self._entry, own).checked(self._stated, expression.always)
        self._possible = reduce(and_, (check.holds for check in own.checks), expression.always)

    def steps(self, sample: Callable[[Node], np.ndarray]) -> int:
        """Return the longest delay that matters, in steps. `sample` draws a node from the prior."""

        def enough(steps: int) -> bool:
            cut = sample(self._beyond(self._graph.constant(steps)))
            usual, rare = np.quantile(np.nan_to_num(cut), [0.5, 0.99], axis=0)
            return bool(np.max(usual) <= USUAL_CUT and np.max(rare) <= RARE_CUT)

        most = min(MOST_STEPS, MOST_VALUES // self._graph.dimensions.size(self.delay.dims))
        if self._longest is None:
            steps = bisect_left(range(most), True, lo=1, key=enough) if enough(most) else most + 1
        elif (steps := math.floor(self._longest / self._dt + 1e-6)) < 1:
            raise self._entry.error("longest must be at least one step, dt.")
        if steps > most:
            levels_too = ", for so many levels" * (most < MOST_STEPS)
            raise self._entry.error(
                f"this delay can be longer than the limit of {most:,} steps{levels_too}.",
                "Narrow its priors, cut it with longest=, or lengthen dt.",
            )
        return steps

    def arrays(self) -> dict[str, Node]:
        """Return `Delay.arrays`, once the delay's dimension has its steps. The weights sum to 1."""
        graph, dim = self._graph, self.delay.name
        loss = self._stop_loss((graph.position(dim) + 2) * self._dt, graph)
        earlier = levels.shift(loss, dim, self._stop_loss(graph.constant(self._dt), graph))
        beyond, first = (earlier - loss) / self._dt, self._beyond(graph.constant(0))
        later = graph.maximum(levels.shift(beyond, dim, first) - beyond, 0.0)
        now = graph.maximum(1 - first, 0.0)
        kept = now + levels.total(later, [dim])
        cut = 1 - kept if self._longest is None else graph.where(kept > 0, 0.0, 1.0)
        parts = now / kept, later / kept, graph.where(self._possible, cut, math.nan)
        return dict(zip(self.delay.arrays, parts, strict=True))

    def _beyond(self, steps: Node) -> Node:
        """Return the chance of more than so many steps."""
        near, far = (self._stop_loss(x * self._dt, self._graph) for x in (steps, steps + 1))
        return (near - far) / self._dt

    def _stop_loss(self, x: Node, graph: Graph) -> Node:
        if isinstance(self._stated, Node):
            return graph.maximum(self._stated - x, 0.0)
        try:
            return self._stated.stop_loss(x, graph)
        except InputError as error:
            raise self._entry.error(error.text) from None


def _stated(expression: Expression, fitted: Container[str]) -> Continuous | Node:
    """Return a delay's distribution, or its one length."""
    entry, always = expression.entry, expression.always
    match tree := expression.tree:
        case ast.Call(func=ast.Name(id="Fixed"), args=[length], keywords=[]):
            return expression.read(length, always)
        case ast.Name() if (name := expression.syntax.spelling(tree)) in fitted:
            raise entry.error(
                f"{name} is one fitted number, and its prior is not the spread of a delay.",
                f"Write the distribution inside delayed, or Fixed({name}) if all wait that long.",
            )
    if (stated := expression.distribution(tree, always)) is None:
        return expression.value()
    if not isinstance(stated, Continuous):
        raise entry.error(f"a delay is continuous, and {stated.family} is a count.")
    if stated.truncated:
        raise entry.error("a delay takes no lower= or upper=.", "To cut it, give delayed longest=.")
    return stated
