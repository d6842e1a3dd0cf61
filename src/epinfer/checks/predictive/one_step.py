"""The check of a count model's one-step-ahead predictions.

Simulations from the start redraw any random walk, and so cover nearly any data. A prediction of
each row from the rows before it cannot hide a misfit in that way.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from epinfer.checks.findings import Findings
from epinfer.checks.predictive import residuals
from epinfer.checks.predictive.observed import Series, observed_columns
from epinfer.checks.predictive.residuals import Test, quantile_residuals
from epinfer.checks.studies.experiment import Rng
from epinfer.engine.filter.bootstrap import Filters
from epinfer.engine.filter.one_step import Predicted, predict
from epinfer.errors import listed
from epinfer.results.bands import bands
from epinfer.series import Problem

DRAWS, FEWEST_PARTICLES = 16, 512
FEWEST_SAMPLES, SAMPLED_CELLS = 32, 60_000
"""For each draw: the fewest predictions of a cell, and the usual number of all cells together."""
OUTLYING_SDS, OUTLYING_CHANCE = 6, 1e-9
LOST = 5
"""The sd of the log-likelihood, past which an untuned filter is not trusted."""
MOST_TOLD = 3
ADVICE = {
    "run": "Let transmission or reporting change with time, or check the model's fixed values.",
    "spread": "Allow more noise in the observations, or in the process.",
    "outlier": "Check that row. If it is a backlog or a mistake, leave its cell empty.",
    "weekdays": "Give the model a weekday effect, or fit weekly totals.",
}
ADVICE["streak"] = ADVICE["trend"] = ADVICE["correlation"] = ADVICE["run"]
Tested = tuple[Test, Series]
"""Its p-value allows for the number of series."""


class Source(NamedTuple):
    """What predictions are made from, in the words of a flaw and of a pass."""

    flaw: str
    passed: str


ROWS_BEFORE = Source(
    "what the rows before predict", "Each row is predicted well from the rows before it."
)


def check_one_step(
    problem: Problem, thetas: np.ndarray, particles: int | None, rng: Rng, threads: int | None
) -> Findings:
    """Predict each row under each row of parameters, and test the residuals.

    `particles` is what the fit found to be enough, if it ran filters.
    """
    size, stochastic = sample_size(problem), problem.model.dynamics.stochastic
    used = max(2 * (particles or 0), FEWEST_PARTICLES) if stochastic else size
    runs = list(predict(Filters(problem, threads), thetas, used, size, rng))
    totals = [run.log_likelihoods.sum() for run in runs]
    # A filter that has lost the data for want of particles would blame the model.
    if len(runs) < len(thetas) / 2 or (stochastic and not particles and np.std(totals) > LOST):
        text = "The filter could not follow the data, so there are no one-step-ahead predictions."
        return Findings(cautions=[text])
    return judge_predictions(problem, runs, rng)


def sample_size(problem: Problem) -> int:
    """Return how many predictions of each cell to draw, under each row of parameters."""
    return int(np.clip(SAMPLED_CELLS // problem.values.size, FEWEST_SAMPLES, FEWEST_PARTICLES))


def judge_predictions(
    problem: Problem, runs: list[Predicted], rng: Rng, source: Source = ROWS_BEFORE
) -> Findings:
    """Test the residuals of some predictions, and tabulate them."""
    cells = np.stack([run.cells.T for run in runs])
    surprise = _surprise(problem, cells, np.median([run.log_likelihoods for run in runs], axis=0))
    tables, found = [], list[Tested]()
    for series, share in _shares(problem):
        predicted, rows = series.of(cells).swapaxes(1, 2), series.rows
        observed = series.of(problem.values)
        z = quantile_residuals(predicted, observed, rng)
        tables.append(_table(problem, series.name, rows, np.hstack([*predicted]), observed, rng))
        outlier, lone = _outlier(predicted, observed, surprise[rows])
        made = [*[outlier] * lone, *residuals.run_tests(z, _days(problem, rows)), outlier]
        found += [(test._replace(p_value=test.p_value / share), series) for test in made]
    findings = _judged(problem, found, source)
    findings.outputs = {"predictions": pd.concat(tables, ignore_index=True)} if tables else {}
    return findings


def _shares(problem: Problem) -> Iterator[tuple[Series, float]]:
    """Share out the tests' level: between columns, and then between a total and all its levels."""
    columns = observed_columns(problem)
    for column in columns:
        parts = [part for part in ([column.whole] if column.whole else [], column.levels) if part]
        for part in parts:
            yield from ((x, 1 / (len(columns) * len(parts) * len(part))) for x in part)


def _table(
    problem: Problem,
    name: str,
    rows: np.ndarray,
    pooled: np.ndarray,
    observed: np.ndarray,
    rng: Rng,
) -> pd.DataFrame:
    times = problem.counts.times
    label = "time" if times.name in ("observed", "residual") else times.name
    table = bands(label, times.labels[rows], {name: pooled.T})
    table.insert(2, "observed", observed)
    return table.assign(residual=quantile_residuals(pooled, observed, rng))


def _days(problem: Problem, rows: np.ndarray) -> np.ndarray | None:
    """Return the day of each row, if the rows are days."""
    labels = problem.counts.times.labels
    if labels.dtype.kind != "M" or len(rows) < 14:
        return None
    days = labels[rows].astype("datetime64[D]").astype(int)
    return days if np.median(np.diff(days)) == 1 else None


def _surprise(problem: Problem, cells: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """Return how far each row's log-likelihood falls short of what its outliers aside would give.

    Each other cell is allowed only for its own error, so that many of them cannot hide an outlier.
    """
    typical = np.zeros(len(logs))
    for j, observed in enumerate(problem.values.T):
        if (filled := ~np.isnan(observed)).any():
            predicted = cells[:, :, filled, j].swapaxes(1, 2)
            squares = _distances(predicted, observed[filled]) ** 2
            allowed = np.where(squares > OUTLYING_SDS**2, 1, squares / 2)
            typical[filled] -= np.log(math.sqrt(2 * math.pi) * _spread(predicted)) + allowed
    return typical - logs


def _distances(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    return np.nan_to_num((observed - np.nanmean(predicted, axis=(0, 2))) / _spread(predicted))


def _spread(predicted: np.ndarray) -> np.ndarray:
    """Return the sd of each cell's predictions. Counts that barely vary are given a half."""
    whole = np.all(predicted[0] % 1 == 0, where=np.isfinite(predicted[0]))
    return np.fmax(np.nanstd(predicted, axis=(0, 2)), 0.5 if whole else 1e-300)


def _outlier(
    predicted: np.ndarray, observed: np.ndarray, surprise: np.ndarray
) -> tuple[Test, bool]:
    """Find the worst outlier, and whether it stands alone and so explains any other flaw.

    It must be far from its predictions, in a row that was all but impossible. The distance alone
    would blame heavy tails, and the likelihood alone a filter that was short of particles.
    """
    distances = _distances(predicted, observed)
    surprise = np.where(np.abs(distances) > OUTLYING_SDS, surprise, 0)
    worst = int(surprise.argmax())
    chance = len(observed) * math.exp(-max(surprise[worst], 0))
    test = Test("outlier", float(chance > OUTLYING_CHANCE), distances[worst], True, worst, worst)
    return test, bool(np.sum(np.abs(distances) > abs(test.effect) / 3) == 1)


def _judged(problem: Problem, found: list[Tested], source: Source) -> Findings:
    """Report the worst that each series shows, as its flaws mostly have one cause."""
    worst: dict[tuple[str, bool], tuple[bool, str]] = {}
    least: dict[str, float] = {}

    def failing(test: Test) -> bool:
        return bool(test.gross and test.p_value < residuals.FAILING)

    for test, (name, _, rows) in sorted(found, key=lambda x: not failing(x[0])):
        cause, least[name] = (name, test.name == "weekdays"), min(test.p_value, least.get(name, 1))
        if test.p_value < residuals.CAUTIONING and cause not in worst:
            fails = failing(test)
            lead = "The model does not fit" if fails else "The model may not fit"
            flaw = _described(problem, test, rows, source.flaw)
            worst[cause] = fails, f"{lead} {name}: {flaw}. {ADVICE[test.name]}"
    flaws = sorted(((name, *x) for (name, _), x in worst.items()), key=lambda x: least[x[0]])
    failures, cautions = ([(name, x) for name, f, x in flaws if f == own] for own in (True, False))
    passed = [source.passed] * bool(found and not worst)
    return Findings([*_abridged(failures)], [*_abridged(cautions)], passed=passed)


def _abridged(flaws: list[tuple[str, str]]) -> Iterator[str]:
    yield from (text for _, text in flaws[:MOST_TOLD])
    if more := dict(flaws[MOST_TOLD:]):
        yield f"Such flaws are also in {listed(more, 8)}: see the predictions."


def _described(problem: Problem, test: Test, rows: np.ndarray, predicted: str) -> str:
    first, last = (problem.describe_row(rows[i]) for i in (test.first, test.last))
    side, size = "above" if test.effect > 0 else "below", abs(test.effect)
    return {
        "run": f"from {first} to {last} the data average {size:.1f} sd {side} {predicted}",
        "streak": f"the last {size:.0f} rows all lie {side} {predicted}",
        "trend": f"the data move steadily {side} {predicted} (correlation with time {size:.2f})",
        "spread": f"the data stray from {predicted} at least {size:.1f} times as far as it allows",
        "correlation": f"errors of prediction persist from row to row (correlation {size:.2f})",
        "outlier": f"at {first} the value is {size:,.0f} sds {side} {predicted}",
        "weekdays": "the data differ by day of the week in a way that it does not predict",
    }[test.name]
