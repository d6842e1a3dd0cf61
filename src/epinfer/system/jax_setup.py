"""JAX's on-disk compile cache, for epinfer's own functions only."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache
from llvmlite import binding

from epinfer.errors import InputError
from epinfer.system.cache import cache_folder, keep, recall

_LOCK = threading.RLock()


def jax_device(device: str) -> Any:
    """Return JAX's first device of a kind, or say why it has none."""
    try:
        return jax.devices(device)[0]
    except RuntimeError as error:
        advice = "epinfer's extra 'gpu' brings its CUDA plugin. " if device == "gpu" else ""
        raise InputError(
            f"JAX cannot use the device '{device}'. {advice}If JAX_PLATFORMS is set, it must "
            f"allow that device. JAX says: {error}"
        ) from None


@contextmanager
def compile_cache(device: str = "cpu") -> Iterator[None]:
    """Keep what is compiled in the block. A cache that the user has set up is used as it is.

    Left to itself, JAX would take any GPU that it finds, and multiply there with fewer digits.
    """
    with (
        _LOCK,
        jax.default_device(jax_device(device)),
        jax.default_matmul_precision("highest" if device == "gpu" else None),
    ):
        if jax.config.values["jax_compilation_cache_dir"] or not (folder := cache_folder("jax")):
            yield
            return
        ours = {
            "jax_compilation_cache_dir": str(folder),
            "jax_persistent_cache_min_compile_time_secs": 0.1,
        }
        theirs = {name: jax.config.values[name] for name in ours}
        _apply(ours)
        compilation_cache._cache = _JaxCache(folder)  # type: ignore[assignment]
        try:
            yield
        finally:
            _apply(theirs)


def _apply(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()  # JAX reads these settings once, when it opens the cache.


class _JaxCache:
    """A store in place of JAX's own files, which it never replaces once damaged."""

    def __init__(self, folder: Path) -> None:
        self._path = folder  # JAX logs it.
        self.cpu = binding.get_host_cpu_name()
        with suppress(RuntimeError):  # LLVM cannot list them on every platform.
            self.cpu += binding.get_host_cpu_features().flatten()

    def get(self, key: str) -> bytes | None:
        return recall("jax", f"{self.cpu} {key}")

    def put(self, key: str, value: bytes) -> None:
        keep("jax", f"{self.cpu} {key}", value)
