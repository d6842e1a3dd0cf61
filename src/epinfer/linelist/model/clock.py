"""A clock for reporting, whose pace changes with the calendar.

A case is reported once this clock has run through its reporting delay, from its onset. So a change
of pace acts at once on every case that is waiting: an accelerated failure time model with a
time-varying covariate (Cox and Oakes 1984). The pace is linear between knots, and flat outside.
"""

from typing import NamedTuple

import numpy as np

from epinfer.distributions.maths import NUMPY, Maths, Value


def pieces(xp: Maths, walk: Value, lengths: Value) -> Value:
    """Stack the clock's reading, its pace and that pace's slope, at each knot.

    `walk` is the log of the factor by which delays are longer than at the first knot.
    """
    pace = xp.exp(-xp.clip(walk, -20, 20))
    gains, zero = lengths * (pace[..., 1:] + pace[..., :-1]) / 2, xp.zeros_like(pace[..., :1])
    readings = xp.concatenate([zero, xp.cumsum(gains, axis=-1)], axis=-1)
    slopes = xp.concatenate([xp.diff(pace) / lengths, zero], axis=-1)
    return xp.stack([readings, pace, slopes], axis=-1)


def read(xp: Maths, piece: Value, past: Value) -> Value:
    """Return the reading some days past the knot that starts a piece."""
    change = piece[..., 2] * xp.maximum(past, 0)
    return piece[..., 0] + past * (piece[..., 1] + change / 2)


def days_to(xp: Maths, piece: Value, reading: Value) -> Value:
    """Invert `read`: return the days past a piece's knot at which the clock has a reading."""
    left, pace = reading - piece[..., 0], piece[..., 1]
    later = xp.sqrt(xp.maximum(pace**2 + 2 * piece[..., 2] * xp.maximum(left, 0), 1e-18))
    return 2 * left / (pace + later)


class Clocks(NamedTuple):
    """A clock for each draw, in NumPy."""

    knots: np.ndarray
    pieces: np.ndarray

    @classmethod
    def of(cls, knots: np.ndarray, walk: np.ndarray) -> "Clocks":
        """Build the clocks of walks over some knots."""
        return cls(knots, pieces(NUMPY, walk, np.diff(knots)))

    def after(self, draw: np.ndarray, start: np.ndarray, delay: np.ndarray) -> np.ndarray:
        """Return the time by which each clock has run through a delay."""
        knot = np.maximum(np.searchsorted(self.knots, start, "right") - 1, 0)
        due = read(NUMPY, self.pieces[draw, knot], start - self.knots[knot]) + delay
        moving = np.arange(len(draw))
        while len(moving):
            moving = moving[knot[moving] < len(self.knots) - 1]
            moving = moving[self.pieces[draw[moving], knot[moving] + 1, 0] <= due[moving]]
            knot[moving] += 1
        return np.maximum(self.knots[knot] + days_to(NUMPY, self.pieces[draw, knot], due), start)
