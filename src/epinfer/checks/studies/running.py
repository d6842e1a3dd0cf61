"""`sbc` and `recover`: many simulated data sets, each refitted."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from epinfer.checks.studies import runner
from epinfer.checks.studies.calibration import Calibration
from epinfer.checks.studies.choosing import experiment_for
from epinfer.checks.studies.journal import Journal
from epinfer.checks.studies.recovery import Recovery
from epinfer.checks.studies.refitting import Request
from epinfer.checks.studies.replicate import Job, Replicate
from epinfer.checks.studies.study import Study
from epinfer.distributions.packing import by_label, for_each_level
from epinfer.errors import InputError
from epinfer.inference.method import Context
from epinfer.results import check_destination, installed_versions
from epinfer.results.frozen import frozen_json
from epinfer.system.cluster import as_executor
from epinfer.system.progress import Progress, reporting, time_left
from epinfer.system.runtime import choose_seed, thread_count, whole_number

if TYPE_CHECKING:
    from distributed import Client

    from epinfer.checks.studies.experiment import Experiment
    from epinfer.inference.neural import Network, Simulator
    from epinfer.linelist import Cases, LineListModel
    from epinfer.model import Model
    from epinfer.series import Counts
    from epinfer.tables import TableSource

    Studied = Model | LineListModel | Simulator | Network | Experiment
    Design = Counts | Cases | TableSource | np.ndarray

MOST_REPLICATES = 100_000
MOST_RANKED_DRAWS = 10_000

Method = str | Callable[..., Any] | None
S = TypeVar("S", bound=Study)


def sbc(
    model: Studied,
    like: Design | None = None,
    *,
    method: Method = None,
    replicates: int = 200,
    ranked_draws: int = 100,
    level: float = 0.05,
    seed: int | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    report: bool = True,
    executor: Executor | Client | None = None,
    threads: int | None = None,
    progress: bool | Progress = True,
    **options: Any,
) -> Calibration:
    """Test whether a method's posteriors are right, by simulation-based calibration.

    Args:
        model: A `Model`, `Simulator`, trained `Network`, `LineListModel` or `Experiment`.
        like: For a `Model`, counts whose times and missing cells are kept.
        method: A method's name, or a function of `(data)`, `(data, rng)` or `(data, seed)` that
            returns draws. Default: as for `fit`.
        replicates: How many data sets to simulate and refit.
        ranked_draws: The most draws to rank each truth among, after thinning.
        level: The chance that a right method fails.
        seed: Makes the result repeatable. Default: a fresh one, which is recorded.
        out: A folder for the result. Replicates are kept there as they end, and the same call
            resumes an unfinished study.
        overwrite: Whether to replace earlier results there.
        report: Whether that folder gets a `report.html`.
        executor: A Dask `Client` or an `Executor`. By default, local processes do the work.
        threads: How many such processes. Default: one for each core.
        progress: Whether to show progress on standard error, or a function to report it to.
        options: The method's settings, as in `fit`. For whole outbreaks of a line-list model,
            also `days` to the cut-off, `complete`, `min_cases`, `max_cases` and `window`.

    Returns:
        Where each truth ranked among its draws, and whether those ranks are uniform.

    Example:
        >>> box = ei.Simulator(lambda p, rng: rng.normal(p["a"], 1), {"a": ei.Normal(0, 1)})
        >>> exact = lambda x, rng: rng.normal(x / 2, 0.5**0.5, 200)
        >>> ei.sbc(box, method=exact, replicates=30, seed=1, progress=False).passed
        True
    """
    if not (isinstance(level, Real) and 1e-12 <= level <= 0.5):
        raise InputError(f"level must be a probability of at most 0.5, not {level!r}.")
    draws = whole_number("ranked_draws", ranked_draws, most=MOST_RANKED_DRAWS)
    run = _Run(replicates, seed, out, overwrite, report, as_executor(executor), threads, progress)
    settings = {"ranked_draws": draws, "level": float(level)}
    return run.study(Calibration, Request(model, like, method, options, None, draws), settings)


def recover(
    model: Studied,
    like: Design | None = None,
    *,
    truth: Mapping[str, float],
    method: Method = None,
    replicates: int = 100,
    seed: int | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    report: bool = True,
    executor: Executor | Client | None = None,
    threads: int | None = None,
    progress: bool | Progress = True,
    **options: Any,
) -> Recovery:
    """Simulate at a known truth and refit, to see how well such data would reveal it.

    Args:
        model: A `Model`, `Simulator`, trained `Network`, `LineListModel` or `Experiment`.
        like: For a `Model`, counts whose times and missing cells are kept. For a `LineListModel`,
            a list whose windows and links are kept; without one, whole outbreaks are simulated.
        method: A method's name, or a function of `(data)`, `(data, rng)` or `(data, seed)` that
            returns draws. Default: as for `fit`.
        replicates: How many data sets to simulate and refit.
        truth: Values of the fitted parameters. Any left out are drawn from the prior each time.
            `rho` is every level, or takes a dict of them, and `rho[adult]` is one.
        seed: Makes the result repeatable. Default: a fresh one, which is recorded.
        out: A folder for the result. Replicates are kept there as they end, and the same call
            resumes an unfinished study.
        overwrite: Whether to replace earlier results there.
        report: Whether that folder gets a `report.html`.
        executor: A Dask `Client` or an `Executor`. By default, local processes do the work.
        threads: How many such processes. Default: one for each core.
        progress: Whether to show progress on standard error, or a function to report it to.
        options: The method's settings, as in `fit`. For whole outbreaks of a line-list model,
            also `days` to the cut-off, `complete`, `min_cases`, `max_cases` and `window`.

    Returns:
        Each refit's interval, and each quantity's bias and coverage.

    Example:
        >>> box = ei.Simulator(lambda p, rng: rng.normal(p["a"], 1), {"a": ei.Normal(0, 1)})
        >>> exact = lambda x, rng: rng.normal(x / 2, 0.5**0.5, 200)
        >>> ei.recover(box, truth={"a": 0}, method=exact, replicates=9, progress=False).quantities
        ('a',)
    """
    if not isinstance(truth, Mapping) or not truth:
        raise InputError("The truth must give values by name, as in --truth beta=2.")
    truth = by_label(truth)
    for name, value in truth.items():
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise InputError(f"The truth for {name} must be a number, not {value!r}.")
    fixed = {name: float(truth[name]) for name in sorted(truth)}
    run = _Run(replicates, seed, out, overwrite, report, as_executor(executor), threads, progress)
    return run.study(Recovery, Request(model, like, method, options, fixed), {"truth": fixed})


@dataclass
class _Run:
    """How a study is run, as opposed to what it studies."""

    replicates: int
    seed: int | None
    out: str | os.PathLike | None
    overwrite: bool
    report: bool
    executor: Executor | None
    threads: int | None
    progress: bool | Progress

    def study(self, kind: type[S], request: Request, settings: dict[str, Any]) -> S:
        began = time.monotonic()
        whole_number("replicates", self.replicates, most=MOST_REPLICATES)
        journal = None
        if self.out is not None:
            check_destination(self.out, self.overwrite, kind.files, kind.kind)
            journal = Journal(self.out)
        resumed = journal.plan.get("seed") if journal and journal.plan else None
        seed = choose_seed(resumed if self.seed is None else self.seed)
        with reporting(self.progress) as progress:
            experiment = experiment_for(request, Context(seed, self.threads, progress=progress))
            job = Job(experiment, seed, request.truth, request.draws)
            if request.truth:
                drawn = experiment.draw_given(request.truth, 1, np.random.default_rng(0))
                free = [name for name, x in drawn.items() if x.ndim == 1]
                held = for_each_level(request.truth, free)
                settings["drawn"] = [name for name in free if name not in held]
            described = frozen_json(experiment.describe())
            plan = {"check": kind.kind, "seed": seed, **described, "truth": request.truth}
            plan |= {"ranked draws": request.draws, "release": installed_versions().get("epinfer")}
            done = self._resume(journal, plan, job) if journal else {}
            found = self._replicates(job, done, journal, progress)
        seconds = time.monotonic() - began
        study = kind(
            replicates=found, seed=seed, settings=settings, experiment=described, seconds=seconds
        )
        if journal and self.out is not None:
            study.save(self.out, self.overwrite, self.report)
            journal.remove()
        return study

    def _resume(self, journal: Journal, plan: dict[str, Any], job: Job) -> dict[int, Replicate]:
        """Return the replicates that an earlier run of this very study left."""
        differs = journal.difference(plan)
        if journal.replicates and not differs and not job.experiment.fully_described:
            again: list[Replicate] = []
            worked = [n for n, one in journal.replicates.items() if one.error is None]
            number = min(worked or journal.replicates)
            runner.run(job, [number], again.append, self.executor, 1)
            if not _alike(again[0], journal.replicates[number]):
                differs = f"result for replicate {number} (a function changed, or ignores its rng)"
        if differs and not self.overwrite:
            raise InputError(
                f"{self.out} holds an unfinished study with a different {differs}. Repeat its "
                "command to resume it, choose another folder, or discard it with --overwrite."
            )
        if differs or journal.plan is None:
            journal.start(plan)
        return {n: one for n, one in journal.replicates.items() if n < self.replicates}

    def _replicates(
        self, job: Job, done: dict[int, Replicate], journal: Journal | None, progress: Progress
    ) -> tuple[Replicate, ...]:
        total, resumed = self.replicates, f" ({len(done):,} from an earlier run)" if done else ""
        errors = sum(one.error is not None for one in done.values())
        began, numbers = time.monotonic(), [n for n in range(total) if n not in done]

        def keep(replicate: Replicate) -> None:
            nonlocal errors
            if journal:
                journal.add(replicate)
            done[replicate.number] = replicate
            errors += replicate.error is not None
            share = 1 - (total - len(done)) / len(numbers)
            notes = f", {errors:,} failed" if errors else ""
            notes += time_left(time.monotonic() - began, share, least=60)
            progress(f"Refitted {len(done):,} of {total:,}{resumed}{notes}", len(done) / total)

        progress(f"Refitting {total:,} simulations{resumed}", len(done) / total)
        runner.run(job, numbers, keep, self.executor, thread_count(self.threads))
        return tuple(done[number] for number in range(total))


def _alike(one: Replicate, other: Replicate) -> bool:
    """Test whether two replicates are the same but for rounding."""
    first, second = (
        [value for figures in r.quantities.values() for value in figures.values()]
        for r in (one, other)
    )
    return len(first) == len(second) and np.allclose(first, second, 1e-4, 0, equal_nan=True)
