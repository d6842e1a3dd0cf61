"""Reading a line list without fitting it, to see what it holds and all that is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from epinfer.linelist.data.cases import Cases, day_date, middles
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.questions import ListError, about_reports, nothing_to_fit, questions
from epinfer.linelist.model.suiting import suited
from epinfer.linelist.reading.findings import Findings
from epinfer.linelist.reading.lists import Source, read_linelist


@dataclass(frozen=True, eq=False, repr=False)
class ListCheck:
    """Made by `linelist.check`."""

    problems: tuple[str, ...]
    """All that the list leaves wrong or open."""
    read: tuple[str, ...] = ()
    """What was read, in words."""
    warnings: tuple[str, ...] = ()
    cases: Cases | None = None
    """What could be read, less the cells at fault."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        problems = [f"Problem: {text}" for text in self.problems] or ["No problem was found."]
        return "\n".join([*self.preamble(), *problems])

    def preamble(self) -> list[str]:
        """The lines that say what was read, left out and assumed."""
        return [*self.read, *(f"Note: {text}" for text in self.warnings)]


def check(source: Source, model: LineListModel | None = None, **options: Any) -> ListCheck:
    """Read a line list for a model, and list all its problems at once. Nothing is fitted.

    `options` are those of `read_linelist`. Without `complete` or `as_of`, the whole list is read.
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
    found, warnings = Findings([*problems, *questions(model, cases)]), cases.remarks()
    if not problems:  # Otherwise these could rest on the cells at fault.
        warnings += [*nothing_to_fit(model, cases)] or cautions
        with found.catching():
            model.knot_times(cases)
    if not dated:
        warnings += about_reports(cases)
    read = (*cases.overview(dated).splitlines(), *_span(cases))
    return ListCheck(tuple(found.problems), read, tuple(warnings), cases)


def _span(cases: Cases) -> Iterator[str]:
    onsets = middles(cases.onset)
    if (onsets := onsets[np.isfinite(onsets)]).size:
        yield f"Onsets run from {day_date(onsets.min())} to {day_date(onsets.max())}."
