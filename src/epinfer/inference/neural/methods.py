"""The two neural methods of `fit`."""

import os
import time
from dataclasses import fields, replace
from typing import Any

from epinfer.errors import InputError, check_options
from epinfer.inference.neural.network import DRAWS, Network
from epinfer.inference.neural.saving import load_network
from epinfer.inference.neural.simulator import Simulator
from epinfer.inference.neural.training.building import TrainingSettings, build
from epinfer.inference.neural.verifying import verified
from epinfer.model import Model
from epinfer.results import Fit
from epinfer.series import Problem, prepare
from epinfer.system.progress import Progress, silent
from epinfer.system.runtime import Device, whole_number

_TRAINING = [field.name for field in fields(TrainingSettings)]


def fit_npe(
    model: Model | Simulator,
    data: Any,
    *,
    seed: int,
    threads: int | None = None,
    device: Device = "cpu",
    progress: Progress = silent,
    network: Network | str | os.PathLike | None = None,
    covariates: Any = None,
    draws: int = DRAWS,
    verify: bool = True,
    **settings: Any,
) -> Fit:
    """The network's own, approximate posterior. `settings` holds settings of `train`.

    `verify` holds it against the exact posterior, where there is a model to give one, and returns
    the exact draws instead if the network is out by a fifth of an sd.
    """
    check_options("npe", settings, [*_TRAINING, "network", "draws", "verify"])
    whole_number("draws", draws)
    source = prepare(model, data, covariates) if isinstance(model, Model) else model
    values = source.values if isinstance(source, Problem) else data
    ready, spent = network_for(source, values, network, settings, seed, threads, progress, device)
    fits = ready.fit_each(values, draws, seed=seed)
    if len(fits) > 1:
        raise InputError("fit takes one data set. For several, use a trained network's own fit.")
    fit = replace(fits[0], seconds=_summed(spent, fits[0].seconds))
    if verify and fit.ok and isinstance(source, Problem):
        return verified(fit, source, ready.posterior(values), threads, device, progress)
    return fit


def fit_npe_is(
    model: Model,
    data: Any,
    *,
    seed: int,
    threads: int | None = None,
    device: Device = "cpu",
    progress: Progress = silent,
    network: Network | str | os.PathLike | None = None,
    covariates: Any = None,
    **options: Any,
) -> Fit:
    """The exact posterior, by weighting the network's draws with the particle filter.

    `options` holds settings of `train` and of `epinfer.inference.settings.ImportanceSettings`.
    """
    from epinfer.inference.importance.fitting import correct
    from epinfer.inference.settings import ImportanceSettings

    if not isinstance(model, Model):
        raise InputError("npe-is needs a Model, for its likelihood. For a Simulator, use npe.")
    own = [field.name for field in fields(ImportanceSettings)]
    check_options("npe-is", options, [*_TRAINING, "network", *own])
    importance = ImportanceSettings(**{name: options.pop(name) for name in own if name in options})
    problem = prepare(model, data, covariates)
    ready, spent = network_for(
        problem, problem.values, network, options, seed, threads, progress, device
    )
    began = time.monotonic()
    proposal, (unlike,) = ready.posterior(problem.values), ready.check(problem.values)
    spent = _summed(spent, {"inference": time.monotonic() - began})
    fit = correct(
        problem, proposal, importance, seed, threads=threads, device=device, progress=progress
    )
    notes = [*fit.warnings, *ready.warnings]
    if unlike:
        notes.append(f"{unlike} The draws are corrected all the same, but the model may fit badly.")
    return replace(
        fit,
        method="npe-is",
        settings={**ready.training["settings"], "network_seed": ready.training["seed"]}
        | dict(fit.settings),
        seconds=_summed(spent, fit.seconds),
        warnings=tuple(notes),
    )


def network_for(
    source: Problem | Simulator,
    values: Any,
    given: Any,
    settings: dict[str, Any],
    seed: int,
    threads: int | None,
    progress: Progress,
    device: Device = "cpu",
) -> tuple[Network, dict[str, float]]:
    """The network given or else a new one, and the seconds that this took."""
    settings = {name: value for name, value in settings.items() if value is not None}
    if given is None:
        like = None if isinstance(source, Problem) else values
        network = build(
            source, like, None, TrainingSettings(**settings), seed, threads, progress, device
        )
        return network, network.training["seconds"]
    if settings:
        raise InputError(f"The network is trained already, so {next(iter(settings))} has no use.")
    if not isinstance(given, Network | str | os.PathLike):
        raise InputError(f"network must be a trained network or its folder, not {given!r}.")
    network = given if isinstance(given, Network) else load_network(given)
    if isinstance(source, Problem):
        return network.for_problem(source), {}
    if repr(source.prior.parts) != repr(network.design.prior.parts):
        raise InputError(f"The network was trained with other priors than those of {source}.")
    return network, {}


def _summed(first: Any, second: Any) -> dict[str, float]:
    return {part: first.get(part, 0.0) + second.get(part, 0.0) for part in ("compile", "inference")}
