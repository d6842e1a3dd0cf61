"""What filters and simulations share: a problem's kernel, its inputs, and the limits on work."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from epinfer.engine.compile.kernels import kernel_for
from epinfer.engine.compile.layout import Layout
from epinfer.model.lower.dynamics import Dynamics
from epinfer.series import Problem
from epinfer.system.runtime import thread_count

MOST_BYTES = 16e9
BETWEEN_INTERRUPTS = 50_000_000
"""The most particle-steps, of around ten nanoseconds each, in a call that cannot be interrupted."""


class Schedule(NamedTuple):
    """A kernel's address, and the data and steps of each row, as compiled loops read them."""

    kernel: int
    rows: np.ndarray
    clock: np.ndarray
    first_ticks: np.ndarray
    steps: np.ndarray
    resample_below: float

    def continues(self, earlier: "Schedule", rows: int) -> bool:
        """Test whether this is the same model as another, with the same first rows."""
        ticks = (earlier.steps[:rows] + 1).sum() + (rows > 0)
        known = ~np.isnan(earlier.clock[:ticks])  # A covariate that was not needed may be new.
        return (
            self.kernel == earlier.kernel
            and np.array_equal(self.steps[:rows], earlier.steps[:rows])
            and np.array_equal(self.rows[:rows], earlier.rows[:rows], equal_nan=True)
            and np.array_equal(self.clock[:ticks][known], earlier.clock[:ticks][known])
        )


class Runner:
    """A problem with one of its model's kernels. Building it compiles or loads the kernel."""

    def __init__(
        self,
        problem: Problem,
        threads: int | None,
        lay_out: Callable[[Dynamics], Layout],
        resample_below: float = 0.0,
    ) -> None:
        self.problem, self.threads, self.ticks = problem, thread_count(threads), len(problem.clock)
        self.kernel, grid = kernel_for(problem.model.dynamics, lay_out), problem.grid
        inputs = problem.row_table(), problem.clock, grid.first_ticks, grid.steps
        self.schedule = Schedule(self.kernel.address, *inputs, float(resample_below))

    def at_once(self, particles: int) -> int:
        """Return how many jobs of this many particles the threads take between interrupts."""
        return self.threads * max(1, BETWEEN_INTERRUPTS // (particles * self.ticks))


def chunks(n: int, size: int) -> list[slice]:
    """Cut n items into slices of at most this size."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]
