"""Numba settings, and the on-disk cache of compiled code."""

import hashlib
import importlib.util
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.extending import register_jitable

from epinfer.model.dynamics import DEAD, LOST
from epinfer.runtime import cache_folder

# NumPy's error model drops the test for division by zero, and without reference counts a loop
# holds nothing but arithmetic.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

inline = register_jitable(forceinline=True, fastmath={"contract"}, **OPTIONS)
"""Marks a function that is compiled into those that call it."""

routine = register_jitable(fastmath={"contract"}, **OPTIONS)
"""Marks a function that compiled code may call."""

_lock = threading.Lock()


@cache
def folder() -> Path:
    """The cache folder for this engine.

    Numba notices a change to a function's own file but not to the files it calls into, so the
    folder is named after all of them, and the constants that they take from elsewhere.
    """
    digest = hashlib.sha256(repr((numba.__version__, DEAD, LOST)).encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return cache_folder(f"kernels-{digest.hexdigest()[:16]}")


def compile_cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Apply a caching Numba decorator so that it stores into our folder, not the package's."""
    with _lock:
        numba.config.reload_config()
        before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder())  # type: ignore[attr-defined]
        try:
            return decorator(function)
        finally:
            numba.config.CACHE_DIR = before  # type: ignore[attr-defined]


@cache
def entry_point(function: Callable[..., Any]) -> Any:
    """A routine made callable from Python. It releases the GIL, so threads run it in parallel."""
    return compile_cached(numba.njit(cache=True, nogil=True, **OPTIONS), function)


def c_function(function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """A function compiled on its own, which other compiled code calls by address."""
    return compile_cached(numba.cfunc(signature, cache=True, **OPTIONS, **options), function)


def import_source(source: str) -> ModuleType:
    """Import generated source from a file, since Numba caches only functions that have one."""
    name = "epinfer_kernel_" + hashlib.sha256(source.encode()).hexdigest()[:24]
    path = folder() / f"{name}.py"
    if not path.exists() or path.read_text() != source:
        with tempfile.NamedTemporaryFile("w", dir=folder(), delete=False) as draft:
            draft.write(source)
        Path(draft.name).replace(path)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
