"""Numbered weeks: the headings that speak of them, and whether they are ISO or MMWR weeks."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Literal

from epinfer.tables.cells import words_of

Period = Literal["week", "month"]
Week = tuple[int, int]
"""A year and a week's number in it."""

NUMBERINGS = ("iso", "mmwr")
WEEK_WORD = r"(?:(?:epi|iso|mmwr)[ _]?)?(?:week|wk|woche|semaine|semana|sem|[eck]?w|se?)\.?"
"""What stands before a week's number in a cell."""

_HEADINGS: dict[Period, str] = {
    "week": r"week|wk|woche|semaine|semana|settimana|vecka|viikko|tydzie|t[yý]den|недел|[周週]|"
    r"\b([eckmy]w|y+ww|se|sem|u[gk]e|epiw|hafta|minggu)\b",
    "month": r"month|monat|mois|\b(mes|mês|mese|maand|ym|y+mm)\b",
}
_NAMED = {
    "iso": r"\biso|\b[km]w\b|woche|vecka|viikko|\bu[gk]e\b",
    "mmwr": r"mmwr|\bcdc",
}
_NAMED_IN_TITLE = {"iso": r"\biso week", "mmwr": r"\bmmwr\b|\bcdc week"}
_EPIDEMIOLOGICAL = r"\bepi|\b(ew|se)\b"
"""Such weeks are MMWR's in the Americas and ISO's elsewhere, and both get written as 2020-W11."""


def period_named(heading: str) -> Period | None:
    """Return "week" or "month", if a heading speaks of either."""
    found = (kind for kind, words in _HEADINGS.items() if re.search(words, words_of(heading)))
    return next(found, None)


def last_day(week: Week, numbering: str) -> date | None:
    """Return the Sunday that ends an ISO week or the Saturday that ends an MMWR one, if any.

    In both, week 1 is the one that holds 4 January.
    """
    year, number = week
    if not (date.min.year < year < date.max.year and number >= 1):
        return None
    fourth, closing = date(year, 1, 4), 6 if numbering == "iso" else 5
    day = fourth + timedelta((closing - fourth.weekday()) % 7 + 7 * (number - 1))
    return day if (day - timedelta(3)).year == year else None


def numbering_shown(
    heading: str, title: str = "", weeks: Iterable[Week] = (), iso_form: bool = False
) -> str | None:
    """Return the numbering that a heading or title names, or that alone has all these weeks.

    Failing those, cells in the `iso_form` of 2020-W11 are ISO weeks, unless headed as epi weeks.
    """
    late = [week for week in weeks if week[1] == 53]
    for shown in (
        [kind for kind, words in _NAMED.items() if re.search(words, words_of(heading))],
        [kind for kind in NUMBERINGS if all(last_day(week, kind) for week in late)],
        [kind for kind, words in _NAMED_IN_TITLE.items() if re.search(words, words_of(title))],
    ):
        if len(shown) == 1:
            return shown[0]
    return "iso" if iso_form and not re.search(_EPIDEMIOLOGICAL, words_of(heading)) else None
