"""`fit`: one entry point for every kind of model and every method."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from typing import Any

from epinfer.counts import prepare
from epinfer.counts.reading import TableSource
from epinfer.errors import InputError, suggest
from epinfer.model import Model
from epinfer.progress import Progress, shown, silent
from epinfer.results import Fit
from epinfer.runtime import choose_seed


def fit(
    model: Any,
    data: Any,
    *,
    method: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | Progress = True,
    **options: Any,
) -> Fit:
    """Draw from the posterior of a model's parameters.

    Args:
        model: A `Model`.
        data: What `read_counts` returns, or a table that it can read.
        method: "pmcmc".
        progress: Whether to show progress on standard error, or a function to report it to.
        options: The method's own settings.
    """
    run = _method(model, method)
    with _reporting(progress) as report:
        return run(model, data, seed=choose_seed(seed), threads=threads, progress=report, **options)


def _method(model: Any, method: str | None) -> Callable[..., Fit]:
    if not isinstance(model, Model):
        raise InputError(f"Expected a Model, not {model!r}. To read one, use Model.from_file.")
    methods = {"pmcmc": _fit_pmcmc}
    if method is not None and method not in methods:
        raise InputError(f"'{method}' is not a method for this model. {suggest(method, methods)}")
    return methods[method or next(iter(methods))]


def _fit_pmcmc(
    model: Model,
    data: Any,
    *,
    seed: int,
    threads: int | None,
    progress: Progress,
    covariates: TableSource | None = None,
    start: Mapping[str, Any] | None = None,
    **options: Any,
) -> Fit:
    from epinfer.particle.pmcmc import pmcmc
    from epinfer.particle.settings import Settings, starting_points

    known = [field.name for field in fields(Settings)]
    for name in options.keys() - known:
        raise InputError(f"pmcmc has no setting '{name}'. {suggest(name, [*known, 'start'])}")
    settings, problem = Settings(**options), prepare(model, data, covariates)
    points = None if start is None else starting_points(start, problem.parameters.prior)
    return pmcmc(problem, settings, seed, start=points, threads=threads, progress=progress)


def _reporting(progress: bool | Progress) -> AbstractContextManager[Progress]:
    if callable(progress):
        return nullcontext(progress)
    return shown() if progress else nullcontext(silent)
