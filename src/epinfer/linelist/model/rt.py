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
    """A course of R(t). Subclass it for one of your own, with its `priors` and its `shift`.

    Args:
        date: The date from whose start `shift` counts days. Default: the first knot.

    Example:
        >>> class Trend(ei.linelist.RtProcess):
        ...     priors = {"slope": ei.Normal(0, 0.05)}
        ...
        ...     def shift(self, xp, values, days):
        ...         return values["slope"] * days
        >>> "slope" in ei.LineListModel(rt=Trend("2020-01-01")).prior.names
        True
    """

    date: datetime.date | str | None = None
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
        """Compute what the process adds to log R.

        Args:
            xp: NumPy or JAX, with its special functions.
            values: The parameters by name.
            days: Onsets, in days after `date`.

        Returns:
            The addition for each onset.

        Example:
            >>> ei.linelist.Step("2020-02-01").shift(np, {"log_R_step": -1}, np.array([-2, 2]))
            array([ 0., -1.])
        """
        return 0 * days


class Constant(RtProcess):
    """An R that never changes.

    Example:
        >>> ei.LineListModel(rt=ei.linelist.Constant()) == ei.LineListModel(rt="constant")
        True
    """


class Walk(RtProcess):
    """A log R that is a random walk over the knots, and linear between them.

    Example:
        >>> ei.LineListModel().rt == ei.linelist.Walk()
        True
    """

    walks = True


class Step(RtProcess):
    """An R that takes one value before a date and another from then on.

    Args:
        date: The first day of the second value.

    Example:
        >>> print(ei.linelist.Step("2020-02-01"))
        step:2020-02-01
    """

    priors: ClassVar[dict[str, Distribution]] = {"log_R_step": Normal(0, 1)}

    def shift(self, xp: Maths, values: dict[str, Value], days: Value) -> Value:
        return xp.where(days >= 0, values["log_R_step"], 0.0)


class Drop(RtProcess):
    """The random walk, with a fall from a date on.

    Args:
        date: The first day of the fall.

    Example:
        >>> list(ei.linelist.Drop("2020-02-01").priors)
        ['log_R_drop']
    """

    walks = True
    priors: ClassVar[dict[str, Distribution]] = {"log_R_drop": Normal(0, 1, upper=0)}

    def shift(self, xp: Maths, values: dict[str, Value], days: Value) -> Value:
        return xp.where(days >= 0, values["log_R_drop"], 0.0)


def parse_process(text: str | RtProcess) -> RtProcess:
    """Return the process that `--rt` names."""
    if isinstance(text, RtProcess):
        return text
    name, _, when = str(text).strip().lower().partition(":")
    plain, dated = {"walk": Walk, "constant": Constant}, {"step": Step, "drop": Drop}
    if name not in (dated if when else plain):
        raise InputError(f"--rt must be walk, constant, step:DATE or drop:DATE, not '{text}'.")
    return dated[name](when) if when else plain[name]()


def parse_knots(given: Any) -> tuple[datetime.date, datetime.date]:
    """Return the first and last knot, from FIRST:LAST or a pair of dates."""
    parts = given.split(":") if isinstance(given, str) else given
    if not isinstance(parts, list | tuple) or len(parts) != 2:
        raise InputError(f"--knots takes two dates as FIRST:LAST, not '{given}'.")
    first, last = map(parse_date, parts)
    if last < first:
        raise InputError(f"--knots ends on {last}, before it starts on {first}.")
    return first, last


def weekly(first: float, last: float, cover: bool) -> np.ndarray:
    """Return weekly times from `first`: until they cover `last`, or else ending on it."""
    weeks = max(math.ceil((last - first) / 7), 0)
    if weeks > MOST_KNOTS:
        raise InputError(
            f"R(t) would need {weeks:,} weekly knots, and the limit is {MOST_KNOTS}. Check the "
            "years of the earliest and latest dates, or narrow --knots."
        )
    knots = first + 7.0 * np.arange(weeks + 1)
    return knots if cover else np.minimum(knots, last)


def stated_knots(span: tuple[datetime.date, datetime.date]) -> np.ndarray:
    """Return weekly times from the first date, which end on the last."""
    return weekly(day_number(span[0]), day_number(span[1]), cover=False)


def ramps(knots: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the share of each step of the walk that has been taken by each time."""
    return np.clip((times[..., None] - knots[:-1]) / np.diff(knots), 0, 1)
