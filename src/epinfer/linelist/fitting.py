"""Fitting a line list by NUTS, and what is reported of it."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.linelist import cautions, diagnostics, states, stored
from epinfer.linelist.cases import Cases, as_dates
from epinfer.linelist.derived import derived_values
from epinfer.linelist.model import LineListModel
from epinfer.linelist.problem import Problem, prepare
from epinfer.linelist.sampler import Draws, Sampler, Settings
from epinfer.progress import Progress, silent
from epinfer.results import Fit
from epinfer.results.bands import QUANTILES
from epinfer.runtime import choose_seed, thread_count, whole_number

DRAWS, STRIDE = 1000, 4
MOST_STATES, MOST_STATE_VALUES = 1000, 1_000_000
"""Latent times are kept for this many draws, or for fewer if the list is long."""
MOST_GRID_ERROR = 0.1
"""For the sd of the error in the log density, which bounds the shift of any mean, in its sds."""
LONGEST_GAP = 28
"""Days between informed dates that the walk is trusted to bridge."""


def fit(
    model: LineListModel,
    cases: Cases,
    *,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress = silent,
    chains: int = 4,
    warmup: int = 200,
    draws: int | None = None,
    target_accept: float = 0.9,
    draws_only: bool = False,
) -> Fit:
    """Draw from the posterior. `warmup` and `draws` are for each chain.

    By default there are 1,000 draws. If those have not mixed, 1,000 more are thinned from a run
    that is four times as long. `draws_only` is for studies of many lists: it skips R-hat, the
    tables and the latent times.
    """
    if not isinstance(cases, Cases):
        raise InputError("A LineListModel is fitted to what read_linelist returns.")
    settings = sampler_settings(chains, warmup, DRAWS if draws is None else draws, target_accept)
    began, seed = time.perf_counter(), choose_seed(seed)
    problem, compiling = prepare(model, cases), _Stopwatch()
    kept = min(MOST_STATES, max(MOST_STATE_VALUES / len(cases), 200))
    thin = math.ceil(chains * settings.draws / kept)
    with ThreadPoolExecutor(1) as background:
        if not draws_only:
            background.submit(import_module, "arviz_stats.base")  # A second, spent while compiling.
        sampler = _tuned(problem, compiling, progress, settings, seed, thread_count(threads))
    run = sampler.draw(thin, 1)
    posterior = _posterior(model, problem, run)
    found: dict[str, Any] = {} if draws_only else diagnostics.mixing(posterior, problem)
    if draws is None and found and not diagnostics.mixed(found):
        run = sampler.draw(thin, STRIDE)
        posterior = _posterior(model, problem, run)
        found = diagnostics.mixing(posterior, problem) | {"stride": STRIDE}
    found |= {"divergences": int(run.stats["diverging"].sum()), "step_size": run.step_size}
    tables, careful = {"cases": stored.case_table(cases)}, list(cautions.assumptions(model, cases))
    left_out = pd.DataFrame(cases.left_out, columns=["id", "reason"])
    outputs = {"left_out": left_out} if cases.left_out else {}
    if not draws_only:
        progress("Summarising", None)
        values = stored.flattened(posterior, model.fixed(cases))
        outputs |= {} if model.delays_only else {"rt": _rt_table(model, cases, values, problem)}
        unsure, forecasts = (cases.candidates > 1).any(), not (cases.complete or model.delays_only)
        if unsure or forecasts:
            state = compiling.of(states.evaluator, problem)(np.concatenate(run.thinned))
        if unsure:
            outputs["sources"], found["source_gap"] = states.sources(state, problem, cases, chains)
        if forecasts:
            numbers = np.arange(chains * settings.draws).reshape(chains, -1)[:, ::thin].ravel()
            tables["states"] = states.state_table(state, numbers, problem, cases, seed)
        share_seen = tables["states"]["share_seen"].mean() if forecasts else 1.0
        careful += cautions.extrapolation(model, cases, values, share_seen)
    seconds = time.perf_counter() - began - compiling.seconds
    return Fit(
        posterior=posterior,
        method="nuts",
        seed=seed,
        settings={**settings._asdict(), "knots": as_dates(problem.knots).astype(str)},
        seconds={"compile": compiling.seconds, "inference": seconds},
        sample_stats=run.stats,
        diagnostics=found,
        warnings=(*cautions.notes(model, cases), *careful),
        failures=tuple(diagnostics.failures(found, run.stats)),
        model=stored.describe(model, cases, careful),
        tables=tables,
        outputs=outputs,
    )


def sampler_settings(chains: int, warmup: int, draws: int, target_accept: float) -> Settings:
    """Check the settings of a fit."""
    if not 0.5 <= target_accept < 1:
        raise InputError(f"target_accept must be from 0.5 to below 1, not {target_accept}.")
    return Settings(
        whole_number("chains", chains, most=64),
        whole_number("warmup", warmup, least=40, most=100_000),
        whole_number("draws", draws, least=10, most=100_000),
        target_accept,
    )


class _Stopwatch:
    seconds = 0.0

    def of(self, function: Callable, *arguments: Any) -> Any:
        began = time.perf_counter()
        result = function(*arguments)
        self.seconds += time.perf_counter() - began
        return result


def _tuned(problem: Problem, compiling: _Stopwatch, progress: Progress, *plan: Any) -> Sampler:
    """Chains that have warmed up. A grid that proves too coarse for the list is given up."""
    progress("Compiling", None)
    sampler = compiling.of(Sampler, problem, *plan, progress)
    positions, log_densities = sampler.warm_up()
    if not problem.structure.by_grid:
        return sampler
    exact = compiling.of(states.evaluator, problem)(positions).log_density
    if np.std(exact - log_densities) <= MOST_GRID_ERROR:
        return sampler
    structure = problem.structure._replace(by_grid=False)
    return _tuned(replace(problem, structure=structure), compiling, progress, *plan)


def _posterior(model: LineListModel, problem: Problem, run: Draws) -> dict[str, np.ndarray]:
    """The fitted parameters, what follows from them, and log R and the walk at the knots."""
    values, shape = problem.values(run.heads), run.heads.shape[:2]
    posterior = {name: values[name] for name, _ in problem.structure.priors}
    derived = derived_values(model.incubation, values)
    posterior |= {name: x for name, x in derived.items() if np.ptp(x) > 0}
    walk = {"walk": values["walk"]} if "walk" in values else {}
    if not model.delays_only:
        flat = stored.flattened(posterior | walk, problem.data["fixed"])
        each = np.arange(math.prod(shape))[:, None]
        log_r = model.log_r(flat, problem.knots, problem.knots, each)
        posterior["log_R"] = log_r.reshape(*shape, -1)
    return posterior | walk


def _rt_table(
    model: LineListModel, cases: Cases, values: dict[str, np.ndarray], problem: Problem
) -> pd.DataFrame:
    """R for an onset at the start of each day."""
    knots, draw = problem.knots, np.arange(len(values["log_R_init"]))
    days = np.arange(knots[0], knots[-1] + 1)
    log_r = np.sort(model.log_r(values, knots, days[:, None], draw), axis=1)
    shares = {name: share for name, share in QUANTILES.items() if not name.endswith("_90")}
    bands = dict(
        zip(shares, np.exp(np.quantile(log_r, list(shares.values()), axis=1)), strict=True)
    )
    uninformed = prior_driven(days, *problem.evidence, model.rt.walks) | (days >= cases.cutoff)
    return pd.DataFrame({"date": as_dates(days), **bands, "prior_driven": uninformed})


def prior_driven(days: np.ndarray, onsets: np.ndarray, seen: np.ndarray, walks: bool) -> np.ndarray:
    """A date is informed if two cases within a week have had time to spread, or in a short gap."""
    order, reach = np.argsort(onsets), 7 if walks else np.inf
    so_far = np.append(0, seen[order].cumsum())
    near = np.subtract(*so_far[np.searchsorted(onsets[order], [days + reach, days - reach])])
    informed = np.concatenate([[-np.inf], days[near >= 2], [np.inf]])
    gaps = np.diff(informed)[np.searchsorted(informed, days) - 1]
    return (near < 2) & (gaps > LONGEST_GAP)
