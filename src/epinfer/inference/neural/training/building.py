"""`train`: from a model or a simulator to a network."""

import time
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epinfer.distributions import Distribution
from epinfer.errors import InputError, suggest
from epinfer.inference.method import Context
from epinfer.inference.neural.designs import CountDesign
from epinfer.inference.neural.estimators.coordinates import Coordinates
from epinfer.inference.neural.estimators.ensemble import ESTIMATORS
from epinfer.inference.neural.estimators.features import Features
from epinfer.inference.neural.network import Data, Network, ParameterRows
from epinfer.inference.neural.novelty import Novelty
from epinfer.inference.neural.simulator import Simulator
from epinfer.inference.neural.training import sources
from epinfer.inference.neural.training.sources import Batch
from epinfer.model import Model
from epinfer.results.frozen import frozen_json
from epinfer.series import Problem, prepare
from epinfer.series.reading.table import TableSource
from epinfer.system.cluster import DaskClient
from epinfer.system.progress import Progress, reporting
from epinfer.system.runtime import (
    Device,
    choose_seed,
    device_name,
    on_gpu,
    placed,
    thread_count,
    whole_number,
)

SHORTEST_SERIES = 5
LONGEST_VECTOR = 50
MOST_CHANNELS = 2000


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """The settings of `train`, which describes them."""

    simulations: int | None = None
    estimator: str | None = None
    members: int | None = None
    effort: float = 1.0
    series: bool | None = None
    missing: float = 0.0

    def __post_init__(self) -> None:
        if self.estimator not in (None, *ESTIMATORS):
            hint = suggest(str(self.estimator), ESTIMATORS)
            raise InputError(f"'{self.estimator}' is not an estimator. {hint}")
        if self.members is not None:
            whole_number("members", self.members, most=64)
        if not (isinstance(self.effort, Real) and 0 < self.effort <= 1000):
            raise InputError(f"effort must be above 0 and at most 1,000, not {self.effort!r}.")
        if not (isinstance(self.missing, Real) and 0 <= self.missing <= 1):
            raise InputError(f"missing must be a share from 0 to 1, not {self.missing!r}.")


def train(
    source: Model | Simulator | tuple[ParameterRows, ArrayLike],
    like: Data | None = None,
    *,
    simulations: int | None = None,
    estimator: str | None = None,
    members: int | None = None,
    effort: float = 1.0,
    series: bool | None = None,
    missing: float = 0.0,
    priors: Mapping[str, Distribution | str] | None = None,
    covariates: TableSource | None = None,
    seed: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    executor: Executor | DaskClient | None = None,
    progress: bool | Progress = True,
) -> Network:
    """Train a network that gives the posterior of any data set of one design.

    Args:
        source: A `Model`, a `Simulator`, or stored simulations as (parameters, data).
        like: Data that give the design: for a model, the times and the empty cells; otherwise,
            and optionally, the empty cells. Their values are not used.
        simulations: Default: 200,000 for a model (fewer if it is long), 10,000 for a simulator.
        estimator: "mdn", a mixture density network, or "flow", a spline flow. Default: "mdn"
            for a model; otherwise "flow", which is slower and gets more from few simulations.
        members: Networks in the ensemble. Default: 2, and up to 8 while more still help.
        effort: Multiplies the number of training steps.
        series: Whether a data set's first axis is time, to be read by a summary network.
            Default: yes for tables and for vectors of more than 50 values.
        missing: Empty up to this share of each simulation's cells at random, so that the
            network takes data with gaps anywhere.
        priors: For stored simulations, the distributions that they were drawn from, by name.
        covariates: The table of a model's covariates.
        seed: For a repeatable result.
        threads: Cores to use. Default: all.
        device: "cpu" or "gpu", for training and for simulating a model.
        executor: A Dask `Client` or an `Executor`, to run a black box's simulations.
        progress: Whether to show progress on standard error, or a function to report it to.

    Returns:
        The trained network.

    Example:
        >>> ei.train(model, like=data, simulations=300, members=1, seed=1, progress=False).names
        ('beta', 'gamma')
    """
    settings = TrainingSettings(
        simulations=simulations,
        estimator=estimator,
        members=members,
        effort=effort,
        series=series,
        missing=missing,
    )
    if (priors is None) == isinstance(source, tuple):
        raise InputError("Stored simulations need priors=, and a Model or Simulator has its own.")
    if isinstance(source, Model):
        if like is None:
            raise InputError("Training on a model needs like=, a table with the data's times.")
        source, like = prepare(source, like, covariates), None  # type: ignore[assignment]
    where = placed(device, executor)
    with reporting(progress) as report:
        return build(
            source, like, priors, settings, Context(choose_seed(seed), threads, where, report)
        )


def build(
    source: Any, like: Any, priors: Any, settings: TrainingSettings, context: Context
) -> Network:
    """Train as `train` does, from a source that may be a prepared `Problem`."""
    seed, threads, device, progress = context
    _check_device(device)
    began, threads = time.monotonic(), thread_count(threads)
    simulating, learning = np.random.default_rng([seed, 1]).spawn(2)
    made = _simulate(source, priors, settings.simulations, simulating, context)
    batch = made.succeeded()
    cells = _layout(batch, _with_gaps(batch, like, settings.missing, simulating), settings.series)
    prior, features = batch.design.prior, Features.learn(cells)
    x, novelty = features(cells), Novelty.learn(cells, features)

    loading = time.monotonic()
    progress("Compiling the network", None)
    from epinfer.inference.neural.training.descent import Descent  # These import JAX.
    from epinfer.inference.neural.training.trainer import Trainer, choose_architecture

    estimator = settings.estimator or ("mdn" if isinstance(source, Problem) else "flow")
    plan = choose_architecture(estimator, len(prior.names), x.shape)
    descent = Descent(plan, x, settings.effort, device_name(device))
    trainer = Trainer(descent, batch.z, learning, threads, progress)
    compiling = batch.compile_seconds + time.monotonic() - loading
    trained = trainer.train(Coordinates.learn(prior, batch.z, plan.features), settings.members)

    held = batch.z[: descent.held]
    used = replace(
        settings,
        simulations=len(made.z),
        estimator=estimator,
        members=len(trained.ensemble.members),
        series=plan.times > 1,
    )
    training = {
        "seed": seed,
        "device": device_name(device),
        "settings": asdict(used),
        "seconds": {"compile": compiling, "inference": time.monotonic() - began - compiling},
        "diagnostics": {
            "failed_simulations": made.failed.sum(),
            "held_out_log_density": trained.held_out - prior.log_jacobian(held).mean(),
            "held_out_gain": trained.held_out - prior.log_density(held).mean(),
        },
        "warnings": batch.notes,
        "versions": {name: version(name) for name in ("epinfer", "jax", "numpy")},
    }
    parts = batch.design, features, trained.coordinates, trained.ensemble, novelty
    return Network(*parts, frozen_json(training))


def _check_device(device: Device) -> None:
    """Check for the GPU, before any time is spent on simulating."""
    if on_gpu(device):
        from epinfer.engine.backends.devices import check_device
        from epinfer.system.jax_setup import jax_device

        check_device(device)
        jax_device("gpu")


def _simulate(source: Any, priors: Any, n: int | None, rng: Any, context: Context) -> Batch:
    if isinstance(source, Problem):
        return sources.simulate_model(source, n, rng, context)
    if isinstance(source, Simulator):
        return sources.simulate_black_box(source, n, rng, context)
    if isinstance(source, tuple) and len(source) == 2:
        return sources.stored(source, priors, n, rng)
    raise InputError(
        f"Train on a Model, a Simulator or (parameters, data), not a {type(source).__name__}."
    )


def _with_gaps(batch: Batch, like: Any, missing: float, rng: np.random.Generator) -> np.ndarray:
    """Return the batch's cells, emptied where the data will be empty or may be."""
    cells = batch.cells
    if like is not None:
        cells[:, np.isnan(batch.design.split(like)[0][1])] = np.nan
    if missing:
        shares = rng.uniform(0, missing, len(cells))
        cells[(rng.random(cells.T.shape, dtype="f4") < shares).T] = np.nan
    if np.isnan(cells).all():
        raise InputError("Every cell of the data is empty, so there is nothing to learn from.")
    return cells


def _layout(batch: Batch, cells: np.ndarray, series: bool | None) -> np.ndarray:
    """Reshape cells to (n, times, channels). What is no series has one time."""
    n, length = (*cells.shape, 1)[:2]
    if series is None:
        table = isinstance(batch.design, CountDesign) or cells[0].size > length
        series = length >= SHORTEST_SERIES if table else length > LONGEST_VECTOR
    cells = cells.reshape(n, length if series else 1, -1)
    whole_number("the number of values at one time", cells.shape[2], most=MOST_CHANNELS)
    return cells
