"""How log R changes with a case's onset: log_R_init, plus a weekly walk, plus a shift."""

import datetime
import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from epinfer.distributions import Distribution, Normal
from epinfer.distributions.maths import Maths, Value
from epinfer.errors import InputError
from epinfer.linelist.data.cases import day_number
from epinfer.tables import parse_date

MOST_KNOTS = 520


@dataclass(frozen=True)
class RtProcess:
    """Subclass this for a process of your own: give its `priors` and its `shift`."""

    date: Any = None
    """The date from whose start `shift` counts days. Default: the first knot."""
    walks: ClassVar[bool] = False
    """Whether the weekly random walk is added."""
    priors: ClassVar[dict[str, Distribution]] = {}
    """The process's own parameters, with their default priors."""

    def __post_init__(self) -> None:
        if self.date is not None:
            object.__setattr__(self, "date", parse_date(self.date))

    def __str__(self) -> str:
        return type(self).__name__.lower() + ("" if self.date is None else f":{self.date}")

    def shift(self, xp: Maths, values: dict[str, Value], days: Value) -> Value:
        """What is added to log R for an onset this many days after `date`."""
        return 0 * days


class Constant(RtProcess):
    """R never changes."""


class Walk(RtProcess):
    """log R is a random walk over the knots, and linear between them."""

    walks = True


class Step(RtProcess):
    """R takes one value before `date` and another from then on."""

    priors: ClassVar[dict[str, Distribution]] = {"log_R_step": Normal(0, 1)}

    def shift(self, xp: Maths, values: dict[str, Value], days: Value) -> Value:
        return xp.where(days >= 0, values["log_R_step"], 0.0)


class Drop(RtProcess):
    """The walk, with a fall from `date` on."""

    walks = True
    priors: ClassVar[dict[str, Distribution]] = {"log_R_drop": Normal(0, 1, upper=0)}

    def shift(self, xp: Maths, values: dict[str, Value], days: Value) -> Value:
        return xp.where(days >= 0, values["log_R_drop"], 0.0)


def parse_process(text: str | RtProcess) -> RtProcess:
    """The process that `--rt` names."""
    if isinstance(text, RtProcess):
        return text
    name, _, when = str(text).strip().lower().partition(":")
    plain, dated = {"walk": Walk, "constant": Constant}, {"step": Step, "drop": Drop}
    if name not in (dated if when else plain):
        raise InputError(f"--rt must be walk, constant, step:DATE or drop:DATE, not '{text}'.")
    return dated[name](when) if when else plain[name]()


def parse_knots(given: Any) -> tuple[datetime.date, datetime.date]:
    """The first and last knot, from FIRST:LAST or a pair of dates."""
    parts = given.split(":") if isinstance(given, str) else given
    if not isinstance(parts, list | tuple) or len(parts) != 2:
        raise InputError(f"--knots takes two dates as FIRST:LAST, not '{given}'.")
    first, last = map(parse_date, parts)
    if last < first:
        raise InputError(f"--knots ends on {last}, before it starts on {first}.")
    return first, last


def weekly(first: float, last: float, cover: bool) -> np.ndarray:
    """Weekly times from `first`: until they cover `last`, or else ending on it."""
    weeks = max(math.ceil((last - first) / 7), 0)
    if weeks > MOST_KNOTS:
        raise InputError(
            f"R(t) would need {weeks:,} weekly knots, and the limit is {MOST_KNOTS}. Check the "
            "years of the earliest and latest dates, or narrow --knots."
        )
    knots = first + 7.0 * np.arange(weeks + 1)
    return knots if cover else np.minimum(knots, last)


def stated_knots(span: tuple[datetime.date, datetime.date]) -> np.ndarray:
    return weekly(day_number(span[0]), day_number(span[1]), cover=False)


def ramps(knots: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The share of each step of the walk that has been taken by each time."""
    return np.clip((times[..., None] - knots[:-1]) / np.diff(knots), 0, 1)
