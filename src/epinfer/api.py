"""`fit`: one entry point for every kind of model and every method."""

import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from epinfer import checks, linelist, results
from epinfer.errors import InputError, check_options, suggest
from epinfer.inference import neural
from epinfer.model import Model
from epinfer.results import Fit
from epinfer.series import prepare
from epinfer.series.checking import presume
from epinfer.series.reading.counts import TableSource
from epinfer.system.progress import Progress, reporting
from epinfer.system.runtime import Device, choose_seed, on_gpu, placed


def fit(
    model: Any,
    data: Any,
    *,
    method: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    executor: Any = None,
    states: bool = True,
    progress: bool | Progress = True,
    **options: Any,
) -> Fit:
    """Draw from the posterior of a model's parameters, and check the result.

    Args:
        model: A `Model`, a `LineListModel`, or a black-box `Simulator`.
        data: What `read_linelist` or `read_counts` returns, or a table of counts.
        method: For a `Model`, "pmcmc" (the default), "npe" or "npe-is"; for a `Simulator`, "npe".
        device: "cpu" or "gpu".
        executor: A Dask `Client` or an `Executor`, to run filters or a black box's simulations.
        states: Whether to keep the bands of hidden states, or a line list's short forecast.
        progress: Whether to show progress on standard error, or a function to report it to.
        options: The method's own settings.
    """
    run = _method(model, method)
    if on_gpu(device) or executor is not None:
        options["device"] = _usable(placed(device, executor), model)
    if seed is None and options.get("checkpoint"):
        from epinfer.inference.pmcmc.checkpoint import saved_seed

        seed = saved_seed(options["checkpoint"])
    with reporting(progress) as report:
        made = run(model, data, seed=choose_seed(seed), threads=threads, progress=report, **options)
        report("Checking the fit", None)
        return checks.check_fit(made, threads=threads, states=states)


def load(path: str | os.PathLike) -> "Fit | neural.Network | checks.Study":
    """Reopen a saved fit, network or study."""
    if checks.holds_study(path):
        return checks.load_study(path)
    return neural.load_network(path) if neural.holds_network(path) else results.load(path)


def _method(model: Any, method: str | None) -> Callable[..., Fit]:
    methods: dict[str, Callable[..., Fit]]
    if isinstance(model, Model):
        methods = {"pmcmc": _fit_pmcmc, "npe": neural.fit_npe, "npe-is": neural.fit_npe_is}
    elif isinstance(model, neural.Simulator):
        methods = {"npe": neural.fit_npe}
    elif isinstance(model, linelist.LineListModel):
        methods = {"nuts": linelist.fit}
    else:
        raise InputError(f"Expected a Model, not {model!r}. To read one, use Model.from_file.")
    if method is not None and method not in methods:
        raise InputError(f"'{method}' is not a method for this model. {suggest(method, methods)}")
    return methods[method or next(iter(methods))]


def _usable(device: Device, model: Any) -> Device:
    from epinfer.engine.backends.devices import check_device

    if not isinstance(model, Model | neural.Simulator):
        raise InputError("A line list is fitted on this machine's CPU: give no device or cluster.")
    check_device(device)
    return device


def _fit_pmcmc(
    model: Model,
    data: Any,
    *,
    seed: int,
    threads: int | None,
    progress: Progress,
    device: Device = "cpu",
    covariates: TableSource | None = None,
    start: Mapping[str, Any] | None = None,
    checkpoint: str | os.PathLike | None = None,
    **options: Any,
) -> Fit:
    from epinfer.inference.pmcmc.checkpoint import CheckpointMismatchError
    from epinfer.inference.pmcmc.fitting import pmcmc
    from epinfer.inference.settings import ON_GPU, PMCMCSettings, starting_points

    known = [field.name for field in fields(PMCMCSettings)]
    check_options("pmcmc", options, [*known, "start", "checkpoint"])
    options = ON_GPU | options if on_gpu(device) else options
    settings = PMCMCSettings(**options)
    resuming = checkpoint is not None and Path(checkpoint).expanduser().exists()
    problem = (presume if resuming else prepare)(model, data, covariates=covariates)
    points = None if start is None else starting_points(start, problem.parameters.prior)
    try:
        return pmcmc(
            problem,
            settings,
            seed,
            start=points,
            checkpoint=checkpoint,
            threads=threads,
            device=device,
            progress=progress,
        )
    except CheckpointMismatchError:
        if problem.counts.doubts:  # No saved run has answered them.
            raise InputError("\n".join(problem.counts.doubts)) from None
        raise
