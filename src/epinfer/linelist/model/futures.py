"""The cases that a list has still to show, simulated under many draws at once."""

import numpy as np

from epinfer.linelist.model.branching import People, Process


class Futures:
    """A batch of paths, each under its own draw.

    Once a generation passes `most` people, a path follows a random sample of them and weights it,
    so an outbreak that runs away costs no more time and is not cut short.
    """

    def __init__(self, process: Process, first: int, days: int, most: int) -> None:
        self.process, self.first, self.most = process, first, most
        self.weight = np.ones(len(process.values["mu_inc"]))
        self.counts = np.zeros((len(self.weight), days))

    def from_known(self, state: dict, cutoff: float, stops: np.ndarray, onward: bool) -> np.ndarray:
        """Count the unseen offspring and, if `onward`, theirs. Return which paths have none."""
        path, case = (index.ravel() for index in np.indices(state["onset"].shape))
        onset, incubation, share, offspring = (
            state[name].ravel() for name in ("onset", "incubation", "share_seen", "offspring")
        )
        known = People(path, onset - incubation, onset, onset)
        r, k = self.process.r_and_k(known)
        traced = self.process.values["q"][path] if "q" in self.process.values else 1.0
        if "untraced" in state:  # The fit has shared the untraced cases out among their sources.
            offspring, traced = offspring + state["untraced"].ravel(), 1.0
        rates = self.process.rng.gamma(k + offspring, r / (k + r * share * traced))
        # Whole sets of offspring are drawn, and those who would have been seen are discarded.
        parents = self._parents(known, rates, 4 * self.most)
        people = self.process.infected_by(known.at(parents))
        people = people.at((people.report >= cutoff) & (people.infection <= stops[case[parents]]))
        ended = np.bincount(people.draw, minlength=len(self.weight)) == 0
        self._count(people)
        while onward and len(people.draw):
            people = people.at(people.infection < self.first + self.counts.shape[1])
            parents = self._parents(people, self.process.rates(people), self.most)
            self._count(people := self.process.infected_by(people.at(parents)))
        return ended

    def _parents(self, people: People, rates: np.ndarray, most: int) -> np.ndarray:
        excess = np.maximum(np.bincount(people.draw, rates, len(self.weight)) / most, 1)
        self.weight = np.minimum(self.weight * excess, 1e100)
        return np.repeat(
            np.arange(len(rates)), self.process.rng.poisson(rates / excess[people.draw])
        )

    def _count(self, people: People) -> None:
        day = np.maximum(people.onset - self.first, 0)
        inside = day < self.counts.shape[1]
        path = people.draw[inside]
        np.add.at(self.counts, (path, day[inside].astype(int)), self.weight[path])
