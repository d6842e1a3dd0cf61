"""Chains of NUTS, compiled once for each shape of list, and run in threads within a time budget.

The chains warm up together: after each stage their draws are pooled into one linear map, dense
over the parameters and diagonal over the latent times.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from epinfer.inference.nuts.chain import CHUNK, STATS, Chain, advance
from epinfer.inference.nuts.compiling import compiled, on_cpu
from epinfer.inference.nuts.metric import Preconditioner, estimate
from epinfer.linelist.density.problem import LineListProblem
from epinfer.system.progress import Progress

MOST_SPLITS = 11
MOST_POOLED = 30_000_000
"""Values that a stage of warm-up keeps. A long stage on a long list is thinned to this."""
PATIENCE = 30
"""Seconds after which a run is asked whether it is worth finishing."""
_STAGES = (0.1, 0.15, 0.25, 0.3, 0.2)
"""Shares of the warm-up. The last stage tunes the step size alone."""


class NUTSSettings(NamedTuple):
    chains: int
    warmup: int
    draws: int
    target_accept: float
    max_seconds: float
    """The budget, of which warm-up may take two thirds. Compiling is not counted."""


class Draws(NamedTuple):
    heads: np.ndarray
    """(chain, draw, coordinate), for the parameters and the walk."""
    thinned: np.ndarray
    """Whole positions, at every `thin`th draw."""
    stats: dict[str, np.ndarray]
    step_size: float
    thin: int
    stride: int
    """Iterations between draws."""
    warmed_up: bool
    whole: bool
    """Whether there are as many draws as the settings ask for."""


class NUTSSampler:
    """Chains that share one step size and one map."""

    def __init__(
        self,
        problem: LineListProblem,
        settings: NUTSSettings,
        seed: int,
        threads: int,
        progress: Progress,
    ) -> None:
        self.problem, self.settings, self.progress = problem, settings, progress
        self.threads = min(threads, settings.chains)
        self.dense, size = len(problem.structure.priors), len(problem.start)
        spread = np.ones(problem.head)
        spread[: self.dense] = 2 / math.sqrt(problem.data["real"].sum() + 8)
        self.preconditioner = Preconditioner(np.diag(spread), np.ones(size - problem.head))
        seeds = np.random.SeedSequence(seed).spawn(settings.chains)
        self.chains = [Chain(own, problem, self.preconditioner) for own in seeds]
        self.plan: dict[str, Any] = {
            "target": np.float64(settings.target_accept),
            "step_size": np.float64(0.2),
            "adapt": np.True_,
            "splits": np.int32(0),
        }
        self.chains[0].begin(0, self.preconditioner)  # For the shapes of the arguments.
        example = self.chains[0].arguments(self.plan, self.preconditioner, problem.data)
        self.code = compiled(advance, problem.structure, *example)
        self.data, self.warmed_up, self.began = on_cpu(problem.data), False, time.monotonic()

    @property
    def seconds(self) -> float:
        """How much of the budget is spent."""
        return time.monotonic() - self.began

    def _move(self, count: int, limit: float) -> tuple[np.ndarray, np.ndarray]:
        """Positions and statistics by (chain, draw): `count` draws, or fewer if `limit` comes."""
        rest = self.plan, self.preconditioner, self.data | {"tuning": self.plan["adapt"]}
        for chain in self.chains:
            chain.begin(count, self.preconditioner)
        with ThreadPoolExecutor(self.threads) as pool:
            wanted = count
            while behind := [chain for chain in self.chains if chain.made < wanted]:
                list(pool.map(lambda chain: chain.run(self.code, *rest), behind))
                wanted = count if self.seconds < limit else 1
        made = slice(1, 1 + min(chain.made for chain in self.chains))
        positions = np.array([chain.positions[made] for chain in self.chains])
        return positions, np.array([chain.stats[made] for chain in self.chains])

    def warm_up(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns a few positions from the tuned chains, and their log densities."""
        limit = self.settings.max_seconds * 2 / 3
        for number, share in enumerate(_STAGES):
            self.progress("Warming up", sum(_STAGES[:number]))
            # Until the chains have settled, a bad step calls for tuning and not for splitting.
            self.plan["splits"] = np.int32(MOST_SPLITS if number >= 2 else 0)
            positions = self._tune(math.ceil(share * self.settings.warmup), limit)
            if positions is None:
                break
            if number < len(_STAGES) - 1:
                settled = positions[:, 0 if number else positions.shape[1] // 2 :]
                self.preconditioner = estimate(settled, self.preconditioner, self.dense)
        self.plan["adapt"], self.warmed_up = np.False_, positions is not None
        positions, stats = self._move(10, limit)
        return np.concatenate(positions), stats[..., STATS.index("lp")].ravel()

    def _tune(self, total: int, limit: float) -> np.ndarray | None:
        """Tune the step size over a stage. Returns its positions, unless time ran out."""
        every = math.ceil(total * len(self.chains) * len(self.problem.start) / MOST_POOLED)
        kept = []
        for count in reversed(_chunks(total)):
            positions = self._move(count, limit)[0]
            if self.seconds >= limit:
                return None
            self.plan["step_size"] = np.exp(np.log([c.step_size for c in self.chains]).mean())
            kept.append(positions[:, ::every].copy())
        return np.hstack(kept)

    def draw(self, thin: int, stride: int, futile: Callable[[Draws], Any] | None = None) -> Draws:
        """Draws that are `stride` iterations apart. Steps and divergences count them all.

        There are fewer than the settings ask for if the budget ends, or if a slow run's first
        draws show it to be `futile`.
        """
        parts, total = list[tuple](), stride * self.settings.draws
        for number, count in enumerate(_chunks(total)):
            self.progress("Sampling" if stride == 1 else "Sampling further", number * CHUNK / total)
            positions, stats = self._move(count, self.settings.max_seconds)
            thinned = positions[:, -number * CHUNK % (thin * stride) :: thin * stride]
            parts.append((positions[..., : self.problem.head].copy(), thinned.copy(), stats))
            if self.seconds >= self.settings.max_seconds:
                break
            if futile and self.seconds > PATIENCE:
                if futile(self._joined(parts, thin, stride)):
                    break
                futile = None
        return self._joined(parts, thin, stride)

    def _joined(self, parts: list[tuple], thin: int, stride: int) -> Draws:
        heads, thinned, figures = map(np.hstack, zip(*parts, strict=True))
        every = dict(zip(STATS, np.moveaxis(figures, -1, 0), strict=True))
        starts = np.arange(0, heads.shape[1], stride)
        kept: dict[str, Any] = {name: x[:, starts] for name, x in every.items()}
        kept["diverging"] = np.add.reduceat(every["diverging"], starts, axis=1) > 0
        kept["n_steps"] = np.add.reduceat(every["n_steps"], starts, axis=1).astype(int)
        step_size, whole = float(self.plan["step_size"]), len(starts) == self.settings.draws
        return Draws(
            heads[:, starts], thinned, kept, step_size, thin, stride, self.warmed_up, whole
        )


def _chunks(count: int) -> list[int]:
    return [min(CHUNK, count - done) for done in range(0, count, CHUNK)]
