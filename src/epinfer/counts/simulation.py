"""`simulate`: outbreaks drawn from a model, as a table."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from epinfer.counts.likelihood import with_values
from epinfer.counts.quantities import Quantities, as_integers
from epinfer.counts.reproduction import Reproduction
from epinfer.counts.stays import stay_notes
from epinfer.engine.backends.devices import simulations_on
from epinfer.engine.simulator import check_size
from epinfer.errors import InputError
from epinfer.model import Model
from epinfer.model.lower.status import LOG_WEIGHT
from epinfer.model.model import ParameterValues
from epinfer.model.reproduction.infection import Unclear
from epinfer.series import Counts, Problem, prepare
from epinfer.series.problem import free_name
from epinfer.series.reading.counts import as_design
from epinfer.series.reading.covariates import with_covariate_levels
from epinfer.system.runtime import choose_seed, whole_number
from epinfer.tables import TableSource


def simulate(
    model: Model,
    times: Iterable[float | str | date | np.datetime64] | Counts | pd.DataFrame,
    parameters: ParameterValues | None = None,
    *,
    n: int = 1,
    covariates: TableSource | None = None,
    seed: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    reproduction: bool = False,
    **reading: float | str | Mapping[str, str] | None,
) -> pd.DataFrame:
    """Simulate outbreaks from a model.

    Args:
        model: The model.
        times: Numbers or dates; or a table of counts, whose times and missing cells are kept.
        parameters: Values to use. Those that have a prior and no value are drawn for each run.
        n: How many outbreaks.
        covariates: A table of the model's covariates, if `times` does not hold them.
        seed: Makes the result repeatable. Default: a fresh one, which the result records.
        threads: Cores to use. Default: all.
        device: "cpu" or "gpu".
        reproduction: Whether to add the reproduction numbers, `Rt_model` and `R0_model`.
        **reading: `interval`, `dates` and `gaps`, as `read_counts` takes them.

    Returns:
        A row for each replicate and time: the observed columns, the states, each flow's count
        in the interval, the [define] values, and the drawn parameters. Its `attrs` hold the
        `seed`, any `warnings`, and the `share_lost` to `require`. Such a run's cells are empty
        from then on.

    Example:
        >>> runs = ei.simulate(model, range(1, 21), {"beta": 2, "gamma": 1}, n=5, seed=1)
        >>> len(runs), list(runs.columns)
        (100, ['time', 'replicate', 'reports', 'S', 'I', 'R', 'infection', 'recovery'])
    """
    model = with_values(model, parameters)
    times = list(times) if isinstance(times, Iterator) else times
    design = _design(model, times, reading).with_covariates(covariates)
    if isinstance(model, Model) and (given := with_covariate_levels(model, design)) is not model:
        model, design = given, _design(given, times, reading).with_covariates(design.covariates)
    problem = prepare(model, design)
    model, seed, n = problem.model, choose_seed(seed), whole_number("n", n)
    outputs = model.dynamics.recordable
    check_size(n, len(problem.values) * (len(outputs) + len(model.fitted)))
    rng = np.random.default_rng(seed)
    drawn = problem.parameters.prior.constrain(problem.parameters.prior.draw(n, rng))
    simulations = simulations_on(device, problem, threads)
    batches = partial(problem.parameters.batches, drawn, n)
    numbers, outputs = Reproduction(problem) if reproduction else None, [*outputs, LOG_WEIGHT]
    if numbers:
        pairs = (numbers.along(simulations.run, x, outputs, rng=rng) for x in batches())
        parts, effective = map(list, zip(*pairs, strict=True))
    else:
        parts = [simulations.run(thetas, outputs, rng) for thetas in batches()]
    values = np.concatenate(parts) if parts[1:] else parts[0]
    share_lost = float(np.mean(values[:, -1, -1] == -np.inf))
    frame = _table(problem, values, problem.parameters.reported(drawn) if drawn else {})
    lost = f"{share_lost:.2%} of the runs broke require. Their cells are empty from then on."
    notes = (*[lost] * (share_lost > 0), *stay_notes(problem, next(batches())))
    if numbers:
        notes += _add_reproduction(frame, numbers, batches(), np.concatenate(effective), values)
    frame.attrs = {"seed": seed, "share_lost": share_lost, "warnings": notes}
    return frame


def _add_reproduction(
    frame: pd.DataFrame,
    numbers: Reproduction,
    batches: Iterable[np.ndarray],
    effective: np.ndarray,
    values: np.ndarray,
) -> tuple[str, ...]:
    """Add the reproduction numbers to a table of runs, and return the reason for any lack."""
    effective[np.isnan(values[..., -1])] = np.nan  # The runs that broke require.
    found, notes = numbers.named(effective), tuple[str, ...]()
    try:
        found[numbers.basic_name] = np.broadcast_to(
            numbers.basic(batches)[:, None], effective.shape
        )
    except Unclear as reason:
        notes = (f"{numbers.basic_name} is not given: {reason}.",)
    for name, column in numbers.packer.flatten(found).items():
        frame[name] = column.ravel()
    return notes


def _design(model: Model, times: Any, reading: dict[str, Any]) -> Counts:
    if isinstance(times, Counts):
        return replace(times, **reading)
    if isinstance(times, pd.DataFrame):
        return as_design(times, **reading)
    if isinstance(times, str) or not isinstance(times, Iterable):
        raise InputError(f"times must be numbers or dates, such as range(1, 21), not {times!r}.")
    column = pd.Series(list(times))
    observed = dict.fromkeys(model.dynamics.columns if isinstance(model, Model) else (), 0)
    numeric = pd.api.types.is_numeric_dtype(column)
    name = free_name("t" if numeric else "date", observed)  # The reader never takes t for a date.
    frame = pd.DataFrame({name: column, **observed})
    counts = as_design(frame, **{"date_order": "as-written"} | reading)
    named = counts.times._replace(name=free_name("time", observed)) if numeric else counts.times
    return replace(counts, table=replace(counts.table, name="the list of times"), times=named)


def _table(problem: Problem, values: np.ndarray, drawn: dict[str, np.ndarray]) -> pd.DataFrame:
    n, rows, _ = values.shape
    structure, times = problem.model.structure, problem.counts.times
    lost = values[..., -1] == -np.inf
    values[lost] = np.nan
    quantities = Quantities(problem.model)
    columns = quantities.packer.flatten(quantities.arrays(values))
    for element, column in drawn.items():
        name, bracket, levels = element.partition("[")
        columns[free_name(name, quantities.keys) + bracket + levels] = np.repeat(column, rows)
    if structure.require:
        columns[free_name("lost", columns)] = lost
    labels = times.labels if times.dated else as_integers(times.labels)
    leading = {
        free_name(times.name, columns): np.tile(labels, n),
        free_name("replicate", columns): np.repeat(np.arange(n), rows),
    }
    return pd.DataFrame(leading | {k: column.ravel() for k, column in columns.items()}, copy=False)
