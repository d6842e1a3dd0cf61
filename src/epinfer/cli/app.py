"""The `epinfer` command."""

import atexit
import gc
import io
import sys
from collections.abc import Callable

import typer

from epinfer.cli import linelist, linelist_studies
from epinfer.cli.check import check
from epinfer.cli.compare import compare
from epinfer.cli.console import note
from epinfer.cli.demo import demo
from epinfer.cli.fit import fit
from epinfer.cli.forecast import forecast, states
from epinfer.cli.guarding import guarded
from epinfer.cli.loglik import loglik
from epinfer.cli.new import new
from epinfer.cli.rt import rt
from epinfer.cli.simulate import simulate
from epinfer.cli.studies import recover, sbc
from epinfer.cli.train import train
from epinfer.errors import InputError, naming_options

BAD_INPUT = 2

app = typer.Typer(
    help="Bayesian inference for outbreaks, from case counts or a line list.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
lists = typer.Typer(
    help="Incubation, transmission timing, R(t) and superspreading from a table of cases.",
    no_args_is_help=True,
)
app.add_typer(lists, name="linelist")


def _add(group: typer.Typer, *commands: Callable[..., None]) -> None:
    for command in commands:
        group.command()(guarded(command))


_add(app, demo, rt, new, check, simulate, loglik, fit, states, forecast)
_add(app, train, sbc, recover, compare)
_add(lists, linelist.fit, linelist.forecast, linelist.replay, linelist.simulate, linelist.check)
_add(lists, linelist_studies.sbc, linelist_studies.recover)


def main() -> None:
    """Run a command, turning the user's mistakes into a message and exit status 2."""
    # Imports and compiling make many objects that live to the end. Searching them for garbage,
    # again and again and then at exit, would take a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        # Windows encodes redirected output in a code page that lacks most of the world's letters.
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with naming_options():
            app(prog_name="epinfer")
    except (InputError, OSError) as error:
        note(f"Error: {getattr(error, 'text', error)}")
        sys.exit(BAD_INPUT)
