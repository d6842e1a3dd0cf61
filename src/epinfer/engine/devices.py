"""The one place where `device` chooses between the engine's two forms."""

from typing import TYPE_CHECKING

from epinfer.counts import Problem
from epinfer.engine.filters import RESAMPLE_BELOW, Filters
from epinfer.engine.simulator import Simulations
from epinfer.errors import InputError, suggest

if TYPE_CHECKING:
    from epinfer.engine.gpu.simulator import GpuSimulations

DEVICES = ("cpu", "gpu")


def on_gpu(device: str) -> bool:
    if device not in DEVICES:
        raise InputError(f"{device!r} is not a device. {suggest(str(device), DEVICES)}")
    return device == "gpu"


def filters_on(
    device: str, problem: Problem, threads: int | None, resample_below: float = RESAMPLE_BELOW
) -> Filters:
    if not on_gpu(device):
        return Filters(problem, threads, resample_below)
    from epinfer.engine.gpu import filters, machine

    return filters.GpuFilters(machine.find_gpu(), problem, resample_below)


def simulations_on(
    device: str, problem: Problem, threads: int | None
) -> "Simulations | GpuSimulations":
    if not on_gpu(device):
        return Simulations(problem, threads)
    from epinfer.engine.gpu import machine, simulator

    return simulator.GpuSimulations(machine.find_gpu(), problem)
