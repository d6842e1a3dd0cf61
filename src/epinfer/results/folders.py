"""Folders of results: written whole or not at all, and never over someone else's files.

Each holds a `run.json` that says what it is and lists the files that epinfer put there.
"""

import json
import math
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from epinfer.errors import InputError
from epinfer.inputs import spare_inputs
from epinfer.results.frozen import frozen_json

RECORD = "run.json"
FIT_FILES = ("draws.csv", "summary.csv", "fit.nc", "rt.csv")


def check_destination(
    path: str | os.PathLike, overwrite: bool = False, names: Iterable[str] = FIT_FILES
) -> None:
    """Raise the error that writing the files `names` into a folder would, and write nothing."""
    folder = Path(path).expanduser()
    with _explained(folder):
        nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
        if not nearest.is_dir():
            raise InputError(f"Cannot write results to {folder}: {nearest} is not a folder.")
        tempfile.TemporaryFile(dir=nearest).close()
        ours = earlier_files(folder)
    spare_inputs(folder, (folder / name for name in ours))
    for name in (RECORD, *names):
        if name not in ours and os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name} is in the way, and epinfer has no record of writing it. "
                "Move it, or choose another folder."
            )
    if ours and not overwrite:
        raise InputError(
            f"{folder} holds earlier results. Choose another folder, or replace them with "
            "--overwrite (overwrite=True in Python)."
        )


@contextmanager
def results_folder(
    path: str | os.PathLike, record: Mapping[str, Any], overwrite: bool = False
) -> Iterator[Path]:
    """Give a scratch folder whose files move to `path` if the block ends without an error.

    `record` becomes `run.json`. It needs a `format` that starts with "epinfer-" and a
    `format_version`.
    """
    check_destination(path, overwrite, names=())
    folder = Path(path).expanduser()
    with _explained(folder), _scratch(folder if folder.is_dir() else folder.parent) as scratch:
        yield scratch
        names = sorted(file.name for file in scratch.iterdir())
        text = json.dumps(_finite(frozen_json({**record, "files": names})), indent=2)
        (scratch / RECORD).write_text(text + "\n", encoding="utf-8")
        for file in scratch.iterdir():
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        check_destination(folder, overwrite, names)
        if folder.exists():
            _swap(scratch, folder, names)
        else:
            scratch.rename(folder)


def read_record(path: str | os.PathLike, kind: str, newest: int) -> dict[str, Any]:
    """A folder's `run.json`, which must describe the format `kind` up to version `newest`."""
    file = Path(path).expanduser() / RECORD
    try:
        record = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is damaged: {error}.") from error
    check_format(record, file, kind, newest)
    return record


def check_format(record: object, file: Path, kind: str, newest: int) -> None:
    """Refuse a saved record of another kind, or from a later release."""
    if not isinstance(record, Mapping) or not _is_ours(record):
        raise InputError(f"{file} was not written by epinfer.")
    if record["format"] != kind:
        found, wanted = (name.removeprefix("epinfer-") for name in (record["format"], kind))
        raise InputError(f"{file} describes a saved {found}, where a {wanted} is needed.")
    version = record.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{file} is damaged: it has no format version.")
    if version > newest:
        raise InputError(
            f"{file} has format version {version}, and this epinfer reads up to {newest}. "
            "Upgrade epinfer to open it."
        )


def _is_ours(record: Mapping) -> bool:
    return str(record.get("format")).startswith("epinfer-")


def earlier_files(folder: Path) -> list[str]:
    """The files in a folder that its record lists, the record first."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        listed = set(record["files"]) - {RECORD} if _is_ours(record) else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        listed = None
    if listed is None:
        return []
    return [RECORD, *(f.name for f in folder.iterdir() if f.name in listed and f.is_file())]


def _swap(scratch: Path, folder: Path, names: list[str]) -> None:
    """Move files into a folder that exists, which may be in use and hold other things.

    Earlier results are set aside until every new file is in, and go back after a failure.
    """
    aside = _hidden_folder(folder, "earlier")
    moves = [(folder / name, aside / name) for name in earlier_files(folder)]
    moves += [(scratch / name, folder / name) for name in (*names, RECORD)]
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.rename(source)
        aside.rmdir()
        raise
    shutil.rmtree(aside)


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
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write results to {folder}: {error.strerror or error}.") from error


def _finite(value: Any) -> Any:
    """Strict JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
