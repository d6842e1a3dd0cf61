"""One-step-ahead predictions: data drawn for each row, given only the rows before it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from epinfer.distributions.maths import ForgivingMaths
from epinfer.engine.filter.bootstrap import Filters, new_keys
from epinfer.engine.filter.loops import LOG_LIKELIHOOD, Predictive
from epinfer.engine.runner import chunks
from epinfer.model.graph.evaluation import evaluate
from epinfer.model.graph.nodes import inputs_of
from epinfer.model.lower.status import ALIVE, STATUS


class Predicted(NamedTuple):
    """One filter's predictions."""

    cells: np.ndarray
    """(columns, rows, particles). NaN where a cell is missing, or a particle broke `require`."""
    log_likelihoods: np.ndarray
    """Of each row's data, given the rows before."""


def predict(
    filters: Filters, thetas: np.ndarray, particles: int, size: int, rng: np.random.Generator
) -> Iterator[Predicted]:
    """Draw `size` predictions of each cell from each filter that reaches the end.

    They are drawn outside the kernel, so that they need no kernel of their own.
    """
    problem, carried = filters.problem, filters.kernel.layout.carried
    draws = [column.draw for column in problem.model.dynamics.columns.values()]
    wanted = [STATUS, *(key for key in inputs_of(draws) if key in carried)]
    places, rows = np.array([carried.index(key) for key in wanted]), problem.grid.data_rows
    keys, xp = new_keys(rng, len(thetas)), ForgivingMaths(rng, (len(rows), size))
    ticks, numbers = problem.grid.last_ticks[rows, None], np.arange(len(rows))[:, None]
    for part in chunks(len(thetas), filters.threads):
        batch = np.ascontiguousarray(thetas[part])
        records, totals = filters.blank_records(len(batch)), np.empty(len(batch))
        predictive = Predictive(places, np.empty((*records.shape[:2], len(wanted), size)))
        filters.run_whole(batch, particles, keys[part], records, totals, predictive)
        for job in np.flatnonzero(np.isfinite(totals)):
            inputs = problem.inputs_at(batch[job], ticks, numbers)
            inputs |= dict(zip(wanted, predictive.values[job, rows].swapaxes(0, 1), strict=True))
            alive = inputs[STATUS] == ALIVE
            cells = [np.where(alive, cell, np.nan) for cell in evaluate(draws, inputs, xp)]
            yield Predicted(np.array(cells), records[job, rows, LOG_LIKELIHOOD])
