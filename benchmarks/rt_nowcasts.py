"""A chain-ladder nowcast, and the weighted interval score. Neither uses epinfer."""

import numpy as np
from scipy import stats

LEVELS = {
    "lower_95": 0.025,
    "lower_90": 0.05,
    "lower_50": 0.25,
    "median": 0.5,
    "upper_50": 0.75,
    "upper_90": 0.95,
    "upper_95": 0.975,
}
ROWS, PAST_NOWCASTS = 60, 40


def known(cells, last):
    """The (date, delay) cells as they stood at the end of the row `last`."""
    rows, delays = np.indices(cells[: last + 1].shape)
    return np.where(rows + delays <= last, cells[: last + 1], np.nan)


def filled(triangle):
    """Complete a triangle by each delay's ratio to all earlier ones, over the last `ROWS` rows."""
    cells = triangle[-ROWS:].copy()
    for delay in range(1, cells.shape[1]):
        seen, before = ~np.isnan(cells[:, delay]), cells[:, :delay].sum(axis=1)
        cells[~seen, delay] = (before[~seen] + 0.5) * cells[seen, delay].sum() / before[seen].sum()
    return cells


def chain_ladder(triangle, days):
    """Quantiles of the last rows' totals. Past errors give each a negative binomial's spread."""
    last, errors = len(triangle) - 1, []
    for then in range(last - PAST_NOWCASTS, last):
        old, new = known(triangle, then), triangle[then + 1 - days : then + 1]
        since = np.isnan(old[-days:]) & ~np.isnan(new)
        errors.append([np.where(since, x, 0).sum(axis=1) for x in (new, filled(old)[-days:])])
    came, expected = np.moveaxis(errors, 1, 0)
    sizes = np.geomspace(0.5, 1000, 80)[:, None, None]
    fits = stats.nbinom.logpmf(came, sizes, sizes / (sizes + expected + 1e-3)).sum(axis=1)
    size, so_far = sizes.ravel()[fits.argmax(axis=0)], np.nansum(triangle[-days:], axis=1)
    rest = filled(triangle)[-days:].sum(axis=1) - so_far
    return (so_far + stats.nbinom.ppf(np.c_[[*LEVELS.values()]], size, size / (size + rest))).T


def interval_score(quantiles, truth):
    """The weighted interval score of each row of quantiles."""
    excess = quantiles - truth[..., None]
    return (2 * ((excess > 0) - np.array([*LEVELS.values()])) * excess).mean(axis=-1)
