"""Figures of any fit's parameters."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from epinfer.distributions.packing import label_of, parameter_of
from epinfer.report.figures import axes, style
from epinfer.results import Fit
from epinfer.results.bands import intervals

MOST_DOTS, MOST_STEPS, MOST_CHAINS = 1500, 250, 6


def prior_and_posterior(fit: Fit, parameter: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw a quantity's posterior over its prior, on one scale.

    The prior is the fit's table `prior`, and is left out if the fit has none. A parameter with
    levels has a row of intervals for each.

    Args:
        fit: Any fit.
        parameter: A name from the fit's summary, or one without its level. Default: the first.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.prior_and_posterior(fit, "R0")
    """
    name = axes.chosen(parameter, dict.fromkeys([*wholes(fit), *scalars(fit)]), "parameter")
    ax, kept = style.axes(ax), fit.tables.get("prior", {})
    if name in fit.dims:
        return _by_level(fit, name, kept, ax)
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


def _by_level(fit: Fit, name: str, prior: Any, ax: Axes) -> Axes:
    """Draw a row for each level: in the model's order, or by median if too many to name."""
    levels = wholes(fit)[name]
    if thin := len(levels) > axes.MOST_NAMED:
        levels = sorted(levels, key=lambda level: np.nanmedian(fit.scalars[level]))
    rows, draws = np.arange(len(levels)), np.array([fit.scalars[x].ravel() for x in levels]).T
    found, width = intervals(draws, (95, 50)), 0.7 if thin else 1.3
    for level, times in ("95", 1), ("50", 2.5 - thin):
        ends = found[f"lower_{level}"], found[f"upper_{level}"]
        colour, label = (style.SKY if level == "95" else style.BLUE), f"{level}% interval"
        ax.hlines(rows, *ends, color=colour, linewidth=times * width, label=label)
    ax.plot(found["median"], rows, "o", color=style.INK, markersize=2.6 * width, label="Median")
    if _skewed(draws):
        ax.set_xscale("log")
    ax.set_xlim(ax.get_xlim())  # The prior is not to widen it.
    if all(level in prior for level in levels):
        before = intervals(prior[levels].to_numpy(), (95,))
        ends = before["lower_95"], before["upper_95"]
        ax.hlines(
            rows, *ends, color=style.BAND, linewidth=6 * width, zorder=0.4, label="Prior, 95%"
        )
    axes.name_rows(ax, [label_of(level) for level in levels], rows, axes.MOST_NAMED)
    axes.plain_ticks(ax.xaxis, axes.room(*ax.get_xlim()))
    order = f", {len(levels):,} levels in order of their medians" * thin
    return style.label(ax, f"{name}, by {' and '.join(fit.dims[name])}{order}")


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
    return fit.undated or list(fit.scalars)


def wholes(fit: Fit) -> dict[str, list[str]]:
    """Return the names of a fit's scalars and arrays, each with the names of its elements."""
    found: dict[str, list[str]] = {}
    for name in scalars(fit):
        whole = parameter_of(name) if parameter_of(name) in fit.dims else name
        found.setdefault(whole, []).append(name)
    return found


def closest_pairs(fit: Fit, names: list[str], most: int) -> list[tuple[str, str]]:
    """Return the pairs whose draws go together most closely, by rank."""
    ranks = fit.draws[names].iloc[:: -(-fit.scalars[names[0]].size // 4000)].rank()
    with np.errstate(all="ignore"):
        strength = np.abs(np.atleast_2d(np.corrcoef(ranks.T)))
    x, y = np.nonzero(np.triu(np.isfinite(strength), 1))
    return [(names[x[i]], names[y[i]]) for i in np.argsort(-strength[x, y], kind="stable")[:most]]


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
