"""Forward and reverse derivatives of expressions, against finite differences."""

import numpy as np
import pytest

from epinfer.model.graph import levels
from epinfer.model.graph.derivatives import adjoints, tangents
from epinfer.model.graph.dimensions import Dimensions
from epinfer.model.graph.evaluation import evaluate, spread
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Graph
from epinfer.model.graph.scope import Scope
from epinfer.model.parse.source import Entry, Source

DIMS = {"s": (), "x": ("age",), "y": ("age", "place"), "C": ("age", "age_column")}
TEXTS = [
    "s * x + y / x - s ** x + x ** 2.5 + y % 0.37",
    "exp(-x) * log(y) + sqrt(s + x) + sin(y) * cos(s) + abs(x - 1)",
    "min(x, y, 1) * max(s, x) + floor(y) * round(x)",
    "C @ (y / sum(y, place)) + (x @ C) * mean(x)",
    "y['b'] * x['c'] + sum(C, age) * C['a'] + y['a', 'south']",
    "log(x - 1) if x > 1 else sqrt(1 - x)",
    "sum(log(y - 1) * x if y > 1 else s / (y > 1) if s < 0 else y)",
    "sum(log(y - 9) * x) if s < 0 else sum(3 * s * (age >= 'b'))",
]
FORMULAS = [
    lambda g, v: g.gammaln(v["x"]) * g.log_ndtr(v["y"] - 1) + g.gammaincc(3 * v["x"], v["y"]),
    lambda g, v: g.expm1(v["x"]) * g.log1p(v["y"]) + g.logaddexp(v["s"] - v["s"] + v["x"], 0.0),
    lambda g, v: levels.shift(v["y"], "age", v["s"]) * v["x"],
    lambda g, v: levels.rename(v["y"], "age", "young") * g.position("young"),
]


@pytest.mark.parametrize("formula", [*TEXTS, *FORMULAS])
def test_derivatives_match_finite_differences(formula):
    dimensions = Dimensions({"age": "abc", "place": ["north", "south"]})
    dimensions.add("young", 2)
    graph, rng = Graph(dimensions), np.random.default_rng(1)
    nodes = {name: graph.input(*graph.declare(("v", name), dims)) for name, dims in DIMS.items()}
    moves = {name: graph.input(*graph.declare(("d", name), dims)) for name, dims in DIMS.items()}
    if callable(formula):
        value = formula(graph, nodes)
    else:
        value = Expression(Entry(Source(), ("f",), formula), Scope(graph, nodes, dims=DIMS)).value()
    total = levels.total(graph.sin(value), value.dims)
    inputs = {
        (kind, name): rng.uniform(0.3, 1.8, dimensions.shape(dims))
        for kind in "vd"
        for name, dims in DIMS.items()
    }

    def moved(by):
        at = {("v", name): inputs["v", name] + by * inputs["d", name] for name in DIMS}
        return evaluate([total], at)[0]

    expected = (moved(1e-6) - moved(-1e-6)) / 2e-6
    forward = tangents([total], {nodes[name]: moves[name] for name in DIMS})
    assert evaluate(forward, inputs)[0] == pytest.approx(expected, rel=1e-6)
    slopes = adjoints([(total, graph.constant(1))], {*nodes.values()})
    reverse = sum(
        np.sum(spread(slope, evaluate([slope], inputs)[0], x.dims) * inputs["d", x.payload[1]])
        for x, slope in slopes.items()
    )
    assert reverse == pytest.approx(expected, rel=1e-6)
