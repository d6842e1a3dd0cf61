"""`compare`: how two sets of posterior draws differ."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from epinfer.checks.comparison.two_sample import LABELS, MOST_DRAWS, DrawsLike, as_table, c2st
from epinfer.checks.shown import Shown
from epinfer.distributions.packing import for_each_level, in_brief
from epinfer.errors import InputError, suggest
from epinfer.results import Fit, load
from epinfer.results.diagnostics import summarise
from epinfer.results.fit import LABEL_COLUMNS
from epinfer.results.frozen import Frames
from epinfer.tables import read_table

CLOSE = 0.6
"""The C2ST of two normals whose means are half an sd apart."""
_RENAMED = {".chain": "chain", ".draw": "draw"}
_BOOKKEEPING = (*LABEL_COLUMNS, "iteration", "lp__")
_STEADY = 1e-12


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Shown):
    """The result of `compare`. Differences are the second sample's less the first's."""

    c2st: float
    """How often a classifier tells the draws apart: 0.5 if never, 1 if always."""
    c2st_se: float
    """Roughly how far from 0.5 it falls for samples this size from one distribution."""
    labels: tuple[str, str]
    warnings: tuple[str, ...]
    tables: Mapping[str, pd.DataFrame]
    """The draws compared, as `a` and `b`, and their `differences`."""

    def summary(self) -> pd.DataFrame:
        """Tabulate the two sides.

        Returns:
            Each parameter's two summaries, the `shift` of its mean in pooled sds, and `sd_ratio`.

        Example:
            >>> table = ei.compare({"x": range(100)}, {"x": range(0, 200, 2)}).summary()
            >>> float(table["sd_ratio"][0])
            2.0
        """
        return self.tables["differences"]

    @property
    def verdict(self) -> str:
        details = self._largest_differences()
        if self.c2st < 0.5 + 3 * self.c2st_se:
            weak = ", though so few effective draws would hide much" * (self.c2st_se > 0.03)
            return " ".join([f"A classifier cannot tell the two apart{weak}.", *details])
        found = "The two differ slightly." if self.c2st < CLOSE else "The two differ."
        return " ".join([found, *(details or ["Look at their shapes and correlations."])])

    def _largest_differences(self) -> list[str]:
        """Name the largest shift and change of spread, if over a tenth and Monte Carlo error."""
        table, found = self.summary().set_index("parameter"), []
        least = (3 * table["shift_se"].fillna(0)).clip(lower=0.1)
        with np.errstate(divide="ignore"):
            shifts, ratios = table["shift"].abs(), np.log(table["sd_ratio"]).abs()
        if len(shifts := shifts[shifts > least]):
            shift = table["shift"][name := shifts.idxmax()]
            side = "higher" if shift > 0 else "lower"
            found.append(f"In {self.labels[1]}, {name} is {abs(shift):.2g} sd {side}.")
        if len(ratios := ratios[ratios > least]):
            ratio = table["sd_ratio"][name := ratios.idxmax()]
            found.append(f"In {self.labels[1]}, {name} has {ratio:.2f} times the sd.")
        return found

    def _paragraphs(self) -> list[str]:
        return [
            f"a: {self.labels[0]}; b: {self.labels[1]}",
            f"C2ST {self.c2st:.3f} (0.5 is alike, 1 is apart). {self.verdict}",
            *(f"Note: {text}" for text in self.warnings),
        ]

    def _table(self) -> pd.DataFrame:
        shown = ["parameter", "mean_a", "mean_b", "sd_a", "sd_b", "shift", "shift_se", "sd_ratio"]
        return self.summary()[shown].round({"shift": 3, "shift_se": 3})


def compare(
    a: DrawsLike | str | os.PathLike,
    b: DrawsLike | str | os.PathLike,
    *,
    parameters: Sequence[str] | None = None,
    labels: tuple[str, str] | None = None,
    seed: int | None = 0,
) -> Comparison:
    """Compare two posteriors by `c2st`, and parameter by parameter.

    Args:
        a: A `Fit`, its folder, or a table of equally weighted draws, MCMC's in their order.
        b: Another.
        parameters: Those to compare, where `rho` is every level. Default: all that are shared.
        labels: Names for the two. Default: their files or methods.
        seed: For the classifier. None draws a fresh one.

    Returns:
        The classifier's accuracy, and how each parameter's mean and sd differ.

    Example:
        >>> a, b = np.random.default_rng(1).normal([[0], [2]], 1, (2, 500))
        >>> ei.compare({"x": a}, {"x": b}).verdict
        'The two differ. In b, x is 2 sd higher.'
    """
    first, second = _Sample(a, "a"), _Sample(b, "b")
    shared = [name for name in first.names if name in second.names]
    parameters = list(for_each_level(dict.fromkeys(parameters or ()), shared))
    for name in parameters:
        if name not in shared:
            raise InputError(f"The two do not share '{name}'. {suggest(name, shared)}")
    if not (names := list(dict.fromkeys(parameters or shared))):
        raise InputError(
            f"{first.label} and {second.label} share no parameter: one has "
            f"{', '.join(in_brief(first.names))}, and the other "
            f"{', '.join(in_brief(second.names))}."
        )
    draws = {"a": first.draws(names), "b": second.draws(names)}
    accuracy = c2st(draws["a"], draws["b"], seed=seed)
    table = _differences(first.figures(draws["a"]), second.figures(draws["b"]))
    effective = np.nan_to_num(table[["ess_a", "ess_b"]].min(), nan=np.inf)
    sizes = np.minimum(effective, min(*map(len, draws.values()), MOST_DRAWS))
    notes = [*first.notes, *second.notes]
    if not parameters and (left := [n for n in first.names + second.names if n not in shared]):
        notes.append(f"Left out, as only one side has them: {', '.join(in_brief(left))}.")
    own = first.label, second.label
    return Comparison(
        c2st=accuracy,
        c2st_se=float(np.sqrt(np.sum(1 / sizes)) / 4),
        labels=labels or (own if own[0] != own[1] else (f"{own[0]} (a)", f"{own[1]} (b)")),
        warnings=tuple(notes),
        tables=Frames(draws | {"differences": table}),
    )


class _Sample:
    """One side's draws. A file's cells are read as numbers only in the columns compared."""

    def __init__(self, source: Any, label: str) -> None:
        self.notes: list[str] = []
        self.label, self.ess = label, None
        if isinstance(source, str | os.PathLike):
            self.label, place = os.fspath(source), Path(source).expanduser()
            source = load(place) if place.is_dir() or place.suffix == ".nc" else source
        if isinstance(source, Fit):
            self.label = source.method if self.label == label else self.label
            self.notes = [f"{self.label} failed a diagnostic: {text}" for text in source.failures]
            self.ess = None if source.has_chains else source.diagnostics.get("ess")
        if isinstance(source, str | os.PathLike):
            table = read_table(source)
            columns, self._read = list(table.columns), lambda name: _filled(table, name)
        else:
            frame = as_table(source).rename(columns=str)
            columns, self._read = list(frame), lambda name: frame[name].to_numpy()
        self._labels = {_RENAMED.get(c, c): c for c in columns if _RENAMED.get(c, c) in LABELS}
        self.names = [c for c in columns if c not in _BOOKKEEPING]

    def draws(self, names: list[str]) -> pd.DataFrame:
        labels = {x: self._read(self._labels[x]) for x in LABELS if x in self._labels}
        frame = pd.DataFrame(labels | {name: self._read(name) for name in names})
        if "chain" in labels:
            frame = frame.sort_values(list(labels), kind="stable")
        lengths = frame["chain"].value_counts() if "chain" in labels else pd.Series([0])
        self.chains = len(lengths) if lengths.nunique() == 1 else 1
        return frame[names].reset_index(drop=True)

    def figures(self, draws: pd.DataFrame) -> pd.DataFrame:
        chains = {name: x.to_numpy(float).reshape(self.chains, -1) for name, x in draws.items()}
        table = summarise(chains).set_index("parameter").drop(columns="r_hat")
        table["ess"] = np.minimum(table.pop("ess_bulk"), self.ess or np.inf)
        return table


def _filled(table: Any, name: str) -> np.ndarray:
    values = table.numbers(name)
    if np.isnan(values).any():
        raise InputError(f"{table.place(int(np.isnan(values).argmax()), name)}: this is empty.")
    return values


def _differences(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame({f"{c}_{side}": x[c] for c in a for side, x in (("a", a), ("b", b))})
    gap, pooled = b["mean"] - a["mean"], np.sqrt((a["sd"] ** 2 + b["sd"] ** 2) / 2)
    rounding = _STEADY * (a["mean"].abs() + b["mean"].abs())
    varies = pooled > rounding
    table["shift"] = (gap / pooled).where(varies | (gap.abs() > rounding), 0)
    table["shift_se"] = np.sqrt(a["sd"] ** 2 / a["ess"] + b["sd"] ** 2 / b["ess"]) / pooled
    table["sd_ratio"] = (b["sd"] / a["sd"]).where(varies)
    return table.reset_index()
