"""Experiments on the line-list model: whole outbreaks, or new counts on an existing list."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from epinfer import linelist
from epinfer.checks.studies.experiment import PriorExperiment, Rng, check_names, new_seed
from epinfer.checks.studies.outbreak_design import Design, Simulated, rough_log_likelihood
from epinfer.checks.studies.refitting import Refit, Request
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError, check_options
from epinfer.inference.method import Context, names_of
from epinfer.linelist import Cases, LineListModel
from epinfer.linelist.method import LineListNuts
from epinfer.linelist.model.knots import SHORTEST_STEP, serial_intervals
from epinfer.linelist.model.priors import SWITCHED_OFF
from epinfer.linelist.results.stored import case_table
from epinfer.linelist.simulation import Explosion, optional_parameters

_OF_COUNTS = ("log_R_init", "sigma_rw", "phi_inv_sqrt")


def _ranked(values: Columns) -> Columns:
    """Leave out log R at each knot, which the score judges as a whole."""
    return {name: x for name, x in values.items() if name != "log_R"}


class _ListExperiment(PriorExperiment):
    score_name = "rough_log_likelihood"

    def __init__(self, model: LineListModel, names: list[str], refit: Refit) -> None:
        self.model, self.names = model, [n for n in names if not isinstance(model.priors[n], float)]
        if not self.names:
            raise InputError("There is nothing to check: every parameter is fixed.")
        self.refit, self.own = refit, refit.method is None
        parts = type(model.rt), type(model.incubation)
        stock = all(part.__module__.startswith("epinfer.") for part in parts)
        self.fully_described = stock and not self.own

    @cached_property
    def prior(self) -> Prior:
        return Prior({name: self.model.priors[name] for name in self.names})

    def hidden(self, data: Simulated) -> dict[str, Any]:
        if self.own or self.model.delays_only:
            return {}
        if isinstance(self.model.rt, linelist.Constant):
            return {"log_R": data.log_r}
        return {"log_R": data.log_r, "R_latest": np.exp(data.log_r[data.latest])}

    def fit(self, data: Simulated, rng: Rng) -> Any:
        fit = self.refit((self.model, data.cases), lambda: data.cases, rng)
        if self.own or "log_R" not in fit.posterior:
            return fit
        latest = np.exp(fit.posterior["log_R"][..., data.latest])
        return replace(fit, posterior={**fit.posterior, "R_latest": latest})

    def describe(self) -> dict[str, Any]:
        method = self.refit.describe()
        del method["notes"]
        # Parts that are switched off go unnamed, so a study from before they existed resumes.
        parts = self.model.description()
        parts["priors"] = {n: x for n, x in parts["priors"].items() if x != SWITCHED_OFF.get(n)}
        return method | {"model": {"kind": "linelist", "parts": parts}}


class WholeOutbreaks(_ListExperiment):
    """New outbreaks, each rejected only for what its list shows, so calibration stays exact."""

    def __init__(
        self, model: LineListModel, design: Design, extra: list[str], refit: Refit
    ) -> None:
        super().__init__(design.with_knots(model), [*model.parameters(), *extra], refit)
        self.design = design

    def simulate(self, values: Mapping[str, Any], rng: Rng) -> Simulated | None:
        design = self.design
        try:
            outbreak = design.run(self.model, values, rng)
        except Explosion:
            return None
        most = design.max_cases * (1 if design.complete else 2)
        if not design.min_cases <= len(outbreak.table) <= most:
            return None
        if design.complete and outbreak.stopped_by:
            return None
        cases = outbreak.cases(complete=design.complete)
        if "q" in self.names and not cases.untraced.any():
            return None
        if self.model.rt.damped and self._too_quick(cases):
            return None
        return Simulated(cases, outbreak.log_r, self.model.knot_times(cases))

    @staticmethod
    def _too_quick(cases: Cases) -> bool:
        serial = serial_intervals(cases)
        return bool(len(serial) and np.median(serial) < SHORTEST_STEP)

    def derive(self, values: Columns) -> Columns:
        derived = self.model.derived({name: values[name] for name in self.names})
        if self.model.fixed():
            derived = {name: x for name, x in derived.items() if name in self._varying}
        return _ranked(values) | derived

    @cached_property
    def _varying(self) -> set[str]:
        drawn = self.model.derived(self.draw(8, np.random.default_rng(0)))
        return {name for name, x in drawn.items() if np.ptp(x) > 0}

    def score(self, values: Columns, data: Simulated, rng: Rng) -> np.ndarray:
        return rough_log_likelihood(self.model, values, data, self.design.window)

    def describe(self) -> dict[str, Any]:
        design = self.design
        if design.complete:
            rejection = f"did not end with {design.min_cases} to {design.max_cases} cases"
        else:
            rejection = f"showed under {design.min_cases} or over {2 * design.max_cases} cases"
        also = ", or no untraced case" if "q" in self.names else ""
        if self.model.rt.damped:  # Its knots could not follow such generations.
            also += f", or a median serial interval under {SHORTEST_STEP} days"
        settings = {k: x for k, x in asdict(design).items() if k != "reports" or x}
        return super().describe() | {"design": settings, "rejection": rejection + also}


class NewCounts(_ListExperiment):
    """New offspring counts on a list's own windows and links. Only R and k have a known truth."""

    def __init__(self, model: LineListModel, cases: Cases, refit: Refit) -> None:
        self.cases, self.others = cases, dict[str, float]()
        names = [n for n in model.parameters(cases) if n in (*_OF_COUNTS, *model.rt.priors)]
        super().__init__(model, names, refit)

    def draw_given(self, truth: Mapping[str, float], n: int, rng: Rng) -> Columns:
        return super().draw_given({k: x for k, x in truth.items() if k in self.names}, n, rng)

    def simulate(self, values: Mapping[str, Any], rng: Rng) -> Simulated:
        given, seed = {**self.others, **values}, new_seed(rng)
        cases, _, log_r = linelist.redraw_offspring(self.model, self.cases, given, seed=seed)
        return Simulated(cases, log_r, self.model.knot_times(cases))

    def derive(self, values: Columns) -> Columns:
        k = {"k": values["phi_inv_sqrt"] ** -2.0} if "phi_inv_sqrt" in values else {}
        return _ranked(values) | k

    def describe(self) -> dict[str, Any]:
        table = case_table(self.cases).drop(columns=["id", "offspring"]).astype(str)
        design = {"as_of": self.cases.as_of, "cases": table.to_dict("list"), "delays": self.others}
        notes = ["The windows and links are the list's own, so the delays are not recovered."]
        if not self.cases.complete:
            listed = ", ".join(f"{name} = {x:.3g}" for name, x in self.others.items())
            notes.append(f"Offspring not yet seen are left out of the counts, by {listed}.")
        return super().describe() | {"design": design, "notes": notes}


def for_line_lists(request: Request, context: Context) -> _ListExperiment:
    """Set up whole outbreaks, or new counts on the list that the request gives."""
    model, cases, truth = request.model, request.like, request.truth or {}
    options = dict(request.options)
    given = {name: options.pop(name) for name in names_of(Design) if name in options}
    if not callable(request.method):  # So that a hint can offer the design's settings too.
        check_options("A line-list study", options, [*LineListNuts.options, *names_of(Design)])
    refit = Refit("linelist", request._replace(options=options), (model, cases), context)
    if cases is None:
        design = Design.of(model, truth, **given)
        return WholeOutbreaks(model, design, _optional(model, design, truth), refit)
    if not truth:
        raise InputError("Calibration simulates whole outbreaks, so it takes no list.")
    if not isinstance(cases, Cases):
        raise InputError("For a LineListModel, like is what read_linelist returns.")
    if given:
        raise InputError(f"The list is the design, so {next(iter(given))} has no use.")
    if model.delays_only:
        raise InputError("Only offspring counts are redrawn on a list, and --delays-only has none.")
    experiment, free = NewCounts(model, cases, refit), model.prior_for(cases).names
    check_names(truth, free)
    others = [name for name in free if name not in experiment.names]
    experiment.others = {name: truth[name] for name in others if name in truth}
    unknown = [name for name in others if name not in truth]
    if unknown and (model.rt.damped or not cases.complete):
        # The delays thin the counts and pace the walk, so the list's dates must bear them out.
        seed, threads, _, progress = context
        fit = linelist.fit(
            model, cases, seed=seed, threads=threads, progress=progress, draws_only=True
        )
        experiment.others |= {
            name: float(np.median(fit.posterior[name]).round(3)) for name in unknown
        }
    return experiment


def _optional(model: LineListModel, design: Design, truth: Mapping[str, float]) -> list[str]:
    """List the parameters that a truth or a design brings in, for untraced cases or reports."""
    if design.reports and (design.complete or model.report_delay is not None):
        raise InputError(
            "Report dates are for fitting their delay, so take no --complete or --report-delay."
        )
    names = optional_parameters(model, [*truth, *["mu_rep"] * design.reports])
    return [
        name for name in names if (not model.delays_only if name == "q" else not design.complete)
    ]
