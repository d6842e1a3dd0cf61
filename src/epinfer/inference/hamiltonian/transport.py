"""A change of coordinates under which a posterior is close to standard normal.

Its linear part undoes the posterior's correlations. Its other part undoes the funnel between a
group of latent values and their scale: a direction that the data pin down is centred, one that
they leave free is not, and those between are treated as a linear Gaussian model would have it.
"""

import ctypes
import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from epinfer.inference.hamiltonian import kernel
from epinfer.inference.hamiltonian.target import Density


class Rescaling(NamedTuple):
    """How one group follows its scale."""

    place: slice
    basis: np.ndarray
    """A row for each direction."""
    pinned: np.ndarray
    """The share of each direction's precision that comes from the data."""
    slopes: np.ndarray
    """By the head: the first derivatives and half the second, of the log of the scale, and then of
    the log of its ratio to the data's noise."""

    def factors(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return what multiplies each direction's mean and its sd, as the head moves by `gaps`."""
        scale, ratio = np.exp(self.slopes[:, 0] @ gaps.T + self.slopes[:, 1] @ gaps.T**2)[..., None]
        precision = 1 - self.pinned + self.pinned * ratio**2
        return ratio**2 / scale / precision, precision**-0.5


class Transport:
    """A map from standard coordinates to positions.

    Inside it a position is in `order`, with the head last, and each group in its own basis.
    """

    def __init__(
        self, order: np.ndarray, head: int, rescalings: list[Rescaling], points: np.ndarray
    ) -> None:
        """Centre the map on some positions. Its linear part is the identity until `set_root`."""
        self.order, self.head, self.rescalings = order, head, rescalings
        points = points[:, order]
        self.origin, self.centre = points[:, -head:].mean(axis=0), points.mean(axis=0)
        for group in rescalings:
            mean, sd = group.factors(points[:, -head:] - self.origin)
            turned = points[:, group.place] @ group.basis.T
            weights = mean / sd**2
            self.centre[group.place] = np.sum(weights * turned, 0) / np.sum(weights * mean, 0)
        self.grouped = sum(len(group.pinned) for group in rescalings)
        self.set_root(np.eye(len(order)))

    def set_root(self, root: np.ndarray) -> None:
        """Take the lower Cholesky factor of the precision. Zeros that lead a row cost nothing.

        What the other coordinates do to the groups is set apart as `pulls`. It moves the value that
        the data call for, so it must be rescaled as a mean is, and not as an sd.
        """
        from scipy.linalg import solve_triangular

        n, self.root = self.grouped, root.copy()
        self.pulls, self.root[n:, :n] = -root[n:, :n].T, 0
        if self.pulls.any():
            self.pulls = solve_triangular(root[:n, :n], self.pulls, trans="T", lower=True)

    def inverse(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the standard coordinates of each row, and the map's log Jacobian there."""
        points = positions[:, self.order]
        gaps, log_jacobian = points - self.centre, np.full(len(points), self.log_volume)
        with np.errstate(all="ignore"):
            for group in self.rescalings:
                mean, sd = group.factors(points[:, -self.head :] - self.origin)
                turned = points[:, group.place] @ group.basis.T
                aims = (
                    self.centre[group.place] + gaps[:, self.grouped :] @ self.pulls[group.place].T
                )
                gaps[:, group.place] = (turned - mean * aims) / sd
                log_jacobian += np.log(sd).sum(axis=1)
            return gaps @ self.root, log_jacobian

    @property
    def log_volume(self) -> float:
        return -float(np.log(self.root.diagonal()).sum())

    def workspace(self) -> np.ndarray:
        """Lay the map out as `kernel` reads it."""
        size, groups = len(self.order), self.rescalings
        firsts, pinned = (self.root != 0).argmax(axis=1), np.zeros(size)
        for group in groups:
            pinned[group.place] = group.pinned
        header = np.zeros(kernel.HEADER)
        header[[kernel.HEAD, kernel.GROUPS, kernel.CONSTANT]] = (
            self.head,
            len(groups),
            self.log_volume,
        )
        header[kernel.BASES] = sum(group.basis.size for group in groups)
        header[kernel.FREE] = size - self.grouped
        described = ([x.place.start, x.place.stop, 0, 0, *x.slopes.ravel()] for x in groups)
        columns = np.arange(size)
        band = self.root[(columns >= firsts[:, None]) & (columns <= columns[:, None])]
        parts = header, np.zeros(6 * size), self.order, firsts, self.centre, pinned, self.origin
        matrices = *(x.basis.ravel() for x in groups), self.pulls.ravel(), np.zeros(self.grouped)
        return np.concatenate([*parts, *described, *matrices, band])


class Transported:
    """A density in a transport's standard coordinates, with the Jacobian."""

    def __init__(self, density: Density, transport: Transport) -> None:
        self._inner, self._workspace = density, transport.workspace()
        self._workspace[[kernel.ADDRESS, kernel.DATA]] = density.address, density.data
        self.size, self.address = density.size, kernel.compiled().address
        self.data = self._workspace.ctypes.data
        self._y, self._gradient, self._out = np.zeros(self.size), np.zeros(self.size), np.zeros(1)

    def __call__(self, y: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log density and its gradient: -inf and zeros where the model cannot run."""
        self._y[:] = y
        if self._run():
            return -math.inf, np.zeros(self.size)
        return float(self._out[0]), self._gradient.copy()

    def positions(self, ys: np.ndarray) -> np.ndarray:
        """Return the position that each row stands for."""
        found, position = np.empty(ys.shape), self._workspace[kernel.HEADER :][: self.size]
        self._workspace[kernel.MOVE_ONLY] = 1
        for row, self._y[:] in enumerate(ys):
            self._run()
            found[row] = position
        self._workspace[kernel.MOVE_ONLY] = 0
        return found

    @property
    def counts(self) -> np.ndarray:
        """How many gradients have been asked for, and at how many the model could not run."""
        return self._workspace[[kernel.CALLS, kernel.FAILURES]].astype(int)

    @cached_property
    def _run(self) -> Any:
        kind = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
        call, size = kind(self.address), self.size
        arguments = [x.ctypes.data for x in (self._y, self._gradient, self._out, self._workspace)]
        return lambda: call(size, *arguments)
