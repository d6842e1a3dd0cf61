"""`forecast`: each posterior path carried on past the last row, under a scenario."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from epinfer.counts.fitted import problem_of, spread_draws
from epinfer.counts.paths import Paths, affordable_paths
from epinfer.counts.quantities import Quantities
from epinfer.counts.reproduction import Reproduction
from epinfer.counts.scenarios import TRIAL_DRAWS, Scenario
from epinfer.counts.states import Traced, table_times, trace
from epinfer.counts.stays import stay_notes
from epinfer.engine.runner import chunks
from epinfer.engine.simulator import Simulations
from epinfer.inference.hamiltonian.latents import holds_paths
from epinfer.inference.replay import Replay
from epinfer.model.lower.status import LOG_WEIGHT
from epinfer.results import Fit
from epinfer.series.reading.for_model import read_for_model
from epinfer.system.progress import Progress, reporting
from epinfer.system.runtime import choose_seed, whole_number
from epinfer.tables import TableSource

PATHS, MOST_HORIZON = 2000, 100_000
FEWEST_STARTS, MOST_SHARING = 250, 8
"""Where filters are costly, up to so many paths go on from each traced state."""


def forecast(
    fit: Fit,
    horizon: int,
    scenario: Mapping[str, Any] | None = None,
    *,
    draws: int | None = None,
    particles: int | None = None,
    covariates: TableSource | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | Progress = True,
) -> Paths:
    """Forecast a count model's data and states, going on from the state at the last row.

    Args:
        fit: The fit of a count model.
        horizon: Reporting intervals ahead.
        scenario: Parameters to change after the last row: numbers, dates, tables, or
            expressions in each draw's own values. `rho` is every level, and `rho[adult]` one.
            One seed starts every scenario from the same states.
        draws: How many paths. Default: 2,000; fewer with many levels.
        particles: Particles in each filter that traces a state. Default: enough, by measure.
        covariates: A table that also covers the forecast, if the fit's own does not.
        seed: Makes the paths repeatable. Default: a fresh one, which the result records.
        threads: Cores to use. Default: all.
        progress: Whether to show progress on standard error, or a function to report it to.

    Returns:
        The paths, whose `summary()` gives bands and whose `values` are shaped (path, time),
        and then by any dimensions of their own.

    Example:
        >>> ahead = ei.forecast(fit, 4, {"beta": "0.7 * beta"}, draws=50, seed=1, progress=False)
        >>> ahead.values["reports"].shape
        (50, 4)
    """
    past, seed = problem_of(fit), choose_seed(seed)
    horizon = whole_number("horizon", horizon, most=MOST_HORIZON)
    draws, trial = affordable_paths(past, horizon, draws, PATHS), spread_draws(fit, TRIAL_DRAWS)
    past = Scenario(past, scenario or {}).remembering(trial)
    counts = read_for_model(past.model, past.counts.with_covariates(covariates))
    future, changes = replace(past, counts=counts).extended(horizon), Scenario(past, scenario or {})
    changes.check_matters(future, trial)
    rng = np.random.default_rng(seed)
    limits = max(draws // MOST_SHARING, FEWEST_STARTS), draws
    with reporting(progress) as shown:
        traced = trace(fit, past, limits, particles, rng, threads, shown, last_row=True)
    starts = len(traced.values[LOG_WEIGHT])
    paths = starts * draws // traced.draws
    rows = np.arange(paths) * starts // paths
    fitted = {name: column[rows] for name, column in traced.fitted.items()}
    simulations = Replay(future) if holds_paths(fit) else Simulations(future, threads)
    values, effective, notes = _carried_on(simulations, changes, traced, rows, rng)
    lost = values[..., -1] == -np.inf
    values[lost] = effective[lost] = np.nan
    broke = f"{lost[:, -1].mean():.1%} of the paths broke require, and are left out from then on."
    return Paths(
        kind="forecast",
        time_name=counts.times.name,
        times=table_times(future)[-horizon:],
        **Reproduction(future).added(Quantities(past.model).fields(values), effective),
        parameters=fitted,
        seed=seed,
        settings={
            "horizon": horizon,
            "scenario": changes.texts,
            **({"tables": changes.tables} if changes.tables else {}),
            "draws": draws,
            "starts": traced.draws,
            "particles": traced.particles,
        },
        warnings=(*fit.warnings, *notes),
        cautions=(*traced.cautions, *[broke] * bool(lost.any())),
        failures=traced.failures,
        fit=fit,
    )


def _carried_on(
    simulations: Simulations | Replay,
    changes: Scenario,
    traced: Traced,
    rows: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Simulate on from these rows of the traced states, and note stays that the changes distort."""
    future, parts = simulations.problem, []
    outputs, passed = [*future.model.dynamics.recordable, LOG_WEIGHT], len(changes.problem.values)
    numbers = Reproduction(future)
    at_once = min(future.parameters.batch_size, numbers.runs_at_once(len(future.values) - passed))
    for part in chunks(len(rows), at_once):
        thetas = changes.parameters({k: x[rows[part]] for k, x in traced.fitted.items()}, rng)
        resume = passed, {key: x[rows[part], -1] for key, x in traced.values.items()}
        parts.append(numbers.along(simulations.run, thetas, outputs, rng=rng, resume=resume))
        if not part.start:
            notes = stay_notes(future, thetas) if changes.changes else []
    values, effective = map(np.concatenate, zip(*parts, strict=True))
    return values, effective, notes
