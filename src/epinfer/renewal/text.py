"""The model file that `rt` writes and runs. Users' labels enter it only as quoted levels."""

import json
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from epinfer.errors import spelt_out
from epinfer.renewal.delays import Delay
from epinfer.renewal.series import Series
from epinfer.renewal.triangle import Triangle
from epinfer.tables.days import days

LEAD = 0.75
"""The share of a generation by which infections answer a change in growth at once."""
START_SD, DAILY_SD = 0.75, 0.05
"""The prior's sd of log R at the start, and its typical change in a day."""
CLOSED = 0.25
"""A weekday with under this share of the mean count is beyond the usual prior."""


class ModelText:
    """The lines of a model for one series."""

    def __init__(self, series: Series, generation: Delay, delays: Sequence[Delay]) -> None:
        self.series, self.generation, self.delays = series, generation, delays
        self.triangle, self._by = series.triangle, ["place"] * bool(series.places)
        self._day_noise = bool(series.triangle and series.interval == 1)

    def file(self, command: str, parameters: Mapping[str, object]) -> str:
        """Return the model with the parameters as they were run, under the command that fits it."""
        opening = "Written by epinfer rt. Edit it as you like, and fit it with:"
        return f"# {opening}\n#   {spelt_out(command)}\n{self.body(parameters)}"

    def body(self, parameters: Mapping[str, object] | None = None) -> str:
        """Return the model, with any other entries for its parameters."""
        sections = {
            "dimensions": self._dimensions(),
            "parameters": _replaced(self._parameters(), parameters or {}),
            "initial": [_entry("trend", "log(seeds)")],
            "define": self._define(),
            "update": [_entry("trend", "trend + growth")],
            "totals": self._totals(),
            "observe": self._observe(),
        }
        written = {name: "\n".join(lines) for name, lines in sections.items()}
        parts = (f"[{name}]\n{lines}" for name, lines in written.items() if lines)
        return "\n\n".join(['time_unit = "day"\ndt = 1', *parts]) + "\n"

    def _dimensions(self) -> Iterator[str]:
        if self.series.places:
            yield _entry("place", list(self.series.places))
        if self.triangle:
            yield f"# How late a case is reported, in {self.series.unit}s."
            yield _entry("late", self.triangle.labels)

    def _parameters(self) -> Iterator[str]:
        mean = self.generation.mean
        yield "# The generation time, and any delays from infection to the date of a count."
        for delay in (self.generation, *self.delays):
            yield from (_entry(name, value) for name, value in delay.parameters.items())
        if not self.series.times.dated:
            before = self.series.interval * (not self.series.opens)
            yield _entry("start", float(self.series.times.labels[0]) - before)
        yield "# Infections a day just before the first row, and their growth rate until then."
        guesses = self._first_levels()
        yield _entry("seeds_guess", {"values": guesses, "by": "place"} if self._by else guesses[0])
        yield self._prior("seeds", "LogNormal(log(seeds_guess), 1.5)")
        yield self._prior("growth_start", f"Normal(0, {START_SD / mean:.2g})")
        yield f"# How far the growth rate wanders in a {self.series.unit}."
        daily = DAILY_SD / mean
        yield _entry("growth_sd", f"LogNormal(log({daily * self.series.interval**0.5:.2g}), 0.7)")
        if self._by:
            yield "# How far each place's wanders from that, relative to it."
            yield _entry("place_spread", "LogNormal(log(0.6), 0.4)")
        yield "# When R changes, infections jump at once, as if by so many days of the new growth."
        yield _entry("lead", round(LEAD * mean, 1))
        if self.series.by_weekday:
            yield self._prior("weekday_effect", f"LogNormal(0, {self._weekday_sd()})", "weekday")
        if self._day_noise or not self.triangle:
            yield "# The noise in a count beyond Poisson's, as a share of it."
            yield self._prior("noise", "LogNormal(log(0.15), 0.8)")
        if self.triangle:
            yield from self._of_reporting(self.triangle)

    def _of_reporting(self, triangle: Triangle) -> Iterator[str]:
        first, width = triangle.edges[:-1], np.diff(triangle.edges)
        # It levels off, or a shift among the first few days would swell the whole tail.
        lateness = -4 / np.sqrt(first - first[0] + (width + 1) / 2)
        yield "# The weight of each reporting delay, and the noise in the cases that have it."
        yield _entry("late_weight", {"prior": "LogNormal(0, 1.5)", "by": "late"})
        yield _entry("late_noise", {"prior": "LogNormal(log(0.2), 0.8)", "by": "late"})
        yield "# Reporting slows or quickens from week to week, which tilts the weights."
        centred = (lateness - lateness.mean()).round(2).tolist()
        yield _entry("lateness", {"values": centred, "by": "late"})
        yield _entry("slowing_sd", "LogNormal(log(0.07), 0.7)")
        if self._by:
            yield self._prior("place_slowing", "Normal(0, 0.5)")
        if self.series.by_weekday:
            yield "# The cases of some weekdays are slower, and some weekdays see more reports."
            yield _entry("weekday_slowing", {"prior": "Normal(0, 0.2)", "by": "weekday"})
            yield _entry("report_day_effect", {"prior": "LogNormal(0, 1)", "by": "weekday"})
            yield "# These say on which weekdays each delay ends."
            yield _entry("day_number", {"values": [*range(7)], "by": "weekday"})
            yield _entry("shortest", {"values": first.tolist(), "by": "late"})
            yield _entry("wait", "(day_number - shortest) % 7")
            yield _entry("days", {"values": np.minimum(width, 7).tolist(), "by": "late"})

    def _define(self) -> Iterator[str]:
        every = f"every={self.series.interval}"
        if self._by:
            # Weekly steps keep down the number of unknowns.
            rows = 7 if self.series.interval == 1 else 1
            sd = "place_spread * growth_sd" + " * sqrt(7)" * (rows > 1)
            own = f"RandomWalk(growth_start, {sd}, every={rows * self.series.interval})"
            yield _entry("shared_growth", f"RandomWalk(0, growth_sd, {every})")
            yield _entry("growth", f"shared_growth + {own}")
        else:
            yield _entry("growth", f"RandomWalk(growth_start, growth_sd, {every})")
        yield "# Only infections that will be counted. The cap keeps a wild draw finite."
        yield _entry("infected", "exp(min(trend + growth + lead * (growth - growth_start), 23))")
        yield "# The renewal equation."
        yield _entry("R", f"infected / {self._delayed('infected', self.generation, ())}")
        for n, delay in enumerate(self.delays):
            spread = self._delayed(self._stage(n), delay, self.delays[:n])
            yield _entry(self._stage(n + 1), spread)
        if self.triangle:
            yield from self._shares()

    def _shares(self) -> Iterator[str]:
        weight = "late_weight * exp(slowing * lateness)"
        own = "place_slowing + " * bool(self._by) + "weekday_slowing + " * self.series.by_weekday
        yield _entry("slowing", f"{own}RandomWalk(0, slowing_sd, every=7)")
        if self.series.by_weekday:
            among = "wait - weekday + 7 * (wait < weekday) < days"
            yield _entry("report_day", f"sum(report_day_effect * ({among}), weekday) / days")
            weight += " * report_day"
        yield _entry("weight", weight)
        yield _entry("share", "weight / sum(weight, late)")

    def _totals(self) -> Iterator[str]:
        factors = [self._stage(len(self.delays))]
        factors += ["weekday_effect / mean(weekday_effect, weekday)"] * self.series.by_weekday
        factors += ["LogNormal(-noise**2 / 2, noise)"] * self._day_noise
        yield _entry("infections", "infected")
        yield _entry("expected", " * ".join(factors))

    def _observe(self) -> Iterator[str]:
        if not self.triangle:
            yield _entry("cases", "NegBinomial(expected, 1 / noise**2)")
            return
        yield "# Recent rows are given by reporting delay, and earlier ones as their totals."
        yield _entry("cases", "NegBinomial(expected, 1 / sum((share * late_noise)**2, late))")
        yield _entry("reports", "NegBinomial(expected * share, 1 / late_noise**2)")

    def _stage(self, delays: int) -> str:
        """Name the daily number that has passed so many delays."""
        return f"after_delay_{delays}" if delays else "infected"

    def _delayed(self, name: str, delay: Delay, passed: Sequence[Delay]) -> str:
        """Spread a value that grew steadily until the start, and lags by the delays `passed`."""
        time = "t + 1" if self.series.times.dated else "t - start + 1"
        if passed:
            mean, variance = sum(x.mean for x in passed), sum(x.variance for x in passed)
            time += f" - {mean:.3g} + {variance / 2:.2g} * growth_start"
        return f"delayed({name}, {delay.call}, before=seeds * exp(growth_start * ({time})))"

    def _prior(self, name: str, prior: str, *dims: str) -> str:
        """Write a parameter that each place has its own of."""
        by = [*self._by, *dims]
        return _entry(name, {"prior": prior, "by": by if by[1:] else by[0]} if by else prior)

    def _weekday_sd(self) -> float:
        """Widen the weekdays' prior if one has next to no cases, as where weekends are closed."""
        weekday = days(self.series.times.labels) % 7
        cases = pd.DataFrame(self.series.cases)
        weekly = cases.rolling(7, center=True).mean()
        own, usual = (x.groupby(weekday).sum() for x in (cases[weekly.notna()], weekly))
        return 3 if (own + 3 < CLOSED * usual).any(axis=None) else 0.4

    def _first_levels(self) -> list[float]:
        """Return each place's daily count at about the time when the first infections show."""
        series = self.series
        span = max(7 // series.interval, 1)
        lag = round(sum(delay.mean for delay in self.delays) / series.interval)
        levels = []
        for cases in series.cases.T:
            known = cases[~np.isnan(cases)]
            near = known[max(min(lag - span // 2, len(known) - span), 0) :][:span]
            levels.append(float(f"{(near.sum() + 0.5) / max(len(near), 1) / series.interval:.1g}"))
        return levels


def _replaced(lines: Iterator[str], entries: Mapping[str, object]) -> Iterator[str]:
    left = dict(entries)
    for line in lines:
        yield _entry(name, left.pop(name)) if (name := line.partition(" = ")[0]) in left else line
    yield from (_entry(name, value) for name, value in left.items())


def _entry(name: str, value: object) -> str:
    return f"{name if name.isascii() and name.isidentifier() else _toml(name)} = {_toml(value)}"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_entry(name, x) for name, x in value.items())} }}"
    # JSON's numbers, lists and strings are TOML's too, but for the delete character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
