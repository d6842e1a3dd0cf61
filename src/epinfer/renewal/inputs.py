"""A series as the model's table of data, and the command that fits the one to the other."""

import shlex
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from epinfer.model import Model
from epinfer.renewal.series import Series
from epinfer.series import Problem
from epinfer.series.checking import presume
from epinfer.series.reading.table import ModelCounts

_LEFT_OUT = -1
"""Stands for a count that is missing, where an empty cell would join the next value."""


class Inputs(NamedTuple):
    """What is fitted, as a table and as the model reads that."""

    table: pd.DataFrame
    problem: Problem
    command: str


def make_inputs(model: Model, series: Series) -> Inputs:
    """Tabulate a series, and read it back as `epinfer fit` would."""
    table, options = _table(model, series), dict[str, object]()
    if "accumulated" in series.gaps.values():
        options["gaps"] = dict(series.gaps)
        for name, rows in series.closing.items():
            if rows := [row for row in rows if row >= 0]:
                table.loc[rows, name], options["negative"] = _LEFT_OUT, "missing"
    labels = series.times.labels
    if np.ptp(np.diff(labels)):
        options["interval"] = series.interval
    problem = presume(model, table, **options)
    options_given = _options(problem.counts)
    words = ["epinfer", "fit", "model.toml", "data.csv", *options_given, "--out", "refit"]
    # What the reader says of this table would puzzle the user, who has not seen it.
    return Inputs(table, replace(problem, warnings=()), shlex.join(words))


def _table(model: Model, series: Series) -> pd.DataFrame:
    triangle, rows = series.triangle, len(series.cases)
    parts = [triangle.totals(series.cases), triangle.cells] if triangle else [series.cases]
    values = np.hstack([part.reshape(rows, -1) for part in parts])
    table = pd.DataFrame(values, columns=list(model.dynamics.columns)).astype("Int64")
    table.insert(0, "start_" * series.opens + series.time_name, series.shown_times)
    return table


def _options(counts: ModelCounts) -> list[str]:
    """Spell out what the reader had to be told."""
    words, gaps = [], counts.options.get("gaps", {})
    if len({*gaps.values()}) == 1 and "reports" not in {name.partition("[")[0] for name in gaps}:
        words += ["--gaps", *{*gaps.values()}]
    else:
        words += [x for name, meaning in gaps.items() for x in ("--gaps", f"{name}={meaning}")]
    words += ["--negative", "missing"] * ("negative" in counts.options)
    words += ["--no-cumulative"] * (counts.options.get("cumulative") is False)
    return words + ["--interval", f"{counts.interval}"] * (counts.interval is not None)
