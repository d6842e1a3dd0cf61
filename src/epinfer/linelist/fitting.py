"""Fitting a line list by NUTS, and what is reported of it."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np

from epinfer.errors import InputError
from epinfer.inference.nuts.sampler import Draws, NUTSSampler, NUTSSettings
from epinfer.linelist.data.cases import Cases, as_dates
from epinfer.linelist.density.posterior import posterior_target
from epinfer.linelist.density.problem import LineListProblem, prepare
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.suiting import suited
from epinfer.linelist.results import diagnostics, states
from epinfer.linelist.results.outcome import Outcome
from epinfer.results import Fit
from epinfer.system.progress import Progress, reporting
from epinfer.system.runtime import choose_seed, thread_count, whole_number

DRAWS, MAX_SECONDS = 1000, 1800
MOST_STATES, MOST_STATE_VALUES = 1000, 1_000_000
"""Latent times are kept for this many draws, or for fewer if the list is long."""
MOST_GRID_ERROR = 0.1
"""For the sd of the error in the log density, which bounds the shift of any mean, in its sds."""


def fit(
    model: LineListModel,
    cases: Cases,
    *,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | Progress = False,
    chains: int = 4,
    warmup: int = 200,
    draws: int | None = None,
    target_accept: float = 0.8,
    max_seconds: float = MAX_SECONDS,
    draws_only: bool = False,
) -> Fit:
    """Draw from the posterior, and report the quantities that the list can give.

    Args:
        model: The parts and priors. R is left out if the list has no links.
        cases: What `read_linelist` returns.
        seed: For a repeatable result.
        threads: Cores to use. Default: all.
        progress: Whether to show progress on standard error, or a function to report it to.
        chains: How many to run.
        warmup: Tuning steps in each chain.
        draws: From each chain. By default there are 1,000. Until those have mixed, the run
            is doubled, up to three times, and they are thinned from it.
        target_accept: Higher takes smaller steps.
        max_seconds: The time budget, not counting compiling.
        draws_only: For studies of many lists: fit the model just as given, withhold nothing, and
            skip R-hat, the tables and the latent times.

    Returns:
        The draws, with R(t) by day among the outputs.

    Example:
        >>> at_onset = ei.LineListModel(report_delay="none")
        >>> short = ei.linelist.fit(at_onset, cases, seed=1, draws=50, draws_only=True)
        >>> short.posterior["mu_inc"].shape
        (4, 50)
    """
    if not isinstance(cases, Cases):
        raise InputError("A LineListModel is fitted to what read_linelist returns.")
    count = DRAWS if draws is None else draws
    settings = sampler_settings(chains, warmup, count, target_accept, max_seconds)
    began, seed, compiling = time.perf_counter(), choose_seed(seed), _Stopwatch()
    model, changes = (model, []) if draws_only else suited(model, cases)
    problem = prepare(model, cases)
    kept = min(MOST_STATES, max(MOST_STATE_VALUES / len(cases), 200))
    thin = math.ceil(chains * settings.draws / kept)
    judge = partial(
        Outcome, model, cases, problem, partial(compiling.of, states.evaluator, problem)
    )
    with reporting(progress) as report:
        with ThreadPoolExecutor(1) as background:
            if not draws_only:  # A second, spent while compiling.
                background.submit(import_module, "arviz_stats.base")
            sampler = _tuned(problem, compiling, report, settings, seed, thread_count(threads))
        if draws_only:
            outcome = judge(sampler.draw(thin, 1))
            parts = outcome.bare(max_seconds)
        else:
            # A step costs several times more with a reporting delay, so such a run doubles less.
            strides = (2, 4) if problem.structure.report else (2, 4, 8)
            outcome, short = _converged(sampler, judge, thin, strides if draws is None else ())
            report("Summarising", None)
            parts = outcome.reported(changes, max_seconds if short else None, seed)
    seconds = time.perf_counter() - began - compiling.seconds
    return Fit(
        method="nuts",
        seed=seed,
        settings={**settings._asdict(), "knots": as_dates(problem.knots).astype(str)},
        seconds={"compile": compiling.seconds, "inference": seconds},
        sample_stats=outcome.run.stats,
        **parts,
    )


def sampler_settings(
    chains: int, warmup: int, draws: int, target_accept: float, max_seconds: float = MAX_SECONDS
) -> NUTSSettings:
    """Check the settings of a fit."""
    if not 0.5 <= target_accept < 1:
        raise InputError(f"target_accept must be from 0.5 to below 1, not {target_accept}.")
    if not (isinstance(max_seconds, Real) and float(max_seconds) > 0):
        raise InputError(f"max_seconds must be a number above 0, not {max_seconds!r}.")
    return NUTSSettings(
        whole_number("chains", chains, most=64),
        whole_number("warmup", warmup, least=40, most=100_000),
        whole_number("draws", draws, least=10, most=100_000),
        target_accept,
        float(max_seconds),
    )


class _Stopwatch:
    seconds = 0.0

    def of(self, function: Callable, *arguments: Any) -> Any:
        began = time.perf_counter()
        result = function(*arguments)
        self.seconds += time.perf_counter() - began
        return result


def _tuned(
    problem: LineListProblem, compiling: _Stopwatch, progress: Progress, *plan: Any
) -> NUTSSampler:
    """Warm up chains. A grid that proves too coarse for the list is given up."""
    progress("Compiling", None)
    sampler = compiling.of(NUTSSampler, posterior_target(problem), *plan, progress)
    positions, log_densities = sampler.warm_up()
    if not (problem.structure.by_grid and sampler.warmed_up):
        return sampler
    exact = compiling.of(states.evaluator, problem)(positions).log_density
    if np.std(exact - log_densities) <= MOST_GRID_ERROR:
        return sampler
    left = sampler.settings._replace(max_seconds=sampler.settings.max_seconds - sampler.seconds)
    structure = problem.structure._replace(by_grid=False)
    return _tuned(replace(problem, structure=structure), compiling, progress, left, *plan[1:])


def _converged(
    sampler: NUTSSampler, judge: Callable[[Draws], Outcome], thin: int, strides: tuple[int, ...]
) -> tuple[Outcome, bool]:
    """Sample, and go on to each of `strides` until mixed. Also return whether time ran out."""
    began = sampler.seconds
    outcome = judge(sampler.draw(thin, 1, futile=lambda so_far: judge(so_far).young))
    if not (outcome.run.warmed_up and outcome.run.whole):
        return outcome, True
    for stride in strides:
        if diagnostics.mixed(outcome.mixing) or outcome.young:
            break
        if 2 * sampler.seconds - began > sampler.settings.max_seconds:
            return outcome, True
        if not (longer := judge(sampler.draw(thin, stride))).run.whole:
            return outcome, True
        outcome = longer
    return outcome, False
