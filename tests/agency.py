"""Tables as agencies publish them, and what a model is given from them."""

from pathlib import Path

import numpy as np
import pandas as pd

import epinfer as ei
from epinfer.series import prepare, restore

FILES = Path(__file__).parent / "series" / "files"
RATE = ei.Model.from_file(FILES / "rate.toml")


def changed(model=RATE, **keys):
    return ei.Model(**model.to_dict() | keys)


def daily(cases, start="2023-03-06", **more):
    """Counts from a Monday on."""
    return pd.DataFrame({"date": pd.date_range(start, periods=len(cases)), "cases": cases, **more})


def read(source, model=RATE, **options):
    """The problem, which must come back from a saved result as it was."""
    counts = ei.read_counts(FILES / source if isinstance(source, str) else source, **options)
    problem = prepare(model, counts)
    again = restore(problem.description(), problem.tables())
    np.testing.assert_array_equal(again.row_table(), problem.row_table())
    np.testing.assert_array_equal(again.clock, problem.clock)
    return problem


def seen(source, model=RATE, column=0, **options):
    """Each value that a column gives the model, with the time whose events it is set against."""
    problem = read(source, model, **options)
    lengths = problem.timeline.span(np.diff(problem.grid.ends, prepend=problem.timeline.start))
    for row in np.flatnonzero(problem.carried[:, column]):
        lengths[row] += lengths[row - 1]
    pairs = zip(problem.values[:, column], lengths[problem.grid.data_rows], strict=True)
    return [(value, round(length, 6)) for value, length in pairs if not np.isnan(value)]


def rate(source, model=RATE, **options):
    counts, lengths = np.sum(seen(source, model, **options), axis=0)
    return counts / lengths


def days(source, model=RATE, **options):
    """The first and last day of each row."""
    found = ei.check(model, FILES / source if isinstance(source, str) else source, **options)
    assert found.problems == ()
    return found.rows[["first_day", "last_day"]].astype(str).to_numpy().tolist()
