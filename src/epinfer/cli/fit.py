"""`epinfer fit`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import epinfer as ei
from epinfer.cli import console, counts, options, train
from epinfer.cli.options import Count, Number, Texts
from epinfer.errors import InputError

CHECKPOINT = "checkpoint.npz"

_HOW = "How to fit. Default: nuts where gradients serve, and otherwise pmcmc."
_chains, _nuts = partial(options.option, "MCMC"), partial(options.option, "NUTS")
_pmcmc = partial(options.option, "Particle MCMC")
_SETTINGS = {
    "chains": _chains(Count, "N", "Chains. Default: 4; on a GPU, 64."),
    "particles": _pmcmc(Count, "N", "Particles. Default: tuned."),
    "draws": _chains(Count, "N", "Draws a chain. Default: until converged."),
    "target_ess": _chains(Number, "N", "Least effective size. Default: 1000; npe-is, 2500."),
    "target_r_hat": _chains(Number, "R", "R-hat to get under. Default: 1.01."),
    "max_seconds": _chains(Number, "S", "Time budget. Default: 1800."),
    "population": _pmcmc(Count, "N", "Points that warm-up moves."),
    "warmup": _nuts(Count, "N", "Draws that tune each chain. Default: 100."),
    "target_accept": _nuts(Number, "P", "Acceptance to aim at. Default: 0.8, and more if needed."),
    **train.training_options,
    "network": train.neural(Path | None, "DIR", "Reuse this trained network."),
}
_OTHERS = {
    "start": _pmcmc(Texts, "NAME=VALUE", "Warm up from here, not the prior."),
    "proposal": _pmcmc(Texts, "NAME=SD", "A random walk, in unconstrained units."),
    "no_verify": train.neural(bool, None, "Do not check npe against the filter.", "--no-verify"),
}


@options.takes(_SETTINGS, _OTHERS, counts.model_options, counts.table_options)
def fit(
    context: typer.Context,
    model: counts.ModelFile,
    data: counts.DataFile,
    out: options.Out,
    overwrite: options.Overwrite = False,
    no_report: options.NoReport = False,
    no_states: Annotated[bool, Option("--no-states", help="Do not draw hidden states.")] = False,
    method: Annotated[str | None, Option(metavar=counts.METHODS, help=_HOW)] = None,
    settings: options.Set = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Fit each group in a column.")] = None,
    values: Annotated[Path | None, Option(help="Table of each group's own parameters.")] = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    scheduler: options.Scheduler = None,
) -> None:
    """Fit a model to counts. Ctrl-C keeps the draws so far, and killed particle MCMC resumes.

    Example: epinfer fit sir.toml reports.csv --out results
    """
    from epinfer.distributions.packing import in_brief
    from epinfer.results import check_destination
    from epinfer.results.fit import destination

    check_destination(out, overwrite)
    chosen = options.chosen(context, _SETTINGS, ("method", "seed", "threads", "device"))
    for name, items in options.chosen(context, ("start", "proposal")).items():
        chosen |= {name: _numbers(f"--{name}", items)} if items else {}
    chosen |= {"verify": False} if context.params["no_verify"] else {}
    chosen |= {"states": not no_states, "executor": options.cluster(scheduler)}
    if by is not None:
        saving = {"out": out, "overwrite": overwrite, "report": not no_report}
        _fit_groups(context, by, chosen | saving | {"values": values})
        return
    if values is not None:
        raise InputError("--values gives each group's parameters, so it needs --by COLUMN.")
    checkpoint = out.expanduser() / CHECKPOINT
    resuming = method in (None, "pmcmc") and checkpoint.exists()
    read_model, read_data = counts.read_inputs(context, resuming)
    resumable = (method or _default(read_model, chosen)) == "pmcmc"
    if read_model.fitted:
        names = ", ".join(in_brief(read_model.fitted))
        console.note(f"Fitting {names} to {len(read_data.table):,} rows")
    result = _resumed(read_model, read_data, chosen, checkpoint, overwrite) if resuming else None
    if result is None:
        saved: dict[str, Any] = {"checkpoint": checkpoint} if resumable else {}
        result = ei.fit(read_model, read_data, **chosen, **saved)
    if "pareto_k" in (found := result.diagnostics) and found["route"] != "pmcmc":
        console.note(
            f"Importance weights: effective sample size {found['importance_ess']:,.0f} of "
            f"{found['proposals']:,}, Pareto k {found['pareto_k']:.2f}"
            + ("" if result.log_evidence is None else f", log evidence {result.log_evidence:.2f}")
        )
    folder = destination(result, out) if overwrite else out
    result.save(folder, overwrite, not no_report)
    if long := sorted({*result.undated} - {*result.brief["parameter"]}):
        console.note(f"Only summary.csv lists {', '.join(in_brief(long))}.")
    console.conclude(folder, result, result.brief)
    if resumable or resuming:  # A failed fit has exited, and keeps it to go on from.
        from epinfer.inference.pmcmc.checkpoint import discard

        discard(checkpoint)


def _default(model: Any, chosen: dict[str, Any]) -> str:
    from epinfer.inference.hamiltonian.method import default_method

    settings = {x: chosen[x] for x in (*_SETTINGS, "start", "proposal", "verify") if x in chosen}
    return default_method(model, settings, chosen["executor"] or chosen["device"])[0]


def _resumed(model: Any, data: Any, chosen: dict, checkpoint: Path, overwrite: bool) -> Any:
    """Go on from a checkpoint. There is no result if it is another run's, and may be replaced."""
    from epinfer.inference.pmcmc.checkpoint import CheckpointMismatchError, discard

    try:
        return ei.fit(model, data, checkpoint=checkpoint, **chosen)
    except CheckpointMismatchError:
        if not overwrite:
            raise
    discard(checkpoint)
    return None


def _fit_groups(context: typer.Context, by: str, chosen: dict[str, Any]) -> None:
    from epinfer.tables import read_table

    model = counts.read_model(context)
    reading = counts.reading_options(context, model)
    if chosen["values"] is not None:
        spelling = options.chosen(context, options.spelling_options)
        chosen = chosen | {"values": read_table(chosen["values"], **spelling)}
    groups = ei.read_count_groups(context.params["data"], by, **reading)
    counts.describe_groups(model, groups)
    fits = ei.fit_groups(model, groups, **chosen)
    console.conclude(chosen["out"], fits, fits.summary())


def _numbers(option: str, items: list[str]) -> dict[str, float]:
    texts = options.pairs(option, items)
    try:
        return {name: float(text) for name, text in texts.items()}
    except ValueError as error:
        raise InputError(f"{option} takes NAME=NUMBER: {error}.") from None
