"""Numbers, dates and lists as a reader wants them."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import counted as counted
from epinfer.errors import listed as listed
from epinfer.registry import METHODS

MINUS = "\N{MINUS SIGN}"
LONGEST_LIST = 300


def number(x: float, digits: int = 3) -> str:
    """Write so many significant digits, though never fewer than the whole part has."""
    if pd.isna(x):
        return "n/a"
    if math.isinf(x):
        return "∞" if x > 0 else f"{MINUS}∞"
    if x and not 1e-4 <= abs(x) < 1e10:
        return f"{x:.{digits - 1}e}".replace("-", MINUS)
    rounded = float(f"{x:.{digits - 1}e}")
    places = max(digits - 1 - _magnitude(rounded), 0) if x else 0
    return f"{x:,.{places}f}".replace("-", MINUS)


def estimate(middle: float, low: float, high: float) -> tuple[str, str, str]:
    """Write an estimate and its bounds, to the precision that the interval's width warrants."""
    values, width = (middle, low, high), high - low
    if not all(map(math.isfinite, values)):
        return number(middle), number(low), number(high)
    whole = all(x == round(x) for x in values)

    def shown(x: float) -> str:
        spread = x and width > 1e-12 * abs(middle)
        digits = max(_magnitude(x) - _magnitude(width) + 2, 2) if spread else 4
        x = float(f"{x:.{digits - 1}e}") if spread and abs(x) >= 1000 else x
        return number(x, 1 if whole and abs(x) < 1e10 else digits)

    return shown(middle), shown(low), shown(high)


def in_words(middle: float, low: float, high: float, *, unit: str = "") -> str:
    shown = estimate(middle, low, high)
    return f"{shown[0]}{unit} (95% interval {shown[1]} to {shown[2]})"


def bracketed(middle: float, low: float, high: float, missing: str = "n/a") -> str:
    """Write an estimate with its interval in brackets, or `missing` if there is none."""
    return missing if pd.isna(middle) else "{} ({} to {})".format(*estimate(middle, low, high))


def interval(middle: float, low: float, high: float) -> str:
    return "{1} to {2}".format(*estimate(middle, low, high))


def percent(share: float) -> str:
    """Write a share as a percentage, never rounding likely into certain."""
    if pd.isna(share):
        return "n/a"
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "under 1%" if share < 0.5 else "over 99%"
    return f"{share:.0%}"


def chance(share: float) -> str:
    """Write a probability estimated from draws, which cannot show it to be 0 or 1."""
    return percent(float(np.clip(share, 0.001, 0.999)))


def moment(time: Any, name: str = "") -> str:
    """Write a date, or a number after the name of its column."""
    if isinstance(time, int | float | np.number):
        return f"{name} {time:.8g}".strip()
    stamp = pd.Timestamp(time)
    return f"{stamp.day} {stamp:%b %Y}" + (f" {stamp:%H:%M}" * (stamp != stamp.normalize()))


def span(times: Any, name: str = "") -> str:
    """Write the first and last of some times."""
    first, last = np.asarray(times)[[0, -1]]
    start, end = moment(first, name), moment(last)
    if isinstance(first, np.datetime64) and start[-5:] == end[-5:] and ":" not in start + end:
        start = start[:-5]
    return f"{start} to {end}" if last != first else moment(first, name)


def method(name: str) -> str:
    return METHODS[name].title if name in METHODS else name


def setting(value: Any) -> str:
    """Write a JSON value on one line."""
    if isinstance(value, Mapping):
        return "; ".join(f"{k} {setting(x)}" for k, x in value.items() if x not in (None, "", {}))
    if isinstance(value, list | tuple):
        return ", ".join(map(setting, value))
    if isinstance(value, float):
        return f"{value:.10g}" if value % 1 == 0 else f"{value:.6g}"
    return re.sub(r"\b\d+\.\d{10,}(?=[,)])", lambda long: f"{float(long[0]):.6g}", str(value))


def entries(values: Mapping[str, Any]) -> str:
    """Write each name and its value on a line of their own."""
    return "\n".join(f"{name}: {_entry(value)}" for name, value in values.items())


def _entry(value: Any) -> str:
    """Write a model's entry. Of a long table, say only what it is by."""
    if not (isinstance(value, Mapping) and "by" in value):
        return setting(value)
    given, by = value.get("prior", value.get("values")), listed(np.ravel(value["by"]))
    text = setting(given)
    flat = not isinstance(given, list) or not any(isinstance(x, list) for x in given)
    return (text if flat and len(text) < LONGEST_LIST else "a table") + f", by {by}" * bool(by)


def _magnitude(x: float) -> int:
    return math.floor(math.log10(abs(x)))
