"""A user's own simulator, as a black box."""

import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from functools import cached_property, partial
from typing import Any

import numpy as np

from epinfer.distributions import Distribution, Prior
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError
from epinfer.inference.neural.probing import rows_stay_apart
from epinfer.model import parse_distribution
from epinfer.system.cluster import in_order
from epinfer.system.processes import WORTH_PROCESSES, worker_processes
from epinfer.system.progress import Progress, silent
from epinfer.system.runtime import thread_count

PROBES = (13, 17)
"""Numbers of draws with which a function is tried. Primes seldom match its own sizes."""
VECTOR_CHUNK, SINGLE_CHUNK = 1000, 25
SHORTEST_TRIAL = 0.2


def named_priors(priors: Any) -> Prior:
    """Make a prior from distributions by name, or from their text as in a model file."""
    if not isinstance(priors, Mapping) or not priors:
        raise InputError('Give the priors by name, as in {"a": Uniform(0, 1)}.')
    parts = {}
    for name, prior in priors.items():
        if not isinstance(name, str) or name in ("chain", "draw", "dataset"):
            raise InputError(f"{name!r} cannot name a parameter.")
        parts[name] = parse_distribution(prior, name) if isinstance(prior, str) else prior
        if not isinstance(parts[name], Distribution):
            raise InputError(f"The prior of {name} must be a distribution, not {prior!r}.")
        if any(np.ndim(value) for value in parts[name].arguments.values()):
            raise InputError(f"The prior of {name} holds an array. Name each parameter singly.")
    return Prior(parts)


class Simulator:
    """Any function from parameters to data, with the parameters' priors.

    Args:
        function: Takes a dict of parameter arrays of length n and a NumPy `Generator`, and
            returns an array with n rows; or takes a dict of numbers and returns one data set.
            NaN marks a missing cell, and a data set of nothing else marks a failed run.
        priors: A distribution for each parameter, by name.
        vectorised: Whether the function takes arrays. Default: found by trying it.

    Example:
        >>> ei.Simulator(lambda p, rng: rng.poisson(p["rate"], 3), {"rate": "Uniform(0, 9)"})
        Simulator(<lambda>: rate)
    """

    def __init__(
        self,
        function: Callable[..., Any],
        priors: Mapping[str, Distribution | str],
        *,
        vectorised: bool | None = None,
    ) -> None:
        if not callable(function):
            raise InputError(f"A Simulator needs a function and then priors, not {function!r}.")
        self.function, self.prior, self._stated = function, named_priors(priors), vectorised

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"Simulator({name}: {', '.join(self.prior.names)})"

    def simulate(
        self,
        values: Columns,
        rng: np.random.Generator,
        threads: int | None = None,
        progress: Progress = silent,
        executor: Executor | None = None,
    ) -> np.ndarray:
        """Simulate a data set for each row of values.

        Args:
            values: An array for each parameter, all of one length.
            rng: The source of random streams. They go by chunk, so cores do not change them.
            threads: Processes to use if the work is slow. Default: one for each core.
            progress: A function to report progress to.
            executor: Where to run the chunks, in place of this machine.

        Returns:
            The data sets, stacked along a first axis.

        Example:
            >>> box = ei.Simulator(lambda p, rng: rng.poisson(p["a"], 3), {"a": "Uniform(0, 9)"})
            >>> box.simulate({"a": np.array([1.0, 5.0])}, np.random.default_rng(1)).shape
            (2, 3)
        """
        size = VECTOR_CHUNK if self.vectorised else SINGLE_CHUNK
        call = _call_once if self.vectorised else _call_each
        starts = range(0, len(values[self.prior.names[0]]), size)
        jobs = [
            (self.function, {name: v[start : start + size] for name, v in values.items()}, stream)
            for start, stream in zip(starts, rng.spawn(len(starts)), strict=True)
        ]
        chunks, workers = list[np.ndarray](), thread_count(threads)
        ended = in_order(executor, call, jobs) if executor else _locally(call, jobs, workers)
        progress("Simulating", 0)
        with closing(ended):  # Ctrl-C between two results must cancel the other jobs too.
            for chunk in ended:
                chunks.append(chunk)
                progress("Simulating", len(chunks) / len(jobs))
        _check_alike([chunk.shape[1:] for chunk in chunks])
        return np.concatenate(chunks)

    @cached_property
    def vectorised(self) -> bool:
        """Whether the function is called with arrays.

        One written for single draws may accept arrays too, and then share noise among the rows,
        or average over them. So where both calls work, arrays are used only if rows stay apart.
        """
        if self._stated is not None:
            return self._stated
        rng = np.random.default_rng(0)
        trials = [self.prior.constrain(self.prior.draw(n, rng)) for n in PROBES]
        try:
            _check_alike([_call_once(self.function, values, rng).shape[1:] for values in trials])
        except Exception as error:  # A user's function may refuse arrays in any way.
            self._need_single(trials[0], error)
            return False
        others = self.prior.constrain(self.prior.draw(PROBES[0], rng))
        if rows_stay_apart(partial(_call_once, self.function), trials[0], others):
            return True
        try:
            self._try_single(trials[0])
        except Exception:
            return True
        return False

    def _try_single(self, values: Columns) -> tuple[int, ...]:
        first = {name: column[:1] for name, column in values.items()}
        return _call_each(self.function, first, np.random.default_rng(0)).shape[1:]

    def _need_single(self, values: Columns, with_arrays: Exception) -> None:
        try:
            self._try_single(values)
        except Exception as error:
            raise InputError(
                "The simulator must work as function(parameters, rng). Given arrays, it ended "
                f"with {with_arrays!r}, and given single numbers, with {error!r}."
            ) from error


def _locally(call: Callable[..., np.ndarray], jobs: list[tuple], workers: int) -> Generator:
    """Yield each job's result: from this process, until the rest prove worth sharing out."""
    began = time.monotonic()
    for done, job in enumerate(jobs):
        spent = time.monotonic() - began
        slow = spent > SHORTEST_TRIAL and spent * (len(jobs) - done) > WORTH_PROCESSES * done
        if slow and workers > 1:
            with worker_processes(workers) as pool:
                yield from in_order(pool, call, jobs[done:])
            return
        yield call(*job)


def _call_once(function: Callable, values: Columns, rng: np.random.Generator) -> np.ndarray:
    n = len(next(iter(values.values())))
    data = _numbers(function({name: column.copy() for name, column in values.items()}, rng))
    if data.shape[:1] != (n,):
        raise InputError(f"For {n} draws, the simulator returned shape {data.shape}, not {n} rows.")
    return data


def _call_each(function: Callable, values: Columns, rng: np.random.Generator) -> np.ndarray:
    rows = zip(*values.values(), strict=True)
    sets = [_numbers(function(dict(zip(values, row, strict=True)), rng)) for row in rows]
    _check_alike([data.shape for data in sets])
    return np.stack(sets)


def _numbers(result: Any) -> np.ndarray:
    try:
        if result is None:
            raise TypeError("it returned None")
        return np.array(result, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The simulator must return an array of numbers ({error}).") from None


def _check_alike(shapes: list[tuple[int, ...]]) -> None:
    if other := set(shapes) - {shapes[0]}:
        raise InputError(
            f"The simulator returned data sets of shapes {shapes[0]} and {other.pop()}. Give them "
            "all one shape, with NaN for missing cells, or in every cell of a failed run."
        )
