"""The ways in which one date is written. Nothing here guesses the order of day and month."""

import calendar
import re
import unicodedata
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

from epinfer.tables.numbers import looks_like_number
from epinfer.tables.weeks import WEEK_WORD, Period, Week, last_day

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = re.compile(
    r"(?:t|,? )(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([ap]m)? ?"
    r"(?P<zone>z|utc|gmt|(?P<hours>[+-][01]\d)(?::?(?P<minutes>\d\d))?)?$"
)
_DAY, _NAME, _GAP = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"[-/., ]{0,2}"
_YEAR, _ANY_YEAR, _MONTH = r"(?P<y>\d{4})", r"(?P<y>\d{4}|\d\d)", r"(?P<m>\d\d?)"
_FORMS = [
    re.compile(_WEEKDAY + form)
    for form in (
        rf"{_YEAR}[-/.年] ?{_MONTH}[-/.月] ?{_DAY}[.日]?",
        r"(?P<y>(?:18|19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
        rf"(?P<a>\d\d?)[-/.] ?(?P<b>\d\d?)[-/.] ?{_ANY_YEAR}\.?",
        rf"{_YEAR}[-/_, ]{{0,2}}(?P<word>{WEEK_WORD}) ?(?P<w>\d\d?)(?:-(?P<d>[1-7]))?",
        rf"(?P<word>{WEEK_WORD}) ?(?P<w>\d\d?)[-/_, ]{{1,2}}{_YEAR}",
        rf"{_DAY}{_GAP}{_NAME}{_GAP}{_ANY_YEAR}",
        rf"{_NAME}{_GAP}{_DAY}[-/., ]{{1,2}}{_ANY_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}{_GAP}{_DAY}",
        rf"{_YEAR}[-/m]{_MONTH}",
        rf"{_MONTH}[-/]{_YEAR}",
        rf"{_NAME}{_GAP}{_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}",
    )
]
_YEAR_AND_NUMBER = re.compile(r"((?:18|19|20)\d\d)(?:[_ ]|(?=\d\d))(\d\d?)")
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?")
_SERIAL_ORIGIN, _DAYS_TO_1904 = datetime(1899, 12, 30), 1462
SERIALS = (32_874, 54_789)
"""The spreadsheet day numbers that are taken for dates: 1990 to 2049."""


class Spelling(NamedTuple):
    """What a cell could mean. A reading is None where the calendar has no such date."""

    dmy: datetime | None
    mdy: datetime | None
    timed: bool = False
    period: Period | None = None
    ordered: bool = False
    """Whether day and month are bare numbers, ahead of the year."""
    ymd: datetime | None = None
    """For a two-digit year, the reading that has the year first."""
    week: Week | None = None
    """For a whole week. Its readings are by ISO, or by MMWR where only that has the week."""
    iso_form: bool = False
    """Whether a week is written as only ISO weeks are."""
    offset: int | None = None
    """Minutes ahead of UTC, where a time of day gives them."""


def is_value(text: str) -> bool:
    """Test whether text has the form of a number or a date."""
    return looks_like_number(text) or spell(text) is not None


@lru_cache(maxsize=2**14)
def spell(text: str, hint: Period | None = None, from_1904: bool = False) -> Spelling | None:
    """Read text as a date, if it has the form of one. `hint` says what 202003 and 2020-03 count."""
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    if len(text) > 60:
        return None
    if _SERIAL.fullmatch(text):
        return _serial(float(text.replace(",", ".")) + _DAYS_TO_1904 * from_1904)
    if hint and (numbered := _YEAR_AND_NUMBER.fullmatch(text)):
        text = "-".join(numbered.groups())
    clock = _CLOCK.search(text)
    for form in _FORMS:
        if match := form.fullmatch(text[: clock.start()] if clock else text):
            return _interpret(match.groupdict(), clock, weeks=hint == "week")
    return None


def _serial(days: float) -> Spelling | None:
    if not SERIALS[0] <= days < SERIALS[1]:
        return None
    moment = _SERIAL_ORIGIN + timedelta(seconds=round(days * 86_400))
    return Spelling(moment, moment, timed=moment.time() != time())


def _interpret(parts: dict[str, str], clock: re.Match | None, weeks: bool) -> Spelling | None:
    year, timed, offset = _full_year(parts["y"]), clock is not None, _offset(clock)
    if "a" in parts:
        a, b = int(parts["a"]), int(parts["b"])
        short = len(parts["y"]) == len(parts["a"]) == 2
        ymd = _moment(_full_year(parts["a"]), b, int(parts["y"]), clock) if short else None
        dmy, mdy = _moment(year, b, a, clock), _moment(year, a, b, clock)
        return Spelling(dmy, mdy, timed, ordered=True, ymd=ymd, offset=offset)
    day = int(parts["d"]) if parts.get("d") else None
    if "w" in parts or (weeks and day is None and parts["m"].isdecimal()):
        return _week((year, int(parts.get("w") or parts["m"])), day, parts.get("word"), clock)
    month = int(parts["m"]) if parts["m"].isdecimal() else _MONTHS.get(parts["m"])
    if month is None:
        return None
    moment = _moment(year, month, day, clock)
    return Spelling(moment, moment, timed, "month" if day is None else None, offset=offset)


def _full_year(digits: str) -> int:
    """Return a year in full. Two digits mean 1950 to 2049."""
    year = int(digits)
    return year if len(digits) > 2 else year + (2000 if year < 50 else 1900)


def _offset(clock: re.Match | None) -> int | None:
    if clock is None or not clock["zone"]:
        return None
    minutes = 60 * abs(int(clock["hours"] or 0)) + int(clock["minutes"] or 0)
    return -minutes if clock["zone"].startswith("-") else minutes


def _week(week: Week, weekday: int | None, word: str | None, clock: re.Match | None) -> Spelling:
    """Return a whole week, or one day of an ISO week."""
    end = last_day(week, "iso") or (None if weekday else last_day(week, "mmwr"))
    day = end - timedelta(7 - (weekday or 7)) if end else None
    moment = _moment(day.year, day.month, day.day, clock) if day else None
    if weekday:
        return Spelling(moment, moment, clock is not None)
    iso_form = word in ("w", "kw", "woche") or (word or "").startswith("iso")
    return Spelling(moment, moment, period="week", week=week, iso_form=iso_form)


def _moment(year: int, month: int, day: int | None, clock: re.Match | None) -> datetime | None:
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3]) if clock else (0, 0, 0)
    if clock and clock[4] and hour <= 12:
        hour = hour % 12 + (12 if clock[4] == "pm" else 0)
    try:
        day = calendar.monthrange(year, month)[1] if day is None else day
        return datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
