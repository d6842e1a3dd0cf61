"""The software that made a result."""

import platform
from functools import cache
from importlib import metadata

_LIBRARIES = ("epinfer", "numpy", "scipy", "pandas", "numba", "jax", "nutpie", "arviz-stats")


@cache
def installed_versions() -> dict[str, str]:
    """Return the version of Python, and of each library that can change a number."""
    installed = {name: d.version for name in _LIBRARIES for d in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}
