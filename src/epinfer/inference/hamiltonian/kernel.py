"""The compiled part of a transport: the map to a position, and the gradient's way back."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import types

from epinfer.engine.compile.jit import c_function
from epinfer.engine.simd.intrinsics import POINTER, caller, viewer

_ARGUMENTS = types.uint64, POINTER, POINTER, POINTER
_call, _at = caller(types.int64(*_ARGUMENTS, types.int64)), viewer(types.float64)
ADDRESS, DATA, HEAD, GROUPS, BASES, FREE, CONSTANT, CALLS, FAILURES, MOVE_ONLY, HEADER = range(11)
"""The places in a workspace's header. `Transport.workspace` lays out the rest."""


@cache
def compiled() -> Any:
    """Compile or load the C function, which is the same for every model."""
    signature = types.int64(*_ARGUMENTS, POINTER)
    return c_function(_transported, signature, fastmath={"contract", "reassoc"})


def _transported(size: Any, y: Any, gradient: Any, out: Any, w: Any) -> int:  # noqa: C901
    """Map y to a position, call the density there, and carry its gradient back."""
    d, head, groups = np.int64(size), int(w[HEAD]), int(w[GROUPS])
    x, slope, gap = _at(w, HEADER), _at(w, HEADER + d), _at(w, HEADER + 2 * d)
    point, back, turned = _at(gap, d), _at(gap, 2 * d), _at(gap, 3 * d)
    order, firsts, centre = _at(gap, 4 * d), _at(gap, 5 * d), _at(gap, 6 * d)
    pinned, origin, width = _at(gap, 7 * d), _at(gap, 8 * d), 4 + 4 * head
    basis = _at(origin, head + groups * width)
    free, pulls = int(w[FREE]), _at(basis, int(w[BASES]))
    aims, loose = _at(pulls, (d - free) * free), _at(gap, d - free)
    band, end = _at(aims, d - free), 0
    for i in range(d):
        gap[i] = y[i]
        end += i + 1 - int(firsts[i])
    for i in range(d - 1, -1, -1):  # Solve by the root's transpose.
        first = int(firsts[i])
        end -= i + 1 - first
        row = _at(band, end - first)
        gap[i] = value = gap[i] / row[i]
        point[i] = centre[i] + value
        for j in range(first, i):
            gap[j] -= row[j] * value
    log_jacobian = w[CONSTANT]
    for g in range(groups):
        group, log_scale, log_ratio = _at(origin, head + g * width), 0.0, 0.0
        start, n, slopes = int(group[0]), int(group[1] - group[0]), _at(group, 4)
        for j in range(head):
            moved = point[d - head + j] - origin[j]
            log_scale += moved * (slopes[j] + moved * slopes[head + j])
            log_ratio += moved * (slopes[2 * head + j] + moved * slopes[3 * head + j])
        group[2] = signal = math.exp(2 * log_ratio)
        group[3] = pull = math.exp(2 * log_ratio - log_scale)
        for k in range(start, start + n):
            precision = 1 - pinned[k] + pinned[k] * signal
            aim, row = centre[k], _at(pulls, k * free)
            for j in range(free):
                aim += row[j] * loose[j]
            aims[k] = aim
            turned[k] = pull / precision * aim + gap[k] / math.sqrt(precision)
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
        group, by_scale, by_ratio = _at(origin, head + g * width), 0.0, 0.0
        start, n, slopes = int(group[0]), int(group[1] - group[0]), _at(group, 4)
        for k in range(start + n - 1, start - 1, -1):
            basis, value = _at(basis, -n), 0.0
            for j in range(n):
                value += basis[j] * back[start + j]
            turned[k] = value
        for k in range(start, start + n):
            precision = 1 - pinned[k] + pinned[k] * group[2]
            share, by_mean = pinned[k] * group[2] / precision, turned[k] * group[3] / precision
            back[k] = turned[k] / math.sqrt(precision)
            by_scale -= by_mean * aims[k]
            by_ratio += 2 * (1 - share) * by_mean * aims[k] - share * (back[k] * gap[k] + 1)
            row, by_loose = _at(pulls, k * free), _at(back, d - free)
            for j in range(free):
                by_loose[j] += row[j] * by_mean
        for j in range(head):
            twice = 2 * (point[d - head + j] - origin[j])
            back[d - head + j] += by_scale * (slopes[j] + twice * slopes[head + j])
            back[d - head + j] += by_ratio * (slopes[2 * head + j] + twice * slopes[3 * head + j])
    for i in range(d):  # Solve by the root.
        first, value = int(firsts[i]), back[i]
        row = _at(band, end - first)
        for j in range(first, i):
            value -= row[j] * gradient[j]
        gradient[i] = value / row[i]
        end += i + 1 - first
    return 0
