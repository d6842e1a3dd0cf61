"""A thread's particle, and the parts of a kernel that each model fills in.

The particle is the array `v`: the layout's carried values in order, and then the culprit. It is
only ever indexed by constants, so the compiler keeps it in registers.
"""

from typing import Any

from epinfer.engine.simd.lanes import Floats

WEIGHT_SLOT, STATUS_SLOT = 0, 1
TICK, CHECK, VALUE = range(3)
"""A fault: when it happened, the status (0 for no fault) and the value at fault."""

MOST_COMMON = 1024
"""The size of a block's table of values that its particles have in common."""

CARRIED = 0
"""How many values the model carries."""


def share(*arguments: Any) -> None:
    """Work out what a filter's particles have in common, as `source` writes it for each model."""
    raise NotImplementedError


def advance(*arguments: Any) -> int:
    """Take a particle through one row, likewise. Returns -1, or the tick of a failed check."""
    raise NotImplementedError


def note_fault(fault: Floats, tick: int, v: Floats) -> None:
    fault[TICK], fault[CHECK], fault[VALUE] = tick, v[STATUS_SLOT], v[CARRIED]


def product(a: float, b: float) -> float:
    """Return a * b, never fused with an addition, so that a model's sums round as on the CPU."""
    return a * b
