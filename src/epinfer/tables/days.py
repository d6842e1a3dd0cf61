"""Dates in options, as days since 1970, and as text for a message."""

from datetime import date, datetime
from typing import Any

import numpy as np

from epinfer.errors import InputError
from epinfer.tables.cells import quoted

_EPOCH = np.datetime64("1970-01-01")


def parse_date(text: str | date) -> date:
    """Return the date in an option, which must be written as YYYY-MM-DD."""
    if isinstance(text, date):
        return text.date() if isinstance(text, datetime) else text
    try:
        return datetime.strptime(str(text).strip(), "%Y-%m-%d").date()
    except ValueError:
        raise InputError(f"{quoted(text)} is not a date. Write it as YYYY-MM-DD.") from None


def days(moment: Any) -> Any:
    """Convert dates to days since 1970."""
    return (np.asarray(moment, "datetime64[s]") - _EPOCH) / np.timedelta64(1, "D")


def moments(day: Any) -> Any:
    """Convert days since 1970 to dates."""
    return _EPOCH + np.rint(np.multiply(day, 86400)).astype("timedelta64[s]")


def first_days(ends: np.ndarray, period: str | None) -> np.ndarray:
    """Return the first days, counted from 1970, of the weeks or months that end on these dates."""
    return days(ends.astype("datetime64[M]") if period == "month" else ends) - 6 * (
        period == "week"
    )


def moment_text(moment: object) -> str:
    """Return a time as text, without its time of day if that is midnight."""
    return str(moment).removesuffix("T00:00:00")
