"""`fit`: one entry point for every kind of model and every method."""

import os
from typing import Any

from epinfer import checks, registry, results
from epinfer.checks.family import family_of
from epinfer.engine.backends.devices import check_device
from epinfer.errors import InputError
from epinfer.inference import neural
from epinfer.inference.method import Context
from epinfer.results import Fit
from epinfer.system.progress import Progress, reporting
from epinfer.system.runtime import choose_seed, on_gpu, placed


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
    family, where = family_of(model), placed(device, executor)
    name, chosen = registry.method_named(family.kind, method)
    if on_gpu(device) or executor is not None:
        if not family.takes_devices:
            raise InputError(
                "This model is fitted on this machine's CPU: give no device or cluster."
            )
        check_device(where)
    seed = choose_seed(chosen.saved_seed(options) if seed is None else seed)
    with reporting(progress) as report:
        problem, context = (
            family.problem(model, data, options),
            Context(seed, threads, where, report),
        )
        made = chosen(name, problem, options, context).fit(problem, context)
        report("Checking the fit", None)
        return checks.check_fit(made, threads=threads, states=states)


def load(path: str | os.PathLike) -> "Fit | neural.Network | checks.Study":
    """Reopen a saved fit, network or study."""
    if checks.holds_study(path):
        return checks.load_study(path)
    return neural.load_network(path) if neural.holds_network(path) else results.load(path)
