"""What every computation needs from its surroundings: cores, a device and a seed."""

import secrets
from concurrent.futures import Executor
from numbers import Integral
from typing import Any

from epinfer.errors import InputError, suggest
from epinfer.system.cluster import as_executor

DEVICES = ("cpu", "gpu")
Device = str | Executor
"""Where filters and simulations run: one of `DEVICES`, or an executor's workers."""


def thread_count(threads: int | None) -> int:
    """Return the number asked for, or else every core that this process and its quota allow."""
    if threads is not None:
        return whole_number("threads", threads)
    from loky import cpu_count

    return cpu_count()


def placed(device: str, executor: Any) -> Device:
    """Merge the `device` and `executor` arguments into the one value that is passed down."""
    if executor is not None and on_gpu(device):
        raise InputError("Choose the GPU or a cluster, not both.")
    return as_executor(executor) or device


def device_name(device: Device) -> str:
    """Return what a result records, and where JAX runs: a cluster's workers use their CPUs."""
    return "gpu" if on_gpu(device) else "cpu"


def on_gpu(device: Device) -> bool:
    """Test whether a device is the GPU, and refuse a name that is no device."""
    if hasattr(device, "submit"):
        return False
    if device not in DEVICES:
        raise InputError(f"{device!r} is not a device. {suggest(str(device), DEVICES)}")
    return device == "gpu"


def choose_seed(seed: int | None) -> int:
    """Return the seed given, or a fresh one for the result to record."""
    return secrets.randbits(32) if seed is None else whole_number("seed", seed, least=0)


def whole_number(name: str, value: int, least: int = 1, most: int | None = None) -> int:
    """Check a setting that counts something."""
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and value > most:
        raise InputError(f"{name} is limited to {most:,}, and {value:,} was asked for.")
    return int(value)
