"""`epinfer sbc` and `epinfer recover`, and what they share with their line-list forms."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import epinfer as ei
from epinfer.cli import counts, options
from epinfer.cli.console import FAILED_DIAGNOSTIC, note
from epinfer.cli.options import Count, Number, Text
from epinfer.errors import InputError

INTERRUPTED = 130

Replicates = Annotated[int, Option(help="Data sets to simulate and refit.", min=1)]
Truth = Annotated[
    list[str],
    Option(metavar="NAME=VALUE", help="A parameter's true value. Repeatable.", show_default=False),
]
Level = Annotated[float, Option(help="The chance that a right method fails.")]
Plot = Annotated[Path | None, Option(help="Also draw a figure, as .png, .svg or .pdf.")]

_refit = partial(options.option, "Refits")
_REFITS = {
    "method": _refit(Text, counts.METHODS, "Default: as in fit, or npe with --network."),
    "network": _refit(Path | None, "DIR", "A trained network. Default: train one."),
    "simulations": _refit(Count, "N", "Simulations to train on."),
    "estimator": _refit(Text, "mdn|flow", "The network to train."),
    "particles": _refit(Count, "N", "Particles. Default: tuned."),
    "target_ess": _refit(Number, "N", "Effective draws a refit. Default: 400."),
    "max_seconds": _refit(Number, "S", "Time budget for each refit. Default: 1800."),
}
study_options = {
    "overwrite": options.Overwrite,
    "no_report": options.NoReport,
    "plot": Plot,
    "seed": options.Seed,
    "threads": options.Threads,
    "scheduler": options.Scheduler,
}
"""What `run_study` reads, besides `out` and `replicates`."""
_OPTIONS = {
    "settings": options.Set,
    **counts.model_options,
    **study_options,
    **_REFITS,
    **counts.table_options,
}


@options.takes(_OPTIONS)
def sbc(
    context: typer.Context,
    model: counts.ModelFile,
    data: counts.DataFile,
    out: options.Out,
    replicates: Replicates = 200,
    level: Level = 0.05,
) -> None:
    """Check that a method's posteriors are right, on data simulated from the prior.

    DATA gives only the times and the empty cells. Repeat a command to resume it.

    Example: epinfer sbc sir.toml reports.csv --out calibration
    """
    inputs = counts.read_inputs(context, design=True)
    run_study(context, *inputs, level=level, **options.chosen(context, _REFITS))


@options.takes(_OPTIONS)
def recover(
    context: typer.Context,
    model: counts.ModelFile,
    data: counts.DataFile,
    truth: Truth,
    out: options.Out,
    replicates: Replicates = 100,
) -> None:
    """Simulate at known values and refit, to see how well such data reveal them.

    DATA gives only the times and the empty cells. Repeat a command to resume it.

    Example: epinfer recover sir.toml reports.csv --truth beta=2 --truth gamma=1 --out recovery
    """
    inputs = counts.read_inputs(context, design=True)
    run_study(context, *inputs, **options.chosen(context, _REFITS))


def run_study(context: typer.Context, *inputs: Any, **settings: Any) -> None:
    """Run `recover` for a command with --truth, or else `sbc`. Exit with status 3 if it fails."""
    from epinfer.model import parse_number

    params = context.params
    shared = options.chosen(context, ("replicates", "seed", "out", "overwrite", "threads"))
    if "truth" in params:  # Arithmetic such as log(1.4) is read as in a model file.
        texts = options.pairs("--truth", params["truth"])
        shared["truth"] = {name: parse_number(text, name, "truth") for name, text in texts.items()}
    shared["executor"] = options.cluster(params["scheduler"])
    shared["report"] = not params["no_report"]
    check: Callable = ei.recover if "truth" in params else ei.sbc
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
    """Check --plot before any work, and return the function that draws a result there."""
    from epinfer.tables import check_file_destination, whole_file

    if path is None:
        return lambda result: None
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot takes a .png, .svg or .pdf file, not {file}.")
    check_file_destination(file, overwrite)

    def draw(result: Any) -> None:
        with whole_file(file, overwrite) as stream:
            ei.plot(result).savefig(stream, format=file.suffix[1:].lower())

    return draw
