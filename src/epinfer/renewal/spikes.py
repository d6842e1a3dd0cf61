"""Daily counts that tower over their neighbours, as when a backlog is cleared."""

from dataclasses import replace

import numpy as np
import pandas as pd

from epinfer.errors import check_choice, counted, listed
from epinfer.renewal.series import Series
from epinfer.tables import Question

WEEK = 7
LEAST_RATIO, NOISE_SDS, POISSON_SDS = 1.5, 3, 5
"""By how much a spike passes every count within a week of it."""


def settle_spikes(series: Series, outliers: str | None, columns: list[str]) -> Series:
    """Ask about any spike, or leave it out. The model would take it for a leap in R.

    `columns` are the model's names for the places' counts.
    """
    check_choice("--outliers", outliers, ("drop", "keep"))
    if outliers == "keep" or series.interval > 1:
        return series
    if not (spikes := np.column_stack([*map(_spikes, series.cases.T)])).any():
        return series
    named = [
        f"{series.cases[row, n]:,.0f} on {series.label(row)}"
        + (f" in {series.places[n]}" if series.places else "")
        for row, n in np.argwhere(spikes)
    ]
    what = f"{counted(len(named), 'count')} far above all others within a week: {listed(named, 5)}"
    if outliers is None:
        raise Question(
            f"{series.source} has {what}. A backlog of old cases would pass for a leap in R. Use "
            "--outliers drop to leave such counts out, or --outliers keep if they are new cases."
        )
    closing = {
        name: [*series.closing.get(name, ()), *np.flatnonzero(own)]
        for name, own in zip(columns, spikes.T, strict=True)
    }
    cases, notes = np.where(spikes, np.nan, series.cases), (*series.notes, f"Left out {what}.")
    return replace(series, cases=cases, closing=closing, notes=notes)


def _spikes(cases: np.ndarray) -> np.ndarray:
    """Mark the counts that neither growth, the weekday, a gap nor the series' noise explains."""
    x = pd.Series(cases)
    near = pd.concat([x.shift(n) for n in range(-WEEK, WEEK + 1) if n], axis=1)
    usual = pd.concat([near, _projected(x), _projected(x[::-1])], axis=1).max(axis=1)
    # The count after days with none may hold theirs too.
    usual *= x.groupby((x > 0).shift(fill_value=True).cumsum()).cumcount() + 1
    # Differences of four logs cancel the weekday and steady growth.
    rough = np.log(x[x > 0]).reindex(x.index).diff(WEEK).diff().abs().dropna()
    noise = rough.median() / 0.6745 / 2 if len(rough) else 0
    limit = usual * max(LEAST_RATIO, np.exp(NOISE_SDS * noise)) + POISSON_SDS * np.sqrt(usual + 4)
    return ((x > limit) & (near.count(axis=1) >= WEEK - 2)).to_numpy()


def _projected(x: pd.Series) -> pd.Series:
    """Return the count a week before, grown as the last two weeks' sums did."""
    weeks = x.rolling(WEEK).mean().shift() + 1
    return x.shift(WEEK) * weeks / weeks.shift(WEEK)
