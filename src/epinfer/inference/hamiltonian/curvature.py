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
        firsts = np.argsort(self.order)[[group[0] for group in groups]]
        self._places = [slice(a, a + len(x)) for a, x in zip(firsts, groups, strict=True)]

    def plain(self, position: np.ndarray) -> Transport:
        """Return the transport that has the prior's spread about a position."""
        transport = Transport(self.order, self.target.head, [], position[None])
        transport.root = np.diag(1 / self.spread[self.order])
        return transport

    def transport(self, points: np.ndarray, probes: np.ndarray) -> Transport:
        """Return a transport centred on `points`, with the mean curvature at `probes`."""
        head, spread = self.target.head, self.spread[self.order]
        transport = Transport(self.order, head, self._rescalings(points, probes), points)
        transport.root = np.diag(1 / spread)
        density, columns = Transported(self.density, transport), np.arange(len(spread))
        found = sum(hessian(density, y, columns) for y in transport.inverse(probes)[0])
        values, vectors = np.linalg.eigh(found / len(probes))
        values = np.maximum(np.abs(values), max(FLATTEST, np.abs(values).max() / WIDEST_RANGE))
        root = np.linalg.cholesky((vectors * values) @ vectors.T)
        root[np.maximum.accumulate(np.abs(root), axis=1) < SLIGHT] = 0
        transport.root = root / spread[:, None]
        return transport

    def _rescalings(self, points: np.ndarray, probes: np.ndarray) -> list[Rescaling]:
        target, found = self.target, []
        if target.log_scales is None or not target.groups:
            return []
        origin, steps = points[:, : target.head].mean(axis=0), np.minimum(self.spread / 2, 0.5)
        moves = np.diag(steps[: target.head])[self.order[-target.head :]]
        heads = np.vstack([origin + moves, origin - moves, origin, probes[:, : target.head]])
        with np.errstate(all="ignore"):
            logs = target.log_scales(heads)
            up, down, here, probed = np.split(logs, len(moves) * np.array([1, 2, 2]) + [0, 0, 1])
            step = moves.sum(axis=1, keepdims=True)
            slopes = np.stack([(up - down) / (2 * step), (up + down - 2 * here) / (2 * step**2)])
            slopes, probed = (np.nan_to_num(x, posinf=0, neginf=0) for x in (slopes, probed - here))
        for g, (group, place) in enumerate(zip(target.groups, self._places, strict=True)):
            nearest = np.abs(probed[:, g]).argmin()
            values, vectors = np.linalg.eigh(hessian(self.density, probes[nearest], group))
            of_data = np.maximum(values - 1, 0) * np.exp(-2 * probed[nearest, g])
            found.append(Rescaling(place, vectors.T, of_data / (1 + of_data), slopes[..., g]))
        return found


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
