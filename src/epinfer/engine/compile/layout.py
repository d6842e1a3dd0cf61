"""Which row of the workspace holds each of a particle's values."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from epinfer.engine.simd.lanes import FIRST_MODEL_ROW, STRIDE
from epinfer.model.graph.nodes import Key, ancestry
from epinfer.model.lower.dynamics import Dynamics, Program
from epinfer.model.lower.status import ACCEPTED, CULPRIT, LOG_WEIGHT, STATUS, UNSOLVED

CULPRIT_ROW = FIRST_MODEL_ROW * STRIDE
WEIGHT_ROW = CULPRIT_ROW + STRIDE
"""The first of the rows that a particle carries from one row of data to the next."""
STATUS_ROW = WEIGHT_ROW + STRIDE
FIRST_STATE = 2
"""Where the states begin among the carried rows."""


class Programs(NamedTuple):
    """A kernel's programs, in the order in which they first run."""

    start: Program
    roll: Program
    before: Program
    solve: Program
    step: Program
    observe: Program


@dataclass(frozen=True)
class Layout:
    """The programs that one kernel runs, cut down to what its outputs need."""

    programs: Programs
    carried: tuple[Key, ...]
    """Each has a row. The elements of an array are side by side."""
    lane_parameters: tuple[Key, ...]
    """Parameters that have a row, as they differ between lanes; they follow the carried rows."""

    @property
    def offsets(self) -> dict[Key, int]:
        keys = CULPRIT, *self.carried, *self.lane_parameters
        return {key: CULPRIT_ROW + row * STRIDE for row, key in enumerate(keys)}


def filter_layout(dynamics: Dynamics) -> Layout:
    """Lay out a filter, whose lanes share their parameters and are weighed against the data."""
    return _layout(dynamics, dynamics.weigh, [], ())


def path_layout(dynamics: Dynamics) -> Layout:
    """Lay out a filter that also records all it can, and draws fresh data for comparison."""
    return _layout(dynamics, dynamics.emit | dynamics.weigh, dynamics.recorded, ())


def simulation_layout(dynamics: Dynamics) -> Layout:
    """Lay out a simulation, whose lanes have their own parameters and draw their own data."""
    parameters = tuple(("parameter", name) for name in dynamics.structure.arrays)
    return _layout(dynamics, dynamics.emit, dynamics.recorded, parameters)


def _layout(
    dynamics: Dynamics, observe: Program, outputs: Iterable[Key], parameters: tuple[Key, ...]
) -> Layout:
    step = dynamics.before, dynamics.solve, dynamics.step | dynamics.step_defines
    programs = dynamics.start, dynamics.roll, *step, observe | dynamics.row_defines
    written = {key for program in programs for key in program}
    states = [("state", name) for name in dynamics.structure.initial]
    needed = dict.fromkeys([CULPRIT, LOG_WEIGHT, STATUS, *states, *outputs])
    needed |= dict.fromkeys([UNSOLVED, ACCEPTED] if dynamics.solve else [])
    fresh = list(needed)
    while fresh:
        used = ancestry(program[key] for program in programs for key in fresh if key in program)
        read = (node.payload for node in used if node.op == "input")
        fresh = [key for key in read if key in written and key not in needed]
        needed |= dict.fromkeys(fresh)
    cut = Programs(*({k: v for k, v in p.items() if k in needed} for p in programs))
    carried, by_lane = (
        tuple(element for key in keys for element in dynamics.graph.elements(key))
        for keys in (needed, parameters)
    )
    return Layout(cut, carried[1:], by_lane)
