"""Simulated line lists: whole outbreaks, and new offspring counts on an existing list."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from epinfer.distributions import Continuous
from epinfer.errors import InputError
from epinfer.linelist.data.bounds import guess, tighten
from epinfer.linelist.data.cases import (
    MOST_CASES,
    Cases,
    Note,
    as_dates,
    bounded,
    day_date,
    day_number,
)
from epinfer.linelist.model.branching import People, Process
from epinfer.linelist.model.knots import MOST_KNOTS, spacing
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.walks import WEEK
from epinfer.linelist.reading import read_linelist
from epinfer.system.runtime import choose_seed, whole_number
from epinfer.tables import write_csv

MOST_INFECTED = 2_000_000


class Explosion(InputError):
    """An outbreak grew too fast to be stopped at the end of a day."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Outbreak:
    """A simulated list and the truth behind it."""

    table: pd.DataFrame
    """The line list as it would be recorded."""
    model: LineListModel
    """The model to refit with, which has the simulator's knots."""
    values: Mapping[str, float]
    log_r: np.ndarray
    """The true log R at each knot."""
    as_of: date | None
    """The last day that the table covers."""
    stopped_by: str | None
    """'days' or 'size' if more cases were to come, and None if the outbreak ended."""
    seed: int

    def __repr__(self) -> str:
        end = "finished" if self.stopped_by is None else f"stopped by its {self.stopped_by}"
        return f"Simulated outbreak of {len(self.table):,} cases, {end}, seed {self.seed}"

    def cases(self, complete: bool = False, **options: Any) -> Cases:
        """Read the table, ready to fit.

        Args:
            complete: Whether to take it as finished, which only an outbreak that ended may be.
            **options: Those of `read_linelist`.

        Returns:
            The cases, by default as of the outbreak's last day.

        Example:
            >>> outbreak = ei.linelist.simulate_outbreak(ei.LineListModel(), days=20, seed=1)
            >>> outbreak.cases().as_of
            datetime.date(2020, 1, 20)
        """
        if complete and self.stopped_by:
            raise InputError(
                f"The outbreak was stopped by its {self.stopped_by}: it is not complete."
            )
        when: dict[str, Any] = {"complete": True} if complete else {"as_of": self.as_of}
        options = {"outliers": "keep", **when, **options}  # No simulated date is mistyped.
        return replace(read_linelist(self.table, **options), name="simulated list")

    def save(self, path: str | os.PathLike, overwrite: bool = False) -> None:
        """Write the table as CSV.

        Args:
            path: The file.
            overwrite: Whether to replace one that is already there.

        Example:
            >>> ei.linelist.simulate_outbreak(ei.LineListModel(), days=20, seed=1).save("new.csv")
        """
        write_csv(self.table, path, overwrite)


def _process(
    model: LineListModel, given: Mapping[str, Any], names: list[str], knots: np.ndarray, seed: int
) -> Process:
    """Return the process at the given values, with the other parameters and the walk drawn."""
    if model.delays_only:
        raise InputError("The delays-only model has no R, so it cannot be simulated.")
    rng, priors = np.random.default_rng(seed), model.with_priors(given).priors
    values = {
        name: np.array([priors[name]])
        if isinstance(priors[name], float)
        else priors[name].sample(rng, 1)
        for name in names
    }
    return Process(model, values, knots, rng).with_walks()


def _truth(process: Process) -> tuple[dict[str, float], np.ndarray]:
    values = {name: float(x[0]) for name, x in process.values.items() if x.ndim == 1}
    return values, process.model.log_r(process.values, process.knots, process.knots, 0)


def optional_parameters(model: LineListModel, given: Collection[str]) -> list[str]:
    """List the parameters that naming some brings in: for untraced cases, or for report dates."""
    reports = list(model.report_parameters) * (model.report_delay is None)
    return [*reports * any(name in given for name in reports), *["q"] * ("q" in given)]


def with_all_knots(model: LineListModel, first: date, last: date) -> LineListModel:
    """State a model's knots in full, so that no list moves them. Its own are kept."""
    model = replace(model, knots=model.knots or (first, last))
    if not model.rt.damped or model.knots is None:
        return model
    return replace(model, knots=(*model.knots[:2], int(spacing(model.knot_times()))))


def simulate_outbreak(
    model: LineListModel,
    values: Mapping[str, float | Continuous | str] | None = None,
    *,
    days: int,
    seed: int | None = None,
    start: str | date = "2020-01-01",
    max_cases: int = 2000,
    window: int = 1,
) -> Outbreak:
    """Simulate the line list of an outbreak that starts from one case.

    Args:
        model: The parts and priors.
        values: Parameters by name. The others are drawn from their priors. `q` leaves some cases
            untraced, and `mu_rep` or the model's `report_delay` adds report dates.
        days: How long the outbreak is observed for.
        seed: For a repeatable result.
        start: The day on which the first case falls ill.
        max_cases: The list stops at the end of the first day on which it has so many.
        window: The days in each exposure window, which is placed at random around the infection.
            0 leaves the windows out.

    Returns:
        The list, and the truth behind it.

    Example:
        >>> short = ei.LineListModel(priors="short")
        >>> outbreak = ei.linelist.simulate_outbreak(short, {"log_R_init": 0.7}, days=30, seed=1)
        >>> list(outbreak.table)
        ['id', 'onset', 'exposure_lower', 'exposure_upper', 'source']
    """
    days = whole_number("days", days, most=7 * MOST_KNOTS)
    max_cases = whole_number("max_cases", max_cases, most=MOST_CASES // 2)
    window, seed = whole_number("window", window, least=0, most=365), choose_seed(seed)
    given, first = dict(values or {}), day_number(start)
    stated = model.with_priors(given)
    span = with_all_knots(
        stated, day_date(first), day_date(first + WEEK * math.ceil(days / WEEK))
    ).knots
    model = replace(model, knots=span)
    chosen = {name for name, x in model.priors.items() if name in given or isinstance(x, float)}
    names, knots = [*stated.parameters(), *optional_parameters(stated, chosen)], model.knot_times()
    process = _process(model, given, names, knots, seed)
    people, source, visible, cutoff = _grow(process, first, days, max_cases)
    stopped_by = None if (visible < cutoff).all() else "size" if cutoff < first + days else "days"
    truth, log_r = _truth(process)
    return Outbreak(
        table=_recorded(process, people, source, visible < cutoff, window),
        model=model,
        values=truth,
        log_r=log_r,
        as_of=day_date(cutoff - 1),
        stopped_by=stopped_by,
        seed=seed,
    )


def _grow(
    process: Process, first: float, days: int, max_cases: int
) -> tuple[People, np.ndarray, np.ndarray, float]:
    """Grow an outbreak. Return everyone, their sources, when each is listed, and the cut-off."""
    draw, onset = np.zeros(1, int), first + process.rng.random(1)
    people = People(draw, onset - process.incubation(draw), onset, process.report(draw, onset))
    source, visible, waiting = np.array([-1]), people.report, np.array([0])
    for cutoff in first + np.arange(1.0, days + 1):
        # Offspring enter the list no earlier than their source, so they are made only then.
        while (due := visible[waiting] < cutoff).any():
            rates = process.rates(people.at(waiting[due]))
            if rates.sum() + len(source) > MOST_INFECTED:
                raise Explosion(
                    f"The outbreak passed {MOST_INFECTED:,} infections before it could be stopped. "
                    "Lower log_R_init, or lengthen the delays."
                )
            parents = np.repeat(waiting[due], process.rng.poisson(rates))
            new = process.infected_by(people.at(parents))
            waiting = np.append(waiting[~due], len(source) + np.arange(len(parents)))
            visible = np.append(visible, np.maximum(new.report, visible[parents]))
            people = People(*map(np.concatenate, zip(people, new, strict=True)))
            source = np.append(source, parents)
        if (visible < cutoff).sum() >= max_cases:
            return people, source, visible, float(cutoff)
        if not waiting.size:
            break
    return people, source, visible, first + days


def _recorded(
    process: Process, people: People, source: np.ndarray, seen: np.ndarray, window: int
) -> pd.DataFrame:
    rows = np.flatnonzero(seen)[np.argsort(people.onset[seen], kind="stable")]
    ids = np.full(len(seen) + 1, "index", object)
    ids[rows] = [f"sim{number + 1}" for number in range(len(rows))]
    people, source, rng = people.at(rows), source[rows], process.rng
    untraced = (source >= 0) & (rng.random(len(rows)) > process.values.get("q", 1.0))
    table = {"id": ids[rows], "onset": as_dates(people.onset)}
    if window:
        lower = np.where(
            source >= 0, people.infection - rng.integers(window, size=len(rows)), np.nan
        )
        table |= {"exposure_lower": as_dates(lower), "exposure_upper": as_dates(lower + window - 1)}
    table["source"] = np.where(untraced, "unknown", ids[source])
    if process.model.reporting(process.values):
        table["report"] = as_dates(people.report)
    return pd.DataFrame(table)


def redraw_offspring(
    model: LineListModel,
    cases: Cases,
    values: Mapping[str, float | Continuous | str] | None = None,
    *,
    seed: int | None = None,
) -> tuple[Cases, dict[str, float], np.ndarray]:
    """Simulate new offspring counts for a list's own windows and links.

    Times are drawn uniformly in their windows, and an open one from the incubation period. As of
    a date, only the offspring who would have been observed by then are counted.

    Args:
        model: The parts and priors.
        cases: What `read_linelist` returns.
        values: Parameters by name. The others are drawn from their priors.
        seed: For a repeatable result.

    Returns:
        The list with its new counts, the true values, and the true log R at the knots.

    Example:
        >>> short = ei.LineListModel(priors="short")
        >>> redrawn, truth, log_r = ei.linelist.redraw_offspring(short, cases, seed=1)
        >>> len(redrawn) == len(cases)
        True
    """
    names, knots = list(model.parameters() | model.parameters(cases)), model.knot_times(cases)
    process = _process(model, dict(values or {}), names, knots, choose_seed(seed))
    bounds, rng, draw = tighten(cases), process.rng, np.zeros(len(cases), int)
    rough = guess(cases, bounds, math.exp(process.values["mu_inc"][0])).onset
    onset = within(rng, bounds.onset, bounded(bounds.onset), np.clip(rough, *bounds.onset.T))
    windows = np.minimum(bounds.infection, onset[:, None])
    infection = within(rng, windows, bounded(windows), onset - process.incubation(draw))
    people = People(draw, infection, onset, onset)
    rates = process.rates(people) * process.values.get("q", 1.0)
    if rates.sum() > MOST_INFECTED:
        raise InputError(f"These values give over {MOST_INFECTED:,} offspring. Lower log_R_init.")
    parents = np.repeat(np.arange(len(cases)), rng.poisson(rates))
    seen = process.infected_by(people.at(parents)).report < cases.cutoff
    counts = np.bincount(parents[seen], minlength=len(cases)).astype(float)
    redrawn = replace(cases, offspring=counts, notes=(Note("Offspring counts are simulated."),))
    return redrawn, *_truth(process)


def within(
    rng: np.random.Generator, windows: np.ndarray, usable: np.ndarray, otherwise: np.ndarray
) -> np.ndarray:
    """Draw a uniform time in each usable window."""
    low, high = np.where(usable, windows.T, otherwise)
    return low + (high - low) * rng.random(len(low))
