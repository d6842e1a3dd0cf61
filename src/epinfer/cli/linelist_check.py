"""`epinfer linelist check`."""

import typer

from epinfer.cli import linelist_options as shared
from epinfer.cli import options


@options.takes(shared.list_options, shared.model_options)
def check(context: typer.Context, file: shared.File) -> None:
    """Say what a line list holds, and list every problem that would stop a fit.

    Nothing is fitted or written. The exit status is 2 if there is a problem.

    Example: epinfer linelist check cases.csv
    """
    from epinfer import linelist
    from epinfer.linelist.model.questions import refuse

    checked = linelist.check(file, shared.read_model(context), **shared.list_settings(context))
    for line in checked.preamble:
        print(line, flush=True)
    refuse(checked.problems)
    print("No problem was found.")
