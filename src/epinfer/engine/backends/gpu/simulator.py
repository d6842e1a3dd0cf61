"""Many independent runs of a model on a GPU."""

from collections.abc import Mapping, Sequence

import numpy as np

from epinfer.engine.backends.gpu import self_check
from epinfer.engine.backends.gpu.batches import SimulationBatches, raise_first
from epinfer.engine.backends.gpu.machine import BETWEEN_INTERRUPTS, Machine, batch_bytes
from epinfer.engine.backends.gpu.particle import CHECK
from epinfer.engine.filter.bootstrap import new_keys
from epinfer.engine.runner import chunks
from epinfer.engine.simulator import Simulations, check_size
from epinfer.model.graph.nodes import Key
from epinfer.series import Problem


class GpuSimulations(Simulations):
    """`Simulations` for runs from the model's start. Building it compiles and checks the kernel."""

    def __init__(self, machine: Machine, problem: Problem) -> None:
        self.problem, self.batches = problem, SimulationBatches(machine, problem)
        if not self_check.trusted(self.batches):
            self_check.check_simulations(
                self.batches, self_check.prior_draws(problem, self_check.RUNS)
            )

    def run(
        self,
        parameters: np.ndarray,
        outputs: Sequence[Key],
        rng: np.random.Generator,
        resume: tuple[int, Mapping[Key, np.ndarray]] | None = None,
        spared: int = 0,
    ) -> np.ndarray:
        assert resume is None
        thetas, rows = np.asarray(parameters, float), len(self.problem.grid.data_rows)
        check_size(len(thetas), rows * len(outputs))
        if len(thetas) and not self_check.trusted(self.batches):
            self_check.check_simulations(self.batches, thetas)
        out, key = np.empty((len(thetas), rows, len(outputs))), new_keys(rng, 1)[0]
        distinct = list(dict.fromkeys(outputs))
        columns = [distinct.index(output) for output in outputs]
        each = out[:1].nbytes + thetas[:1].nbytes + 24
        fitting = batch_bytes(self.batches.machine) // each
        chunk = max(1, min(fitting, BETWEEN_INTERRUPTS // len(self.problem.clock)))
        for part in chunks(len(thetas), chunk):
            values, faults = self.batches.run(thetas[part], distinct, key, part.start)
            out[part] = values if len(distinct) == len(outputs) else values[..., columns]
            out[part][failed := faults[:, CHECK] > 0] = np.nan
            if (spared := spared - failed.sum()) < 0:
                raise_first(self.problem, faults[:, None], thetas[part])
        return out
