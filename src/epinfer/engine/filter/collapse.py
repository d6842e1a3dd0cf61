"""Explaining a likelihood of zero: where the filter ran out of particles, and why."""

import numpy as np

from epinfer.distributions.maths import ForgivingMaths
from epinfer.engine.filter.advice import steadier_filter
from epinfer.engine.filter.bootstrap import Filters
from epinfer.model.graph.evaluation import evaluate
from epinfer.model.lower.status import ALIVE, STATUS


def explain_collapse(filters: Filters, theta: np.ndarray, particles: int, key: np.uint64) -> str:
    """Run a filter that gave -inf again, and describe the row at which it ended."""
    problem, (rows, _, last) = filters.problem, filters.replay(theta, particles, key)
    data_row = int(np.searchsorted(problem.grid.data_rows, rows - 1))
    when, alive = problem.describe_row(data_row), np.flatnonzero(last[STATUS] == ALIVE)
    if not len(alive):
        return f"The likelihood is zero: by {when}, every particle had broken a require condition."
    inputs = problem.inputs_at(theta, problem.grid.last_ticks[rows - 1], data_row)
    inputs |= {name: values[alive] for name, values in last.items()}
    return (
        f"The likelihood is zero: at {when}, no particle could give "
        f"{_impossible(filters, inputs, len(alive))}. Check that row and the parameters; if it is "
        f"only unlikely, use {steadier_filter(problem.model)}."
    )


def _impossible(filters: Filters, inputs: dict, n: int) -> str:
    """Name the cells that no particle could give; if each can be given alone, all of them."""
    xp = ForgivingMaths(np.random.default_rng(0), n)
    cells, impossible = [], []
    for name, column in filters.problem.model.dynamics.columns.items():
        if not np.isnan(datum := inputs["datum", name]):
            density, draws = evaluate([column.log_density, column.draw], inputs, xp)
            predicted = f"{np.nanmin(draws):.10g} to {np.nanmax(draws):.10g}"
            cells.append(f"{name} = {datum:.10g} (they predict {predicted})")
            impossible += cells[-1:] if np.all(density == -np.inf) else []
    return " or ".join(impossible) or " together with ".join(cells)
