"""Reading a line list without fitting it, to see what it holds and all that is wrong with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epinfer.linelist.data.cases import Cases, day_date, middles
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.questions import ListError, about_reports, nothing_to_fit, questions
from epinfer.linelist.model.suiting import suited
from epinfer.linelist.reading.lists import read_linelist
from epinfer.linelist.reading.log import ReadingLog
from epinfer.tables import TableSource
from epinfer.tables.checking import TableCheck


@dataclass(frozen=True, eq=False, repr=False)
class ListCheck(TableCheck):
    """What `linelist.check` found in a line list."""

    cases: Cases | None = None
    """What could be read, less the cells at fault."""


def check(source: TableSource, model: LineListModel | None = None, **options: Any) -> ListCheck:
    """Read a line list for a model, and list all its problems at once. Nothing is fitted.

    Args:
        source: The list, as for `read_linelist`.
        model: The model that it is to suit. Default: `LineListModel()`.
        options: Those of `read_linelist`. Without `complete` or `as_of`, the whole list is read.

    Returns:
        The problems, what was read, and the cases less any cells at fault.

    Example:
        >>> ei.linelist.check("linelist_simulated.csv").problems
        ()
    """
    dated = bool(options.get("complete")) or options.get("as_of") is not None
    options["complete"] = options.get("complete") or not dated
    try:
        cases, problems = read_linelist(source, **options), []
    except ListError as error:
        if error.cases is None:
            return ListCheck(error.problems)
        cases, problems = error.cases, list(error.problems)
    model, cautions = suited(model or LineListModel(), cases)
    found, warnings = ReadingLog([*problems, *questions(model, cases)]), cases.remarks()
    if not problems:  # Otherwise these could rest on the cells at fault.
        found.problems += (lacking := [*nothing_to_fit(model, cases)])
        warnings += [] if lacking else cautions
        with found.catching():
            model.knot_times(cases)
    if not dated:
        warnings += about_reports(cases)
    read, onsets = cases.overview(dated).splitlines(), middles(cases.onset)
    if (onsets := onsets[np.isfinite(onsets)]).size:
        read.append(f"Onsets run from {day_date(onsets.min())} to {day_date(onsets.max())}.")
    return ListCheck(tuple(found.problems), tuple(read), tuple(warnings), cases)
