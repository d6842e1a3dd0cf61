"""Batches of particle filters on a GPU."""

import numpy as np

from epinfer.engine.backends.gpu import self_check
from epinfer.engine.backends.gpu.batches import FilterBatches, Filtered, raise_first
from epinfer.engine.backends.gpu.machine import BETWEEN_INTERRUPTS, Machine, batch_bytes
from epinfer.engine.backends.gpu.particle import CHECK
from epinfer.engine.filter.bootstrap import RESAMPLE_BELOW, Filters
from epinfer.series import Problem
from epinfer.system.runtime import whole_number


class GpuFilters(Filters):
    """A filter's result depends on its key, parameters and particle count, and not on its batch.

    The streams differ from the CPU's, so one key gives two independent estimates on the two.
    """

    def __init__(
        self, machine: Machine, problem: Problem, resample_below: float = RESAMPLE_BELOW
    ) -> None:
        super().__init__(problem, 1, resample_below)
        self.batches = FilterBatches(machine, problem)

    def load(self, filters: int, particles: int) -> None:
        self._checked(particles)
        if not self_check.trusted(self.batches):
            thetas = self_check.prior_draws(self.problem, self_check.FILTERS)
            self_check.check_filters(self.batches, thetas)

    def attempt(
        self,
        parameters: np.ndarray,
        particles: int,
        keys: np.ndarray,
        records: np.ndarray | None = None,
    ) -> np.ndarray:
        particles, thetas = self._checked(particles), np.asarray(parameters, float)
        each = self.batches.bytes_each(particles) + (0 if records is None else records[:1].nbytes)
        fitting = batch_bytes(self.batches.machine) // each
        chunk = max(1, min(fitting, BETWEEN_INTERRUPTS // (particles * self.ticks)))
        totals = np.empty(len(keys))
        for start in range(0, len(keys), chunk):
            part = slice(start, start + chunk)
            kept = None if records is None else records[part]
            done = self._batch(thetas[part], particles, keys[part], kept)
            totals[part] = np.where((done.faults[..., CHECK] > 0).any(axis=1), np.nan, done.totals)
        return totals

    def row_by_row(
        self, theta: np.ndarray, particles: int, key: np.uint64, record: np.ndarray
    ) -> tuple[float, np.ndarray]:
        done = self._batch(theta[None], particles, np.array([key]), record[None])
        raise_first(self.problem, done.faults, theta[None])
        return float(done.totals[0]), self.batches.machine.fetch(done.tables)[0]

    def _batch(
        self, thetas: np.ndarray, particles: int, keys: np.ndarray, records: np.ndarray | None
    ) -> Filtered:
        done = self.batches.run(thetas, particles, keys, self.plan.resample_below, records)
        if not self_check.trusted(self.batches):
            self_check.check_filters(self.batches, thetas[np.argsort(-done.totals)])
        return done

    def _checked(self, particles: int) -> int:
        fitting = int(0.8 * self.batches.machine.memory) // self.batches.bytes_each(1)
        return whole_number("particles", super()._checked(particles), most=fitting)
