"""JAX's on-disk compile cache, for epinfer's own functions only."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from epinfer.runtime import cache_folder

_LOCK = threading.RLock()


@contextmanager
def compile_cache() -> Iterator[None]:
    """Keep what is compiled in the block. A cache that the user has set up is used as it is."""
    with _LOCK:
        if jax.config.values["jax_compilation_cache_dir"]:
            yield
            return
        ours = {
            "jax_compilation_cache_dir": str(cache_folder("jax")),
            "jax_persistent_cache_min_compile_time_secs": 0.1,
        }
        theirs = {name: jax.config.values[name] for name in ours}
        _apply(ours)
        try:
            yield
        finally:
            _apply(theirs)


def _apply(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    reset_cache()  # JAX reads these settings once, when it opens the cache.
