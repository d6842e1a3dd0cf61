"""`epinfer linelist sbc` and `epinfer linelist recover`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from epinfer.cli import linelist_options as shared
from epinfer.cli import options, studies
from epinfer.errors import InputError


def _count(panel: str, text: str) -> Any:
    return options.option(panel, options.Count, "N", text)


_OUTBREAKS = "Simulated outbreaks"
_DESIGN = {
    "days": _count(_OUTBREAKS, "Days to the cut-off. Default: five incubation periods."),
    "min_cases": _count(_OUTBREAKS, "Reject an outbreak with fewer. Default: 10."),
    "max_cases": _count(_OUTBREAKS, "Stop an outbreak at this size. Default: 60."),
    "window": _count(_OUTBREAKS, "Days in an exposure window; 0 for none. Default: 1."),
    "reports": options.option(_OUTBREAKS, bool, None, "Add report dates.", "--reports"),
}
_SAMPLER = shared.sampler_options | {
    "chains": _count("The sampler", "Default: 2."),
    "draws": _count("The sampler", "Draws from each chain. Default: 200."),
    "warmup": _count("The sampler", "Tuning steps in each chain. Default: 100."),
}
Complete = Annotated[
    bool, Option("--complete", help="Keep only outbreaks that end.", rich_help_panel=_OUTBREAKS)
]


@options.takes(_DESIGN, shared.model_options, _SAMPLER, studies.study_options)
def sbc(
    context: typer.Context,
    out: options.Out,
    replicates: studies.Replicates = 200,
    level: studies.Level = 0.05,
    complete: Complete = False,
) -> None:
    """Check that the fit is right, on outbreaks simulated from the priors.

    Outbreaks are fitted as of a cut-off, unless --complete. Repeat a command to resume it.

    Example: epinfer linelist sbc --priors andes --out calibration
    """
    model = shared.read_model(context)
    studies.run_study(context, model, level=level, complete=complete, **_given(context))


@options.takes(_DESIGN, shared.list_options, shared.model_options, _SAMPLER, studies.study_options)
def recover(
    context: typer.Context,
    truth: studies.Truth,
    out: options.Out,
    file: Annotated[Path | None, Argument(help="A list whose windows and links are kept.")] = None,
    replicates: studies.Replicates = 100,
) -> None:
    """Simulate at known values and refit, to see how well a list reveals them.

    With FILE, its offspring counts are redrawn. Without, whole outbreaks are simulated.

    Example: epinfer linelist recover --priors andes --truth log_R_init=0.4 --out recovery
    """
    settings, params = _given(context), context.params
    if file is None:
        for name in shared.list_options.keys() - {"complete"}:
            if params[name]:
                hint = " For the cut-off of simulated outbreaks, use --days." * (name == "as_of")
                raise InputError(f"--{name.replace('_', '-')} needs a FILE.{hint}")
        settings["complete"] = params["complete"]
    inputs = shared.read_model(context), None if file is None else shared.read_cases(context)
    studies.run_study(context, *inputs, **settings)


def _given(context: typer.Context) -> dict[str, Any]:
    given = options.chosen(context, _DESIGN, _SAMPLER.keys() - {"threads"})
    return {name: x for name, x in given.items() if x is not False}
