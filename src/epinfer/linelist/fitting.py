"""Fitting a line list by NUTS, and what is reported of it."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.linelist import sampler, states, stored
from epinfer.linelist.cases import Cases, as_dates, bounded
from epinfer.linelist.derived import derived_values
from epinfer.linelist.model import LineListModel
from epinfer.linelist.problem import Problem, prepare
from epinfer.progress import Progress, silent
from epinfer.results import Fit, convergence
from epinfer.runtime import choose_seed, thread_count, whole_number

LEAST_SHARE_SEEN = 0.1
MOST_R_HAT, LEAST_ESS, MOST_SOURCE_GAP = 1.01, 400, 0.25
MOST_STATES, MOST_STATE_VALUES = 1000, 1_000_000
"""Latent times are kept for this many draws, or for fewer if the list is long."""


def fit(
    model: LineListModel,
    cases: Cases,
    *,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress = silent,
    chains: int = 4,
    warmup: int = 200,
    draws: int = 1000,
    target_accept: float = 0.9,
    draws_only: bool = False,
) -> Fit:
    """Draw from the posterior. `warmup` and `draws` are for each chain.

    `draws_only` is for studies of many lists: it skips R-hat, the tables and the latent times.
    """
    if not isinstance(cases, Cases):
        raise InputError("A LineListModel is fitted to what read_linelist returns.")
    settings = sampler_settings(chains, warmup, draws, target_accept)
    began, seed = time.perf_counter(), choose_seed(seed)
    problem = prepare(model, cases)
    thin = math.ceil(chains * draws / min(MOST_STATES, max(MOST_STATE_VALUES / len(cases), 200)))
    with ThreadPoolExecutor(1) as background:
        if not draws_only:
            background.submit(import_module, "arviz_stats.base")  # A second, spent while compiling.
        run = sampler.sample(problem, settings, seed, thin, thread_count(threads), progress)
    values = problem.values(run.heads)
    flat = {name: _flat(x, chains, draws) for name, x in values.items()}
    posterior = _posterior(model, problem, values, flat)
    diagnostics = {"divergences": int(run.stats["diverging"].sum()), "step_size": run.step_size}
    diagnostics["step_halvings"] = run.halvings
    tables, compiling = {"cases": stored.case_table(cases)}, run.compile_seconds
    left_out = pd.DataFrame(cases.left_out, columns=["id", "reason"])
    outputs = {"left_out": left_out} if cases.left_out else {}
    if not draws_only:
        progress("Summarising", None)
        diagnostics |= _convergence(posterior, problem)
        outputs |= {} if model.delays_only else {"rt": _rt_table(model, flat, problem)}
        unsure, forecasts = (cases.candidates > 1).any(), not (cases.complete or model.delays_only)
        if unsure or forecasts:
            state, seconds = sampler.states(problem, np.concatenate(run.thinned))
            compiling += seconds
        if unsure:
            outputs["sources"], diagnostics["source_gap"] = states.sources(
                state, problem, cases, chains
            )
        if forecasts:
            kept = np.arange(chains * draws).reshape(chains, draws)[:, ::thin].ravel()
            tables["states"] = states.state_table(state, kept, problem, cases, seed)
    return Fit(
        posterior=posterior,
        method="nuts",
        seed=seed,
        settings={**settings._asdict(), "knots": as_dates(problem.knots).astype(str)},
        seconds={"compile": compiling, "inference": time.perf_counter() - began - compiling},
        sample_stats=run.stats,
        diagnostics=diagnostics,
        warnings=(*cases.remarks(), *_cautions(model, cases), *_extrapolation(tables)),
        failures=_failures(diagnostics, run.stats, settings),
        model=stored.describe(model, cases),
        tables=tables,
        outputs=outputs,
    )


def sampler_settings(
    chains: int, warmup: int, draws: int, target_accept: float
) -> sampler.Settings:
    """Check the settings of a fit."""
    if not 0.5 <= target_accept < 1:
        raise InputError(f"target_accept must be from 0.5 to below 1, not {target_accept}.")
    return sampler.Settings(
        whole_number("chains", chains, most=64),
        whole_number("warmup", warmup, least=40, most=100_000),
        whole_number("draws", draws, least=10, most=100_000),
        target_accept,
    )


def _flat(values: np.ndarray, chains: int, draws: int) -> np.ndarray:
    """One row a draw, also for a fixed value."""
    rest = np.shape(values)[2:]
    return np.broadcast_to(values, (chains, draws, *rest)).reshape(chains * draws, *rest)


def _posterior(
    model: LineListModel, problem: Problem, values: dict, flat: dict
) -> dict[str, np.ndarray]:
    """The fitted parameters, what follows from them, and log R and the walk at the knots."""
    posterior = {name: values[name] for name, _ in problem.structure.priors}
    shape = next(iter(posterior.values())).shape
    derived = derived_values(model.incubation, values)
    posterior |= {name: x for name, x in derived.items() if np.ptp(x) > 0}
    if not model.delays_only:
        each = np.arange(math.prod(shape))[:, None]
        log_r = model.log_r(flat, problem.knots, problem.knots, each)
        posterior["log_R"] = log_r.reshape(*shape, -1)
    return posterior | ({"walk": values["walk"]} if "walk" in values else {})


def _convergence(posterior: dict[str, np.ndarray], problem: Problem) -> dict[str, float]:
    watched = [posterior[name][..., None] for name, _ in problem.structure.priors]
    if "walk" in posterior:
        watched.append(posterior["log_R"][..., :: -max(len(problem.knots) // 3, 1)][..., :3])
    checks = convergence(np.concatenate(watched, axis=2))
    return {
        "r_hat": checks.r_hat.max(),
        "ess_bulk": checks.ess_bulk.min(),
        "ess_tail": checks.ess_tail.min(),
    }


def _failures(
    diagnostics: dict[str, Any], stats: dict[str, np.ndarray], settings: sampler.Settings
) -> tuple[str, ...]:
    failures = []
    if count := diagnostics["divergences"]:
        failures.append(
            f"{count:,} of {stats['diverging'].size:,} draws ended in a divergence, so part of the "
            "posterior may be missed. Raise --target-accept, or narrow the priors."
        )
    if not np.isfinite(stats["lp"]).all() or stats["lp"].min() < -1e200:
        failures.append(
            "A chain never reached values at which the list is possible. Check the priors."
        )
    if not diagnostics.get("r_hat", 1) < MOST_R_HAT:
        failures.append(
            f"The chains disagree: R-hat reaches {diagnostics['r_hat']:.3f}, and should be under "
            f"{MOST_R_HAT}. Raise --draws (now {settings.draws:,}) and --warmup."
        )
    if diagnostics.get("source_gap", 0) > MOST_SOURCE_GAP:
        failures.append(
            f"The chains disagree by {diagnostics['source_gap']:.2f} on the probability of a "
            f"candidate source. Raise --draws (now {settings.draws:,})."
        )
    if not diagnostics.get("ess_bulk", LEAST_ESS) >= LEAST_ESS:
        failures.append(
            f"There are only {diagnostics['ess_bulk']:.0f} effective draws of some parameter, and "
            f"{LEAST_ESS} are needed. Raise --draws (now {settings.draws:,})."
        )
    return tuple(failures)


def _cautions(model: LineListModel, cases: Cases) -> list[str]:
    cautions = []
    if not cases.complete and model.reporting(model.parameters(cases)) is None:
        cautions.append(
            "Reporting is taken as immediate. If cases are reported days after onset, recent R is "
            "understated: give a report-date column or --report-delay."
        )
    if not np.isfinite(cases.exposure).any():
        cautions.append(
            "With no exposure windows, the data give only the serial interval. Its split into "
            "incubation and transmission timing comes from the prior."
        )
    if not (model.delays_only or cases.candidates.any() or np.isfinite(cases.offspring).any()):
        cautions.append("No case is linked to a source, so R describes no recorded transmission.")
    if cases.untraced.any() and not model.delays_only:
        cautions.append("Untraced cases enter through q, the share of local cases with a source.")
    undated = bounded(cases.report).any() & ~bounded(cases.report) & ~cases.added
    if not cases.complete and undated.any():
        cautions.append(
            f"{undated.sum():,} cases with no report date are taken as reported by now."
        )
    return cautions


def _extrapolation(tables: dict[str, pd.DataFrame]) -> list[str]:
    """Long delays with a high R explain a young list as well as short ones with a low R."""
    share = tables["states"]["share_seen"].mean() if "states" in tables else 1.0
    caution = (
        f"Most of the spread is inferred, not seen: by this fit, the average case has shown only "
        f"{share:.0%} of its offspring. R, the delays and any forecast then rest on the tails of "
        "the delays, and can be far too high if reporting has sped up. Use what is known of this "
        "disease, through --report-delay and priors for the incubation period."
    )
    return [caution] if share < LEAST_SHARE_SEEN else []


def _rt_table(
    model: LineListModel, values: dict[str, np.ndarray], problem: Problem
) -> pd.DataFrame:
    """R for an onset at the start of each day."""
    knots, (onsets, exposure) = problem.knots, problem.evidence
    days, draw = np.arange(knots[0], knots[-1] + 1), np.arange(len(values["log_R_init"]))
    log_r = np.sort(model.log_r(values, knots, days[:, None], draw), axis=1)
    shares = {
        "median": 0.5,
        "lower_95": 0.025,
        "upper_95": 0.975,
        "lower_50": 0.25,
        "upper_50": 0.75,
    }
    bands = np.exp(np.quantile(log_r, list(shares.values()), axis=1))
    # The walk rests on its prior where fewer than two cases within a week have had time to spread.
    order = np.argsort(onsets)
    so_far = np.append(0, exposure[order].cumsum())
    reach = 7 if model.rt.walks else np.inf
    near = np.subtract(*so_far[np.searchsorted(onsets[order], [days + reach, days - reach])])
    return pd.DataFrame(
        {"date": as_dates(days), **dict(zip(shares, bands, strict=True)), "prior_driven": near < 2}
    )
