"""Compiled code on disk. An entry that is absent, damaged or not the user's own is a miss.

Each entry is one file, named after its key and opening with a checksum of its key and content.
So there is no index for two processes to disagree about, and a miss is mended by compiling again.
"""

import hashlib
import logging
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

_SEAL_BYTES = hashlib.sha256().digest_size


def recall(purpose: str, key: str) -> bytes | None:
    """Return what `keep` last stored under a key, if it is still whole."""
    if (folder := cache_folder(purpose)) is None:
        return None
    try:
        with (folder / _name(key)).open("rb") as stream:
            # Of the open file, as someone with a folder above it could swap the path.
            if not _private(os.fstat(stream.fileno())):
                return None
            seal, content = stream.read(_SEAL_BYTES), stream.read()
    except OSError:
        return None
    return content if seal == _seal(key, content) else None


def keep(purpose: str, key: str, content: bytes) -> None:
    """Store an entry if that can be done. A failure costs only the next run's compiling."""
    if (folder := cache_folder(purpose)) is None:
        return
    with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch) / "draft"
        draft.touch(0o600)
        draft.write_bytes(_seal(key, content) + content)
        draft.replace(folder / _name(key))


def cache_folder(purpose: str) -> Path | None:
    """Return the first folder that the user, and no one else, can write to.

    It is safe to delete.
    """
    for root in _roots():
        try:
            return _prepared(_prepared(root) / purpose)
        except OSError as error:
            _pass_over(error.filename or root, error.strerror)
    return None


def _roots() -> Iterator[Path]:
    if chosen := os.environ.get("EPINFER_CACHE"):
        yield Path(chosen)
    usual = platformdirs.user_cache_path("epinfer")
    with suppress(OSError):
        # A umask of 002 leaves a folder open to the group, and this one is epinfer's to close.
        if stat.S_IMODE(usual.stat().st_mode) == 0o775:
            usual.chmod(0o700)
    yield usual
    with suppress(FileNotFoundError):  # No temporary folder is usable.
        user = os.getuid() if os.name == "posix" else "cache"
        yield Path(tempfile.gettempdir()) / f"epinfer-{user}"


def _prepared(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not _private(folder.stat()):
        raise PermissionError(None, "Other users can write to it", str(folder))
    if not os.access(folder, os.W_OK):
        raise PermissionError(None, "It is read-only", str(folder))
    return folder


def _private(found: os.stat_result) -> bool:
    """Test whether only this user can write. Windows keeps access in lists, which are not read."""
    shared = found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return os.name != "posix" or (found.st_uid == os.getuid() and not shared)


@cache
def _pass_over(folder: str | Path, cause: str) -> None:
    """Say once why a folder is not used."""
    logging.getLogger("epinfer").warning(
        "Note: compiled code is not kept in %s. %s. EPINFER_CACHE can name a folder of your own.",
        folder,
        cause,
    )


def _name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
