"""A delay as weights on whole steps.

The first event is at a uniform time within its step, and the second is counted in whichever step
it falls: both ends are interval-censored. The chance of k steps is then a second difference of the
stop-loss transform, E max(delay - x, 0).
"""

import math
from bisect import bisect_left
from collections.abc import Callable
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
from epinfer.model.parse.structure import Delay, number

MOST_STEPS = 4_000
USUAL_CUT, RARE_CUT, MOST_CUT = 1e-4, 1e-3, 0.05
"""The share of a delay that may be left out: at half of its prior, at 99%, and at all."""


class DelayWeights:
    """One delay of a model, as nodes of its parameters."""

    def __init__(self, delay: Delay, scope: Scope, dt: float) -> None:
        self.delay, self._graph, self._dt = delay, scope.graph, dt
        self._entry, arguments = delay.call.part("delay"), delay.call.arguments
        self._longest = number(delay.call.part("longest")) if "longest" in arguments else None
        expression = Expression(self._entry, scope)
        stated = expression.distribution(expression.tree, expression.always)
        if stated is not None and not isinstance(stated, Continuous):
            raise self._entry.error(f"a delay is continuous, and {stated.family} is a count.")
        self._stated: Continuous | Node = stated or expression.value()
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

        if self._longest is None:
            steps = bisect_left(range(MOST_STEPS + 1), True, lo=1, key=enough)
        elif (steps := math.floor(self._longest / self._dt + 1e-6)) < 1:
            raise self._entry.error("longest must be at least one step, dt.")
        if steps > MOST_STEPS:
            raise self._entry.error(
                f"this delay can be longer than the limit of {MOST_STEPS:,} steps.",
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
