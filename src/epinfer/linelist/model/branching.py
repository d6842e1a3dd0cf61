"""One generation of transmission, for simulations and forecasts alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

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
    """The model at given values: arrays by name with one entry a draw, and `walk`."""

    model: LineListModel
    values: Mapping[str, np.ndarray]
    knots: np.ndarray
    rng: np.random.Generator

    def incubation(self, draw: np.ndarray) -> np.ndarray:
        """Draw incubation periods."""
        mu, sigma = self.values["mu_inc"][draw], self.values["sigma_inc"][draw]
        return self.model.incubation.draw(self.rng, len(draw), mu, sigma)

    def lag(self, draw: np.ndarray) -> np.ndarray:
        """Draw delays from onset to report."""
        if (reporting := self.model.reporting(self.values)) is None:
            return np.zeros(len(draw))
        family, mu, sigma = reporting
        mu, sigma = (x[draw] if np.ndim(x) else x for x in (mu, sigma))
        return family.draw(self.rng, len(draw), mu, sigma)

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
        mu, sigma = self.values["mu_delta"][sources.draw], self.values["sigma_delta"][sources.draw]
        log_kept = special.log_ndtr((sources.onset + mu - sources.infection) / sigma)
        z = -special.ndtri_exp(log_kept - self.rng.standard_exponential(len(mu)))
        infection = sources.onset + mu + sigma * z
        onset = infection + self.incubation(sources.draw)
        return People(sources.draw, infection, onset, onset + self.lag(sources.draw))
