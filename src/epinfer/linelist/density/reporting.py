"""The delay from onset to report, on a clock whose pace may change with the calendar."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from epinfer.distributions.maths import JAX
from epinfer.linelist.density.arrays import KnotGrid
from epinfer.linelist.density.latent import take
from epinfer.linelist.model import clock


def locate(grid: KnotGrid, times: Array, last: int) -> tuple[Array, Array]:
    """Return the knot at or before each time, up to knot `last`, and the days past it."""
    first, step, end = (jnp.asarray(x, times.dtype) for x in (grid.first, grid.spacing, grid.last))
    fixed = lax.stop_gradient(times)
    # The last real step may be short, and past it every knot holds the same value.
    knot = jnp.where(fixed < end, jnp.floor((fixed - first) / step), jnp.ceil((end - first) / step))
    knot = jnp.clip(knot, 0, last)
    return knot.astype("i4"), times - jnp.minimum(first + knot * step, end)


class Clock(NamedTuple):
    """The reporting clock at one point of the posterior."""

    grid: KnotGrid
    pieces: Array

    @classmethod
    def of(cls, values: dict[str, Any], grid: KnotGrid | None) -> "Clock | None":
        """Build the clock, if the model has one."""
        if grid is None:
            return None
        return cls(grid, clock.pieces(JAX, values["report_walk"], grid.lengths))

    def read(self, times: Array) -> Array:
        """Return its readings at some times, in their precision."""
        knot, past = locate(self.grid, times, len(self.pieces) - 1)
        return clock.read(JAX, take(self.pieces.astype(times.dtype), knot), past)

    def when(self, readings: Array) -> Array:
        """Return the times at which it has some readings, in their precision."""
        kind = readings.dtype
        pieces = self.pieces.astype(kind)
        knot = jnp.searchsorted(pieces[1:, 0], readings, "right", method="compare_all")
        start = jnp.asarray(self.grid.first, kind) + knot * jnp.asarray(self.grid.spacing, kind)
        return start + clock.days_to(JAX, take(pieces, knot), readings)

    def since(self, now: Array) -> "Clock":
        """Return the same clock with times and readings that are 0 at `now`."""
        grid = self.grid._replace(first=self.grid.first - now, last=self.grid.last - now)
        return Clock(grid, self.pieces - self.read(now) * jnp.array([1.0, 0, 0]))


def elapsed(clock: Clock | None, start: Array, ends: Array) -> Array:
    """Return how far the clock runs from each start to each row of ends."""
    if clock is None:
        return ends - start
    readings = clock.read(jnp.vstack([start, ends]))
    return readings[1:] - readings[0]
