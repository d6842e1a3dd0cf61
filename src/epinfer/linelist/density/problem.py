"""A model and a list together, as the sampler needs them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from epinfer.distributions import NUMPY
from epinfer.errors import InputError
from epinfer.linelist.data.bounds import guess, tighten, unplaced
from epinfer.linelist.data.cases import Cases, bounded
from epinfer.linelist.density import coordinates, layout, untraced, whitening
from epinfer.linelist.density.arrays import LineListData, Parameterisation
from epinfer.linelist.model.delays import Delay
from epinfer.linelist.model.knots import report_knots
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.priors import quartiles
from epinfer.linelist.model.questions import nothing_to_fit, questions, refuse

WALKS = ("walk", "report_walk")
LONG_LIST = 1200
"""From this many cases, a grid costs less than an integral for each."""


class DensityStructure(NamedTuple):
    """All that compiled code depends on, apart from the shapes of the data."""

    priors: coordinates.Priors
    incubation: Delay
    report: Delay | None
    rt: Any
    """The R(t) process, or None in the delays-only model."""
    by_grid: bool
    """Whether the shares of offspring seen are interpolated, which is quicker for a long list."""

    @property
    def damped(self) -> bool:
        """Whether log R is a damped walk."""
        return bool(self.rt and self.rt.damped)


@dataclass(frozen=True)
class LineListProblem:
    """A model and a list, laid out for the density."""

    structure: DensityStructure
    data: LineListData
    origin: float
    """The time that is 0 in `data`."""
    knots: np.ndarray
    start: np.ndarray
    head: int
    """How many coordinates belong to the parameters and the walks."""
    evidence: tuple[np.ndarray, np.ndarray]
    """Roughly, each onset; and 1 if some date places it, or else 0."""

    def values(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """Return the parameters, and the walks at the knots, from the heads of positions."""
        priors, damped, data = self.structure.priors, self.structure.damped, self.data.parameters
        values = coordinates.parameters(NUMPY, priors, damped, positions, data)[0]
        sizes = zip(WALKS, map(len, (self.knots, report_knots(self.knots))), strict=True)
        return values | {name: values[name][..., :size] for name, size in sizes if name in values}


def prepare(model: LineListModel, cases: Cases) -> LineListProblem:
    """Lay out a list for a model, or raise what must be settled first."""
    refuse([*questions(model, cases), *nothing_to_fit(model, cases)])
    priors, knots, counts = model.parameters(cases), model.knot_times(cases), not model.delays_only
    free = tuple((name, p) for name, p in priors.items() if not isinstance(p, float))
    if not free:
        raise InputError("Every parameter is fixed, so there is nothing to fit.")
    fixed = {name: np.float64(x) for name, x in model.fixed(cases).items()}
    report = model.reporting(priors)
    if report and model.report_delay is not None:
        fixed |= {"mu_rep": np.float64(report[1]), "sigma_rep": np.float64(report[2])}
    bounds = tighten(cases, reported=report is not None)
    initial = guess(cases, bounds, np.exp(quartiles(priors["mu_inc"])[1]))
    origin = float(np.floor(initial.onset.min()))
    clock, paced = report_knots(knots), "sigma_rep_rw" in priors
    parameters = Parameterisation(
        fixed=fixed,
        scales=np.array([np.ptp(quartiles(p)) + 1e-12 for _, p in free]),
        stretches=whitening.stretches(cases, priors),
        shear=np.float64(not bounded(cases.exposure)[cases.candidates > 0].any()),
        walk=whitening.for_r(knots, cases, initial, priors) if "sigma_rw" in priors else None,
        report_walk=whitening.for_reports(clock, cases, priors) if paced else None,
        report_knots=whitening.knot_grid(clock, origin) if paced else None,
        knots=whitening.knot_grid(knots, origin),
        shift_origin=np.float64(model.shift_origin(knots) - origin),
    )
    data = layout.lay_out(cases, bounds, initial, origin, parameters, counts, report is not None)
    if "q" in priors and untraced.placeable(cases):
        generation = model.rough_generation(cases)
        data = data._replace(untraced=untraced.untraced_counts(cases, initial, generation))
    head = len(free) + sum(len(x.pull) for x in (parameters.walk, parameters.report_walk) if x)
    start = coordinates.starting_point(free, parameters, initial)
    start = layout.pad(start, head + 2 * len(data.real), 0.0)
    rt = replace(model.rt, date=None) if counts else None
    by_grid = len(cases) >= LONG_LIST and "mu_delta" in priors and not cases.complete
    structure = DensityStructure(free, model.incubation, report[0] if report else None, rt, by_grid)
    evidence = initial.onset, (~unplaced(cases)).astype(float)
    return LineListProblem(structure, data, origin, knots, start, head, evidence)
