"""The bytes of a file or of standard input, unpacked and within the limit of size."""

import gzip
import io
import sys
import zlib
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from epinfer.errors import InputError
from epinfer.system.inputs import STANDARD_INPUT
from epinfer.tables import files

_GZIP_SIGNATURE = b"\x1f\x8b"


def source_name(path: Path) -> str:
    """Return what messages call a source."""
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_bytes(path: Path) -> bytes:
    """Read a file, or standard input for `-`, and unpack it if it is gzipped."""
    name = source_name(path)
    try:
        if path == STANDARD_INPUT:
            data = _piped(sys.stdin.buffer)
        else:
            with path.expanduser().open("rb") as stream:
                data = stream.read(files.MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    if data.startswith(_GZIP_SIGNATURE) and len(data) <= files.MAX_BYTES:
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(files.MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name} is a damaged gzip file: {error}.") from error
    if len(data) > files.MAX_BYTES:
        raise InputError(f"{name} holds over {files.MAX_BYTES // 10**6} MB, which is the limit.")
    return data


@lru_cache(maxsize=1)
def _piped(stream: BinaryIO) -> bytes:
    """Return a pipe can be read only once, and some commands go back to their table."""
    return stream.read(files.MAX_BYTES + 1)
