"""The cases still to be seen after an as-of fit."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.linelist.data.cases import Cases, Note, as_dates, day_number
from epinfer.linelist.model.branching import Process
from epinfer.linelist.model.futures import Futures
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.suiting import why_no_spread
from epinfer.linelist.results.stored import (
    cautions_of,
    knots_of,
    no_answer,
    restore,
    values_of,
    withheld_of,
)
from epinfer.linelist.results.withholding import VAGUE_R
from epinfer.results import Fit
from epinfer.results.bands import bands
from epinfer.results.result import Result
from epinfer.system.runtime import choose_seed, thread_count, whole_number

SCENARIOS = ("control", "known", "all")
FILES = ("forecast.csv", "totals.csv", "forecast.nc")
MOST_DAYS, MOST_PATHS = 730, 20_000
MOST_THREADS = 8
"""Each holds a batch of people in memory."""
RUNAWAY = 50
"""Times the size of the list, beyond which a forecast is arithmetic and no prediction."""
_PEOPLE_AT_ONCE = 500_000
Control = str | date | Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Forecast(Result):
    """Onsets of the cases not yet in the list. A replay's tables add `as_of` and `observed`.

    Example:
        >>> ei.linelist.forecast(list_fit, horizon=7, paths=100).save("ahead", report=False)
        >>> 0 <= ei.load("ahead").no_further_case <= 1
        True
    """

    FORMAT: ClassVar = "epinfer-linelist-forecast"
    FILE: ClassVar = "forecast.nc"

    table: pd.DataFrame
    """Quantiles by date of `onsets`, and of their `cumulative` count."""
    totals: pd.DataFrame
    """Quantiles of the total to the horizon, and the probability of `no_further_case` ever."""
    paths: np.ndarray | None = None
    """Onsets by (path, date)."""
    fit: Fit | None = None
    """The fit behind the forecast, or a replay's last. It holds the cases, so it is not saved."""

    @property
    def no_further_case(self) -> float:
        """The probability at the (last) cut-off that the list already holds every case."""
        return float(self.totals["no_further_case"].iloc[-1])

    @property
    def headline(self) -> str:
        """The horizon and the scenario, in a line."""
        return "Further cases within {horizon} days, scenario '{scenario}'".format(**self.settings)

    @property
    def brief(self) -> pd.DataFrame:
        """The totals, with only their 95% interval."""
        return self.totals.loc[:, ~self.totals.columns.str.endswith(("_90", "_50", "refused"))]

    def _run_record(self) -> dict[str, Any]:
        kind = "replay" if "as_of" in self.table else "forecast"
        return {"kind": kind, **super()._run_record(), "no_further_case": self.no_further_case}

    def _csv_tables(self) -> dict[str, pd.DataFrame]:
        return {"forecast": self.table, "totals": self.totals}

    def _stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        from epinfer.results.netcdf import dataset

        groups: dict[str, Any] = {"table": self.table, "totals": self.totals}
        if self.paths is not None:
            axes = {"path": np.arange(len(self.paths)), "date": self.table["date"].unique()}
            groups["paths"] = dataset({"onsets": self.paths}, axes)
        return self._record(), groups

    @classmethod
    def _restored(cls, record: dict[str, Any], groups: dict[str, Any]) -> Self:
        paths = groups.pop("paths")["onsets"].values if "paths" in groups else None
        return cls(**record, **groups, paths=paths)


def check_scenario(scenario: str, horizon: int, control: Control) -> None:
    """Refuse settings that no forecast takes."""
    whole_number("horizon", horizon, most=MOST_DAYS)
    if scenario not in SCENARIOS:
        raise InputError(f"--scenario must be control, known or all, not '{scenario}'.")
    if control is not None and scenario != "control":
        raise InputError("--control applies only to --scenario control.")


def refusal(fit: Fit, cases: Cases, scenario: str = "all") -> str | None:
    """Return the reason why a fit of these cases gives no forecast, if there is one."""
    if reason := no_answer(fit):
        return reason
    if not cases.shows_spread:
        return why_no_spread(cases)
    if VAGUE_R in fit.cautions:
        return VAGUE_R
    if "log_R_init" in withheld_of(fit):
        return "The list is too short to give R without report dates. Fit it with --report-delay."
    if "states" not in fit.tables:
        return "A forecast needs a fit of the joint model made with --as-of."
    if scenario == "control" and "mu_delta" in withheld_of(fit):
        return (
            "What control prevents depends on the timing of transmission, which this list's "
            "exposure windows do not show. Fit it with a prior for mu_inc."
        )
    return None


def forecast(
    fit: Fit,
    *,
    scenario: str = "all",
    horizon: int = 28,
    control: Control = None,
    paths: int = 4000,
    seed: int | None = None,
    model: LineListModel | None = None,
    threads: int | None = None,
) -> Forecast:
    """Forecast the cases that are not yet in a line list, by their onset.

    Args:
        fit: A fit of a running list, read with `as_of`. One that gives no R is refused.
        scenario: "all" follows every generation, with R going on as the model has it. In "known"
            the listed cases run their course and their offspring infect nobody. "control" also
            stops the listed cases.
        horizon: Days past the cut-off.
        control: The date from whose start "control" stops the listed cases, or a mapping from
            each id to its own date. Default: at the cut-off.
        paths: How many futures to simulate.
        seed: Makes the forecast repeatable. Default: a fresh one, which the result records.
        model: The model that was fitted, if it has parts of your own.
        threads: Cores to use, which change no result. Default: all.

    Returns:
        Quantiles by date in `table`, those of the total in `totals`, and the `paths`.

    Example:
        >>> ahead = ei.linelist.forecast(list_fit, scenario="known", horizon=7, paths=100, seed=1)
        >>> ahead.totals["date"].dt.strftime("%Y-%m-%d").item()
        '2020-02-18'
    """
    check_scenario(scenario, horizon, control)
    paths, seed = whole_number("paths", paths, most=MOST_PATHS), choose_seed(seed)
    model, cases = restore(fit, model)
    if reason := refusal(fit, cases, scenario):
        raise InputError(reason)
    if isinstance(control, Mapping):
        control = {str(name): when for name, when in control.items() if not pd.isna(when)}
    stops, warnings = _stop_times(cases, scenario, control)
    states = {
        name: x.to_numpy().reshape(-1, len(cases)) for name, x in fit.tables["states"].items()
    }
    values, knots = values_of(fit, model, cases), knots_of(fit)
    first = int(min(states["onset"].min(), cases.cutoff))
    counts = np.zeros((paths, int(cases.cutoff) + horizon - first))
    ended, rng = np.zeros(paths, bool), np.random.default_rng(seed)
    chosen, most = np.resize(rng.permutation(len(states["draw"])), paths), max(500, 2 * len(cases))

    def simulate(batch: np.ndarray, rng: np.random.Generator) -> None:
        state = {name: x[chosen[batch]] for name, x in states.items()}
        own = {name: x[state["draw"][:, 0]] for name, x in values.items()}
        process = Process(model, own, knots, rng).continued(cases.cutoff, cases.cutoff + horizon)
        run = Futures(process, first, counts.shape[1], most)
        ended[batch] = run.from_known(state, cases.cutoff, stops, scenario == "all")
        counts[batch] = run.counts.round()

    batches = np.array_split(np.arange(paths), min(-(-paths * most // _PEOPLE_AT_ONCE), paths))
    with ThreadPoolExecutor(min(thread_count(threads), MOST_THREADS)) as pool:
        list(pool.map(simulate, batches, rng.spawn(len(batches))))
    # Cases can be ill before the cut-off and not yet seen, so the table may start earlier.
    start = min(int(cases.cutoff) - first, *np.flatnonzero(counts.any(axis=0))[:1], counts.shape[1])
    counts, days = counts[:, start:], as_dates(first + np.arange(start, counts.shape[1]))
    total = bands("date", days[-1:], {"total": counts.sum(axis=1, keepdims=True)})
    cautions = (*warnings, *runaway(total, len(cases)), *cautions_of(fit))
    return Forecast(
        table=bands("date", days, {"onsets": counts, "cumulative": counts.cumsum(axis=1)}),
        totals=total.drop(columns="quantity").assign(no_further_case=ended.mean()),
        settings={
            "scenario": scenario,
            "horizon": horizon,
            "as_of": cases.as_of,
            "control": recorded(control, cases),
            "paths": paths,
        },
        seed=seed,
        paths=counts,
        fit=fit,
        cautions=cautions,
        failures=tuple(f"The fit behind this forecast failed a check. {x}" for x in fit.failures),
    )


def recorded(control: Control, cases: Cases) -> Control:
    """Return what a result keeps of `control`. Dates by id are counted, unless ids may show."""
    if isinstance(control, Mapping):
        dated = {str(name): when for name, when in control.items() if not pd.isna(when)}
        return dated if cases.show_ids else {"dates": len(dated)}
    return control


def runaway(totals: pd.DataFrame, cases: int) -> list[str]:
    """Return a caution if a forecast's numbers are far beyond its list."""
    text = (
        f"The forecast's interval passes {RUNAWAY} times the size of the list, so read its later "
        "days as a sign of growth and not as counts."
    )
    return [text] * bool(totals["upper_95"].max() > RUNAWAY * cases)


def _stop_times(cases: Cases, scenario: str, control: Control) -> tuple[np.ndarray, list[str]]:
    if scenario != "control":
        return np.full(len(cases), np.inf), []
    if not isinstance(control, Mapping):
        return np.full(len(cases), cases.cutoff if control is None else day_number(control)), []
    if not control.keys() & set(cases.ids):
        raise InputError("--control gives a date for none of the fitted cases.")
    stops = np.array([day_number(control[x]) if x in control else np.inf for x in cases.ids])
    free = tuple(name for name in cases.ids if name not in control)
    note = Note("No control date, so these run their course", free)
    return stops, [note.told(cases.show_ids)] if free else []
