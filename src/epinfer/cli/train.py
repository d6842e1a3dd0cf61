"""`epinfer train`."""

from functools import partial

import typer

import epinfer as ei
from epinfer.cli import console, counts, options
from epinfer.cli.options import Count, Number, Text

neural = partial(options.option, "Neural network")
training_options = {
    "simulations": neural(Count, "N", "Simulations. Default: 200,000; fewer if long."),
    "estimator": neural(Text, "mdn|flow", "Kind of network. Default: mdn."),
    "members": neural(Count, "N", "Networks in the ensemble. Default: 2 to 8."),
    "effort": neural(Number, "FACTOR", "Multiplies the training steps. Default: 1."),
}
_GAPS = {"missing": neural(Number, "SHARE", "Allow for up to this share of empty cells.")}


@options.takes(training_options, _GAPS, counts.model_options, counts.table_options)
def train(
    context: typer.Context,
    model: counts.ModelFile,
    data: counts.DataFile,
    out: options.Out,
    overwrite: options.Overwrite = False,
    settings: options.Set = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
) -> None:
    """Train a network for all data sets with DATA's times and empty cells.

    Example: epinfer train sir.toml reports.csv --out network
    """
    from epinfer.inference.neural.saving import ARRAYS
    from epinfer.results import check_destination

    check_destination(out, overwrite, [ARRAYS], "network")
    chosen = options.chosen(context, training_options, _GAPS, ("seed", "threads", "device"))
    network = ei.train(*counts.read_inputs(context), **chosen)
    network.save(out, overwrite)
    print(network)
    for warning in network.warnings:
        console.note(f"Note: {warning}")
    console.note(f"The network is in {out}. Use it with: epinfer fit ... --network {out}")
