"""The method `npe`, and what any method that starts from a trained network needs."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from epinfer.errors import InputError
from epinfer.inference.method import BareDraws, Context, Method, names_of
from epinfer.inference.neural.network import DRAWS, Network, load_network
from epinfer.inference.neural.simulator import Simulator
from epinfer.inference.neural.training.building import TrainingSettings, build
from epinfer.inference.neural.verifying import verified
from epinfer.results import Fit
from epinfer.series import Problem
from epinfer.system.runtime import whole_number


class BlackBox(NamedTuple):
    """The problem of a simulator."""

    simulator: Simulator
    values: Any


class NetworkMethod(Method):
    """A method that is given a network, or trains one."""

    options: ClassVar[tuple[str, ...]] = ("network", *names_of(TrainingSettings))

    def use_network(self, problem: Problem | BlackBox, context: Context) -> None:
        """Take the network's settings out of `settings`, and put in those that it was made by."""
        taken = {name: self.settings.pop(name, None) for name in NetworkMethod.options}
        given = taken.pop("network")
        training = {name: value for name, value in taken.items() if value is not None}
        if given is None:
            source, like = problem if isinstance(problem, BlackBox) else (problem, None)
            chosen = TrainingSettings(**training)
            self.network = build(source, like, None, chosen, context)
        elif training:
            raise InputError(f"The network is trained already, so {min(training)} has no use.")
        else:
            self.network = _suited(given, problem)
        made = self.network.training
        self.spent, self.notes = made["seconds"] if given is None else {}, self.network.warnings
        self.settings = {**made["settings"], "network_seed": made["seed"], **self.settings}

    def seconds(self, *more: Mapping[str, float]) -> dict[str, float]:
        """Add the time of any training to that of the steps after it."""
        steps = self.spent, *more
        return {part: sum(x.get(part, 0.0) for x in steps) for part in ("compile", "inference")}


class NeuralPosteriorEstimation(NetworkMethod):
    """Draws from a network, which the particle filter checks where there is one."""

    options = (*NetworkMethod.options, "draws", "verify")
    for_studies: ClassVar = {"draws": 1000}
    independent_draws = True

    def prepare(self, problem: Problem | BlackBox, context: Context) -> None:
        self.verify = self.settings.pop("verify", True)
        self.settings["draws"] = whole_number("draws", self.settings.get("draws", DRAWS))
        self.use_network(problem, context)

    def fit(self, problem: Problem | BlackBox, context: Context) -> Fit:
        """Return the network's draws, or exact ones if the filter finds that it is wrong."""
        fit, *others = self.network.fit_each(
            problem.values, self.settings["draws"], seed=context.seed
        )
        if others:
            raise InputError(
                "fit takes one data set. For several, use a trained network's own fit."
            )
        fit = replace(fit, seconds=self.seconds(fit.seconds))
        if self.verify and fit.ok and isinstance(problem, Problem):
            return verified(fit, problem, self.network.posterior(problem.values), context)
        return fit

    def refit(self, problem: Problem | BlackBox, seed: int) -> BareDraws:
        """Draw from the network alone. Building a whole `Fit` would take longer than that."""
        network, rng = self.network, np.random.default_rng(seed)
        (z,) = network.posterior(problem.values).draws(self.settings["draws"], rng)
        failures = tuple(filter(None, network.check(problem.values)))
        return BareDraws(network.design.prior.constrain(z), 1, failures)


def _suited(given: Any, problem: Problem | BlackBox) -> Network:
    """Open a user's network, which must have been trained for this problem."""
    if not isinstance(given, Network | str | os.PathLike):
        raise InputError(f"network must be a trained network or its folder, not {given!r}.")
    network = given if isinstance(given, Network) else load_network(given)
    if isinstance(problem, Problem):
        return network.for_problem(problem)
    if repr(problem.simulator.prior.parts) != repr(network.design.prior.parts):
        raise InputError(
            f"The network was trained with other priors than those of {problem.simulator}."
        )
    return network
