"""`epinfer new`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from epinfer.cli.console import note
from epinfer.errors import InputError, suggest

STARTERS = {
    "sir": ("sir.toml", "sir_reports.csv"),
    "seir": ("seir.toml", "seir_counts.csv"),
    "ages": ("ages.toml", "ages_counts.csv", "ages_people.csv", "ages_contacts.csv"),
    "walk": ("walk.toml", "walk_counts.csv"),
    "rt": ("daily_cases.csv",),
    "linelist": ("linelist.toml", "linelist_simulated.csv"),
}
"""A model, its data, and then any tables that the model names."""


def new(
    kind: Annotated[str, Argument(metavar="|".join(STARTERS), help="What to start from.")],
    out: Annotated[Path, Option(help="A folder, or a name for the starter file alone.")] = Path(),
) -> None:
    """Write a commented starter file, and simulated data to try it on.

    Example: epinfer new seir
    """
    if kind not in STARTERS:
        raise InputError(f"There is no starter called '{kind}'. {suggest(kind, STARTERS)}")
    names = {out / name: name for name in STARTERS[kind]}
    if out.suffix in (".toml", ".csv"):
        own = [name for name in STARTERS[kind] if name.endswith(out.suffix)]
        names = {out: own[0]} if own else {}
    if not names:
        raise InputError(f"The starter '{kind}' has no {out.suffix} file. Give --out a folder.")
    if out.suffix == ".toml":
        names |= {out.parent / name: name for name in STARTERS[kind][2:]}
    contents = {
        path: (files("epinfer") / "examples" / name).read_bytes() for path, name in names.items()
    }
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} already exists. Move it, or choose another place with --out.")
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        note(f"Wrote {path}")
