"""Simulation as one kernel, the same for every model: each thread takes one run to its end."""

from typing import Any

from epinfer.engine.backends.gpu.draws import seed_stream
from epinfer.engine.backends.gpu.particle import CARRIED, advance, note_fault
from epinfer.engine.backends.gpu.reductions import THREADS
from epinfer.engine.simd.lanes import Floats


def simulation_block(
    block: int,
    thread: int,
    stream: Any,
    v: Floats,
    board: Floats,
    reach: Floats,
    common: Floats,
    cells: Floats,
    clock: Floats,
    ticks: Any,
    thetas: Floats,
    keys: Any,
    row_places: Any,
    value_places: Any,
    out: Floats,
    faults: Floats,
    first_run: int,
) -> None:
    """Take one thread's run to its end.

    The places say where in `out` each row and each carried value goes, or -1 for nowhere.
    """
    run = block * THREADS + thread
    if run >= thetas.shape[0]:
        return
    for j in range(CARRIED):
        v[j] = 0.0
    seed_stream(stream, keys[0], first_run + run)
    for row in range(ticks.shape[0]):
        tick = advance(
            stream, v, common, thetas[run], cells[row], clock, ticks[row, 0], ticks[row, 1]
        )
        if tick >= 0:
            note_fault(faults[run], tick, v)
            return
        for j in range(CARRIED):
            if row_places[row] >= 0 and value_places[j] >= 0:
                out[run, row_places[row], value_places[j]] = v[j]
