"""Folders of results: written whole or not at all, and never over someone else's files.

Each holds a `run.json` that says what it is and lists the files that epinfer put there.
"""

import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from epinfer.errors import InputError
from epinfer.results.frozen import frozen_json
from epinfer.results.records import RECORD, earlier_files, group_folders, kind_in
from epinfer.results.rescue import copy_files, rescue, waiting_room
from epinfer.system.inputs import in_command, spare_inputs

FIT_FILES = ("draws.csv", "summary.csv", "fit.nc", "rt.csv", "predictions.csv")


class WriteError(InputError):
    """A failure of the system to write results, as opposed to a refusal by epinfer."""


def check_destination(
    path: str | os.PathLike,
    overwrite: bool = False,
    names: Iterable[str] = FIT_FILES,
    kind: str = "fit",
) -> None:
    """Raise the error that saving a `kind` of result as the files `names` would. Write nothing."""
    folder = Path(path).expanduser()
    with explained(folder):
        if not (nearest := _nearest(folder)).is_dir():
            raise InputError(f"Cannot write results to {folder}: {nearest} is not a folder.")
        tempfile.TemporaryFile(dir=nearest).close()
        ours = earlier_files(folder)
    replaced = [folder, *group_folders(folder)] if kind == "fit" else [folder]
    spare_inputs(folder, (place / name for place in replaced for name in earlier_files(place)))
    if (found := kind_in(folder)) not in (None, kind):
        raise InputError(
            f"{folder} holds another kind of result ({found}, not {kind}), which is never "
            "overwritten. Choose another folder."
        )
    for name in (RECORD, *names):
        if name not in ours and os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name} is in the way, and epinfer has no record of writing it. "
                "Move it, or choose another folder."
            )
    if ours and not overwrite:
        raise InputError(
            f"{folder} holds earlier results. Choose another folder, or replace them with "
            "--overwrite."
        )


@contextmanager
def results_folder(
    path: str | os.PathLike, record: Mapping[str, Any], overwrite: bool = False
) -> Iterator[Path]:
    """Give a scratch folder whose files move to `path` if the block ends without an error.

    `record` becomes `run.json`. It needs a `format` that starts with "epinfer-" and a
    `format_version`. Results that cannot be put in place are kept where the error says.
    """
    folder, kept = Path(path).expanduser(), None
    with explained(folder):
        made = waiting_room(_nearest(folder))
    try:
        with explained(folder):
            yield made
            names = sorted(file.name for file in made.iterdir())
            # Strict JSON has no NaN or infinity, so they become null.
            loose = json.dumps(frozen_json({**record, "files": names}))
            text = json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2)
            (made / RECORD).write_text(text + "\n", encoding="utf-8")
        try:
            _put_in_place(made, folder, overwrite)
        except InputError as error:
            if not (isinstance(error, WriteError) or in_command()):
                raise  # The caller still has the result, and can choose again.
            kept = rescue(made, _nearest(folder))
            raise WriteError(f"{error} The results are kept in {kept}.") from error
    finally:
        if kept != made:
            shutil.rmtree(made, ignore_errors=True)


def _nearest(folder: Path) -> Path:
    """Return the folder, or the nearest thing above it that exists."""
    return next((p for p in (folder, *folder.absolute().parents) if os.path.lexists(p)), folder)


def _put_in_place(made: Path, folder: Path, overwrite: bool) -> None:
    _check_move(made, folder, overwrite)
    with explained(folder), _scratch(folder if folder.is_dir() else folder.parent) as scratch:
        copy_files(made, scratch)
        if not folder.exists():
            scratch.rename(folder)
            return
        with ExitStack() as moves:  # The groups of an earlier fit go with its summary.
            for place in (*group_folders(folder), folder):
                new = scratch / place.relative_to(folder)
                moves.enter_context(swapped(new, place, overwrite))


def _check_move(new: Path, folder: Path, overwrite: bool) -> None:
    check_destination(folder, overwrite, earlier_files(new), kind_in(new) or "fit")


@contextmanager
def swapped(new: Path, folder: Path, overwrite: bool) -> Iterator[None]:
    """Move the results in `new` into a folder that may be in use and hold other things.

    Earlier results are set aside until the block ends, and go back after a failure. The record
    leaves first and arrives last, so it never describes a mixture.
    """
    _check_move(new, folder, overwrite)
    aside = _hidden_folder(folder, "earlier")
    moves = [(folder / name, aside / name) for name in earlier_files(folder)]
    moves += [(new / name, folder / name) for name in reversed(earlier_files(new))]
    try:
        for source, target in moves:
            source.rename(target)
        yield
    except BaseException:
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.rename(source)
        aside.rmdir()
        raise
    shutil.rmtree(aside, ignore_errors=True)  # A network drive keeps a file that is open.
    with suppress(OSError):
        folder.rmdir()  # Only if nothing came in its place, and it holds nothing else.


def _hidden_folder(parent: Path, purpose: str) -> Path:
    # Not mkdtemp: its folders are private, and this one may become the result.
    folder = parent / f".epinfer-{purpose}-{secrets.token_hex(6)}"
    folder.mkdir(parents=True)
    return folder


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    folder = _hidden_folder(parent, "writing")
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn the system's errors into one that names the folder, and any file of it to blame."""
    try:
        yield
    except OSError as error:
        cause = f"Cannot write results to {folder}: {error.strerror or error}."
        if isinstance(error, PermissionError) and Path(str(error.filename)).is_file():
            cause += f" Is {error.filename} open in another program?"
        raise WriteError(cause) from error
