"""Figures of calibration and recovery studies."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from epinfer.checks.studies.calibration import Calibration
from epinfer.checks.studies.recovery import Recovery
from epinfer.checks.studies.uniformity import binomial_range
from epinfer.report.figures import axes, style


def rank_histogram(study: Calibration, quantity: str, ax: Axes | None = None) -> Axes:
    """Draw the truth's ranks. A right method leaves 95% of bars inside the grey band.

    Args:
        study: What `sbc` returns.
        quantity: One of the study's `quantities`.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> study = ei.sbc(network, replicates=5, seed=1, threads=1, progress=False)
        >>> ax = ei.report.rank_histogram(study, "beta")
    """
    ax, positions = style.axes(ax), study.positions(quantity)
    bins = int(np.clip(len(positions) // 25, 5, 20))
    counts, edges = np.histogram(positions, bins, (0, 1))
    (low,), (high,) = binomial_range(len(positions), np.array(1 / bins))
    title, failed = _finding(study, quantity)
    colour = style.RED if failed else style.BLUE
    ax.axhspan(low, high, color=style.BAND, linewidth=0, zorder=0)
    ax.bar(edges[:-1], counts, 1 / bins, align="edge", color=(colour, 0.65), edgecolor="white")
    ax.hlines([low, high], 0, 1, color=style.INK, linewidth=0.6, linestyle=(0, (4, 3)))
    ax.set(xlim=(0, 1), xticks=[0, 0.5, 1])
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return style.label(ax, title, "Rank of the truth", "Replicates", failed)


def ecdf_difference(study: Calibration, quantity: str, ax: Axes | None = None) -> Axes:
    """Draw the ranks' ECDF less the uniform's. The quantity fails if the line leaves the band.

    Args:
        study: What `sbc` returns.
        quantity: One of the study's `quantities`.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> study = ei.sbc(network, replicates=5, seed=1, threads=1, progress=False)
        >>> ax = ei.report.ecdf_difference(study, "beta")
    """
    ax, curve = style.axes(ax), study.ecdf(quantity)
    x = np.pad(curve["position"], 1, constant_values=(0, 1))
    line, lower, upper = (np.pad(curve[name], 1) for name in ("difference", "lower", "upper"))
    title, failed = _finding(study, quantity)
    ax.fill_between(x, lower, upper, color=style.BAND, linewidth=0)
    ax.axhline(0, color=style.GREY, linewidth=0.6)
    ax.plot(x, line, color=style.RED if failed else style.BLUE, linewidth=1.4)
    ax.set(xlim=(0, 1), xticks=[0, 0.5, 1])
    return style.label(ax, title, "Rank of the truth", "ECDF less uniform", failed)


def coverage_curves(
    study: Calibration, quantities: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw how often central intervals held the truth. Below the diagonal they are too narrow.

    Args:
        study: What `sbc` returns.
        quantities: Those to draw. Default: all.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> study = ei.sbc(network, replicates=5, seed=1, threads=1, progress=False)
        >>> ax = ei.report.coverage_curves(study)
    """
    ax, levels = style.axes(ax), np.linspace(0, 1, 51)
    table = study.coverage(levels)
    n = max(len(study.replicates) - study.failed_refits, 1)
    low, high = binomial_range(n, levels)
    ax.fill_between(levels, low / n, high / n, color=style.BAND, linewidth=0)
    ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.6)
    known = list(table["parameter"].unique())
    looks = list(product(("-", "--", ":"), style.SERIES))
    for i, name in enumerate(quantities or known):
        axes.chosen(name, known, "quantity")
        dashes, colour = looks[i % len(looks)]
        curve = table.loc[table["parameter"] == name, "coverage"]
        ax.plot(levels, curve, dashes, color=colour, linewidth=1.3, label=name)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    if known:
        style.legend(ax, loc="upper left")
    return style.label(ax, "Coverage", "Central interval", "Held the truth")


def posterior_against_truth(
    study: Recovery, quantity: str, ax: Axes | None = None, replicate: int | None = None
) -> Axes:
    """Draw one replicate's posterior and 95% interval, with the truth.

    Args:
        study: What `recover` returns.
        quantity: One of the study's `quantities`.
        ax: The axes to draw on. Default: new ones.
        replicate: Its number. Default: the first that has draws.

    Returns:
        The axes drawn on.

    Example:
        >>> truth = {"beta": 2, "gamma": 1}
        >>> study = ei.recover(network, truth=truth, replicates=3, threads=1, progress=False)
        >>> ax = ei.report.posterior_against_truth(study, "beta")
    """
    axes.chosen(quantity, study.quantities, "quantity")
    if replicate is None:
        replicate = next((one.number for one in study.replicates if one.draws), 0)
    ax, draws = style.axes(ax), study.draws(replicate)[quantity].to_numpy()
    figures = study.replicates[replicate].quantities[quantity]
    edges = style.histogram_edges(ax, draws, marks=(figures["truth"],))
    style.shares(ax, draws, edges, style.BLUE, "Posterior")
    ends = np.clip([figures["lower_95"], figures["upper_95"]], edges[0], edges[-1])
    bar = {"linewidth": 4, "solid_capstyle": "butt", "clip_on": False, "zorder": 3}
    ax.plot(ends, [0, 0], color=style.BLUE, label="95% interval", **bar)  # type: ignore[arg-type]
    ax.axvline(figures["truth"], color=style.INK, linewidth=1.4, label="Truth")
    return style.label(ax, _weakness(study, quantity))


def intervals_against_truth(study: Recovery, quantity: str, ax: Axes | None = None) -> Axes:
    """Draw every replicate's 95% interval, in order of its median. Those that miss are red.

    Args:
        study: What `recover` returns.
        quantity: One of the study's `quantities`.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> truth = {"beta": 2, "gamma": 1}
        >>> study = ei.recover(network, truth=truth, replicates=3, threads=1, progress=False)
        >>> ax = ei.report.intervals_against_truth(study, "beta")
    """
    axes.chosen(quantity, study.quantities, "quantity")
    ax, table = style.axes(ax), study.coverage.dropna(subset="covered")
    table = table[table["parameter"] == quantity].sort_values("median")
    x, covered = np.arange(1, len(table) + 1), table["covered"].to_numpy(bool)
    width = float(np.clip(100 / max(len(x), 1), 0.4, 3))
    for chosen, colour, name in ((covered, style.SKY, "Covers"), (~covered, style.RED, "Misses")):
        ends = table.loc[chosen, "lower_95"], table.loc[chosen, "upper_95"]
        ax.vlines(x[chosen], *ends, color=colour, linewidth=width, label=name)
    if table["truth"].nunique() == 1:
        ax.axhline(table["truth"].iloc[0], color=style.INK, linewidth=1.2, label="Truth")
    else:
        ax.plot(x, table["truth"], ".", color=style.INK, markersize=2.5, label="Truth")
    if table["lower_95"].min() > 0 and table["upper_95"].max() > 30 * table["median"].median():
        ax.set_yscale("log")
    ax.set_xticks([])
    return style.label(ax, _weakness(study, quantity), f"{covered.sum()} of {len(x)} cover")


def _finding(study: Calibration, quantity: str) -> tuple[str, bool]:
    meaning = study.summary().set_index("parameter")["meaning"][quantity]
    return f"{quantity}\n{meaning}" if meaning else quantity, bool(meaning)


def _weakness(study: Recovery, quantity: str) -> str:
    weak = study.summary().set_index("parameter")["barely_informed"][quantity]
    return f"{quantity}\nbarely informed" if weak else quantity
