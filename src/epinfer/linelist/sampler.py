"""BlackJAX's NUTS, compiled once for each shape of list, with the chains in threads.

The chains warm up together: after each stage their draws are pooled into one linear map, dense
over the parameters and diagonal over the latent times.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.step_size import dual_averaging_adaptation
from blackjax.mcmc import hmc, metrics, nuts
from jax import Array, lax

from epinfer.linelist import leapfrog
from epinfer.linelist.compiling import compiled
from epinfer.linelist.density import log_density
from epinfer.linelist.metric import Map, estimate
from epinfer.linelist.problem import Problem, Structure
from epinfer.progress import Progress

CHUNK = 125
"""The most draws that one call of compiled code makes."""
MOST_DOUBLINGS, MOST_SPLITS = 10, 11
STATS = ("lp", "diverging", "n_steps", "acceptance_rate", "energy")
_STAGES = (0.1, 0.15, 0.25, 0.3, 0.2)
"""Shares of the warm-up. The last stage tunes the step size alone."""


class Settings(NamedTuple):
    chains: int
    warmup: int
    draws: int
    target_accept: float


class Draws(NamedTuple):
    heads: np.ndarray
    """(chain, draw, coordinate), for the parameters and the walk."""
    thinned: np.ndarray
    """Whole positions, at every `thin`th draw."""
    stats: dict[str, np.ndarray]
    step_size: float


def _advance(
    structure: Structure, key: Array, x: Array, plan: dict[str, Array], linear: Map, data: dict
) -> tuple[Array, Array, Array]:
    """`plan["count"]` draws, after one more that finds the gradient at the start."""
    density = jax.jit(lambda x: log_density(structure, linear(x), data))
    key = jax.random.wrap_key_data(key, impl="threefry2x32")
    unit = metrics.default_metric(jnp.ones_like(x))
    begin, adapt, _ = dual_averaging_adaptation(plan["target"], t0=10, gamma=0.15)

    def step(i: Array, carry: tuple) -> tuple:
        state, tuner, positions, stats = carry
        size = jnp.where(plan["adapt"], jnp.exp(tuner.log_step_size), plan["step_size"])
        # The first step has length 0 and cannot be refused, so it fills in the density and its
        # gradient. Evaluating them apart would compile the density twice.
        metric = unit._replace(check_turning=lambda *a, **k: (i == 0) | unit.check_turning(*a, **k))
        size, splits = jnp.where(i == 0, 0, size), jnp.where(i == 0, 0, plan["splits"])
        kernel = nuts.build_kernel(leapfrog.splitting(splits), leapfrog.DIVERGENCE)
        state, info = kernel(
            jax.random.fold_in(key, i), state, density, size, metric, MOST_DOUBLINGS
        )
        adapted = adapt(tuner, jnp.nan_to_num(info.acceptance_rate))
        tuner = jax.tree.map(partial(jnp.where, i == 0), tuner, adapted)
        row = state.logdensity, leapfrog.diverged(info), info.num_integration_steps
        figures = jnp.array([*row, info.acceptance_rate, info.energy], float)
        return state, tuner, positions.at[i].set(linear(state.position)), stats.at[i].set(figures)

    unknown = hmc.HMCState(x, jnp.float64(-1e300), jnp.zeros_like(x))
    tuner = begin(plan["step_size"])._replace(mu=jnp.log(plan["step_size"]))
    start = unknown, tuner, jnp.zeros((CHUNK + 1, len(x))), jnp.zeros((CHUNK + 1, len(STATS)))
    _, tuner, positions, stats = lax.fori_loop(0, plan["count"] + 1, step, start)
    return positions, stats, jnp.exp(tuner.log_step_size_avg)


class _Chain:
    def __init__(self, seed: np.random.SeedSequence, problem: Problem, linear: Map) -> None:
        self.rng = np.random.default_rng(seed)
        spread = np.concatenate([linear.dense.diagonal(), linear.diagonal])
        self.position = problem.start + spread * self.rng.uniform(-1, 1, len(spread))

    def arguments(self, count: int, plan: dict, linear: Map, data: dict) -> tuple:
        key = self.rng.integers(2**32, size=2, dtype=np.uint32)
        return key, linear.inverse(self.position), plan | {"count": np.int64(count)}, linear, data

    def run(
        self, advance: Callable, count: int, *rest: Any
    ) -> tuple[np.ndarray, np.ndarray, float]:
        positions, stats, step_size = advance(*self.arguments(count, *rest))
        self.position = positions[count]
        return positions[1 : count + 1], stats[1 : count + 1], float(step_size)


class Sampler:
    """Chains that share one step size and one map."""

    def __init__(
        self, problem: Problem, settings: Settings, seed: int, threads: int, progress: Progress
    ) -> None:
        self.problem, self.settings, self.progress = problem, settings, progress
        self.threads = min(threads, settings.chains)
        self.dense, size = len(problem.structure.priors), len(problem.start)
        spread = np.ones(problem.head)
        spread[: self.dense] = 2 / math.sqrt(problem.data["real"].sum() + 8)
        self.linear = Map(np.diag(spread), np.ones(size - problem.head))
        seeds = np.random.SeedSequence(seed).spawn(settings.chains)
        self.chains = [_Chain(own, problem, self.linear) for own in seeds]
        self.plan: dict[str, Any] = {
            "target": np.float64(settings.target_accept),
            "step_size": np.float64(0.2),
            "adapt": np.True_,
            "splits": np.int32(0),
        }
        example = self.chains[0].arguments(0, self.plan, self.linear, problem.data)
        self.code = compiled(_advance, problem.structure, *example)
        with jax.enable_x64(True):
            self.data = jax.device_put(problem.data, jax.devices("cpu")[0])

    def _move(self, count: int) -> list[np.ndarray]:
        rest = self.plan, self.linear, self.data | {"tuning": self.plan["adapt"]}
        with ThreadPoolExecutor(self.threads) as pool:
            results = pool.map(lambda chain: chain.run(self.code, count, *rest), self.chains)
        return [np.array(part) for part in zip(*results, strict=True)]

    def warm_up(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns a few positions from the tuned chains, and their log densities."""
        for number, share in enumerate(_STAGES):
            self.progress("Warming up", sum(_STAGES[:number]))
            # Until the chains have settled, a bad step calls for tuning and not for splitting.
            self.plan["splits"] = np.int32(MOST_SPLITS if number >= 2 else 0)
            for count in reversed(_chunks(math.ceil(share * self.settings.warmup))):
                positions, _, steps = self._move(count)
                self.plan["step_size"] = np.exp(np.log(steps).mean())
            if number < len(_STAGES) - 1:
                settled = positions[:, 0 if number else count // 2 :]
                self.linear = estimate(settled, self.linear, self.dense)
        self.plan["adapt"] = np.False_
        positions, stats, _ = self._move(10)
        return np.concatenate(positions), stats[..., STATS.index("lp")].ravel()

    def draw(self, thin: int, stride: int) -> Draws:
        """Draws that are `stride` iterations apart. Steps and divergences count them all."""
        heads, whole, figures, total = [], [], [], stride * self.settings.draws
        for number, count in enumerate(_chunks(total)):
            self.progress("Sampling" if stride == 1 else "Sampling further", number * CHUNK / total)
            positions, stats, _ = self._move(count)
            heads.append(positions[..., : self.problem.head].copy())
            whole.append(positions[:, -number * CHUNK % (thin * stride) :: thin * stride].copy())
            figures.append(stats)
        columns = np.hstack(figures).reshape(len(self.chains), -1, stride, len(STATS))
        every = dict(zip(STATS, np.moveaxis(columns, -1, 0), strict=True))
        kept: dict[str, Any] = {name: x[..., 0] for name, x in every.items()}
        kept["diverging"] = every["diverging"].any(axis=-1)
        kept["n_steps"] = every["n_steps"].sum(axis=-1).astype(int)
        step_size = float(self.plan["step_size"])
        return Draws(np.hstack(heads)[:, ::stride], np.hstack(whole), kept, step_size)


def _chunks(count: int) -> list[int]:
    return [min(CHUNK, count - done) for done in range(0, count, CHUNK)]
