"""The renewal term: how many untraced cases fall ill in each period, given the listed sources.

Given its traced offspring, a case's own rate is gamma. The untraced offspring that all cases have
in a period are then taken as negative binomial, with the right mean. Each period carries its
covariance with the others in its own variance, so that their sum has the right variance too.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from epinfer.distributions.maths import JAX
from epinfer.linelist.data.bounds import Guess
from epinfer.linelist.data.cases import Cases, bounded, middles
from epinfer.linelist.density.arrays import UntracedCounts
from epinfer.linelist.density.layout import case_slots, pad, padded_size
from epinfer.linelist.model.knots import serial_intervals

MOST_PERIODS, NODES = 32, 40
FEWEST_LINKS = 10
"""With fewer, the serial interval is too unsure to be taken from the list as known."""
BACKGROUND = 0.05
"""The mean and variance of a period's rate of cases that no listed case explains."""


def placeable(cases: Cases) -> bool:
    """Test whether the term applies. Stated counts of offspring may already hold untraced cases."""
    return bool(np.isnan(cases.offspring).all() and len(serial_intervals(cases)) >= FEWEST_LINKS)


def untraced_counts(cases: Cases, guess: Guess, generation: float) -> UntracedCounts:
    """Count the untraced cases in periods of a generation, which end with the list."""
    first = guess.onset.min() + generation
    end = guess.onset.max() + 1 if cases.complete else cases.cutoff
    width = max(generation, (end - first) / MOST_PERIODS)
    edges = end - width * np.arange(math.ceil((end - first) / width - 1e-9) - 1, 0, -1)
    size, slots = padded_size(len(edges) + 1, 16), case_slots(len(cases) + 1)
    counts = np.bincount(np.searchsorted(edges, guess.onset[cases.untraced]), minlength=size)
    shares = np.zeros((size, slots))
    shares[: len(edges) + 1, : len(cases)] = _by_period(cases, guess.onset, generation, edges)
    case, source = cases.edges
    traced = np.bincount(source, 1 / cases.candidates[case], len(cases))
    lift = np.float64(1 + cases.orphans / max(traced.sum(), 1))
    return UntracedCounts(counts.astype(float), shares, pad(traced, slots, 0.0), lift)


def _by_period(
    cases: Cases, onsets: np.ndarray, generation: float, edges: np.ndarray
) -> np.ndarray:
    """Spread each case's listed offspring over the periods, by the list's own rough delays."""
    gaps = serial_intervals(cases) - generation
    sd = math.sqrt((gaps @ gaps + generation**2 / 2) / (len(gaps) + 2))
    dated = bounded(cases.onset) & bounded(cases.report)
    lags = (
        np.sort(middles(cases.report)[dated] - middles(cases.onset)[dated])
        if dated.any()
        else [0.0]
    )
    shares, each = np.zeros((len(edges) + 1, len(cases))), np.arange(len(cases))
    shares[-1] = 1e-9  # For a case so recent that none could be listed.
    for score in special.logit((np.arange(NODES) + 0.5) / NODES) * math.sqrt(3) / math.pi:
        ill = onsets + generation + sd * score
        listed = np.searchsorted(lags, cases.cutoff - ill) / len(lags)
        shares[np.searchsorted(edges, ill), each] += listed
    return shares / shares.sum(axis=0)


def log_likelihood(data: UntracedCounts, seen: Array, q: Array, phi: Array) -> Array:
    """Return the log probability of the counts.

    `seen` is R times the share of offspring seen, for each case, and `phi` is 1 / k.
    """
    unit = data.lift * (1 - q) * seen / (1 + phi * q * seen)
    means = unit * (1 + phi * data.traced)
    mean, excess = (data.shares @ x + BACKGROUND for x in (means, means * phi * unit))
    scale = excess / mean
    shape, count = mean / scale, data.counts
    ways = JAX.gammaln(shape + count) - JAX.gammaln(shape)
    return (ways + count * jnp.log(scale) - (shape + count) * jnp.log1p(scale)).sum()


def attributed(
    data: UntracedCounts,
    traced: np.ndarray,
    seen: np.ndarray,
    q: np.ndarray,
    k: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw how many of the untraced cases each case infected, by (draw, case).

    Gibbs sampling goes between the cases' own rates and these counts.
    """
    shares, counts = data.shares[:, : traced.shape[1]], np.zeros_like(traced)
    for sweep in range(4):
        rates = rng.gamma(k + traced + counts, seen / (k + seen * (1 if sweep else q)))
        counts = np.zeros_like(traced)
        for period in np.flatnonzero(data.counts):
            weights = np.column_stack(
                [rates * shares[period] * (1 - q), np.full(len(q), BACKGROUND)]
            )
            weights[:, -1] += (data.lift - 1) * weights[:, :-1].sum(axis=1)
            chances = weights / weights.sum(axis=1, keepdims=True)
            counts += rng.multinomial(int(data.counts[period]), chances)[:, :-1]
    return counts
