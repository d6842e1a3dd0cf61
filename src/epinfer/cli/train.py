"""`epinfer train`."""

from typing import Annotated, Any

import typer
from typer import Option

from epinfer.cli import console, counts, options

NEURAL = "Neural network"


def _neural(text: str, **more: Any) -> Any:
    return Option(help=text, rich_help_panel=NEURAL, **more)


Simulations = Annotated[int | None, _neural("Simulations. Default: 200,000; fewer if long.")]
Estimator = Annotated[str | None, _neural("Kind of network. Default: mdn.", metavar="mdn|flow")]
Members = Annotated[int | None, _neural("Networks in the ensemble. Default: 2 to 8.")]
Effort = Annotated[float | None, _neural("Multiplies the training steps. Default: 1.")]


@options.takes(counts.table_options)
def train(
    context: typer.Context,
    model: counts.ModelFile,
    data: counts.DataFile,
    out: options.Out,
    overwrite: options.Overwrite = False,
    settings: options.Set = None,
    simulations: Simulations = None,
    estimator: Estimator = None,
    members: Members = None,
    effort: Effort = None,
    missing: Annotated[
        float | None, _neural("Allow for up to this share of empty cells.", metavar="SHARE")
    ] = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
) -> None:
    """Train a network for all data sets with DATA's times and empty cells.

    Example: epinfer train sir.toml reports.csv --out network
    """
    from epinfer.inference import neural
    from epinfer.inference.neural.saving import ARRAYS
    from epinfer.results import check_destination

    check_destination(out, overwrite, [ARRAYS], "network")
    chosen = options.given(
        simulations=simulations,
        estimator=estimator,
        members=members,
        effort=effort,
        missing=missing,
    )
    network = neural.train(
        *counts.read_inputs(context), seed=seed, threads=threads, device=device, **chosen
    )
    network.save(out, overwrite)
    print(network)
    for warning in network.warnings:
        console.note(f"Note: {warning}")
    console.note(f"The network is in {out}. Use it with: epinfer fit ... --network {out}")
