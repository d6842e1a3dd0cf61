"""`rt`: the entry point."""

import os
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any

import pandas as pd

from epinfer.counts.forecasting import MOST_HORIZON
from epinfer.groups import GroupFits, gather_fits
from epinfer.inference.hamiltonian.settings import HamiltonianSettings
from epinfer.inference.method import names_of
from epinfer.model.model import ParameterValues
from epinfer.renewal.delays import DelaySource, read_delay
from epinfer.renewal.estimates import HEADINGS, TABLES
from epinfer.renewal.fitting import Analysis
from epinfer.renewal.reading import read
from epinfer.results import Fit, check_destination
from epinfer.results.folders import FIT_FILES
from epinfer.series.problem import free_name
from epinfer.system.progress import Progress
from epinfer.system.runtime import choose_seed, whole_number
from epinfer.tables import TableSource

SAMPLING = names_of(HamiltonianSettings)
FILES = (*FIT_FILES, *(f"{name}.csv" for name in TABLES), "data.csv", "model.toml")


def rt(
    data: TableSource,
    generation: DelaySource,
    delay: DelaySource | Sequence[DelaySource] = (),
    *,
    horizon: int | None = None,
    reported: str | None = None,
    released: str | None = None,
    as_of: str | date | None = None,
    by: str | None = None,
    pool: str | None = None,
    parameters: ParameterValues | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    report: bool = True,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | Progress = True,
    **options: Any,
) -> Fit | GroupFits:
    """Estimate R(t), infections and their growth, with a nowcast and a forecast.

    Args:
        data: Daily or weekly counts, or a line list, as for `read_counts`.
        generation: The generation time in days. As text, its arguments may be priors, as in
            "Gamma(mean=Normal(5, 0.5), sd=2)".
        delay: The delay from infection to the date of a count, or several that add up to it.
        horizon: Rows to forecast. Default: 14 days, or 4 longer rows.
        reported: The column of the dates on which each row's cases became known, or "none".
        released: The column of the dates of each version of the whole series.
        as_of: Use only what was known at the end of this day.
        by: A column of places, each of which is fitted alone.
        pool: A column of places, which are fitted together and share their changes in growth.
        parameters: Other values or priors for the model's parameters.
        out: A folder in which to save the result.
        overwrite: Whether to replace earlier results there.
        report: Whether it gets a `report.html`.
        seed: Makes the result repeatable. Default: a fresh one, which is recorded.
        threads: Cores to use. Default: all.
        progress: Whether to show progress on standard error, or a function to report it to.
        options: Those of `read_counts`, with `columns={"cases": NAME}` for the counts;
            `impossible="drop"`, for cases reported before their own date; `outliers="drop"` or
            `"keep"`, for a daily count that may be a backlog; and NUTS's settings, as in `fit`.

    Returns:
        An ordinary fit, whose `outputs` hold `rt`, `infections`, `growth`, `nowcast`, `forecast`
        and `latest`. With `by`, each place's fit, and those tables for all together.

    Example:
        >>> found = ei.rt("daily_cases.csv", "Gamma(mean=5, sd=2)", seed=1, progress=False)
        >>> len(found.outputs["rt"]), len(found.outputs["forecast"])
        (56, 14)
    """
    several = isinstance(delay, Sequence) and not isinstance(delay, str)
    given: Any = delay if several else [delay]
    analysis = Analysis(
        read_delay(generation, "generation", "--generation"),
        [read_delay(x, f"delay_{n}", "--delay") for n, x in enumerate(given, 1)],
        horizon if horizon is None else whole_number("horizon", horizon, most=MOST_HORIZON),
        pool,
        parameters or {},
        choose_seed(seed),
        threads,
        HamiltonianSettings(**{name: options.pop(name) for name in SAMPLING if name in options}),
    )
    if out is not None:
        check_destination(out, overwrite, FILES)
    groups = read(data, reported, released, as_of, by, pool, **options)
    if by is None:
        fit = analysis.run(groups[""], progress)
        if out is not None:
            fit.save(out, overwrite, report)
        return fit
    jobs = {name: partial(analysis.run, series) for name, series in groups.items()}
    joined = partial(_joined, free_name(by, HEADINGS))
    return gather_fits(jobs, analysis.seed, out, overwrite, report, progress, outputs=joined)


def _joined(column: str, fits: Mapping[str, Fit]) -> dict[str, pd.DataFrame]:
    """Stack each table of all groups, with the group first."""
    return {
        name: pd.concat({group: fit.outputs[name] for group, fit in fits.items()}, names=[column])
        .reset_index(0)
        .reset_index(drop=True)
        for name in (TABLES if fits else ())
    }
