"""Options that several commands share."""

import functools
import inspect
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from epinfer.errors import InputError

Out = Annotated[Path, Option(help="Folder for the results.", show_default=False)]
OutFile = Annotated[Path, Option("--out", help="CSV file to write.", show_default=False)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
NoReport = Annotated[bool, Option("--no-report", help="Do not draw report.html.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int | None, Option(help="Seed, for a repeatable result.", min=0)]
Threads = Annotated[int | None, Option(help="Cores to use. Default: all.", min=1)]
Device = Annotated[str, Option(metavar="cpu|gpu", help="Where to compute.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Give a parameter a value or a prior. Repeatable."),
]
Text, Texts, Count, Number = str | None, list[str] | None, int | None, float | None


def option(panel: str, kind: Any, metavar: str | None, text: str, *flag: str) -> Any:
    """Declare an option for `takes`, under a heading of the help."""
    return Annotated[kind, Option(*flag, metavar=metavar, help=text, rich_help_panel=panel)]


reading = functools.partial(option, "Reading tables")
Where = reading(Texts, "COLUMN=VALUE", "Keep only these rows.")
Sheet = reading(Text, "NAME", "Sheet of a workbook.")
spelling_options = {
    "na": reading(Texts, "WORD", "Another word for a missing cell."),
    "date_order": reading(Text, "dmy|mdy", "How to read 01/02/2024."),
    "decimal": reading(Text, ".|,", "The decimal mark."),
    "encoding": reading(Text, "NAME", "Text encoding, such as cp1252."),
    "weeks": reading(Text, "iso|mmwr", "How weeks are numbered."),
    "timezone": reading(Text, "ZONE", "The local zone, for times in UTC."),
}
"""How every table of a command is written. `read_table` takes them under these names."""


def takes(*groups: dict[str, Any]) -> Callable[[Callable], Callable]:
    """Give a command these groups of options, which it finds in `context.params`."""
    extra = {name: kind for group in groups for name, kind in group.items()}

    def decorate(command: Callable) -> Callable:
        own = inspect.signature(command, eval_str=True).parameters

        @functools.wraps(command)
        def run(**values: Any) -> None:
            command(**{name: values[name] for name in own})

        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                annotation=kind,
                default=False if kind.__origin__ is bool else None,
            )
            for name, kind in extra.items()
            if name not in own
        ]
        run.__dict__["__signature__"] = signature = inspect.Signature([*own.values(), *added])
        run.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
        return run

    return decorate


def pairs(option: str, items: list[str] | None) -> dict[str, str]:
    """Split the NAME=VALUE items of a repeated option."""
    found: dict[str, str] = {}
    for item in items or []:
        by_level = re.fullmatch(r"(\s*\w+\[.*?\])\s*(=)(.*)", item)  # A level may be ">=65".
        name, equals, value = map(str.strip, by_level.groups() if by_level else item.partition("="))
        if not (name and equals and value):
            raise InputError(f"{option} takes NAME=VALUE, not '{item}'.")
        if name in found:
            raise InputError(f"{option} gives {name} twice.")
        found[name] = value
    return found


def wanted_rows(context: Context) -> dict[str, list[str]]:
    """Group --where by column. A column that is named again takes any of its values."""
    found: dict[str, list[str]] = {}
    for item in context.params["where"] or []:
        ((column, value),) = pairs("--where", [item]).items()
        found.setdefault(column, []).append(value)
    return found


def cluster(address: str | None) -> Any:
    """Connect to the cluster that --scheduler names, if it names one."""
    from epinfer.system.cluster import connect

    return connect(address) if address else None


def chosen(context: Context, *groups: Iterable[str]) -> dict[str, Any]:
    """Collect those of some options that have values, so the library's defaults serve the rest."""
    values = {name: context.params[name] for group in groups for name in group}
    return {name: value for name, value in values.items() if value is not None}
