"""Which of a table's columns hold the dates and the counts, and whether it is a line list."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from epinfer.errors import InputError, listed, suggest
from epinfer.series.reading.periods import calendar_parts
from epinfer.series.reading.times import first_column
from epinfer.series.reading.wide import dated_columns
from epinfer.tables import Table
from epinfer.tables.cells import NOT_GIVEN, quoted, words_of
from epinfer.tables.numbers import looks_like_number
from epinfer.tables.weeks import period_named

_COUNTING = {
    *("cases", "count", "counts", "n", "i", "value", "confirm", "confirmed", "incidence", "new"),
    *("admissions", "deaths", "positives", "reports", "onsets", "total", "freq", "frequency"),
}
_PLAIN = {"count", "counts", "i", "value", "confirm", "confirmed", "incidence", "new"}
"""A heading of just these words is the count, whatever numbers stand beside it."""
_TIMING = {"onset", "date", "day", "days", "time", "t", "week"}
_OF_A_PERSON = {"id", "age", "no", "nr"}
_REPORTING = {"report", "reported", "reporting", "notification", "notified", "confirmation"}
_RELEASING = {"release", "released", "version", "issue", "vintage", "as", "snapshot"}
_IDS = ("id", "case_id", "patient_id", "caseid", "case", "patient", "case_number", "identifier")
_BESIDE_ONSET = {"date", "dt", "day", "of", "symptom", "symptoms", "illness"}


class Layout(NamedTuple):
    """What a table's columns are for."""

    time: str | None
    """None where the dates run across the top."""
    counts: str | None
    """None in a line list."""

    @property
    def line_list(self) -> bool:
        return bool(self.time) and not self.counts


def find_layout(
    table: Table,
    time: str | None,
    columns: Mapping[str, str],
    labels: Sequence[str],
    known: str | None,
) -> Layout:
    """Settle the columns, or ask.

    `labels` say which rows these are. `known` has the dates on which they became known, or is
    "none" to say that no column has.
    """
    for name in columns.keys() - {"cases", "onset"}:
        raise InputError(f"--column takes cases or onset. {suggest(name, ['cases', 'onset'])}")
    time, named = time or columns.get("onset"), columns.get("cases")
    if not time and dated_columns(table):
        return Layout(None, named)
    passing = [table.column(x) for x in (*labels, known, named) if x and not is_none(table, x)]
    dated = [name for name in table.others(passing) if _holds_dates(table, name)]
    onsets = [name for name in table.others(passing) if _words(name) - _BESIDE_ONSET == {"onset"}]
    column = table.column(time) if time else next(iter(onsets), None)
    column = column or _time_column(table, passing, dated)
    keys = [*(calendar_parts(table, column) or [column]), *passing]
    if named:
        counts = None if is_none(table, named) else table.column(named)
    else:
        counts = _count_column(table, keys, bool(onsets or "onset" in columns))
    if not (counts or time or named or column in dated or _words(column) & _TIMING):
        raise InputError(
            f"{table.name} has no dates beside {quoted(column)}. Add a column of dates or days; "
            "or, if each row is one case and this is its day, name it with --time COLUMN."
        )
    others = [name for name in dated if name != column]
    if not (counts or time or onsets) and len(others := _but_reports(others)) > 0:
        raise InputError(
            f"{table.name}: cases could be counted by {listed([column, *others], 5, quoted, 'or')}."
            " Say which with --time COLUMN."
        )
    if known is None and (not counts or _repeats(table, [x for x in keys if x != counts])):
        _ask_about_reports(table, [name for name in dated if name != column], bool(counts))
    return Layout(column, counts)


def is_none(table: Table, name: str) -> bool:
    """Test whether an option's value says that there is no such column."""
    return name.lower() == "none" and not table.find(name)


def _words(heading: str) -> set[str]:
    return set(words_of(heading).split())


def _but_reports(names: list[str]) -> list[str]:
    return [name for name in names if not _words(name) & (_REPORTING | _RELEASING)]


def _time_column(table: Table, passing: list[str], dated: list[str]) -> str:
    """Return the first column of times, passing over ids, and report dates if there are others."""
    events = _but_reports(dated)
    skipped = [*passing, *filter(_of_a_person, table.columns)]
    first = first_column(table, skipped + [x for x in dated if events and x not in events])
    numbered = _holds_numbers(table, first) and not (dated and _words(first) <= _COUNTING)
    return first if first in dated or numbered or not dated else (events or dated)[0]


def _holds_numbers(table: Table, column: str) -> bool:
    texts = {text for text in table.text(column) if text}
    return 2 * sum(map(looks_like_number, texts)) > len(texts)


def _holds_dates(table: Table, column: str) -> bool:
    """Test for dates. Counts can pass for a spreadsheet's days, so numbers need a heading too."""
    headed = bool(_words(column) & {"date", "dt", "onset"})
    plain = headed or not _holds_numbers(table, column)
    return plain and table.with_missing(NOT_GIVEN).holds_dates(column)


def _of_a_person(heading: str) -> bool:
    ids = {words_of(name) for name in _IDS}
    counting = _words(heading) & _COUNTING
    return words_of(heading) in ids or bool(_words(heading) & _OF_A_PERSON and not counting)


def _repeats(table: Table, keys: Sequence[str]) -> bool:
    return len(set(zip(*map(table.written, keys), strict=True))) < len(table)


def _tabulated(table: Table, keys: list[str]) -> bool:
    """Test whether each time has as many rows, or at most one for each of a few groups."""
    times = Counter(zip(*map(table.written, keys), strict=True))
    groups = [x for x in table.others(keys) if 4 * len(set(table.written(x))) <= len(table)]
    return len({*times.values()}) == 1 or any(not _repeats(table, [*keys, x]) for x in groups)


def _count_column(table: Table, keys: list[str], onsets: bool) -> str | None:
    """Return the one column of counts, or None for a table that has a row for each case."""
    rest = [x for x in table.others(keys) if not (_of_a_person(x) or _holds_dates(table, x))]
    numbers = [name for name in rest if _holds_numbers(table, name)]
    counting = [name for name in numbers if _words(name) & _COUNTING]
    calendar = [x for x in numbers if period_named(x) or _words(x) <= {"year", "day"}]
    varied = [x for x in numbers if x not in calendar and len(set(table.written(x))) > 1]
    repeats = _repeats(table, keys)
    listing = onsets or bool(table.find(*_IDS))
    choices = [*dict.fromkeys([*counting, *varied])] or ([] if listing or repeats else numbers)
    dated = _holds_dates(table, keys[0])
    if not choices and dated and (table.find("cases") or not (listing or repeats)):
        raise InputError(
            f"{table.name} has no column of counts. Name it with --column cases=NAME, or use "
            "--column cases=none if each row is one case."
        )
    if not choices or (repeats and listing and not counting and not _tabulated(table, keys)):
        return None
    if table.find("cases") in choices:
        return table.column("cases")
    words = _words(choices[0])
    if len(counting) == 1 and ("cases" in words or words <= _PLAIN):
        return choices[0]
    # In a list, a heading such as n_contacts counts something else.
    if len(choices) == 1 and (not repeats or (words <= _COUNTING if listing else counting)):
        return choices[0]
    raise InputError(
        f"{table.name}: the counts could be in {listed(choices, 5, quoted, 'or')}. Name them with "
        f'--column "cases={choices[0]}"'
        + ", or use --column cases=none if each row is one case" * repeats
        + "."
    )


def _ask_about_reports(table: Table, dated: list[str], counts: bool) -> None:
    """Refuse to pass over a column that may say when cases became known."""
    if not (found := [name for name in dated if name not in _but_reports(dated)]):
        return
    versions = " If each is the date of a version of the whole series, use --released COLUMN."
    raise InputError(
        f"{table.name}: {quoted(found[0])} may say when cases became known, in which case the "
        "latest counts are too low. To allow for that, name it with --reported COLUMN."
        f"{versions * counts} If not, use --reported none."
    )
