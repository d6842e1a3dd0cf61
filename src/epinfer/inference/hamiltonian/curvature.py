"""Fitting a transport to the curvature of a posterior."""

import numpy as np

from epinfer.inference.hamiltonian.target import Density, SmoothTarget
from epinfer.inference.hamiltonian.transport import Rescaling, Transport, Transported

NUDGE = 1e-6
"""The step of a finite difference, in the prior's sds."""
FLATTEST, WIDEST_RANGE = 0.25, 1e14
"""The least curvature in units of the prior's, and the most by which two may differ."""
SLIGHT = 0.003
"""An entry of the root that moves a standard coordinate by less than this is dropped."""


class Surveyor:
    """Measures a target's curvature, by finite differences of its gradient."""

    def __init__(self, target: SmoothTarget) -> None:
        self.target, self.density = target, target.density()
        head, groups = target.head, target.groups
        low, high = np.quantile(target.scouts[:, :head], [0.16, 0.84], axis=0)
        self.spread = np.append((high - low) / 2, np.ones(target.size - head))
        """About the prior's sd of each coordinate."""
        grouped = np.concatenate([np.empty(0, int), *sorted(groups, key=lambda x: x[0] < head)])
        self.spread[grouped], self.grouped = 1, len(grouped)
        self.order = np.append(grouped, np.setdiff1d(np.arange(target.size), grouped))
        self._noise = np.setdiff1d(target.noise, grouped)
        firsts = np.argsort(self.order)[[group[0] for group in groups]]
        self._places = [slice(a, a + len(x)) for a, x in zip(firsts, groups, strict=True)]

    def plain(self, position: np.ndarray) -> Transport:
        """Return the transport that has the prior's spread about a position."""
        transport = Transport(self.order, self.target.head, [], position[None])
        transport.set_root(np.diag(1 / self.spread[self.order]))
        return transport

    def transport(self, points: np.ndarray, probes: np.ndarray) -> Transport:
        """Return a transport centred on `points`, with the mean curvature at `probes`."""
        head, spread = self.target.head, self.spread[self.order]
        transport = Transport(self.order, head, self._rescalings(points, probes), points)
        transport.set_root(np.diag(1 / spread))
        density, columns = Transported(self.density, transport), np.arange(len(spread))
        found = sum(hessian(density, y, columns) for y in transport.inverse(probes)[0])
        values, vectors = np.linalg.eigh(found / len(probes))
        values = np.maximum(np.abs(values), max(FLATTEST, np.abs(values).max() / WIDEST_RANGE))
        # Cholesky's factor, by a route that rounding cannot break.
        root = np.transpose(np.linalg.qr((vectors * np.sqrt(values)).T, mode="r"))
        root *= np.sign(root.diagonal())
        root[np.maximum.accumulate(np.abs(root), axis=1) < SLIGHT] = 0
        transport.set_root(root / spread[:, None])
        return transport

    def _rescalings(self, points: np.ndarray, probes: np.ndarray) -> list[Rescaling]:
        """Find the directions in each group that the data pin down, on average over the probes."""
        if not self.target.groups:
            return []
        head, found = self.order[-self.target.head :], []
        origin = points[:, : len(head)].mean(axis=0)
        gaps, scales = probes[:, head] - origin[head], self._scale_slopes(origin)
        blocks = [
            np.array([hessian(self.density, x, group) - np.eye(len(group)) for x in probes])
            for group in self.target.groups
        ]
        ratios, strongest = scales.copy(), np.zeros(probes.shape[1])
        for group, block in zip(self.target.groups, blocks, strict=True):
            values, vectors = np.linalg.eigh(block[0])
            strongest[group] = vectors @ (np.sqrt(values.clip(0)) / (1 + np.abs(values)))
        for j in np.flatnonzero(np.isin(head, self._noise) & ~scales.any(axis=(0, 1))):
            ratios[:, 0, j] = self._noise_slopes(probes[0], head[j], strongest)
        for block, place, scale, ratio in zip(blocks, self._places, scales, ratios, strict=True):
            signals = np.exp(2 * (gaps @ ratio[0] + gaps**2 @ ratio[1]).clip(-100, 100))
            values, vectors = np.linalg.eigh(block.sum(axis=0) / signals.sum())
            pinned = np.minimum(values.clip(0) / (1 + values.clip(0)), 1 - 1e-15)
            found.append(Rescaling(place, vectors.T, pinned, np.array([scale, ratio])))
        return found

    def unevenness(self, transport: Transport, points: np.ndarray) -> float:
        """Return how far draws are from normal under a transport, scaled as a chain would scale it.

        It is the mean product of each coordinate's sd and its gradient's, which is 1 at the least.
        """
        density, ys = Transported(self.density, transport), transport.inverse(points)[0]
        slopes = np.array([density(y)[1] for y in ys])
        return float(np.nan_to_num(np.mean(ys.std(axis=0) * slopes.std(axis=0)), nan=np.inf))

    def _scale_slopes(self, origin: np.ndarray) -> np.ndarray:
        """Return the log scales' first derivatives and half their second, as (group, 2, head)."""
        assert self.target.log_scales is not None
        steps = np.minimum(self.spread[: len(origin)] / 2, 0.5)
        moves = np.diag(steps)[self.order[-len(origin) :]]
        with np.errstate(all="ignore"):
            logs = self.target.log_scales(origin + np.vstack([moves, -moves, 0 * origin]))
            (up, down), step = np.split(logs[:-1].T - logs[-1:].T, 2, axis=1), moves.sum(axis=1)
            slopes = np.stack([(up - down) / (2 * step), (up + down) / (2 * step**2)], axis=1)
        return np.nan_to_num(slopes, posinf=0, neginf=0)

    def _noise_slopes(self, probe: np.ndarray, column: int, direction: np.ndarray) -> np.ndarray:
        """Return how one coordinate changes the log of the data's hold on each group."""
        step, holds = min(self.spread[column] / 2, 0.5), []
        for move in (step, -step):
            moved = probe + move * (np.arange(len(probe)) == column)
            change = self.density(moved)[1] - self.density(moved + NUDGE * direction)[1]
            terms = direction * (change / NUDGE - direction)
            holds.append([terms[group].sum() for group in self.target.groups])
        with np.errstate(all="ignore"):
            slopes = np.subtract(*np.log(holds)) / (4 * step)
        return np.nan_to_num(slopes, posinf=0, neginf=0).clip(-0.5 / step, 0.5 / step)


def hessian(density: Density, position: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return minus the second derivatives among some coordinates. Those that fail are 0."""
    gradient, found = density(position)[1][columns], np.zeros((len(columns), len(columns)))
    for row, column in enumerate(columns):
        moved = position.copy()
        moved[column] += NUDGE
        height, other = density(moved)
        if height > -np.inf:
            found[row] = (gradient - other[columns]) / NUDGE
    return np.nan_to_num(found + found.T, posinf=0, neginf=0).clip(-1e150, 1e150) / 2
