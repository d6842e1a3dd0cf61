"""The one place where `device` chooses between the engine's forms."""

from epinfer.engine.backends.remote import RemoteFilters
from epinfer.engine.filter.bootstrap import RESAMPLE_BELOW, Filters
from epinfer.engine.simulator import Simulations
from epinfer.series import Problem
from epinfer.system.runtime import Device, on_gpu


def check_device(device: Device) -> None:
    """Refuse at once a device that is not there."""
    if on_gpu(device):
        from epinfer.engine.backends.gpu import machine

        machine.find_gpu()


def filters_on(
    device: Device, problem: Problem, threads: int | None, resample_below: float = RESAMPLE_BELOW
) -> Filters:
    if not isinstance(device, str):
        return RemoteFilters(device, problem, threads, resample_below)
    if not on_gpu(device):
        return Filters(problem, threads, resample_below)
    from epinfer.engine.backends.gpu import filters, machine

    return filters.GpuFilters(machine.find_gpu(), problem, resample_below)


def simulations_on(device: Device, problem: Problem, threads: int | None) -> Simulations:
    if not on_gpu(device):
        return Simulations(problem, threads)
    from epinfer.engine.backends.gpu import machine, simulator

    return simulator.GpuSimulations(machine.find_gpu(), problem)
