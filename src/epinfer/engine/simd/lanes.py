"""A block's workspace.

A block is up to `LANES` particles that advance together. Its workspace `w` is one run of floats
cut into rows, one value a lane, so that `w[ROW + i]` belongs to lane i.
"""

from typing import Any

import numpy as np
from numba import types

from epinfer.engine.compile.jit import inline, routine
from epinfer.engine.random.streams import STREAM_WORDS, splitmix
from epinfer.engine.simd.intrinsics import from_bits, viewer
from epinfer.engine.simd.vectors import GROUP, Vector

Floats = Any
"""A pointer to float64, in compiled code."""

LANES = 256
STRIDE = LANES + GROUP  # Not a power of two, so that rows fall in different cache sets.

STREAM_FLOATS = STREAM_WORDS * GROUP // 2  # The first row holds one group of random streams.
ARGUMENT = STRIDE  # Two rows for a sampler's arguments, when all lanes share them.
SCRATCH = 3 * STRIDE  # Six rows for a sampler's own use.
FIRST_MODEL_ROW = 9

# Each reads the workspace from an offset as something else than plain floats.
groups = viewer(Vector(types.float64))
single_groups = viewer(Vector(types.float32))
word_groups = viewer(Vector(types.uint32))
words = viewer(types.uint32)


def aligned_zeros(size: int) -> np.ndarray:
    """Return floats that can be read as groups."""
    spare = np.zeros(size + GROUP)
    return spare[-spare.ctypes.data // 8 % GROUP :][:size]


def new_workspace(rows: int) -> np.ndarray:
    return aligned_zeros(rows * STRIDE)


@inline
def padded(n: int) -> int:
    """Round n up to whole groups."""
    return (n + GROUP - 1) & -GROUP


@routine
def seed_streams(w: Floats, key: Any, block: int) -> None:
    """Start the streams from the stretch of `key`'s sequence that belongs to `block`."""
    for i in range(STREAM_FLOATS):
        w[i] = from_bits(splitmix(key, STREAM_FLOATS * block + i + 1))
