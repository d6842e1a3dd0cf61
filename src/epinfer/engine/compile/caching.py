"""Numba's caches, made to store into epinfer's.

Numba's own files have no checksum, so it runs damaged code. They are also numbered through a
shared index, so two kinds of CPU that start together can each be given the other's.
"""

import hashlib
import linecache
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.serialize import dumps

from epinfer.model.lower.status import DEAD, LOST
from epinfer.system.cache import keep, recall


@cache
def edition() -> str:
    """Return a name for this engine and its compiler.

    A function's machine code includes all that it calls, so the name covers every file of the
    engine, and the constants that they take from elsewhere.
    """
    tools = numba.__version__, llvmlite.__version__, sys.implementation.cache_tag
    digest = hashlib.sha256(repr((tools, DEAD, LOST)).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return f"kernels-{digest.hexdigest()[:16]}"


def cache_for(kind: Any, function: Callable[..., Any], *more: Any, compiler: str = "") -> Any:
    """Return a cache of Numba's class `kind`, which still makes the keys and serialises the code.

    `more` goes to that class, and `compiler` is the version of any compiler besides Numba.
    """
    located = type("Located", (kind._impl_class,), {"_locator_classes": [_Locator]})
    made = type(kind.__name__, (kind,), {"_impl_class": located})(function, *more)
    source = "".join(linecache.getlines(function.__code__.co_filename))
    made._cache_file = _CacheFile(
        f"{compiler} {function.__module__} {function.__qualname__} {source}"
    )
    return made


class _CacheFile:
    """A stand-in for Numba's index and data files. Its keys hold the signature and the CPU."""

    def __init__(self, function: str) -> None:
        self.function = function

    def load(self, key: tuple) -> Any:
        content = recall(edition(), f"{self.function} {key!r}")
        return None if content is None else pickle.loads(content)

    def save(self, key: tuple, data: Any) -> None:
        keep(edition(), f"{self.function} {key!r}", dumps(data))


class _Locator:
    """A stand-in for Numba's locators, which need a source file and a folder to write in."""

    def __init__(self, file: str) -> None:
        self._py_file = file

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(file)

    def _nothing(self) -> str:
        return ""

    ensure_cache_path = get_cache_path = get_source_stamp = get_disambiguator = _nothing
