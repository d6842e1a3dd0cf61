"""Predictive checks of a count model."""

from collections.abc import Iterator

import numpy as np

from epinfer.checks.predictive.result import PredictiveCheck, Series, judge
from epinfer.distributions.prior import Columns
from epinfer.engine.simulator import Simulations
from epinfer.errors import InputError
from epinfer.series import Problem


def check_counts(
    kind: str,
    problem: Problem,
    values: Columns,
    n: int,
    rng: np.random.Generator,
    seed: int,
    threads: int | None,
) -> PredictiveCheck:
    """Run the model afresh from its initial state, once for each of n draws in `values`."""
    filled = ~np.isnan(problem.values)
    if not filled.any():
        raise InputError(f"{problem.counts.table.name} has no values to check the model against.")
    cells = Simulations(problem, threads).cells(problem.parameters.complete(values, n), rng)
    whole = np.isfinite(cells[:, filled]).all(axis=1)
    if not whole.any():
        raise InputError("Every simulation broke the model's require.")
    lost = [] if whole.all() else [f"{np.mean(~whole):.1%} of runs broke require and are left out."]
    both, times = np.concatenate([problem.values[None], cells[whole]]), problem.counts.times
    series, statistics = [], Columns()
    for j, (name, column) in enumerate(problem.model.dynamics.columns.items()):
        if (rows := filled[:, j]).any():
            series.append(Series(name, times.name, times.labels[rows], both[:, rows, j]))
            found = _statistics(both[:, rows, j], np.flatnonzero(rows) + 1, column.discrete)
            statistics |= {f"{name}: {label}": x.astype(float) for label, x in found}
    return judge(kind, series, statistics, seed, [*problem.warnings, *lost])


def _statistics(x: np.ndarray, rows: np.ndarray, counts: bool) -> Iterator[tuple[str, np.ndarray]]:
    yield ("total", x.sum(axis=1)) if counts else ("mean", x.mean(axis=1))
    yield "peak", x.max(axis=1)
    yield "row of peak", rows[x.argmax(axis=1)]
    yield ("zeros", (x == 0).sum(axis=1)) if counts else ("least", x.min(axis=1))
    if len(rows) > 2:
        # Noise beyond the model's shows in second differences. Roots even out a count's noise.
        yield "roughness", np.abs(np.diff(np.sqrt(x) if counts else x, 2)).mean(axis=1)
