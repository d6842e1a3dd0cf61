"""One generation of transmission, for simulations and forecasts alike."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from epinfer.distributions.maths import NUMPY
from epinfer.linelist.model import walks
from epinfer.linelist.model.clock import Clocks
from epinfer.linelist.model.delays import DelayLaw, law, timing
from epinfer.linelist.model.knots import report_knots, spacing
from epinfer.linelist.model.model import LineListModel


class People(NamedTuple):
    """Infected people, each under the parameter values of its `draw`."""

    draw: np.ndarray
    infection: np.ndarray
    onset: np.ndarray
    report: np.ndarray

    def at(self, index: np.ndarray) -> "People":
        """Return some of the people."""
        return People(*(values[index] for values in self))


@dataclass(frozen=True)
class Process:
    """The model at given values: arrays by name with one entry a draw, walks included."""

    model: LineListModel
    values: Mapping[str, np.ndarray]
    knots: np.ndarray
    rng: np.random.Generator
    ahead: int = 0
    """How many of the knots were added by `continued`."""

    def with_walks(self) -> Self:
        """Draw the walks from their priors."""
        values, step, count = dict(self.values), spacing(self.knots), len(self.knots)
        if "sigma_rw" in values and self.model.rt.damped:
            start = np.zeros((len(values["sigma_rw"]), 1))
            values["walk"] = walks.continued(self.rng, values, start, count - 1, step)
        elif "sigma_rw" in values:
            values["walk"] = walks.normal_walk(self.rng, values["sigma_rw"], count)
        if "sigma_rep_rw" in values:
            own = report_knots(self.knots)
            scale = walks.report_step_scale(NUMPY, values, spacing(own))
            values["report_walk"] = walks.normal_walk(self.rng, scale, len(own))
        return replace(self, values=values)

    def continued(self, cutoff: float, end: float) -> Self:
        """Draw how a damped walk goes on from a cut-off until `end`. Any other process stays."""
        if not self.model.rt.damped:
            return self
        knots, walk, step = self.knots, self.values["walk"], spacing(self.knots)
        if knots[-1] < cutoff:  # The fit held R flat past its last knot.
            knots, walk = np.append(knots, cutoff), np.column_stack([walk, walk[:, -1]])
        later = np.arange(knots[-1] + step, end + step, step)
        walk = walks.continued(self.rng, self.values, walk, len(later), step)
        values, knots = {**self.values, "walk": walk}, np.append(knots, later)
        return replace(self, values=values, knots=knots, ahead=len(knots) - len(self.knots))

    def incubation(self, draw: np.ndarray) -> np.ndarray:
        """Draw incubation periods."""
        return self._delays(law(self.model.incubation, self.values, "inc"), draw)

    def report(self, draw: np.ndarray, onset: np.ndarray) -> np.ndarray:
        """Draw the times at which people with these onsets are reported."""
        if (reporting := self.model.reporting(self.values)) is None:
            return onset
        delay = self._delays(reporting, draw)
        return onset + delay if self._clocks is None else self._clocks.after(draw, onset, delay)

    def _delays(self, part: DelayLaw, draw: np.ndarray) -> np.ndarray:
        arguments = (x[draw] if np.ndim(x) else x for x in part[1:])
        return part[0].draw(self.rng, len(draw), *arguments)

    @cached_property
    def _clocks(self) -> Clocks | None:
        walk, fitted = self.values.get("report_walk"), self.knots[: len(self.knots) - self.ahead]
        return None if walk is None else Clocks.of(report_knots(fitted), walk)

    def r_and_k(self, people: People) -> tuple[np.ndarray, np.ndarray]:
        """Return R at each person's onset, and the dispersion k."""
        r = np.exp(self.model.log_r(self.values, self.knots, people.onset, people.draw))
        return r, 1 / self.values["phi_inv_sqrt"][people.draw] ** 2

    def rates(self, people: People) -> np.ndarray:
        """Draw each person's own expected number of offspring."""
        r, k = self.r_and_k(people)
        return self.rng.gamma(k, r / k)

    def infected_by(self, sources: People) -> People:
        """Draw one new person for each source, infected after that source was."""
        own = {name: x[sources.draw] for name, x in self.values.items() if name.endswith("_delta")}
        delta, chance = timing(NUMPY, own), self.rng.standard_exponential(len(sources.draw))
        log_kept = special.log_ndtr(-delta.score(NUMPY, sources.infection - sources.onset)[0])
        infection = sources.onset + delta.at_score(NUMPY, -special.ndtri_exp(log_kept - chance))
        onset = infection + self.incubation(sources.draw)
        return People(sources.draw, infection, onset, self.report(sources.draw, onset))
