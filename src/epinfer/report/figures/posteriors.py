"""Figures of any fit's parameters."""

from itertools import combinations, cycle

import numpy as np
from matplotlib.axes import Axes

from epinfer.report.figures import axes, style
from epinfer.results import Fit

MOST_DOTS, MOST_STEPS, MOST_CHAINS = 1500, 250, 6


def prior_and_posterior(fit: Fit, parameter: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw a quantity's posterior over its prior, on one scale.

    The prior is the fit's table `prior`, and is left out if the fit has none.

    Args:
        fit: Any fit.
        parameter: A name from the fit's summary. Default: the first.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.prior_and_posterior(fit, "R0")
    """
    name, ax = axes.chosen(parameter, scalars(fit), "parameter"), style.axes(ax)
    kept = fit.tables.get("prior", {})
    draws, prior = _finite(fit.scalars[name]), _finite(np.array(kept.get(name, ())))
    edges = style.histogram_edges(ax, draws, marks=_reach(draws, prior))
    if len(prior):
        # Wider bins even out the few prior draws that fall under a narrow posterior.
        inside = np.histogram(prior, edges)[0].sum()
        bins = int(np.clip(inside // 400, 1, len(edges) - 1))
        cuts = np.arange(bins + 1) * (len(edges) - 1) // bins
        heights = np.histogram(prior, edges[cuts])[0] / np.diff(cuts) / len(prior)
        ax.stairs(heights, edges[cuts], fill=True, facecolor="#CDD1D6", label="Prior")
    if len(draws):
        style.shares(ax, draws, edges, style.BLUE, "Posterior")
    ax.set(xlim=edges[[0, -1]], yticks=[])
    axes.plain_ticks(ax.xaxis, axes.room(*edges[[0, -1]]))
    return style.label(ax, name)


def pair(fit: Fit, x: str, y: str, ax: Axes | None = None) -> Axes:
    """Draw two quantities' draws against each other.

    Args:
        fit: Any fit.
        x: The quantity across.
        y: The quantity up.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.pair(fit, "beta", "gamma")
    """
    names, ax = [axes.chosen(name, scalars(fit), "parameter") for name in (x, y)], style.axes(ax)
    across, up = (fit.scalars[name].ravel() for name in names)
    rows = slice(None, None, -(-len(across) // MOST_DOTS))
    look = {"markersize": 2.3, "markeredgewidth": 0, "color": (style.BLUE, 0.3)}
    ax.plot(across[rows], up[rows], "o", rasterized=True, **look)  # type: ignore[arg-type]
    for axis, values, set_scale in (ax.xaxis, across, ax.set_xscale), (ax.yaxis, up, ax.set_yscale):
        if _skewed(values):
            set_scale("log")
        axes.plain_ticks(axis, axes.room(*axis.get_view_interval()))
    return style.label(ax, "", axes.shortened(x, 32), axes.shortened(y, 20))


def trace(fit: Fit, parameter: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw each chain in order. Chains that have converged overlap, and show no trend.

    Args:
        fit: Any fit.
        parameter: A name from the fit's summary. Default: the first.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.trace(fit, "beta")
    """
    name, ax = axes.chosen(parameter, scalars(fit), "parameter"), style.axes(ax)
    chains = fit.scalars[name][:MOST_CHAINS]
    steps = np.arange(0, chains.shape[1], -(-chains.shape[1] // MOST_STEPS))
    for i, (chain, colour) in enumerate(zip(chains, cycle(style.SERIES))):
        ax.plot(steps, chain[steps], color=(colour, 0.75), linewidth=0.6, label=f"Chain {i}")
    if _skewed(chains):
        ax.set_yscale("log")
    ax.margins(x=0)
    axes.plain_ticks(ax.xaxis, 3, whole=True)
    axes.plain_ticks(ax.yaxis, 3)
    return style.label(ax, name, "Draw")


def scalars(fit: Fit) -> list[str]:
    """Return the names of a fit's quantities that are single numbers."""
    return list(fit.brief["parameter"])


def closest_pairs(fit: Fit, names: list[str], most: int) -> list[tuple[str, str]]:
    """Return the pairs whose draws go together most closely, by rank."""
    strength = fit.draws[names].iloc[:: -(-fit.scalars[names[0]].size // 4000)].rank().corr()
    pairs = [p for p in combinations(names, 2) if np.isfinite(strength.at[p])]
    return sorted(pairs, key=lambda p: -abs(strength.at[p]))[:most]


def _finite(x: np.ndarray) -> np.ndarray:
    return x[np.isfinite(x)].astype(float)


def _reach(draws: np.ndarray, prior: np.ndarray) -> tuple[float, ...]:
    """Return how far to extend the axis towards the prior without squashing the posterior."""
    if not (len(draws) and len(prior)):
        return ()
    low, high = np.quantile(draws, [0.003, 0.997])
    ends = np.clip(
        np.quantile(prior, [0.003, 0.997]), 1.4 * low - 0.4 * high, 1.4 * high - 0.4 * low
    )
    return (low, ends[1]) if _skewed(draws) else tuple(ends)


def _skewed(values: np.ndarray) -> bool:
    values = _finite(values)
    if not len(values) or values.min() <= 0:
        return False
    return bool(np.quantile(values, 0.997) > 12 * np.median(values))
