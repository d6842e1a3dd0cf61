"""How log R changes with a case's onset: log_R_init, plus a walk, plus a shift."""

import datetime
from dataclasses import dataclass
from typing import ClassVar

from epinfer.distributions import Distribution, Normal
from epinfer.distributions.maths import Maths, Value
from epinfer.errors import InputError
from epinfer.tables import parse_date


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
    """Whether a random walk is added."""
    damped: ClassVar[bool] = False
    """Whether that walk is the default's, and not the weekly one with normal steps."""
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


class Damped(RtProcess):
    """A walk in log R that can fall sharply, tends to fall while R is above 1, and goes on ahead.

    Its knots are half a generation apart, and `sigma_rw` is the scale of a generation's change.

    Example:
        >>> ei.LineListModel().rt == ei.linelist.Damped()
        True
    """

    walks = True
    damped = True


class Walk(RtProcess):
    """A log R that takes a normal step each week, and that forecasts hold at its last value.

    Example:
        >>> ei.LineListModel(priors="andes").rt == ei.linelist.Walk()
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
    """The weekly walk, with a fall from a date on.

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
    plain = {"damped": Damped, "walk": Walk, "constant": Constant}
    dated = {"step": Step, "drop": Drop}
    if name not in (dated if when else plain):
        raise InputError(
            f"--rt must be damped, walk, constant, step:DATE or drop:DATE, not '{text}'."
        )
    return dated[name](when) if when else plain[name]()
