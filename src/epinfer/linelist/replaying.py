"""Refit a list as it stood on a series of dates, and set each forecast beside what happened."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.linelist.cases import Cases, as_dates, bounded, day_number
from epinfer.linelist.fitting import fit
from epinfer.linelist.forecasting import Control, Forecast, check_scenario, forecast
from epinfer.linelist.model import LineListModel
from epinfer.linelist.reading import placeable
from epinfer.progress import Progress, silent
from epinfer.runtime import choose_seed
from epinfer.tables import parse_date

MOST_DATES = 1000


def parse_dates(given: str | Iterable[str | date]) -> list[date]:
    """Dates as listed, or from FIRST:LAST:STEP with the step in days."""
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
    progress: Progress = silent,
    **settings: Any,
) -> Forecast:
    """`cases` is the latest list. `settings` go to `fit`.

    `observed` counts the later cases that the scenario covers, so never new imports. It is empty
    past the latest list's own cut-off. `totals` also holds each fit's latest R.
    """
    check_scenario(scenario, horizon, control)
    if model.delays_only:
        raise InputError("A replay forecasts, which the delays-only model cannot.")
    dates, seed = parse_dates(dates), choose_seed(seed)
    lists = [placeable(cases.until(when)) for when in dates]
    tables, totals = list[pd.DataFrame](), list[pd.DataFrame]()
    warnings, failures = cases.remarks(), []
    for number, (when, then) in enumerate(zip(dates, lists, strict=True)):
        progress(f"Refitting as of {when}", number / len(dates))
        own_seed = int(np.random.SeedSequence([seed, when.toordinal()]).generate_state(1)[0])
        fitted = fit(model, then, seed=own_seed, **settings)
        made = forecast(
            fitted,
            scenario=scenario,
            horizon=horizon,
            control=control,
            seed=own_seed + 1,
            model=model,
        )
        table = made.table.assign(observed=_observed(made.table, cases, then, scenario))
        latest = fitted.outputs["rt"].set_index("date").loc[: str(when)].tail(1)
        r = {f"R_{name}": latest[name].max() for name in ("median", "lower_95", "upper_95")}
        total = made.totals.assign(observed=table["observed"].iloc[-1], cases=len(then), **r)
        for frames, frame in ((tables, table), (totals, total)):
            frame.insert(0, "as_of", pd.Timestamp(when))
            frames.append(frame)
        warnings += made.warnings
        failures += [f"As of {when}: {failure}" for failure in fitted.failures]
    if not bounded(cases.onset).all():
        warnings.append("Cases with no onset date are not counted as observed.")
    recorded: Mapping[str, Any] = {
        **made.settings,
        **settings,
        "as_of": dates,
        "model": model.description(),
    }
    return replace(
        made,
        table=pd.concat(tables, ignore_index=True),
        totals=pd.concat(totals, ignore_index=True),
        settings=recorded,
        seed=seed,
        paths=None,
        warnings=tuple(dict.fromkeys(warnings)),
        failures=tuple(failures),
    )


def _observed(table: pd.DataFrame, cases: Cases, then: Cases, scenario: str) -> np.ndarray:
    known = np.isin(cases.ids, then.ids)
    covered = known | (cases.untraced & (scenario == "all"))
    for case in cases.order:
        ancestors = covered if scenario == "all" else known
        covered[case] |= any(ancestors[source] for source in cases.sources[case])
    onsets = cases.onset[covered & ~known & bounded(cases.onset)].mean(axis=1)
    days = table["date"][table["quantity"] == "onsets"].to_numpy()
    so_far = np.searchsorted(np.sort(as_dates(onsets)), days, side="right").astype(float)
    so_far[day_number(pd.Timestamp(days[0])) + np.arange(len(days)) >= cases.cutoff] = np.nan
    return np.concatenate([np.diff(so_far, prepend=0), so_far])
