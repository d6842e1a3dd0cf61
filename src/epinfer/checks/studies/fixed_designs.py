"""Experiments whose data sets are arrays of one shape: count models and black boxes."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from epinfer.checks.studies.experiment import PriorExperiment, Rng, closeness
from epinfer.checks.studies.refitting import Refit, Request
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.engine.filter.bootstrap import Filters, new_keys
from epinfer.engine.simulator import Simulations
from epinfer.errors import InputError
from epinfer.inference.hamiltonian.method import default_method
from epinfer.inference.method import Context
from epinfer.inference.neural.designs import CountDesign
from epinfer.inference.neural.method import BlackBox
from epinfer.series import Problem, prepare
from epinfer.series.reading.counts import as_design

SCORE_PARTICLES = 32
_COLLAPSED = 1e200


class _FixedDesign(PriorExperiment):
    def score(self, values: Columns, data: Any, rng: Rng) -> np.ndarray:
        """Put a draw outside the prior last, without running it: the model may be undefined."""
        with np.errstate(all="ignore"):
            inside = ~np.isnan(self.prior.unconstrain(values)).any(axis=1)
        scores = np.full(len(inside), -np.inf)
        scores[inside] = self._score({k: x[inside] for k, x in values.items()}, data, rng)
        return scores

    @abstractmethod
    def _score(self, values: Columns, data: Any, rng: Rng) -> np.ndarray: ...


class CountExperiment(_FixedDesign):
    """A model on one design. A run that breaks `require` is rejected, as a particle would be."""

    score_name = "log_likelihood"

    def __init__(self, request: Request, context: Context) -> None:
        options, like = dict(request.options), request.like
        covariates = options.pop("covariates", None)
        if like is None:
            raise InputError("Checking a Model needs like=, a table with the data's times.")
        if not isinstance(like, Problem):
            like = prepare(request.model, as_design(like), covariates)
        self.problem: Problem = like
        if not self.prior.names:
            raise InputError(
                "There is nothing to check: every parameter is fixed. Give one a prior."
            )
        # A wrong truth is refused now, and not after training.
        self.draw_given(request.truth or {}, 1, np.random.default_rng(0))
        if request.method is None and options.get("network") is None:
            request = request._replace(method=default_method(like.model, options)[0])
        self.refit = refit = Refit("counts", request._replace(options=options), like, context)
        self.independent_draws = bool(refit.method and refit.method.independent_draws)
        self.fully_described = bool(refit.method and refit.method.fully_described)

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
        return self.refit(data, lambda: data.tables()["data"], rng)

    def derive(self, values: Columns) -> Columns:
        return self.problem.parameters.reported(values)

    def _score(self, values: Columns, data: Problem, rng: Rng) -> np.ndarray:
        """Run a new filter for every draw. A chain's own estimates are those that were lucky.

        Where filters collapse, the closeness of a simulation still tells draws apart.
        """
        thetas = self.problem.parameters.complete(values, len(next(iter(values.values()))))
        logs = Filters(data, 1).attempt(thetas, SCORE_PARTICLES, new_keys(rng, len(thetas)))
        logs[np.isnan(logs)] = -np.inf
        if (collapsed := logs == -np.inf).sum() > 1:
            simulated = self._engine.cells(thetas[collapsed], rng)
            logs[collapsed] = _COLLAPSED * closeness(data.values, simulated)
        return logs

    def describe(self) -> dict[str, Any]:
        model = {"model": CountDesign(self.problem).to_json(), "rejection": "broke require"}
        return model | self.refit.describe()


class BlackBoxExperiment(_FixedDesign):
    """A simulator. As in training, a run of nothing but NaN, or with an infinity, is rejected."""

    def __init__(self, request: Request, context: Context) -> None:
        self.simulator, like = request.model, request.like
        self.refit = refit = Refit("simulator", request, BlackBox(self.simulator, like), context)
        self.empty = None if like is None else np.isnan(np.asarray(like, float))
        self.independent_draws = bool(refit.method and refit.method.independent_draws)

    @property
    def prior(self) -> Prior:
        return self.simulator.prior

    def simulate(self, values: Mapping[str, Any], rng: Rng) -> Any:
        (cells,) = self._run({name: np.array([x]) for name, x in values.items()}, rng)
        return None if np.isnan(cells).all() or np.isinf(cells).any() else cells

    def fit(self, data: np.ndarray, rng: Rng) -> Any:
        return self.refit(BlackBox(self.simulator, data), data.copy, rng)

    def _score(self, values: Columns, data: np.ndarray, rng: Rng) -> np.ndarray:
        return closeness(data, self._run(values, rng))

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
