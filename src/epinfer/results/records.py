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
    """Yield a file's content, for a block that makes sense of it or else fails with `damaged`.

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
    """Read a folder's `run.json`, which must have the format `kind`, up to version `newest`."""
    file = Path(path).expanduser() / RECORD
    with reading(file, f"{file} is damaged") as content:
        record = json.loads(content)
    check_format(record, file, kind, newest)
    return record


def check_format(record: Any, file: Path, kind: str, newest: int) -> None:
    """Refuse a saved record of another kind, or from a later release."""
    if not _is_ours(record):
        raise InputError(f"{file} was not written by epinfer.")
    if record["format"] != kind:
        found, wanted = (name.removeprefix("epinfer-") for name in (record["format"], kind))
        if found == "groups":
            raise InputError(f"{file.parent} holds a fit for each group. Name one group's folder.")
        raise InputError(f"{file} describes a saved {found}, where a {wanted} is needed.")
    version = record.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{file} is damaged: it has no format version.")
    if version > newest:
        raise InputError(
            f"{file} has format version {version}, and this epinfer reads up to {newest}. "
            "Upgrade epinfer to open it."
        )


def _is_ours(record: object) -> bool:
    return isinstance(record, Mapping) and str(record.get("format")).startswith("epinfer-")


def earlier_record(folder: Path) -> dict[str, Any]:
    """Return the record of the results in a folder, which is empty if it holds none of ours."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return record if _is_ours(record) and isinstance(record.get("files"), list) else {}


def earlier_files(folder: Path) -> list[str]:
    """List the files in a folder that its record names, the record first."""
    if not (record := earlier_record(folder)):
        return []
    listed = set(map(str, record["files"])) - {RECORD}
    return [RECORD, *(f.name for f in folder.iterdir() if f.name in listed and f.is_file())]


def kind_in(folder: Path) -> str | None:
    """Return the kind of result in a folder, such as "fit". Only its own kind may replace it."""
    if not (record := earlier_record(folder)):
        return None
    kind = str(record.get("kind", record["format"])).removeprefix("epinfer-")
    if kind == "linelist-forecast":  # Version 1 has no `kind`. Only a replay records its model.
        return "replay" if "model" in record.get("settings", ()) else "forecast"
    return "fit" if kind == "groups" else kind


def group_folders(folder: Path) -> list[Path]:
    """List the folders of the groups' own fits, if a folder holds a fit by groups."""
    listed = earlier_record(folder).get("folders")
    if not isinstance(listed, dict):
        return []
    names = set(map(str, listed.values()))
    return [x for x in folder.iterdir() if x.name in names and kind_in(x) == "fit"]
