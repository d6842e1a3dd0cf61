"""`pfilter`: the likelihood at one set of parameters, and what the filter saw on the way."""

import time
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epinfer.counts.stays import stay_notes
from epinfer.distributions.maths import log_mean_exp
from epinfer.distributions.packing import in_brief, parameter_of
from epinfer.engine.backends.devices import filters_on
from epinfer.engine.compile.layout import filter_layout
from epinfer.engine.filter.bootstrap import RESAMPLE_BELOW, new_keys
from epinfer.engine.filter.collapse import explain_collapse
from epinfer.engine.filter.loops import ESS, LOG_LIKELIHOOD, MOMENTS, SHARE_LOST
from epinfer.errors import InputError
from epinfer.model import Model
from epinfer.model.graph.nodes import inputs_of
from epinfer.model.model import ParameterValues
from epinfer.series import Counts, Problem, prepare
from epinfer.series.problem import free_name
from epinfer.system.runtime import choose_seed, placed, whole_number
from epinfer.tables import TableSource

if TYPE_CHECKING:
    from distributed import Client

MOST_REPLICATES = 100_000
FEW_SURVIVORS = 5


@dataclass(frozen=True, eq=False, repr=False)
class FilterResult:
    """The result of `pfilter`: replicate particle filters, combined.

    Example:
        >>> result = ei.pfilter(model, data, {"beta": 2, "gamma": 1}, seed=1)
        >>> list(result.table.columns[1:7])
        ['log_likelihood', 'ess', 'lost', 'S', 'I', 'R']
    """

    log_likelihood: float
    """The log of the mean likelihood over replicates."""
    se: float
    """Its jackknife standard error; NaN for one replicate."""
    replicates: tuple[float, ...]
    """Each replicate's log-likelihood."""
    particles: int
    """In each replicate."""
    seed: int
    """The seed that repeats this result."""
    seconds: float
    """Time spent filtering, without compiling."""
    warnings: tuple[str, ...]
    """Doubts about the data or the estimate, and where any likelihood of zero arose."""
    _by_time: pd.DataFrame
    _states: pd.DataFrame

    @property
    def by_time(self) -> pd.DataFrame:
        """Each row's `log_likelihood` given those before, `ess`, and share `lost` to `require`."""
        return self._by_time.copy()

    @property
    def states(self) -> pd.DataFrame:
        """Each state's mean, and its sd as NAME_sd, given the data up to each row."""
        return self._states.copy()

    @property
    def table(self) -> pd.DataFrame:
        """`by_time` and `states` side by side."""
        states = self._states.iloc[:, 1:].rename(columns=lambda n: free_name(n, self._by_time))
        return pd.concat([self._by_time, states], axis=1)

    @property
    def headline(self) -> str:
        """The estimate, its standard error and the effort, in one line."""
        error = "" if np.isnan(self.se) else f" (se {self.se:.3f})"
        effort = f"{len(self.replicates):,} x {self.particles:,} particles"
        return f"log-likelihood {self.log_likelihood:.3f}{error}, from {effort}"

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.warnings])


def pfilter(
    model: Model,
    data: Counts | TableSource,
    parameters: ParameterValues | None = None,
    *,
    particles: int = 2000,
    replicates: int = 1,
    covariates: TableSource | None = None,
    resample_below: float = RESAMPLE_BELOW,
    seed: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    executor: "Executor | Client | None" = None,
) -> FilterResult:
    """Estimate the log-likelihood with a bootstrap particle filter.

    Args:
        model: The model.
        data: Counts from `read_counts`, or a file or DataFrame to read them from.
        parameters: A value for every parameter that has a prior, and any others to change.
        particles: How many each filter has.
        replicates: Independent filters to combine. Two or more give a standard error.
        covariates: A table of the model's covariates, if `data` does not hold them.
        resample_below: Resample when the effective sample size is under this share of particles.
        seed: Makes the result repeatable. Default: a fresh one, which the result records.
        threads: Cores to use. Default: all.
        device: "cpu" or "gpu".
        executor: A Dask `Client` or an `Executor`, to run the replicates.

    Returns:
        The estimate and its standard error, with each row's term and filtered states.

    Example:
        >>> ei.pfilter(model, data, {"beta": 2, "gamma": 1}, replicates=10, seed=1)
        log-likelihood -40... (se 0.0...), from 10 x 2,000 particles
    """
    problem = prepare(with_values(model, parameters), data, covariates)
    model = problem.model  # Its covariates may have given it dimensions.
    if unset := _needed(problem):
        raise InputError(
            f"A likelihood needs a value for {', '.join(in_brief(unset))}. Give each one, as in "
            f"--set {parameter_of(unset[0])}=VALUE, or fit them instead."
        )
    seed = choose_seed(seed)
    replicates = whole_number("replicates", replicates, most=MOST_REPLICATES)
    keys = new_keys(np.random.default_rng(seed), replicates)
    unused = dict.fromkeys(problem.parameters.prior.names, np.full(replicates, np.nan))
    thetas = problem.parameters.complete(unused, replicates)
    filters = filters_on(placed(device, executor), problem, threads, resample_below)
    filters.load(replicates, particles)
    records = filters.blank_records(replicates, model.structure.size(*model.structure.initial))
    started = time.perf_counter()
    totals = filters.run(thetas, particles, keys, records)
    seconds = time.perf_counter() - started
    by_time, states = _tables(problem, records)
    estimate, se = float(log_mean_exp(totals)), _jackknife_se(totals)
    if estimate == -np.inf:
        furthest = int(np.isfinite(records[..., LOG_LIKELIHOOD]).sum(axis=1).argmax())
        notes = [explain_collapse(filters, thetas[0], particles, keys[furthest])]
    else:
        notes = _notes(problem, by_time)
    warnings = (*problem.warnings, *notes, *stay_notes(problem, thetas))
    return FilterResult(
        estimate, se, tuple(totals.tolist()), particles, seed, seconds, warnings, by_time, states
    )


def _needed(problem: Problem) -> list[str]:
    """List the fitted values that the likelihood uses. The mean of a pooled prior is not one."""
    programs = filter_layout(problem.model.dynamics).programs
    keys = inputs_of(node for program in programs for node in program.values())
    used = problem.parameters.sources([key[1] for key in keys if key[0] == "parameter"])
    return [name for name in problem.parameters.prior.names if parameter_of(name) in used]


def with_values(model: Model, parameters: ParameterValues | None) -> Model:
    """Apply `Model.with_parameters`, leaving anything that is no model for `prepare` to refuse."""
    return model.with_parameters(parameters) if isinstance(model, Model) else model


def _jackknife_se(logs: np.ndarray) -> float:
    n = len(logs)
    if n < 2 or logs.max() == -np.inf:
        return np.nan
    if np.isfinite(logs).sum() == 1:
        return np.inf
    before = np.logaddexp.accumulate(np.append(-np.inf, logs[:-1]))
    after = np.logaddexp.accumulate(np.append(-np.inf, logs[:0:-1]))[::-1]
    return float(np.sqrt((n - 1) * np.logaddexp(before, after).var()))


def _tables(problem: Problem, records: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Build `by_time` and `states`, weighting replicates by their likelihood so far."""
    rows = problem.grid.data_rows
    reached = ~np.isnan(records[..., LOG_LIKELIHOOD])
    so_far = np.where(reached, records[..., LOG_LIKELIHOOD], -np.inf).cumsum(axis=1)
    records[np.isnan(records)] = 0.0
    with np.errstate(invalid="ignore", divide="ignore"):
        combined = log_mean_exp(so_far)
        weights = np.exp(so_far - combined)
        mean, sd = (x[rows] for x in _pooled(records[..., MOMENTS:], weights / weights.sum(axis=0)))
        ess, lost = (records[..., k].sum(axis=0) / reached.sum(axis=0) for k in (ESS, SHARE_LOST))
        kept = np.multiply.reduceat(1 - lost, np.append(0, rows[:-1] + 1))
        by_time = {"log_likelihood": np.diff(combined[rows], prepend=0), "ess": ess[rows]}
    by_time["lost"] = 1 - kept
    names = problem.model.structure.elements(*problem.model.structure.initial)
    states = {name: mean[:, j] for j, name in enumerate(names)}
    states |= {free_name(f"{name}_sd", names): sd[:, j] for j, name in enumerate(names)}
    times = problem.counts.times
    time_column = {free_name(times.name, by_time | states): times.labels}
    return pd.DataFrame(time_column | by_time), pd.DataFrame(time_column | states)


def _pooled(moments: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pool the replicates' means and variances, held in columns by turns, into a mean and sd."""
    means, sds = np.empty((2, moments.shape[1], moments.shape[2] // 2))
    for j in range(means.shape[1]):
        mean, variance = moments[..., 2 * j], moments[..., 2 * j + 1]
        means[:, j] = np.einsum("fr,fr->r", weights, mean)
        sds[:, j] = np.einsum("fr,fr->r", weights, variance + (mean - means[:, j]) ** 2) ** 0.5
    return means, sds


def _notes(problem: Problem, by_time: pd.DataFrame) -> list[str]:
    notes = []
    ess, lost = by_time["ess"].to_numpy(), by_time["lost"].to_numpy()
    if ess.min() < FEW_SURVIVORS and problem.model.dynamics.stochastic:
        notes.append(
            f"At {problem.describe_row(int(ess.argmin()))} the estimate rests on about "
            f"{ess.min():.1f} particles, so it is noisy and probably too low. Use more particles, "
            "or check that the model can produce that row."
        )
    if lost.any():
        notes.append(
            f"require ruled out {lost.mean():.2%} of particles a row on average, and at most "
            f"{lost.max():.2%}, at {problem.describe_row(int(lost.argmax()))}."
        )
    return notes
