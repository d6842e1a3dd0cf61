"""What numba-cuda-mlir makes of the kernels: it must compile, and compute what the CPU does.

These need the gpu extra, and no GPU.
"""

import sys

import numpy as np
import pytest
from gpu.cases import FRAGILE, OPERANDS, OPERATIONS, SAMPLER_DESIGN, ZEROS
from models import LINEAR, LINEAR_DATA, SIR, reference, table

from epinfer.engine.backends.gpu.batches import FilterBatches, SimulationBatches
from epinfer.engine.backends.gpu.host import Host
from epinfer.engine.backends.gpu.self_check import prior_draws
from epinfer.series import prepare

pytest.importorskip("numba_cuda_mlir")
if sys.platform != "linux":
    pytest.skip("the emulator needs Linux", allow_module_level=True)

from gpu.emulator import Emulator, target


@pytest.fixture(params=["emulator", "card"])
def compare(request):
    """Asserts that a job gives the CPU's arrays, and the same bits when it is run again."""
    emulated = request.param == "emulator"
    machines = [Emulator(), Emulator(True)] if emulated else [request.getfixturevalue("card")] * 2

    def check(job):
        right, first, again = map(job, [Host(), *machines])
        for expected, found, repeated in zip(right, first, again, strict=True):
            np.testing.assert_allclose(found, expected, 1e-8, 1e-8)
            np.testing.assert_array_equal(repeated, found)
        return right

    return check


def filtering(problem, particles, threshold=1.0, rows=None, filters=2):
    def job(machine):
        batches = FilterBatches(machine, problem, rows)
        states = len(problem.model.structure.initial)
        records = np.full((filters, batches.rows, 3 + 2 * states), np.nan)
        inputs = prior_draws(problem, filters), particles, np.arange(filters), threshold
        return *batches.run(*inputs, records)[:3], batches.run(*inputs).totals

    return job


def simulating(problem, thetas, rows=None):
    def job(machine):
        batches = SimulationBatches(machine, problem, rows)
        values, faults = batches.run(thetas, batches.layout.carried[::-1], np.uint64(2**64 - 1))
        return values[~faults.any(axis=1)], faults

    return job


@pytest.mark.parametrize("name", ["sir", "sir_large", "consett", "london_measles"])
def test_the_reference_models(compare, request, name):
    model, data, values = reference(request, name)
    problem = prepare(model.with_parameters(values), data)
    for particles in (300, 1300):
        assert np.isfinite(compare(filtering(problem, particles, rows=20))[0]).all()
    compare(simulating(problem, prior_draws(problem, 200), rows=20))


@pytest.mark.parametrize("threshold", [0, 0.5, 1])
@pytest.mark.parametrize("particles", [1, 127, 128, 129, 1024, 1025, 5000])
def test_sizes_around_a_block_and_a_part(compare, particles, threshold):
    compare(filtering(prepare(LINEAR, LINEAR_DATA), particles, threshold))


def test_more_parts_than_threads(compare):
    compare(filtering(prepare(LINEAR, LINEAR_DATA), 530_001, rows=2, filters=1))


@pytest.mark.parametrize("particles", [200, 3000])
@pytest.mark.parametrize(
    "values", [{}, {"least": 3}, {"least": 9}, {"breaks": 3}, {"breaks": 1, "ceiling": 3}], ids=str
)
def test_lost_particles_empty_parts_and_faults(compare, values, particles):
    compare(filtering(prepare(FRAGILE.with_parameters(values), ZEROS), particles, filters=4))


def test_every_operation(compare):
    assert not compare(simulating(prepare(OPERATIONS, table([1, 2], y=0)), OPERANDS))[1].any()


def test_every_regime_of_the_samplers_and_impossible_arguments(compare):
    rng, size = np.random.default_rng(0), 50_000
    n, mean, shape = np.exp(rng.uniform(-3, 14, (3, size)))
    thetas = np.column_stack([n.round(), rng.random(size), mean, shape])
    thetas[:12] = np.where(
        np.tile(np.eye(4), (3, 1)), np.repeat([-1, np.nan, np.inf], 4)[:, None], 1
    )
    faults = compare(simulating(SAMPLER_DESIGN, thetas))[1]
    assert np.flatnonzero(faults[:, 1]).tolist() == list(range(12))


@pytest.mark.parametrize("capability", [(7, 5), (10, 0)], ids=str)
def test_older_and_newer_cards_get_a_binary(capability):
    """From capability 10, the compiler takes another route."""
    from numba_cuda_mlir.numba_cuda.typing.typeof import typeof

    from epinfer.engine.backends.gpu.card import dispatcher

    class Compiler(Host):
        def kernel(self, source):
            def launch(_, *arguments):
                kernel = dispatcher.__wrapped__(source)
                binaries.append(kernel.compile(tuple(map(typeof, arguments))).metadata["cubin"])

            return launch

    binaries, problem = [], prepare(SIR, table([1, 2], reports=1))
    with target(capability):
        FilterBatches(Compiler(), problem).run(prior_draws(problem, 1), 8, np.arange(1), 1.0)
    assert binaries[0].startswith(b"\x7fELF")
