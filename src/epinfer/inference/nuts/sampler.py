"""Chains of NUTS, compiled once for each shape of data, and run in threads within a time budget.

The chains warm up together: after each stage their draws are pooled into one linear map, dense
over the head of a position and diagonal over the rest.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from epinfer.inference.nuts.chain import CHUNK, STATS, Chain, Tuning, advance
from epinfer.inference.nuts.compiling import compiled, on_cpu
from epinfer.inference.nuts.metric import Preconditioner, estimate
from epinfer.inference.nuts.target import DifferentiableTarget
from epinfer.system.progress import Progress, silent

MOST_SPLITS = 11
MOST_POOLED = 15_000_000
"""Values of positions that a stage keeps. A long stage in many dimensions is thinned to this."""
PATIENCE = 30
"""Seconds after which a run is asked whether it is worth finishing."""
_STAGES = (0.1, 0.15, 0.25, 0.3, 0.2)
"""Shares of the warm-up. The last stage tunes the step size alone."""


class NUTSSettings(NamedTuple):
    """How many chains to run, and for how long."""

    chains: int
    warmup: int
    draws: int
    target_accept: float
    max_seconds: float
    """The budget, of which warm-up may take two thirds. Compiling is not counted."""


class Draws(NamedTuple):
    """What the chains drew."""

    heads: np.ndarray
    """(chain, draw, coordinate), for the head of each position."""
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
        target: DifferentiableTarget,
        settings: NUTSSettings,
        seed: int,
        threads: int = 1,
        progress: Progress = silent,
    ) -> None:
        self.target, self.settings, self.progress = target, settings, progress
        self.threads, self.head = min(threads, settings.chains), len(target.scales)
        first = Preconditioner(np.diag(target.scales), np.ones(len(target.start) - self.head))
        self.tuning = Tuning(first, np.float64(settings.target_accept))
        seeds = np.random.SeedSequence(seed).spawn(settings.chains)
        self.chains = [Chain(own, target.start, first) for own in seeds]
        self.chains[0].begin(0, first)  # For the shapes of the arguments.
        self.data = on_cpu(target.data)
        example = self.chains[0].arguments(self.tuning, self.data)
        self.code = compiled(advance, target.log_density, *example)
        self.parts, self.stride = list[tuple](), 1
        self.warmed_up, self.began = False, time.monotonic()

    @property
    def seconds(self) -> float:
        """How much of the budget is spent."""
        return time.monotonic() - self.began

    def _set(self, **changes: Any) -> None:
        self.tuning = self.tuning._replace(**changes)

    def _move(self, count: int, limit: float) -> tuple[np.ndarray, np.ndarray]:
        """Make `count` draws, or fewer by `limit`. Return their positions and statistics."""
        for chain in self.chains:
            chain.begin(count, self.tuning.preconditioner)
        with ThreadPoolExecutor(self.threads) as pool:
            wanted = count
            while behind := [chain for chain in self.chains if chain.made < wanted]:
                list(pool.map(lambda chain: chain.run(self.code, self.tuning, self.data), behind))
                wanted = count if self.seconds < limit else 1
        made = slice(1, 1 + min(chain.made for chain in self.chains))
        positions = np.array([chain.positions[made] for chain in self.chains])
        return positions, np.array([chain.stats[made] for chain in self.chains])

    def warm_up(self) -> tuple[np.ndarray, np.ndarray]:
        """Tune the step size and the metric. Return a few positions and their log densities."""
        limit = self.settings.max_seconds * 2 / 3
        for number, share in enumerate(_STAGES):
            self.progress("Warming up", sum(_STAGES[:number]))
            # Until the chains have settled, a bad step calls for tuning and not for splitting.
            self._set(splits=np.int32(MOST_SPLITS if number >= 2 else 0))
            stage = self._tune(math.ceil(share * self.settings.warmup), limit)
            if stage is None:
                break
            if number < len(_STAGES) - 1:
                positions, gradients = stage[:, :, 0 if number else stage.shape[2] // 2 :]
                self._set(preconditioner=estimate(positions, gradients, self.tuning.preconditioner))
        self._set(adapt=np.False_)
        self.warmed_up = stage is not None
        positions, stats = self._move(10, limit)
        return np.concatenate(positions), stats[..., STATS.index("lp")].ravel()

    def _tune(self, total: int, limit: float) -> np.ndarray | None:
        """Tune the step size over a stage. Returns positions and gradients, if time allows."""
        every = math.ceil(total * len(self.chains) * len(self.target.start) / MOST_POOLED)
        kept = []
        for count in reversed(_chunks(total)):
            positions = self._move(count, limit)[0]
            if self.seconds >= limit:
                return None
            self._set(step_size=np.exp(np.log([c.step_size for c in self.chains]).mean()))
            gradients = [chain.gradients[1::every] for chain in self.chains]
            kept.append(np.array([positions[:, ::every], gradients]))
        return np.concatenate(kept, axis=2)

    def draw(
        self, thin: int = 1, stride: int = 1, futile: Callable[[Draws], Any] | None = None
    ) -> Draws:
        """Keep draws that are `stride` iterations apart. Steps and divergences count them all.

        There are fewer than the settings ask for if the budget ends, or if a slow run's first
        draws show it to be `futile`. A later call, with the same `thin` and a multiple of the
        stride, lengthens the same run.
        """
        if self.parts:
            heads, thinned, figures = map(np.hstack, zip(*self.parts, strict=True))
            self.parts = [(heads, thinned[:, :: stride // self.stride].copy(), figures)]
        self.stride, parts, total = stride, self.parts, stride * self.settings.draws
        done = sum(part[0].shape[1] for part in parts)
        for count in _chunks(total - done):
            self.progress("Sampling" if stride == 1 else "Sampling further", done / total)
            positions, stats = self._move(count, self.settings.max_seconds)
            thinned = positions[:, -done % (thin * stride) :: thin * stride]
            parts.append((positions[..., : self.head].copy(), thinned.copy(), stats))
            done += count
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
        step_size, whole = float(self.tuning.step_size), len(starts) == self.settings.draws
        return Draws(
            heads[:, starts], thinned, kept, step_size, thin, stride, self.warmed_up, whole
        )


def _chunks(count: int) -> list[int]:
    return [min(CHUNK, count - done) for done in range(0, count, CHUNK)]
