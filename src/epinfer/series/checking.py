"""`check`: what a model would be given from a table, and every problem on the way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.model import Model
from epinfer.series.problem import Problem, check_model, prepare
from epinfer.series.reading.counts import open_tables, read_counts, split_groups
from epinfer.series.reading.for_model import Questions
from epinfer.series.reading.observed import GapQuestion
from epinfer.series.reading.table import Counts
from epinfer.series.summary import column_lines, dimension_lines, rows_seen, summary
from epinfer.tables import Question, TableSource
from epinfer.tables.checking import TableCheck

_MOST_PASSES = 30


@dataclass(frozen=True, eq=False, repr=False)
class DataCheck(TableCheck):
    """What `check` found in a table of counts."""

    rows: pd.DataFrame | None = None
    """What the model would see, unless there are problems."""


def check(
    model: Model, data: Counts | TableSource, *, by: str | None = None, **reading: Any
) -> DataCheck:
    """Read a table for a model, and list all its problems at once. Nothing is run.

    Args:
        model: The model, which says what the columns mean.
        data: A table, as for `read_counts`, or what that returned.
        by: A column of groups, each of which is checked.
        reading: The options of `read_counts`.

    Returns:
        The problems, what was read, and the rows as the model would see them.

    Example:
        >>> found = ei.check(model, "sir_reports.csv")
        >>> found.ok, len(found.rows)
        (True, 20)
    """
    check_model(model)
    if isinstance(data, Counts) and (by or reading):
        raise InputError("These counts are read already. Give the options to read_counts.")
    try:
        groups = split_groups(data, by, reading) if by and not isinstance(data, Counts) else None
    except InputError as error:
        return DataCheck((error.text,))
    if not (by and groups):
        return _check_one(model, data, reading)
    each = {name: _check_one(model, *group) for name, group in groups.items()}
    problems, read, warnings = (
        tuple(f"{name}: {text}" for name, one in each.items() for text in getattr(one, part))
        for part in ("problems", "read", "warnings")
    )
    frames = {name: one.rows for name, one in each.items() if one.rows is not None}
    rows = None if problems else pd.concat(frames, names=[by]).reset_index(0).reset_index(drop=True)
    return DataCheck(problems, read, warnings, rows)


def presume(
    model: Model, data: Counts | TableSource, covariates: Any = None, **reading: Any
) -> Problem:
    """Prepare a table by taking its cells at their word, and keep the questions as `doubts`.

    This is only for resuming a run, whose checkpoint tells whether it read the table so.
    """
    check_model(model)
    if isinstance(data, Counts):
        attempt = _Attempt(model, data.with_covariates(covariates), {})
    else:
        attempt = _Attempt(model, data, reading | {"covariates": covariates})
    if (problem := attempt.run()) is None:
        raise InputError("\n".join(attempt.problems))
    doubts = (*problem.counts.doubts, *attempt.problems)
    return prepare(model, replace(problem.counts, doubts=doubts))


def _check_one(model: Model, data: Any, reading: Mapping[str, Any]) -> DataCheck:
    attempt = _Attempt(model, data, dict(reading))
    problem, problems = attempt.run(), (*attempt.problems,)
    if problem is None:
        return DataCheck(problems)
    if problems:  # Anything more would rest on answers that the user has not given.
        first, last = (problem.describe_row(row) for row in (0, -1))
        found = f"Read {', '.join(problem.model.structure.observe)} in {problem.counts.table.name}"
        return DataCheck(problems, (f"{found}, from {first} to {last}.",))
    read = summary(problem), *column_lines(problem), *dimension_lines(problem.model)
    return DataCheck((), read, problem.warnings, rows_seen(problem))


@dataclass
class _Attempt:
    """Reads again and again, each time with an answer to the questions that it has met."""

    model: Model
    source: Any
    options: dict[str, Any]
    problems: dict[str, None] = field(default_factory=dict)
    rows_changed: bool = False
    """Whether rows were dropped or added up, which may make gaps that the table does not have."""

    def run(self) -> Problem | None:
        try:
            if not isinstance(self.source, Counts):
                self.source, self.options = open_tables(self.source, self.options)
        except InputError as error:
            self.problems[error.text] = None
            return None
        for _ in range(_MOST_PASSES):
            counts = None
            try:
                return prepare(self.model, counts := self._counts())
            except InputError as error:
                errors = error.each if isinstance(error, Questions) else (error,)
                if not sum(self._get_past(each, of_times=counts is None) for each in errors):
                    break
        return None

    def _counts(self) -> Counts:
        if not isinstance(self.source, Counts):
            return read_counts(self.source, **self.options)
        known = {name: value for name, value in self.options.items() if hasattr(self.source, name)}
        return replace(self.source, **known)

    def _get_past(self, error: InputError, of_times: bool) -> bool:
        """Note an error, and say whether there is a new way on."""
        if not (self.rows_changed and isinstance(error, GapQuestion)):
            self.problems[error.text] = None
        if not isinstance(error, Question):
            return False
        if of_times and 0 < len(error.rows) < len(self.source):
            self.source = self.source.take(np.delete(np.arange(len(self.source)), error.rows))
            self.rows_changed = True
            return True
        if of_times and len(error.rows):
            return False
        before = dict(self.options)
        self.rows_changed |= "sum" in error.answer
        for name, answer in error.answer.items():
            self.options[name] = self._with(name, answer)
        return any(self.options[name] != before.get(name) for name in error.answer)

    def _with(self, name: str, answer: Any) -> Any:
        given = self.options.get(name, getattr(self.source, name, None))
        if name == "na":
            return sorted({*(given or ()), *answer})
        return (given if isinstance(given, Mapping) else {}) | answer if name == "gaps" else answer
