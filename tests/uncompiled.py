"""Running a model without compiling it: its graphs by NumPy, or its kernel's source by Python."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import epinfer as ei
from epinfer.distributions.maths import NUMPY, ArrayMaths, ForgivingMaths
from epinfer.engine.compile.codegen import KernelWriter
from epinfer.engine.simd.lanes import STRIDE
from epinfer.engine.simd.vectors import GROUP
from epinfer.model.graph.evaluation import evaluate, spread
from epinfer.model.graph.nodes import FUNCTIONS
from epinfer.series import prepare

NUDGE = 0.7
"""Every standard normal in a run without chance, so that a random walk's moves can be seen."""


class Typical(ArrayMaths):
    """Draws without chance: a count is its mean."""

    def __init__(self, shape=()):
        super().__init__()
        self.binomial = lambda n, p: n * p + np.zeros(shape)
        self.poisson = self.gamma = partial(np.add, np.zeros(shape))
        self.normal, self.uniform = (partial(np.full, shape, x) for x in (NUDGE, 0.5))

    def by_level(self, shape):
        return Typical(shape)


def design(model, times, covariates=None, **reading):
    """A model lined up with a table of zeros."""
    first = "t" if isinstance(times[0], int | float) else "date"
    table = pd.DataFrame({first: times} | dict.fromkeys(model.dynamics.columns, 0))
    return prepare(model, ei.read_counts(table, covariates=covariates, **reading))


def by_graph(problem, runs=None, weighing=False):
    """Each row's values, by key. With `runs`, that many random runs; otherwise the typical one."""
    dynamics, grid, graph = problem.model.dynamics, problem.grid, problem.model.dynamics.graph
    start, roll, step = dynamics.start, dynamics.roll, dynamics.step | dynamics.step_defines
    observe = (dynamics.weigh if weighing else dynamics.emit) | dynamics.row_defines
    values = {key: np.zeros(graph.dimensions.shape(graph.dims(key))) for key in start | roll}
    values |= {key: np.zeros(graph.dimensions.shape(graph.dims(key))) for key in step | observe}
    fixed = problem.parameters.complete({}, 1)[0]
    shared = {("parameter", x): v for x, v in zip(problem.parameters.names, fixed, strict=True)}
    cells = [("follows",), *((kind, x) for kind in ("datum", "carry") for x in problem.columns)]
    rng, rows = np.random.default_rng(0), []

    def run(program, tick):
        for kind, line in ("clock", tick), ("next", min(tick + 1, len(problem.clock) - 1)):
            shared.update(
                zip(((kind, x) for x in dynamics.clock), problem.clock[line], strict=True)
            )
        xp = ForgivingMaths(rng, runs) if runs else Typical()
        found = evaluate([*program.values()], shared | values, xp)
        for (key, node), value in zip(program.items(), found, strict=True):
            values[key] = spread(node, value, graph.dims(key))

    for row, first, steps in zip(problem.row_table(), grid.first_ticks, grid.steps, strict=True):
        shared.update(zip(cells, row, strict=True))
        run(start if first == 1 else {}, 0)
        run(roll, first - 1)
        for tick in range(first, first + steps):
            run(step, tick)
        run(observe, first + steps)
        rows.append({x: cell for key in values for x, cell in _elements(graph, key, values[key])})
    return [rows[row] for row in grid.data_rows]


def _elements(graph, key, value):
    flat = value.reshape(*value.shape[: value.ndim - len(graph.dims(key))], -1)
    return zip(graph.elements(key), np.moveaxis(flat, -1, 0), strict=True)


def course(model, times, runs=None, **options):
    """Each recorded value by name, with a line for each row."""
    problem = design(model, times, **options)
    rows, keys = by_graph(problem, runs), [*problem.model.dynamics.recordable, ("status",)]
    return {key[-1]: np.array(np.broadcast_arrays(*(row[key] for row in rows))) for key in keys}


def by_source(problem, lay_out):
    """Each row's values in the typical run, from a kernel's source with one lane to a group."""
    layout, grid, rows = lay_out(problem.model.dynamics), problem.grid, []
    written, names = KernelWriter(problem.model.dynamics, layout), _stand_ins()
    exec(written.source[written.source.index("def advance") :], names)
    w, theta = np.full(written.rows * STRIDE, np.nan), problem.parameters.complete({}, 1)[0]
    w[[layout.offsets[key] for key in layout.carried]] = 0
    w[[layout.offsets[key] for key in layout.lane_parameters]] = theta[
        : len(layout.lane_parameters)
    ]
    for row, first, steps in zip(problem.row_table(), grid.first_ticks, grid.steps, strict=True):
        with np.errstate(all="ignore"):
            names["advance"](w, 1, theta, row, problem.clock.ravel(), first, steps)
        rows.append({key: w[offset] for key, offset in layout.offsets.items()})
    return [rows[row] for row in grid.data_rows]


def _stand_ins():
    def sampler(value):
        return lambda w, _, out, a, b: w.put(out, value(w, a, b))

    names = {name: getattr(NUMPY, name) for name in {*FUNCTIONS, "power"} if hasattr(np, name)}
    return names | {
        "inf": np.inf,
        "nan": np.nan,
        "float": np.float64,
        "absolute": np.abs,
        "gammaln": special.gammaln,
        "where": lambda test, a, b: np.float64(a if test else b),
        "zeros_like": lambda _: np.float64(0),
        "marks": int,
        "to_bits": float,
        "groups": lambda w, _: w[::GROUP],
        "padded": lambda _: GROUP,
        "fill": sampler(lambda w, a, b: a),
        "binomial": sampler(lambda w, a, b: w[a] * w[b]),
        "poisson": sampler(lambda w, a, b: w[a]),
        "gamma": sampler(lambda w, a, b: w[a]),
        "normal": sampler(lambda w, a, b: NUDGE),
        "uniform": sampler(lambda w, a, b: 0.5),
    }
