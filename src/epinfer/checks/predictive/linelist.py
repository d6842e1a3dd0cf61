"""Predictive checks of the line-list model."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from epinfer.checks.predictive.result import PredictiveCheck, Replicated, judge
from epinfer.checks.studies.experiment import Rng, draw_given
from epinfer.checks.studies.outbreak_design import Design
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError, check_options, counted
from epinfer.inference.method import Context
from epinfer.linelist import Cases, LineListModel, restore
from epinfer.linelist.data.bounds import guess, tighten
from epinfer.linelist.data.cases import bounded
from epinfer.linelist.model.branching import People, Process
from epinfer.linelist.results.stored import likeliest_sources, withheld_of
from epinfer.linelist.results.withholding import unpacked
from epinfer.linelist.simulation import Explosion, within
from epinfer.results import Fit

MOST_CELLS, MOST_CHECKED = 1_000_000, 2500
"""A longer list is checked on a sample, which leaves enough simulations to judge by."""
WIDEST_WINDOW = 7
"""A wider exposure window says too little of one incubation period to plot it."""
MOST_TRIES, MOST_FOLLOWED = 200, 100
BINS = 15


def check_posterior(fit: Fit, values: Columns, context: Context) -> PredictiveCheck:
    """Set a fit's list beside its cases' consequences under each draw in `values`."""
    (model, cases), values = restore(fit), unpacked(values, withheld_of(fit))
    rng = np.random.default_rng(context.seed)
    return _check_list(model, cases, fit, values, rng, context.seed)


def check_prior(
    model: Any, data: Any, design: Mapping[str, Any], n: int, context: Context
) -> PredictiveCheck:
    """Set a list beside simulations from the prior, or simulate whole outbreaks without one."""
    seed, rng = context.seed, np.random.default_rng(context.seed)
    if not isinstance(data, Cases | None):
        raise InputError("For a LineListModel, the data are what read_linelist returns.")
    known = ["days", "max_cases", "window"] if data is None else []
    check_options("This check", design, known)
    if data is None:
        return _check_outbreaks(model, Design.of(model, {}, min_cases=1, **design), n, rng, seed)
    values = draw_given(model.prior_for(data), {}, n, rng)
    return _check_list(model, data, None, values, rng, seed)


def _check_list(
    model: LineListModel, cases: Cases, fit: Fit | None, values: Columns, rng: Rng, seed: int
) -> PredictiveCheck:
    """Keep the list's cases, and draw again what each led to, as seen by the cut-off."""
    sources = likeliest_sources(cases, fit)
    n = min(len(next(iter(values.values()))), MOST_CELLS // min(len(cases), MOST_CHECKED))
    fixed = {name: np.full(n, x) for name, x in model.fixed(cases).items()}
    chosen = fixed | {name: x[:n] for name, x in values.items()}
    process = Process(model, chosen, model.knot_times(cases), rng)
    replay = _Replay(process if fit else process.with_walks(), cases, sources, n)
    series, by_case, statistics = [], {}, {}
    for name, days in (("incubation", replay.incubation()), ("serial interval", replay.serial())):
        if days.shape[1]:
            series.append(_histogram(name, "days", days))
            by_case[name.replace(" ", "_")] = days
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                statistics[f"{name}: mean"] = np.nanmean(days, axis=1)
                statistics[f"{name}: sd"] = np.nanstd(days, axis=1)
                statistics[f"{name}: longest"] = np.nanmax(days, axis=1)
    if not model.delays_only:
        counts = by_case["offspring"] = replay.offspring()
        series.append(_histogram("offspring", "offspring of a case", counts))
        statistics["offspring: mean"] = counts.mean(axis=1)
        statistics["offspring: most"] = counts.max(axis=1)
        statistics["offspring: share with none"] = (counts == 0).mean(axis=1)
    if not series:
        raise InputError(
            f"{cases.name} has no link and no exposure window of up to {WIDEST_WINDOW} days, so "
            "there is no delay to set beside the model's."
        )
    unsure = int((cases.candidates > 1).sum())
    kind, which = ("prior", "first") if fit is None else ("posterior", "likeliest")
    notes = {
        f"Of several candidate sources, the {which} is taken ({counted(unsure, 'case')}).": unsure,
        f"A random {MOST_CHECKED:,} of the cases are used.": len(cases) > MOST_CHECKED,
    }
    kept = [Replicated(k, f"{k}_case", np.arange(x.shape[1]), x) for k, x in by_case.items()]
    return judge(kind, series, statistics, seed, [text for text in notes if notes[text]], kept)


class _Replay:
    """Redraws what cases led to. Each method gives a row for the list, then one for each draw."""

    def __init__(self, process: Process, cases: Cases, sources: np.ndarray, n: int) -> None:
        self.process, self.cases, self.sources, self.n = process, cases, sources, n
        self.checked = np.full(len(cases), len(cases) <= MOST_CHECKED)
        if not self.checked.any():
            self.checked[process.rng.choice(len(cases), MOST_CHECKED, replace=False)] = True
        self.dated = bounded(cases.onset) & (np.diff(cases.onset)[:, 0] <= WIDEST_WINDOW)
        self.exposed = self.dated & (np.diff(cases.exposure)[:, 0] <= WIDEST_WINDOW)
        # A window that runs up to onset was cut there, so is narrow only if incubation was short.
        self.exposed &= np.ceil(cases.exposure[:, 1]) <= cases.onset[:, 0]
        usual = float(np.exp(np.median(process.values["mu_inc"])))
        self.rough = guess(cases, tighten(cases), usual).onset.clip(max=cases.cutoff)

    def incubation(self) -> np.ndarray:
        rows, process = np.flatnonzero(self.exposed & self.checked), self.process

        def fall_ill(people: People) -> People:
            onset = people.infection + process.incubation(people.draw)
            return people._replace(onset=onset, report=process.report(people.draw, onset))

        # Cases ill by their window's last day are not in `exposed`, so none is simulated.
        windows = self.cases.exposure[rows]
        return self._onsets(rows, rows, fall_ill, np.ceil(windows[:, 1])) - windows.mean(axis=1)

    def serial(self) -> np.ndarray:
        linked = (self.sources >= 0) & self.dated & self.dated[self.sources]
        rows = np.flatnonzero(linked & self.checked)
        sources = self.sources[rows]
        onsets = self._onsets(rows, sources, self.process.infected_by, np.full(len(rows), -np.inf))
        return onsets - self.cases.onset[sources].mean(axis=1)

    def offspring(self) -> np.ndarray:
        cases, process = self.cases, self.process
        linked = np.bincount(self.sources[self.sources >= 0], minlength=len(cases))
        people = self._people(np.flatnonzero(self.checked))
        traced = process.values["q"][people.draw] if "q" in process.values else 1
        counts = process.rng.poisson(np.minimum(process.rates(people) * traced, 1e9)).astype(float)
        if not cases.complete:
            followed = np.minimum(counts, MOST_FOLLOWED).astype(int)
            parents = np.repeat(np.arange(len(counts)), followed)
            seen = process.infected_by(people.at(parents)).report < cases.cutoff
            share = np.bincount(parents[seen], minlength=len(counts)) / np.maximum(followed, 1)
            counts = np.rint(counts * share)
        return np.vstack([cases.counts(linked)[self.checked], counts.reshape(self.n, -1)])

    def _people(self, rows: np.ndarray) -> People:
        """Return these cases under every draw, with their times spread over their windows."""
        draw, rows = np.repeat(np.arange(self.n), len(rows)), np.tile(rows, self.n)
        rng = self.process.rng
        onset = within(rng, self.cases.onset[rows], self.dated[rows], self.rough[rows])
        earlier = onset - self.process.incubation(draw)
        infection = within(rng, self.cases.exposure[rows], self.exposed[rows], earlier)
        return People(draw, np.minimum(infection, onset), onset, onset)

    def _onsets(
        self,
        rows: np.ndarray,
        causes: np.ndarray,
        lead_to: Callable[[People], People],
        earliest: np.ndarray,
    ) -> np.ndarray:
        """Draw the middle of each onset's day, until it is one that the list would hold."""
        people = self._people(causes)
        onsets, waiting = np.full(len(people.draw), np.nan), np.arange(len(people.draw))
        for _ in range(MOST_TRIES):
            if not len(waiting):
                break
            new = lead_to(people.at(waiting))
            seen = (new.report < self.cases.cutoff) & (new.onset >= earliest[waiting % len(rows)])
            onsets[waiting[seen]], waiting = np.floor(new.onset[seen]) + 0.5, waiting[~seen]
        return np.vstack([self.cases.onset[rows].mean(axis=1), onsets.reshape(self.n, len(rows))])


def _histogram(name: str, axis: str, values: np.ndarray) -> Replicated:
    """Count the cases in each bin. The bins span the data and the bulk of the simulations."""
    low, high = np.nanquantile(values, [0.002, 0.99])
    low, high = np.floor(min(low, values[0].min())), np.ceil(max(high, values[0].max()))
    width = 1 if name == "offspring" and high < 4 * BINS else np.ceil((high - low + 1) / BINS)
    edges = np.arange(low, high + width + 1, width) - 0.5
    counts = np.array([np.histogram(row[~np.isnan(row)], edges)[0] for row in values])
    return Replicated(name, axis, edges[:-1] + width / 2, counts.astype(float))


def _check_outbreaks(
    model: LineListModel, design: Design, n: int, rng: Rng, seed: int
) -> PredictiveCheck:
    model, days = design.with_knots(model), np.arange(design.days)
    sizes, found = np.full((n + 1, len(days)), np.nan), np.full((n + 1, 3), np.nan)
    for i in range(1, n + 1):
        try:
            table = design.run(model, {}, rng).table.set_index("id")
        except Explosion:
            sizes[i, -1] = design.max_cases
            continue
        onset = (table["onset"] - table["onset"].min()).dt.days
        sizes[i] = np.minimum(np.searchsorted(onset, days, "right"), design.max_cases)
        serial = onset - table["source"].map(onset)
        counts = table["source"][serial.notna()].value_counts()
        found[i] = serial.mean(), counts.max() if len(counts) else 0, onset.max()
    statistics = {"cases": sizes[:, -1], "serial interval: mean": found[:, 0]}
    statistics |= {"offspring: most": found[:, 1], "day of last onset": found[:, 2]}
    stopped = np.mean(sizes[1:, -1] == design.max_cases)
    notes = [
        f"{stopped:.0%} reached {design.max_cases:,} cases in {design.days} days, and stopped."
    ]
    return judge("prior", [Replicated("cases so far", "day", days, sizes)], statistics, seed, notes)
