"""`epinfer forecast` and `epinfer states`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import epinfer as ei
from epinfer.cli import counts, options
from epinfer.cli.console import conclude

FitFolder = Annotated[Path, Argument(metavar="DIR", help="The folder of a count model's fit.")]
Particles = Annotated[int | None, Option(help="Particles. Default: as the fit tuned them.", min=1)]
Scenario = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="NAME=VALUE", help="Change a parameter after the last row. Repeatable."
    ),
]


@options.takes(counts.covariate_options)
def forecast(
    context: Context,
    folder: FitFolder,
    horizon: Annotated[int, Option(help="Reporting intervals ahead.", min=1, show_default=False)],
    out: options.Out,
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
    scenario: Scenario = None,
    draws: Annotated[int | None, Option(help="Paths. Default: up to 2,000.", min=1)] = None,
    particles: Particles = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
) -> None:
    """Forecast from a fit, as quantiles and as sample paths.

    Example: epinfer forecast results --horizon 4 --set "beta=0.7*beta" --out scenario
    """
    fit = _fit(folder, out, overwrite, "forecast")
    effort = options.chosen(context, ("draws", "particles", "seed", "threads"))
    changes = options.pairs("--set", scenario)
    paths = ei.forecast(fit, horizon, changes, covariates=counts.read_covariates(context), **effort)
    brief, columns = paths.brief, list(fit.model["definition"]["observe"])
    observed = brief[brief.quantity.str.partition("[")[0].isin(columns)]
    table = observed.to_string(index=False, max_rows=60, float_format="{:.6g}".format)
    paths.save(out, overwrite, not no_report)
    conclude(out, paths, table)


def states(
    folder: FitFolder,
    out: options.Out,
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
    draws: Annotated[
        int | None, Option(help="Paths. Default: 1,000; fewer if costly.", min=1)
    ] = None,
    particles: Particles = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
) -> None:
    """Draw the hidden states, flows and defined values behind a fit.

    Example: epinfer states results --out hidden
    """
    fit = _fit(folder, out, overwrite, "states")
    paths = ei.states(fit, draws=draws, particles=particles, seed=seed, threads=threads)
    paths.save(out, overwrite, not no_report)
    conclude(out, paths)


def _fit(folder: Path, out: Path, overwrite: bool, kind: str) -> ei.Fit:
    from epinfer.results import check_destination, load

    check_destination(out, overwrite, (f"{kind}.csv", "paths.csv", "paths.nc"), kind)
    return load(folder)
