"""`epinfer sbc` and `epinfer recover`, and what they share with their line-list forms."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from epinfer.cli import counts, options
from epinfer.cli.console import FAILED_DIAGNOSTIC, note
from epinfer.errors import InputError

if TYPE_CHECKING:
    from epinfer.checks import Study

INTERRUPTED = 130
REFITS = "Refits"

Replicates = Annotated[int, Option(help="Data sets to simulate and refit.", min=1)]
Truth = Annotated[
    list[str],
    Option(metavar="NAME=VALUE", help="A parameter's true value. Repeatable.", show_default=False),
]
Level = Annotated[float, Option(help="The chance that a right method fails.")]
Plot = Annotated[Path | None, Option(help="Also draw a figure, as .png, .svg or .pdf.")]
Method = Annotated[
    str | None,
    Option(metavar="pmcmc|npe|npe-is", help="How to refit. Default: pmcmc, or npe with --network."),
]
Network = Annotated[
    Path | None, Option(help="A trained network. Default: train one.", rich_help_panel=REFITS)
]
Simulations = Annotated[int | None, Option(help="Simulations to train on.", rich_help_panel=REFITS)]
Estimator = Annotated[
    str | None, Option(metavar="mdn|flow", help="The network to train.", rich_help_panel=REFITS)
]
Particles = Annotated[int | None, Option(help="Particles. Default: tuned.", rich_help_panel=REFITS)]
TargetEss = Annotated[
    float | None, Option(help="Effective draws a refit. Default: 400.", rich_help_panel=REFITS)
]
MaxSeconds = Annotated[
    float | None, Option(help="Time budget for each refit. Default: 1800.", rich_help_panel=REFITS)
]
_OF_REFITS = ("network", "simulations", "estimator", "particles", "target_ess", "max_seconds")


@options.takes(counts.table_options)
def sbc(
    context: typer.Context,
    model: counts.ModelFile,
    data: counts.DataFile,
    out: options.Out,
    overwrite: options.Overwrite = False,
    method: Method = None,
    replicates: Replicates = 200,
    level: Level = 0.05,
    plot: Plot = None,
    settings: options.Set = None,
    network: Network = None,
    simulations: Simulations = None,
    estimator: Estimator = None,
    particles: Particles = None,
    target_ess: TargetEss = None,
    max_seconds: MaxSeconds = None,
    covariates: counts.Covariates = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Check that a method's posteriors are right, on data simulated from the prior.

    DATA gives only the times and the empty cells. Repeat a command to resume it.

    Example: epinfer sbc sir.toml reports.csv --out calibration
    """
    from epinfer import checks

    run_study(context, checks.sbc, *counts.read_inputs(context), level=level, **_refits(context))


@options.takes(counts.table_options)
def recover(
    context: typer.Context,
    model: counts.ModelFile,
    data: counts.DataFile,
    truth: Truth,
    out: options.Out,
    overwrite: options.Overwrite = False,
    method: Method = None,
    replicates: Replicates = 100,
    plot: Plot = None,
    settings: options.Set = None,
    network: Network = None,
    simulations: Simulations = None,
    estimator: Estimator = None,
    particles: Particles = None,
    target_ess: TargetEss = None,
    max_seconds: MaxSeconds = None,
    covariates: counts.Covariates = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Simulate at known values and refit, to see how well such data reveal them.

    DATA gives only the times and the empty cells. Repeat a command to resume it.

    Example: epinfer recover sir.toml reports.csv --truth beta=2 --truth gamma=1 --out recovery
    """
    from epinfer import checks

    inputs = counts.read_inputs(context)
    run_study(context, checks.recover, *inputs, truth=true_values(truth), **_refits(context))


def _refits(context: typer.Context) -> dict[str, Any]:
    return options.given(**{name: context.params[name] for name in ("method", *_OF_REFITS)})


def true_values(items: list[str]) -> dict[str, float]:
    """--truth as numbers. Arithmetic such as log(1.4) is read as in a model file."""
    from epinfer.model.expressions import Expression, Scope
    from epinfer.model.graph import Graph
    from epinfer.model.source import Entry, Source

    scope = Scope(Graph(), no_draws="A truth is a number.")
    entries = (Entry(Source(), (k,), text) for k, text in options.pairs("--truth", items).items())
    return {entry.name: Expression(entry, scope).value().payload for entry in entries}


def run_study(
    context: typer.Context, check: Callable[..., Study], *inputs: Any, **settings: Any
) -> None:
    """Run a study, print it, and exit with status 3 if it failed."""
    params = context.params
    shared = {name: params[name] for name in ("replicates", "seed", "out", "overwrite", "threads")}
    shared["executor"] = options.cluster(params["scheduler"])
    draw = figure_to(params["plot"], params["overwrite"])
    try:
        study = check(*inputs, **shared, **settings)
    except KeyboardInterrupt:
        note("Stopped. The finished replicates are kept: repeat the command to resume.")
        raise typer.Exit(INTERRUPTED) from None
    print(study)
    draw(study)
    note(f"Results are in {params['out']}")
    if not study.ok:
        raise typer.Exit(FAILED_DIAGNOSTIC)


def figure_to(path: Path | str | None, overwrite: bool) -> Callable[[Any], None]:
    """Check --plot before any work. Returns the function that draws a result there."""
    from epinfer.tables import check_file_destination

    if path is None:
        return lambda result: None
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot takes a .png, .svg or .pdf file, not {file}.")
    check_file_destination(file, overwrite)

    def draw(result: Any) -> None:
        from epinfer.report import plot

        file.parent.mkdir(parents=True, exist_ok=True)
        plot(result).savefig(file)

    return draw
