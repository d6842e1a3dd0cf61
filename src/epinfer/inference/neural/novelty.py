"""Whether a data set is like those that a network was trained on.

Two tests: a cell far beyond all its simulated values, and a whole data set further from its
nearest simulation than any simulation was from the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from epinfer.inference.neural.estimators.ensemble import one_blas_thread, pieces
from epinfer.inference.neural.estimators.features import Features, is_count

MOST_EXAMPLES = 2000
MOST_BINS = 64
MARGIN = 0.25
"""How far beyond its range a cell may lie, as a share of that range."""
COUNT_MARGIN = 1.5
"""At least this in log units, so that a count which was always 0 may be 3."""
ADVICE = (
    "The network has seen nothing like these data, so its posterior cannot be trusted. Check "
    "the data and their units, the priors and the model."
)


@dataclass(frozen=True, eq=False)
class Novelty:
    """An out-of-distribution test for cells shaped (n, times, channels)."""

    extremes: np.ndarray
    """Each cell's least and greatest simulated value; NaN if it was always missing."""
    sometimes_missing: np.ndarray
    examples: np.ndarray
    limit: np.ndarray

    @classmethod
    def learn(cls, cells: np.ndarray, features: Features) -> "Novelty":
        """Record the simulations' range, some examples, and how far the others lie from those."""
        extremes = np.stack([np.fmin.reduce(cells), np.fmax.reduce(cells)])
        kept = min(len(cells) // 2, MOST_EXAMPLES)
        examples = _sketch(cells[:kept], features)
        novelty = cls(extremes, np.isnan(cells).any(axis=0), examples, np.array(np.inf))
        others = novelty.distances(cells[kept : kept + 2 * MOST_EXAMPLES], features)
        return replace(novelty, limit=np.array(max(1.1 * others.max(), 0.1)))

    @one_blas_thread()
    def distances(self, cells: np.ndarray, features: Features) -> np.ndarray:
        """Return the distance from each data set to the nearest example."""
        examples, found = self.examples.astype(float), np.empty(len(cells))
        lengths = (examples**2).sum(axis=1)
        for part in pieces(len(cells), len(examples)):
            sketches = _sketch(cells[part], features).astype(float)
            found[part] = (lengths - 2 * sketches @ examples.T).min(axis=1) + (sketches**2).sum(1)
        return np.sqrt(np.maximum(found, 0))

    def problems(
        self, cells: np.ndarray, features: Features, describe: Callable[[int], str]
    ) -> list[str | None]:
        """Say why each data set is unlike the simulations, or give None for it."""
        low, high = features.levels(self.extremes)
        margin = np.maximum(MARGIN * (high - low), np.where(features.counts, COUNT_MARGIN, 1e-6))
        levels = features.levels(cells)
        outside = (levels < low - margin) | (levels > high + margin)
        outside |= features.counts & ~is_count(cells) & ~np.isnan(cells)
        ratios = self.distances(cells, features) / self.limit
        found: list[str | None] = [None] * len(cells)
        for i in np.flatnonzero(ratios > 1):
            found[i] = (
                f"The data lie {ratios[i]:.1f} times as far from the nearest simulation as "
                f"simulated data ever did. {ADVICE}"
            )
        for i in np.flatnonzero(outside.any(axis=(1, 2))):
            cell = int(outside[i].argmax())
            least, most = self.extremes.reshape(2, -1)[:, cell]
            kind = "counts" if features.counts[cell % len(features.counts)] else "values"
            found[i] = (
                f"The data lie outside the simulations: {describe(cell)} is "
                f"{cells[i].flat[cell]:g}, where they gave {kind} from {least:g} to {most:g}. "
                + ADVICE
            )
        return found


def _sketch(cells: np.ndarray, features: Features) -> np.ndarray:
    """Return the network's inputs in one row, averaged over stretches of a long series."""
    inputs = features(cells)
    edges = np.arange(0, inputs.shape[1], -(-inputs.shape[1] // MOST_BINS))
    lengths = np.diff(edges, append=inputs.shape[1]).astype("f4")
    return (np.add.reduceat(inputs, edges, axis=1) / lengths[:, None]).reshape(len(cells), -1)
