"""The check of a fit that holds its own hidden paths, which needs no filter.

Under the right model, a posterior draw's latent values and the data's residuals about its path are
all independent standard normals (Johnson, 2007). A misfit must show in one or the other.
"""

from collections.abc import Iterator

import numpy as np

from epinfer.checks.findings import Findings
from epinfer.checks.predictive import one_step, residuals
from epinfer.checks.predictive.residuals import Test
from epinfer.checks.studies.experiment import Rng
from epinfer.distributions.maths import ForgivingMaths
from epinfer.engine.filter.one_step import Predicted
from epinfer.inference.hamiltonian.latents import KeptDraws
from epinfer.inference.replay import Latents, Replay
from epinfer.model.graph.evaluation import evaluate
from epinfer.model.graph.nodes import inputs_of
from epinfer.results import Fit
from epinfer.series import Problem

FITTED_PATH = one_step.Source(
    "the fitted path", "The data scatter about the fitted path as the model says they should."
)
ADVICE = "Allow more noise in the process, or give the model the change that it lacks."


def check_replayed(fit: Fit, problem: Problem) -> Findings:
    """Test the residuals and the latent values of some draws.

    With no latent values, the predictions are one step ahead.
    """
    kept, rng = KeptDraws.evenly(fit, problem, one_step.DRAWS), np.random.default_rng(fit.seed)
    replay = kept.replay()
    runs, latents = [*_predictions(replay, kept.thetas(), rng)], replay.latents
    source = FITTED_PATH if latents else one_step.ROWS_BEFORE
    found = one_step.judge_predictions(problem, runs, rng, source)
    tests = sorted(_latent_tests(latents), key=lambda x: (not _fails(x[0]), x[0].p_value))
    if tests and tests[0][0].p_value < residuals.CAUTIONING and not found.failures:
        fails, flaw = _fails(tests[0][0]), _described(problem, *tests[0])
        lead = "The model does not fit" if fails else "The model may not fit"
        (found.failures if fails else found.cautions).append(f"{lead}: {flaw}. {ADVICE}")
        found.passed.clear()
    return found


def _predictions(replay: Replay, thetas: np.ndarray, rng: Rng) -> Iterator[Predicted]:
    problem = replay.problem
    columns, rows = problem.model.dynamics.columns.values(), len(problem.values)
    draws, densities = [x.draw for x in columns], [x.log_density for x in columns]
    wanted = sorted({*inputs_of([*draws, *densities])}.intersection(replay.layout.carried), key=str)
    ticks, shape = problem.grid.last_ticks[problem.grid.data_rows], one_step.sample_size(problem)
    xp = ForgivingMaths(rng, (rows, shape))
    for theta, path in zip(thetas, replay.run(thetas, wanted, rng), strict=True):
        inputs = problem.inputs_at(theta, ticks[:, None], np.arange(rows)[:, None])
        inputs |= dict(zip(wanted, path.T[..., None], strict=True))
        cells = [np.broadcast_to(x, (rows, shape)) for x in evaluate(draws, inputs, xp)]
        yield Predicted(np.array(cells), np.sum(evaluate(densities, inputs), axis=(0, 2)))


def _latent_tests(latents: Latents) -> Iterator[tuple[Test, np.ndarray]]:
    """Test each level of each draw over its ticks. A gamma's latent values are not quite normal."""
    arrays = [x.reshape(*x.shape[:2], -1) for draw, x in latents.items() if draw.op != "gamma"]
    series = [level for x in arrays for level in np.moveaxis(x, 2, 0)]
    for z in series:
        if len(ticks := np.flatnonzero(~np.isnan(z[0]))):
            typical = np.median(z[:, ticks], axis=0)
            worst = int(np.abs(typical).argmax())
            chance = float(abs(typical[worst]) < one_step.OUTLYING_SDS)
            jump = Test("outlier", chance, typical[worst], True, worst, worst)
            for test in (jump, *residuals.run_tests(z[:, ticks])):
                yield test._replace(p_value=test.p_value * len(series)), ticks


def _fails(test: Test) -> bool:
    return bool(test.gross and test.p_value < residuals.FAILING)


def _described(problem: Problem, test: Test, ticks: np.ndarray) -> str:
    grid, size = problem.grid, abs(test.effect)
    rows = np.searchsorted(grid.last_ticks[grid.data_rows], ticks[[test.first, test.last]])
    (first, last), way = map(problem.describe_row, rows), "up" if test.effect > 0 else "down"
    return (
        "to follow the data, "
        + {
            "run": f"from {first} to {last} its random steps must average {size:.1f} sd {way}",
            "streak": f"its last {size:.0f} random steps must all go {way}",
            "trend": f"its random steps must tend {way} (correlation with time {size:.2f})",
            "spread": f"its random steps must be {size:.1f} times as large as it allows",
            "correlation": f"its random steps must follow one another (correlation {size:.2f})",
            "outlier": f"at {first} it must take a random step of {size:,.0f} sds {way}",
        }[test.name]
    )
