"""Refit a list as it stood on a series of dates, and set each forecast beside what happened."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from epinfer import registry
from epinfer.errors import InputError, listed
from epinfer.linelist.data.cases import Cases, as_dates, bounded, day_number
from epinfer.linelist.forecasting import (
    Control,
    Forecast,
    check_scenario,
    forecast,
    recorded,
    refusal,
)
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.questions import questions, refuse
from epinfer.linelist.model.suiting import suited, why_no_spread
from epinfer.linelist.reading import placeable
from epinfer.results.bands import COLUMNS
from epinfer.system.progress import Progress, reporting
from epinfer.system.runtime import choose_seed
from epinfer.tables import parse_date

MOST_DATES = 1000
_OF_R = ("median", "lower_95", "upper_95")


def parse_dates(given: str | Iterable[str | date]) -> list[date]:
    """Read dates as listed, or from FIRST:LAST:STEP with the step in days."""
    if not isinstance(given, str):
        dates = sorted(set(map(parse_date, given)))
    elif len(parts := given.split(":")) == 3 and parts[2].strip().isdecimal() and int(parts[2]):
        first, last = parse_date(parts[0]), parse_date(parts[1])
        dates = [first + timedelta(day) for day in range(0, (last - first).days + 1, int(parts[2]))]
    else:
        raise InputError(
            f"--dates takes FIRST:LAST:STEP, as 2020-03-01:2020-04-01:7, not '{given}'."
        )
    if not 0 < len(dates) <= MOST_DATES:
        raise InputError(
            f"--dates gives {len(dates):,} dates; 1 to {MOST_DATES:,} can be replayed."
        )
    return dates


def replay(
    model: LineListModel,
    cases: Cases,
    dates: str | Iterable[str | date],
    *,
    scenario: str = "all",
    horizon: int = 28,
    control: Control = None,
    seed: int | None = None,
    progress: bool | Progress = False,
    **settings: Any,
) -> Forecast:
    """Fit and forecast as of each date, beside what the latest list shows to have happened.

    `observed` counts the later cases that the scenario covers, so never new imports. It is empty
    past the latest list's own cut-off. `totals` also holds each fit's R on `R_date`, the last
    onset that its data inform, and in `refused` the reason why a date has no forecast.

    Args:
        model: The model to refit.
        cases: The latest list.
        dates: The cut-offs, listed or as FIRST:LAST:STEP.
        scenario: "all", "known" or "control", as in `forecast`.
        horizon: Days past each cut-off.
        control: When "control" stops the listed cases, as in `forecast`.
        seed: Makes the replay repeatable. Default: a fresh one, which the result records.
        progress: Whether to show progress on standard error, or a function to report it to.
        settings: For each `fit`: `threads`, `chains`, `warmup`, `draws`, `target_accept` and
            `max_seconds`.

    Returns:
        The forecasts of all the dates, one after another, with `as_of` and `observed` added.

    Example:
        >>> prompt = ei.LineListModel(report_delay="none")
        >>> made = ei.linelist.replay(prompt, cases, ["2020-02-09"], horizon=2, draws=100, seed=1)
        >>> made.totals[["median", "observed"]].shape
        (1, 2)
    """
    check_scenario(scenario, horizon, control)
    if model.delays_only:
        raise InputError("A replay forecasts, which the delays-only model cannot.")
    if not cases.shows_spread:
        raise InputError(why_no_spread(cases))
    dates, seed = parse_dates(dates), choose_seed(seed)
    lists = [placeable(cases.until(when)) for when in dates]
    for then in lists:
        if then.shows_spread:
            refuse([f"As of {then.as_of}: {text}" for text in questions(model, then)])
    asked: dict[str, Any] = {"scenario": scenario, "horizon": horizon, "control": control}
    with reporting(progress) as report:
        parts = []
        for number, (when, then) in enumerate(zip(dates, lists, strict=True)):
            report(f"Refitting as of {when}", number / len(dates))
            own_seed = int(np.random.SeedSequence([seed, when.toordinal()]).generate_state(1)[0])
            parts.append(_replayed(model, cases, then, own_seed, asked, settings))
    made = [part for part in parts if len(part.table)]
    totals = pd.concat([part.totals for part in parts], ignore_index=True)
    cautions = [*_misses(totals), *_dated_cautions(dates, parts)]
    warnings = list(cases.remarks(cases.show_ids))
    if not bounded(cases.onset).all():
        warnings.append("Cases with no onset date are not counted as observed.")
    failures = [text for part in parts for text in part.failures]
    last = (made or parts)[-1]
    return replace(
        last,
        table=pd.concat([part.table for part in made or [last]], ignore_index=True),
        totals=totals,
        settings={**last.settings, **settings, "as_of": dates, "model": model.description()},
        seed=seed,
        warnings=tuple(warnings),
        cautions=tuple(dict.fromkeys(cautions)),
        failures=tuple(failures if made else ["None of the dates has a forecast."]),
    )


def held(totals: pd.DataFrame) -> tuple[int, int]:
    """Count the 95% intervals of a replay that held the true total, and those judged."""
    judged = totals.dropna(subset=["observed", "median"])
    inside = judged["observed"].between(judged["lower_95"], judged["upper_95"])
    return int(inside.sum()), len(judged)


def _misses(totals: pd.DataFrame) -> list[str]:
    right, judged = held(totals)
    text = f"{judged - right} of {judged} forecasts missed. Expect about 1 in 20 to."
    return [text] * (right < 0.9 * judged)


def _dated_cautions(dates: list[date], parts: list[Forecast]) -> Iterator[str]:
    """Yield each caution once, with its dates if it holds for only some of the forecasts."""
    raised: dict[str, list[str]] = {}
    for when, part in zip(dates, parts, strict=True):
        for text in part.cautions:
            raised.setdefault(text, []).append(str(when))
    made = sum(len(part.table) > 0 for part in parts)
    for text, days in raised.items():
        plain = len(days) == made or days[0] in text
        yield text if plain else f"As of {listed(days)}: {text}"


def _replayed(
    model: LineListModel, cases: Cases, then: Cases, seed: int, asked: dict, settings: dict
) -> Forecast:
    """Replay one date, on which the list stood as `then`."""
    when = pd.Timestamp(str(then.as_of))
    if not then.shows_spread:
        return _refused(why_no_spread(then), cases, then, seed, asked)
    from epinfer.linelist.fitting import fit  # Reports import this module, and need no JAX.

    fitted = registry.checked(fit(model, then, seed=seed, **settings), settings.get("threads"))
    if reason := refusal(fitted, then, asked["scenario"]):
        return _refused(reason, cases, then, seed, asked)
    model, threads = suited(model, then)[0], settings.get("threads")
    made = forecast(fitted, seed=seed + 1, model=model, threads=threads, **asked)
    days = made.table["date"][made.table["quantity"] == "onsets"].to_numpy()
    so_far = _observed(days, cases, then, asked["scenario"])
    table = made.table.assign(observed=np.concatenate([np.diff(so_far, prepend=0), so_far]))
    latest = fitted.outputs["rt"].query("not prior_driven").tail(1)
    r = {f"R_{name}": latest[name].max() for name in ("date", *_OF_R)}
    totals = made.totals.assign(observed=so_far[-1], cases=len(then), **r, refused="")
    for frame in (table, totals):
        frame.insert(0, "as_of", when)
    failures = tuple(f"As of {then.as_of}: {failure}" for failure in fitted.failures)
    return replace(made, table=table, totals=totals, paths=None, failures=failures)


def _refused(reason: str, cases: Cases, then: Cases, seed: int, asked: dict) -> Forecast:
    """Make the row of totals for a date that has no forecast."""
    end = as_dates(np.array([then.cutoff - 1 + asked["horizon"]]))
    totals = pd.DataFrame({"as_of": pd.Timestamp(str(then.as_of)), "date": end}).assign(
        **dict.fromkeys([*COLUMNS, "no_further_case"], np.nan),
        observed=_observed(end, cases, then, asked["scenario"]),
        cases=len(then),
        R_date=pd.NaT,
        **{f"R_{name}": np.nan for name in _OF_R},
        refused=reason,
    )
    table = pd.DataFrame(columns=["as_of", "date", "quantity", *COLUMNS, "observed"])
    why = (f"There is no forecast as of {then.as_of}. {reason}",)
    kept = asked | {"control": recorded(asked["control"], cases)}
    return Forecast(table=table, totals=totals, settings=kept, seed=seed, cautions=why)


def _observed(days: np.ndarray, cases: Cases, then: Cases, scenario: str) -> np.ndarray:
    """Count the later cases ill by each of some consecutive days."""
    known = np.isin(cases.ids, then.ids)
    covered = known | (cases.untraced & (scenario == "all"))
    for case in cases.order:
        ancestors = covered if scenario == "all" else known
        covered[case] |= any(ancestors[source] for source in cases.sources[case])
    onsets = cases.onset[covered & ~known & bounded(cases.onset)].mean(axis=1)
    so_far = np.searchsorted(np.sort(as_dates(onsets)), days, side="right").astype(float)
    so_far[day_number(pd.Timestamp(days[0])) + np.arange(len(days)) >= cases.cutoff] = np.nan
    return so_far
