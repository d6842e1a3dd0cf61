"""One attempt of an embedded Runge-Kutta pair, with the control of its length, as a graph.

It integrates the flows, and moves the people by the results, so that nobody is lost and each
flow's count comes free.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import add

from epinfer.model.graph import levels
from epinfer.model.graph.nodes import Graph, Key, Node

RELATIVE, ABSOLUTE = 1e-6, 1e-12
"""The estimated error that an attempt may leave in the compartments, flows and totals."""
MOST_ATTEMPTS = 10_000
"""In one step."""
LENGTH, ATTEMPTS = ("solver", "length"), ("solver", "attempts")

# Tsitouras (2011), of order 5(4). The last row is the solution, at which the last rates are taken.
_STAGES = (
    (0.161,),
    (-0.008480655492356989, 0.335480655492357),
    (2.8971530571054935, -6.359448489975075, 4.3622954328695815),
    (5.325864828439257, -11.748883564062828, 7.4955393428898365, -0.09249506636175525),
    (
        *(5.86145544294642, -12.92096931784711, 8.159367898576159),
        *(-0.071584973281401, -0.028269050394068383),
    ),
    (
        *(0.09646076681806523, 0.01, 0.4798896504144996),
        *(1.379008574103742, -3.290069515436081, 2.324710524099774),
    ),
)
_ERROR = (
    *(-0.00178001105222577714, -0.0008164344596567469, 0.007880878010261995),
    *(-0.1447110071732629, 0.5823571654525552, -0.45808210592918697, 1 / 66),
)
_SAFETY, _STRETCH, _SHRINK, _GROW = 0.9, 1.05, 0.2, 10.0

Rates = Callable[[Node, Sequence[Node]], list[Node]]
"""Gives each flow's rate, after so long and so much of each flow."""


def integrate(rates: Rates, length: Node, size: int) -> tuple[list[Node], list[Node], list[Node]]:
    """Return for each of `size` flows its integral, the error of that, and its greater end rate."""
    zero = length.graph.constant(0)
    found = [rates(zero, [zero] * size)]
    for weights in _STAGES:
        moved = _combined(weights, found, length)
        found.append(rates(length * round(sum(weights), 14), moved))
    graph, ends = length.graph, zip(found[0], found[-1], strict=True)
    greater = [graph.maximum(graph.abs(a), graph.abs(b)) for a, b in ends]
    return moved, _combined(_ERROR, found, length), greater


def error_ratio(errors: Iterable[tuple[Node, Node]]) -> Node:
    """Return the mean square of some errors, each over what is allowed in a value of its size."""
    ratios = [error / (ABSOLUTE + RELATIVE * size) for error, size in errors]
    count = sum(x.graph.dimensions.size(x.dims) for x in ratios)
    return reduce(add, (levels.total(x * x, x.dims) for x in ratios)) * (1 / count)


def attempt_length(graph: Graph, left: Node) -> tuple[Node, Node]:
    """Cut a stretch of time into equal attempts. Return their length, and whether one is enough."""
    wanted = graph.input(*LENGTH)
    pieces = graph.where(wanted > 0, graph.floor(graph.frozen(left) / (_STRETCH * wanted)) + 1, 1.0)
    return left / pieces, pieces <= 1


def next_attempt(length: Node, ratio: Node, active: Node) -> dict[Key, Node]:
    """Return the solver's own values after an attempt with this `error_ratio`."""
    graph = length.graph
    wanted, attempts = graph.input(*LENGTH), graph.input(*ATTEMPTS)
    factor = graph.minimum(_SAFETY * graph.exp(-0.1 * graph.log(ratio)), _GROW)
    better = length * graph.where(factor > _SHRINK, factor, _SHRINK)  # A NaN shrinks it too.
    # An attempt that a stop cut short says nothing against a longer one.
    better = graph.where(factor < _GROW, better, graph.maximum(better, wanted))
    return {
        LENGTH: graph.where(active, better, wanted),
        ATTEMPTS: attempts + graph.where(active, 1.0, 0.0),
    }


def _combined(weights: Sequence[float], found: list[list[Node]], length: Node) -> list[Node]:
    return [
        length * reduce(add, (rate * weight for weight, rate in zip(weights, rates, strict=True)))
        for rates in zip(*found, strict=True)
    ]
