"""One-step-ahead predictions: data drawn for each row, given only the rows before it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from epinfer.distributions.maths import ForgivingMaths
from epinfer.engine.filter.bootstrap import Filters, new_keys
from epinfer.engine.filter.loops import LOG_LIKELIHOOD, Sample
from epinfer.model.graph.nodes import Key, Value, evaluate, inputs_of
from epinfer.model.lower.dynamics import ALIVE, STATUS
from epinfer.series import Problem


class Predicted(NamedTuple):
    """What one filter expected."""

    cells: np.ndarray
    """(columns, rows, particles). NaN where a cell is missing, or a particle broke `require`."""
    log_likelihoods: np.ndarray
    """Of each row's data, given the rows before."""


def predict(
    filters: Filters, thetas: np.ndarray, particles: int, size: int, rng: np.random.Generator
) -> Iterator[Predicted]:
    """`size` predictions of each cell under each row of parameters whose filter reaches the end.

    They are drawn outside the kernel, so that they need no kernel of their own.
    """
    problem, carried = filters.problem, filters.kernel.layout.carried
    draws = [column.draw for column in problem.model.dynamics.columns.values()]
    wanted = [STATUS, *(key for key in inputs_of(draws) if key in carried)]
    places, rows = np.array([carried.index(key) for key in wanted]), problem.grid.data_rows
    keys, xp = new_keys(rng, len(thetas)), ForgivingMaths(rng, (len(rows), size))
    for start in range(0, len(thetas), filters.threads):
        part = slice(start, start + filters.threads)
        batch = np.ascontiguousarray(thetas[part])
        records, totals = filters.blank_records(len(batch)), np.empty(len(batch))
        sample = Sample(places, np.empty((*records.shape[:2], len(wanted), size)))
        filters.side_by_side(batch, particles, keys[part], records, totals, sample)
        for job in np.flatnonzero(np.isfinite(totals)):
            inputs = given_at(problem, batch[job], np.arange(len(rows))[:, None])
            inputs |= dict(zip(wanted, sample.values[job, rows].swapaxes(0, 1), strict=True))
            alive = inputs[STATUS] == ALIVE
            cells = [np.where(alive, cell, np.nan) for cell in evaluate(draws, inputs, xp)]
            yield Predicted(np.array(cells), records[job, rows, LOG_LIKELIHOOD])


def given_at(problem: Problem, theta: np.ndarray, rows: int | np.ndarray) -> dict[Key, Value]:
    """All that the observed columns read at rows of the data, apart from a particle's values."""
    ticks = problem.grid.last_ticks[problem.grid.data_rows[rows]]
    parts = (
        ("parameter", problem.parameters.names, theta),
        ("clock", problem.model.dynamics.clock, problem.clock[ticks]),
        ("datum", problem.columns, problem.values[rows]),
    )
    return {
        (kind, name): values[..., j]
        for kind, names, values in parts
        for j, name in enumerate(names)
    }
