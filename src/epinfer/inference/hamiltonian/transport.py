"""A change of coordinates under which a posterior is close to standard normal.

Its linear part undoes the posterior's correlations. Its other part undoes the funnel between a
group of latent values and their scale: a direction that the data pin down is centred, one that
they leave free is not, and those between are treated as a linear Gaussian model would have it.
"""

import ctypes
import math
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import types

from epinfer.engine.compile.jit import c_function
from epinfer.engine.simd.intrinsics import POINTER, caller, viewer
from epinfer.inference.hamiltonian.target import Density

_ARGUMENTS = types.uint64, POINTER, POINTER, POINTER
_call, _at = caller(types.int64(*_ARGUMENTS, types.int64)), viewer(types.float64)
ADDRESS, DATA, HEAD, GROUPS, BASES, CONSTANT, CALLS, FAILURES, MOVE_ONLY, HEADER = range(10)
"""The places in a workspace's header."""


class Rescaling(NamedTuple):
    """How one group follows its scale."""

    place: slice
    basis: np.ndarray
    """A row for each direction."""
    pinned: np.ndarray
    """The share of each direction's precision that comes from the data."""
    slopes: np.ndarray
    """The first derivatives of the log scale by the head, and below them half the second."""

    def factors(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return what multiplies each direction's mean and its sd, as the head moves by `gaps`."""
        scale = np.exp(gaps @ self.slopes[0] + gaps**2 @ self.slopes[1])[:, None]
        precision = 1 - self.pinned + self.pinned * scale**2
        return scale / precision, precision**-0.5


class Transport:
    """A map from standard coordinates to positions.

    Inside it a position is in `order`, with the head last, and each group in its own basis.
    """

    def __init__(
        self, order: np.ndarray, head: int, rescalings: list[Rescaling], points: np.ndarray
    ) -> None:
        """Centre the map on some positions. Its linear part is the identity until `root` is set."""
        self.order, self.head, self.rescalings = order, head, rescalings
        points = points[:, order]
        self.origin, self.centre = points[:, -head:].mean(axis=0), points.mean(axis=0)
        for group in rescalings:
            mean, sd = group.factors(points[:, -head:] - self.origin)
            turned = points[:, group.place] @ group.basis.T
            self.centre[group.place] = np.sum(turned * mean / sd**2, 0) / np.sum(
                (mean / sd) ** 2, 0
            )
        self.root = np.eye(len(order))
        """The lower Cholesky factor of the precision. Zeros that lead a row cost nothing."""

    def inverse(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the standard coordinates of each row, and the map's log Jacobian there."""
        points = positions[:, self.order]
        gaps, log_jacobian = points - self.centre, np.full(len(points), self.log_volume)
        with np.errstate(all="ignore"):
            for group in self.rescalings:
                mean, sd = group.factors(points[:, -self.head :] - self.origin)
                turned = points[:, group.place] @ group.basis.T
                gaps[:, group.place] = (turned - mean * self.centre[group.place]) / sd
                log_jacobian += np.log(sd).sum(axis=1)
            return gaps @ self.root, log_jacobian

    @property
    def log_volume(self) -> float:
        return -float(np.log(self.root.diagonal()).sum())

    def workspace(self) -> np.ndarray:
        """Lay the map out as `_transported` reads it."""
        size, groups = len(self.order), self.rescalings
        firsts, pinned = (self.root != 0).argmax(axis=1), np.zeros(size)
        for group in groups:
            pinned[group.place] = group.pinned
        header = np.zeros(HEADER)
        header[[HEAD, GROUPS, CONSTANT]] = self.head, len(groups), self.log_volume
        header[BASES] = sum(group.basis.size for group in groups)
        described = (
            [x.place.start, x.place.stop, 0, *x.slopes.ravel()] for x in groups
        )  # The third is for the scale.
        columns = np.arange(size)
        band = self.root[(columns >= firsts[:, None]) & (columns <= columns[:, None])]
        parts = header, np.zeros(6 * size), self.order, firsts, self.centre, pinned, self.origin
        return np.concatenate([*parts, *described, *(x.basis.ravel() for x in groups), band])


class Transported:
    """A density in a transport's standard coordinates, with the Jacobian."""

    def __init__(self, density: Density, transport: Transport) -> None:
        self._inner, self._workspace = density, transport.workspace()
        self._workspace[[ADDRESS, DATA]] = density.address, density.data
        self.size, self.address = density.size, _compiled().address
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
        found, position = np.empty(ys.shape), self._workspace[HEADER:][: self.size]
        self._workspace[MOVE_ONLY] = 1
        for row, self._y[:] in enumerate(ys):
            self._run()
            found[row] = position
        self._workspace[MOVE_ONLY] = 0
        return found

    @property
    def counts(self) -> np.ndarray:
        """How many gradients have been asked for, and at how many the model could not run."""
        return self._workspace[[CALLS, FAILURES]].astype(int)

    @cached_property
    def _run(self) -> Any:
        kind = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
        call, size = kind(self.address), self.size
        arguments = [x.ctypes.data for x in (self._y, self._gradient, self._out, self._workspace)]
        return lambda: call(size, *arguments)


@cache
def _compiled() -> Any:
    signature = types.int64(*_ARGUMENTS, POINTER)
    return c_function(_transported, signature, fastmath={"contract", "reassoc"})


def _transported(size: Any, y: Any, gradient: Any, out: Any, w: Any) -> int:  # noqa: C901
    """Map y to a position, call the density there, and carry its gradient back."""
    d, head, groups = np.int64(size), int(w[HEAD]), int(w[GROUPS])
    x, slope, gap = _at(w, HEADER), _at(w, HEADER + d), _at(w, HEADER + 2 * d)
    point, back, turned = _at(gap, d), _at(gap, 2 * d), _at(gap, 3 * d)
    order, firsts, centre = _at(gap, 4 * d), _at(gap, 5 * d), _at(gap, 6 * d)
    pinned, origin, width = _at(gap, 7 * d), _at(gap, 8 * d), 3 + 2 * head
    basis, band = _at(origin, head + groups * width), int(w[BASES])
    band = _at(basis, band)
    end = 0
    for i in range(d):
        gap[i] = y[i]
        end += i + 1 - int(firsts[i])
    for i in range(d - 1, -1, -1):
        first = int(firsts[i])
        end -= i + 1 - first
        row = _at(band, end - first)
        gap[i] = value = gap[i] / row[i]
        point[i] = centre[i] + value
        for j in range(first, i):
            gap[j] -= row[j] * value
    log_jacobian = w[CONSTANT]
    for g in range(groups):
        group, log_scale = _at(origin, head + g * width), 0.0
        start, n = int(group[0]), int(group[1] - group[0])
        for j in range(head):
            moved = point[d - head + j] - origin[j]
            log_scale += moved * (group[3 + j] + moved * group[3 + head + j])
        group[2] = scale = math.exp(log_scale)
        for k in range(start, start + n):
            precision = 1 - pinned[k] + pinned[k] * scale * scale
            turned[k] = scale / precision * centre[k] + gap[k] / math.sqrt(precision)
            log_jacobian -= 0.5 * math.log(precision)
            point[k] = 0.0
        for k in range(start, start + n):
            value = turned[k]
            for j in range(n):
                point[start + j] += basis[j] * value
            basis = _at(basis, n)
    for i in range(d):
        x[int(order[i])] = point[i]
    if w[MOVE_ONLY]:
        return 0
    w[CALLS] += 1
    if _call(int(w[ADDRESS]), (size, x, slope, out, int(w[DATA]))):
        w[FAILURES] += 1
        return 1
    out[0] += log_jacobian
    for i in range(d):
        back[i] = slope[int(order[i])]
    for g in range(groups - 1, -1, -1):
        group, by_log_scale = _at(origin, head + g * width), 0.0
        start, n, scale = int(group[0]), int(group[1] - group[0]), group[2]
        for k in range(start + n - 1, start - 1, -1):
            basis, value = _at(basis, -n), 0.0
            for j in range(n):
                value += basis[j] * back[start + j]
            turned[k] = value
        for k in range(start, start + n):
            precision = 1 - pinned[k] + pinned[k] * scale * scale
            share = pinned[k] * scale * scale / precision
            back[k] = turned[k] / math.sqrt(precision)
            by_log_scale += turned[k] * scale / precision * (1 - 2 * share) * centre[k]
            by_log_scale -= share * (back[k] * gap[k] + 1)
        for j in range(head):
            moved = point[d - head + j] - origin[j]
            back[d - head + j] += by_log_scale * (group[3 + j] + 2 * moved * group[3 + head + j])
    for i in range(d):
        first, value = int(firsts[i]), back[i]
        row = _at(band, end - first)
        for j in range(first, i):
            value -= row[j] * gradient[j]
        gradient[i] = value / row[i]
        end += i + 1 - first
    return 0
