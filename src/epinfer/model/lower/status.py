"""A particle's status, from the run-time checks that reading a model leaves."""

import math
from collections.abc import Iterable

from epinfer.model.graph import levels
from epinfer.model.graph.dimensions import Dims
from epinfer.model.graph.expressions import is_false
from epinfer.model.graph.nodes import Graph, Key, Node
from epinfer.model.graph.scope import Check

LOG_WEIGHT, STATUS, CULPRIT = ("log_weight",), ("status",), ("culprit",)
UNSOLVED, ACCEPTED = ("unsolved",), ("solver", "accepted")
"""Whether an ODE's solver has more of a step to do, and whether its last attempt moved it on."""
ALIVE, LOST, DEAD = 0, -1, -2
"""A particle's status. LOST broke `require` in this row; DEAD had no weight before it. A positive
status is the number of a failed check, and `culprit` is then the value at fault."""

Test = tuple[Node, Node | int, Node]
"""What must hold, and the status and culprit if it does not."""


class Checks:
    """A model's checks, with a number for each level of each."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._last = graph, 0
        self._numbered: list[tuple[int, Dims, Check]] = []

    def failed(self, status: int) -> Check:
        """Return the check that a status stands for, with its level named."""
        first, dims, check = next(x for x in reversed(self._numbered) if x[0] <= status)
        level = self._graph.dimensions.names("", dims)[status - first][1:-1]
        return check._replace(subject=f"{check.subject}, for {level},") if dims else check

    def tests(self, checks: Iterable[Check]) -> list[Test]:
        """Number some checks. Those with the same dimensions become one test, of all levels."""
        groups: dict[object, list[Test]] = {}
        for check in checks:
            dims = self._graph.dimensions.ordered({*check.holds.dims, *check.value.dims})
            self._numbered.append((self._last + 1, dims, check))
            groups.setdefault(dims or self._last, []).append(
                (check.holds, self._last + 1, check.value)
            )
            self._last += self._graph.dimensions.size(dims)
        return [
            self._of_all(x, dims) if isinstance(dims, tuple) else x[0] for dims, x in groups.items()
        ]

    def required(self, value: Node) -> Test:
        """Return the test of a condition, which must hold at every level."""
        return ~levels.anywhere(is_false(value), value.dims), LOST, self._graph.constant(0)

    def status(self, tests: list[Test]) -> dict[Key, Node]:
        """Return the status after these tests, of which the first to fail decides."""
        graph, old = self._graph, self._graph.input(*STATUS)
        status, culprit = self._first(tests, ALIVE)
        return {STATUS: graph.where(graph.equal(old, ALIVE), status, old), CULPRIT: culprit}

    def _first(self, tests: list[Test], otherwise: float) -> tuple[Node, Node]:
        graph = self._graph
        status, culprit = graph.constant(otherwise), graph.constant(0)
        for holds, code, value in reversed(tests):
            status, culprit = graph.where(holds, status, code), graph.where(holds, culprit, value)
        return status, culprit

    def _of_all(self, tests: list[Test], dims: Dims) -> Test:
        graph, place = self._graph, self._graph.constant(0)
        for dim in dims:
            place = place * graph.dimensions.size([dim]) + graph.position(dim)
        status, culprit = self._first(tests, math.inf)
        first = graph.least(status := status + place, status, dims)
        return graph.equal(first, 0), first, graph.least(status, culprit, dims)
