"""Numba's settings, and compiling through the cache."""

import hashlib
import linecache
import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.extending import register_jitable

from epinfer.engine.compile.caching import cache_for

# NumPy's error model drops the test for division by zero, and without reference counts a loop
# holds nothing but arithmetic.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

_ENTRY = """

from epinfer.engine.compile.lowering import lowered

body = lowered({name}, {reordering})


def entry({arguments}):
    return body(({arguments}))
"""

inline = register_jitable(forceinline=True, fastmath={"contract"}, **OPTIONS)
"""A decorator for a function that is compiled into those that call it."""

routine = register_jitable(fastmath={"contract"}, **OPTIONS)
"""A decorator for a function that compiled code may call."""


@cache
def entry_point(function: Callable[..., Any]) -> Any:
    """Make a routine callable from Python. It releases the GIL, so threads run it in parallel."""
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = cache_for(FunctionCache, function)
    return dispatcher


def c_function(function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """Compile a function on its own, for other compiled code to call by address."""
    # Not numba.cfunc, which would compile before it could be given the cache.
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, OPTIONS | options)
    compiled._cache = cache_for(FunctionCache, function)
    compiled.compile()
    return compiled


@cache
def compile_source(source: str, signature: Any, reordering: bool = False) -> Any:
    """Compile generated source as a C function. `lowering` says what its last function may hold."""
    name = source.rpartition("\ndef ")[2].partition("(")[0]
    arguments = "".join(f"a{j}, " for j in range(len(signature.args)))
    entry = _ENTRY.format(name=name, reordering=reordering, arguments=arguments)
    return c_function(import_source(source + entry).entry, signature)


def import_source(source: str) -> ModuleType:
    """Import generated source as a module. It stays in memory, where nothing else can alter it."""
    name = "epinfer_kernel_" + hashlib.sha256(source.encode()).hexdigest()[:24]
    file = f"{name}.py"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    module = sys.modules[name] = ModuleType(name)
    exec(compile(source, file, "exec"), vars(module))
    return module
