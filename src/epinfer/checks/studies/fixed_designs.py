"""Experiments whose data sets are arrays of one shape: count models and black boxes."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from epinfer.checks.studies.choosing import Request
from epinfer.checks.studies.experiment import (
    OwnMethod,
    Posterior,
    PriorExperiment,
    Rng,
    closeness,
    draw_given,
    new_seed,
)
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.engine.filter.bootstrap import Filters, new_keys
from epinfer.engine.simulator import Simulations
from epinfer.errors import InputError, check_options, suggest
from epinfer.inference.importance.fitting import correct
from epinfer.inference.neural import Simulator
from epinfer.inference.neural.designs import CountDesign
from epinfer.inference.neural.methods import network_for
from epinfer.inference.neural.training.building import TrainingSettings
from epinfer.inference.pmcmc.fitting import pmcmc
from epinfer.inference.settings import ImportanceSettings, PMCMCSettings
from epinfer.series import Problem, prepare
from epinfer.series.reading.counts import as_design
from epinfer.system.progress import Progress
from epinfer.system.runtime import whole_number

EFFECTIVE_DRAWS = 400
"""What a refit aims for. That is plenty for a rank or an interval, and quicker than a full fit."""
NETWORK_DRAWS = 1000
SCORE_PARTICLES = 32
_COLLAPSED = 1e200


@dataclass(frozen=True)
class Refit:
    """A method, ready to fit many data sets on one thread each."""

    run: Callable[[Any, Rng], Any]
    """Takes a `Problem`, or a black box's array."""
    name: str
    settings: Mapping[str, Any]
    notes: tuple[str, ...] = ()

    def describe(self) -> dict[str, Any]:
        return {"method": self.name, "method_settings": self.settings, "notes": self.notes}


class CountExperiment(PriorExperiment):
    """A model on one design. A run that breaks `require` is rejected, as a particle would be."""

    score_name = "log_likelihood"

    def __init__(self, problem: Problem, refit: Refit) -> None:
        self.problem, self.refit = problem, refit
        self.independent_draws = refit.name == "npe"
        self.fully_described = refit.name == "pmcmc"

    @property
    def prior(self) -> Prior:
        return self.problem.parameters.prior

    @cached_property
    def _engine(self) -> Simulations:
        return Simulations(self.problem, 1)

    def simulate(self, values: Mapping[str, Any], rng: Rng) -> Problem | None:
        (cells,) = self._engine.cells(self.problem.parameters.complete(values, 1), rng)
        whole = np.isfinite(cells[~np.isnan(self.problem.values)]).all()
        return self.problem.with_values(cells) if whole else None

    def fit(self, data: Problem, rng: Rng) -> Any:
        return self.refit.run(data, rng)

    def derive(self, values: Columns) -> Columns:
        return self.problem.parameters.reported(values)

    def score(self, values: Columns, data: Problem, rng: Rng) -> np.ndarray:
        """A new filter for every draw. A chain's own estimates are those that were lucky.

        Where filters collapse, the closeness of a simulation still tells draws apart. A draw
        outside the prior comes last, and is not run: the model may be undefined there.
        """
        with np.errstate(all="ignore"):
            inside = ~np.isnan(self.prior.unconstrain(values)).any(axis=1)
        thetas = self.problem.parameters.complete(values, len(inside))[inside]
        logs = Filters(data, 1).attempt(thetas, SCORE_PARTICLES, new_keys(rng, len(thetas)))
        logs[np.isnan(logs)] = -np.inf
        if (collapsed := logs == -np.inf).sum() > 1:
            simulated = self._engine.cells(thetas[collapsed], rng)
            logs[collapsed] = _COLLAPSED * closeness(data.values, simulated)
        scores = np.full(len(inside), -np.inf)
        scores[inside] = logs
        return scores

    def describe(self) -> dict[str, Any]:
        model = {"model": CountDesign(self.problem).to_json(), "rejection": "broke require"}
        return model | self.refit.describe()


class BlackBoxExperiment(PriorExperiment):
    """As in training, a run of nothing but NaN, or with an infinity, has failed and is left out."""

    def __init__(self, simulator: Simulator, empty: np.ndarray | None, refit: Refit) -> None:
        self.simulator, self.empty, self.refit = simulator, empty, refit
        self.independent_draws = refit.name == "npe"

    @property
    def prior(self) -> Prior:
        return self.simulator.prior

    def simulate(self, values: Mapping[str, Any], rng: Rng) -> Any:
        (cells,) = self._run({name: np.array([x]) for name, x in values.items()}, rng)
        return None if np.isnan(cells).all() or np.isinf(cells).any() else cells

    def fit(self, data: np.ndarray, rng: Rng) -> Any:
        return self.refit.run(data.copy(), rng)

    def score(self, values: Columns, data: np.ndarray, rng: Rng) -> np.ndarray:
        with np.errstate(all="ignore"):
            inside = ~np.isnan(self.prior.unconstrain(values)).any(axis=1)
        scores = np.full(len(inside), -np.inf)
        scores[inside] = closeness(data, self._run({k: x[inside] for k, x in values.items()}, rng))
        return scores

    def _run(self, values: Columns, rng: Rng) -> np.ndarray:
        cells = self.simulator.simulate(values, rng, threads=1)
        if self.empty is not None:
            if self.empty.size != cells[0].size:
                raise InputError(f"like has shape {self.empty.shape}, the data {cells.shape[1:]}.")
            cells = np.where(self.empty.reshape(cells.shape[1:]), np.nan, cells)
        return cells

    def describe(self) -> dict[str, Any]:
        priors = {name: repr(part) for name, part in self.prior.parts.items()}
        model = {"kind": "simulator", "priors": priors, "empty": self.empty}
        return {"model": model, "rejection": "gave no data"} | self.refit.describe()


def for_counts(
    request: Request, seed: int, threads: int | None, progress: Progress
) -> CountExperiment:
    options, method = dict(request.options), request.method or _default(request)
    problem = design_of(request.model, request.like, options.pop("covariates", None))
    if not problem.parameters.prior.names:
        raise InputError("There is nothing to check: every parameter is fixed. Give one a prior.")
    # A wrong truth is refused now, and not after training.
    draw_given(problem.parameters.prior, request.truth or {}, 1, np.random.default_rng(0))
    if callable(method):
        own = OwnMethod(method, options)
        refit = Refit(lambda data, rng: own(data.tables()["data"], rng), own.name, {})
    elif method == "pmcmc":
        refit = _pmcmc(options)
    elif method in ("npe", "npe-is"):
        refit = _neural(method, problem, None, options, seed, threads, progress)
    else:
        hint = suggest(str(method), ("pmcmc", "npe", "npe-is"))
        raise InputError(f"'{method}' is not a method for this model. {hint}")
    return CountExperiment(problem, refit)


def design_of(model: Any, like: Any, covariates: Any) -> Problem:
    if like is None:
        raise InputError("Checking a Model needs like=, a table with the data's times.")
    return like if isinstance(like, Problem) else prepare(model, as_design(like), covariates)


def for_simulator(
    request: Request, seed: int, threads: int | None, progress: Progress
) -> BlackBoxExperiment:
    simulator, like, method, options, *_ = request
    if callable(method):
        own = OwnMethod(method, options)
        refit = Refit(own, own.name, {})
    elif method in (None, "npe"):
        refit = _neural("npe", simulator, like, dict(options), seed, threads, progress)
    else:
        raise InputError(f"A Simulator is fitted by npe or by your own function, not '{method}'.")
    empty = None if like is None else np.isnan(np.asarray(like, float))
    return BlackBoxExperiment(simulator, empty, refit)


def _default(request: Request) -> str:
    return "npe" if request.options.get("network") is not None else "pmcmc"


def _pmcmc(options: dict[str, Any]) -> Refit:
    check_options("pmcmc", options, _names(PMCMCSettings))
    settings = PMCMCSettings(**{"target_ess": EFFECTIVE_DRAWS, "target_r_hat": 1.03, **options})

    def run(problem: Problem, rng: Rng) -> Any:
        return pmcmc(problem, settings, new_seed(rng), threads=1)

    return Refit(run, "pmcmc", asdict(settings))


def _neural(
    method: str,
    source: Problem | Simulator,
    like: Any,
    options: dict[str, Any],
    seed: int,
    threads: int | None,
    progress: Progress,
) -> Refit:
    own = _names(ImportanceSettings) if method == "npe-is" else ["draws"]
    check_options(method, options, ["network", *own, *_names(TrainingSettings)])
    chosen = {name: options.pop(name) for name in own if name in options}
    aims = ImportanceSettings(**{"target_ess": EFFECTIVE_DRAWS, **chosen})
    draws = whole_number("draws", chosen.get("draws", NETWORK_DRAWS))
    given = options.pop("network", None)
    network = network_for(source, like, given, options, seed, threads, progress)[0]

    def sampled(data: Any, rng: Rng) -> Any:
        cells = data.values if isinstance(data, Problem) else data
        # Not `network.fit`: building a whole Fit would take longer than drawing.
        (z,) = network.posterior(cells).draws(draws, np.random.default_rng(new_seed(rng)))
        return Posterior(
            network.design.prior.constrain(z), 1, (*filter(None, network.check(cells)),)
        )

    def corrected(problem: Problem, rng: Rng) -> Any:
        return correct(problem, network.posterior(problem.values), aims, new_seed(rng), threads=1)

    trained = {**network.training["settings"], "network_seed": network.training["seed"]}
    if method == "npe":
        return Refit(sampled, method, trained | {"draws": draws}, network.warnings)
    return Refit(corrected, method, trained | asdict(aims), network.warnings)


def _names(settings: Any) -> list[str]:
    return [field.name for field in fields(settings)]
