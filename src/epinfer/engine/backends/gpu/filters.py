"""Batches of particle filters on a GPU."""

import numpy as np

from epinfer.engine.backends.gpu import self_check
from epinfer.engine.backends.gpu.batches import FilterBatches, Filtered, raise_first
from epinfer.engine.backends.gpu.machine import BETWEEN_INTERRUPTS, Machine, batch_bytes
from epinfer.engine.backends.gpu.particle import CHECK
from epinfer.engine.filter.bootstrap import RESAMPLE_BELOW, Filters
from epinfer.engine.filter.loops import LOG_LIKELIHOOD, Records
from epinfer.engine.filter.stateful import Snapshot
from epinfer.engine.runner import chunks
from epinfer.series import Problem
from epinfer.system.runtime import whole_number


class GpuFilters(Filters):
    """Runs particle filters on a GPU. A filter's result does not depend on its batch.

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
        self, thetas: np.ndarray, particles: int, keys: np.ndarray, records: Records = None
    ) -> np.ndarray:
        particles, thetas = self._checked(particles), np.asarray(thetas, float)
        each = self.batches.bytes_each(particles) + (0 if records is None else records[:1].nbytes)
        fitting = batch_bytes(self.batches.machine) // each
        chunk = max(1, min(fitting, BETWEEN_INTERRUPTS // (particles * self.ticks)))
        totals = np.empty(len(keys))
        for part in chunks(len(keys), chunk):
            kept = None if records is None else records[part]
            done = self._batch(thetas[part], particles, keys[part], kept)
            totals[part] = np.where((done.faults[..., CHECK] > 0).any(axis=1), np.nan, done.totals)
        return totals

    def replay(self, theta: np.ndarray, particles: int, key: np.uint64) -> Snapshot:
        records = self.blank_records(1)
        done = self._batch(theta[None], particles, np.array([key]), records)
        raise_first(self.problem, done.faults, theta[None])
        rows = int(np.sum(~np.isnan(records[..., LOG_LIKELIHOOD])))
        table = self.batches.machine.fetch(done.tables)[0, (rows - 1) % 2]
        last = dict(zip(self.batches.layout.carried, table, strict=True))
        return Snapshot(rows, float(done.totals[0]), last)

    def _batch(
        self, thetas: np.ndarray, particles: int, keys: np.ndarray, records: Records
    ) -> Filtered:
        done = self.batches.run(thetas, particles, keys, self.schedule.resample_below, records)
        if not self_check.trusted(self.batches):
            self_check.check_filters(self.batches, thetas[np.argsort(-done.totals)])
        return done

    def _checked(self, particles: int) -> int:
        fitting = int(0.8 * self.batches.machine.memory) // self.batches.bytes_each(1)
        return whole_number("particles", super()._checked(particles), most=fitting)
