"""Reading what epinfer saved, beginning with the record that says what it is."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from epinfer.errors import InputError

RECORD = "run.json"


@contextmanager
def reading(file: Path, damaged: str, advice: str = "") -> Iterator[bytes]:
    """A file's content, for a block that makes sense of it or else fails with `damaged`.

    The file is read whole first, so that a fault of the system never passes for damage.
    """
    try:
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    try:
        yield content
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # Libraries report damage through many kinds of exception.
        raise InputError(f"{damaged} ({error}). {advice}".rstrip()) from error


def read_record(path: str | os.PathLike, kind: str, newest: int) -> dict[str, Any]:
    """A folder's `run.json`, which must describe the format `kind` up to version `newest`."""
    file = Path(path).expanduser() / RECORD
    with reading(file, f"{file} is damaged") as content:
        record = json.loads(content)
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
