"""`fit`: one entry point for every kind of model and every method."""

from __future__ import annotations

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

from numpy.typing import ArrayLike

from epinfer import checks, registry, results
from epinfer.checks.family import family_of
from epinfer.checks.studies.study import holds_study, load_study
from epinfer.engine.backends.devices import check_device
from epinfer.errors import InputError
from epinfer.inference import neural
from epinfer.inference.method import Context
from epinfer.results import Fit
from epinfer.system.progress import Progress, reporting
from epinfer.system.runtime import choose_seed, on_gpu, placed

if TYPE_CHECKING:
    from distributed import Client

    from epinfer.counts.paths import Paths
    from epinfer.linelist import Cases, Forecast, LineListModel
    from epinfer.model import Model
    from epinfer.series import Counts
    from epinfer.tables import TableSource


class Options(TypedDict, total=False):
    """The settings of the methods, which `fit` describes."""

    covariates: TableSource | None
    chains: int
    particles: int | None
    draws: int | None
    target_ess: float
    target_r_hat: float
    max_seconds: float
    population: int | None
    start: Mapping[str, ArrayLike] | None
    proposal: Mapping[str, float] | None
    checkpoint: str | os.PathLike | None
    network: neural.Network | str | os.PathLike | None
    simulations: int | None
    estimator: Literal["mdn", "flow"] | None
    members: int | None
    effort: float
    series: bool | None
    missing: float
    verify: bool
    warmup: int
    target_accept: float


def fit(
    model: Model | LineListModel | neural.Simulator,
    data: Counts | Cases | TableSource | ArrayLike,
    *,
    method: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    device: Literal["cpu", "gpu"] = "cpu",
    executor: Executor | Client | None = None,
    states: bool = True,
    progress: bool | Progress = True,
    **options: Unpack[Options],
) -> Fit:
    """Draw from the posterior of a model's parameters, and check the result.

    Args:
        model: A `Model`, a `LineListModel`, or a black-box `Simulator`.
        data: What `read_linelist` or `read_counts` returns, a table of counts, or for a
            `Simulator` an array.
        method: For a `Model`, "nuts", "pmcmc", "npe" or "npe-is"; for a `Simulator`, "npe"; for
            a line list, "nuts". A `Model`'s default is "nuts" if its gradients serve and no
            setting is pmcmc's own, and otherwise "pmcmc".
        seed: Makes the result repeatable. Default: a fresh one, which is recorded.
        threads: Cores to use. Default: all.
        device: "cpu" or "gpu".
        executor: A Dask `Client` or an `Executor`, to run filters or a black box's simulations.
        states: Whether to keep the bands of hidden states, or a line list's short forecast.
        progress: Whether to show progress on standard error, or a function to report it to.
        options: The method's settings.

            - For any `Model`: `covariates`, their table.
            - pmcmc: `chains` (4); `particles` (tuned); `draws` for each chain (until converged);
              `target_ess` (1,000) and `target_r_hat` (1.01), at which to stop; `max_seconds`
              (1,800); `population`, the points that warm-up moves; `start`, values by name to
              warm up from; `proposal`, the sds of a plain random walk; and `checkpoint`, a file
              to save the run in and resume it from.
            - npe: `network`, a trained one or its folder; or else `simulations`, `estimator`,
              `members`, `effort`, `series` and `missing`, as in `train`; `draws` (10,000); and
              `verify` (True), whether the particle filter checks and corrects the network.
            - npe-is: the network's, as for npe; `target_ess` (2,500), `particles`, `draws` and
              `max_seconds`.
            - nuts for a `Model`: `chains`, `draws`, `target_ess`, `target_r_hat` and
              `max_seconds`, as for pmcmc; `warmup` (100) and `target_accept` (0.8).
            - nuts for a line list: `chains` (4), `warmup` (200), `draws` for each chain (1,000),
              `target_accept` (0.9) and `max_seconds`.

    Returns:
        The draws, with their verdict. Look at `ok` or `verdict` before using them.

    Example:
        >>> result = ei.fit(model, data, seed=1, progress=False)
        >>> result.verdict, round(float(result.draws["R0"].median()), 1)
        ('passed', 2.5)
    """
    family, where = family_of(model), placed(device, executor)
    method, notes = family.default_method(model, options, where) if method is None else (method, [])
    name, chosen = registry.method_named(family.kind, method)
    if on_gpu(device) or executor is not None:
        if not family.takes_devices:
            raise InputError(
                "This model is fitted on this machine's CPU: give no device or cluster."
            )
        check_device(where)
    seed, settings = choose_seed(chosen.saved_seed(options) if seed is None else seed), {**options}
    with reporting(progress) as report:
        problem = family.problem(model, data, settings)
        context = Context(seed, threads, where, report)
        made = chosen(name, problem, settings, context).fit(problem, context)
        made = replace(made, warnings=(*made.warnings, *notes)) if notes else made
        report("Checking the fit", None)
        return checks.check_fit(made, threads=threads, states=states)


def load(path: str | os.PathLike) -> Fit | Paths | Forecast | neural.Network | checks.Study:
    """Reopen a saved result.

    Args:
        path: The folder of a fit, states, a forecast, a network or a study; or a fit's `fit.nc`.

    Returns:
        The result, as the same class that saved it.

    Example:
        >>> fit.save("results", report=False)
        >>> ei.load("results").draws.equals(fit.draws)
        True
    """
    if holds_study(path):
        return load_study(path)
    return neural.load_network(path) if neural.holds_network(path) else results.open_result(path)
