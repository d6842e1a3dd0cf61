"""Reading a line list without fitting it, to see what it holds and all that is wrong with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epinfer.linelist.cases import Cases, day_date, middles
from epinfer.linelist.model import LineListModel
from epinfer.linelist.questions import ListError, about_reports, nothing_to_fit, questions
from epinfer.linelist.reading.findings import Findings
from epinfer.linelist.reading.lists import Source, read_linelist
from epinfer.linelist.suiting import suited


@dataclass(frozen=True, repr=False)
class ListCheck:
    """What a list holds, and what would stop a fit. Print it to see both."""

    cases: Cases | None
    """What could be read, less the cells at fault. None if nothing could."""
    problems: tuple[str, ...]
    notes: tuple[str, ...] = ()
    dated: bool = True
    """Whether the check was told if the outbreak is over."""

    def __repr__(self) -> str:
        count = len(self.problems)
        verdict = f"{count:,} problem{'s' * (count > 1)}:" if count else "No problems."
        return "\n- ".join([f"{self.reading}\n{verdict}".lstrip(), *self.problems])

    @property
    def reading(self) -> str:
        """What was read, left out and assumed."""
        lines = [] if self.cases is None else [self.cases.overview(self.dated), *_span(self.cases)]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    @property
    def ok(self) -> bool:
        return not self.problems


def check(source: Source, model: LineListModel | None = None, **options: Any) -> ListCheck:
    """Read a line list, and list every problem that would stop a fit of `model`.

    `options` are those of `read_linelist`. Without `complete` or `as_of`, the whole list is read.
    """
    dated = bool(options.get("complete")) or options.get("as_of") is not None
    options["complete"] = options.get("complete") or not dated
    try:
        cases, problems = read_linelist(source, **options), []
    except ListError as error:
        if error.cases is None:
            return ListCheck(None, error.problems)
        cases, problems = error.cases, list(error.problems)
    model, cautions = suited(model or LineListModel(), cases)
    notes = [*cases.remarks(), *([] if problems else [*nothing_to_fit(model, cases)] or cautions)]
    if not dated:
        notes += about_reports(cases)
    found = Findings([*problems, *questions(model, cases)])
    if not problems:
        with found.catching():
            model.knot_times(cases)
    return ListCheck(cases, tuple(found.problems), tuple(notes), dated)


def _span(cases: Cases) -> list[str]:
    onsets = middles(cases.onset)
    if not (onsets := onsets[np.isfinite(onsets)]).size:
        return []
    return [f"Onsets run from {day_date(onsets.min())} to {day_date(onsets.max())}."]
