"""A normal mean with a normal prior, whose posterior is known, and ways to get it wrong."""

import numpy as np

import epinfer as ei

OBSERVATIONS = 4
SD = (1 + OBSERVATIONS) ** -0.5
QUIET = {"progress": False, "threads": 1}
RIGHT = {"level": 0.002, **QUIET}
"""For the many tests that a right method passes, which share the chance of a false alarm."""


def noisy(values, rng):
    return values["a"][:, None] + rng.normal(size=(len(values["a"]), OBSERVATIONS))


NORMAL = ei.Simulator(noisy, {"a": ei.Normal(0, 1)}, vectorised=True)


def exact(x, rng, n=400):
    return rng.normal(x.sum() * SD**2, SD, n)


class Toy(ei.Experiment):
    """The posterior has its sd times `stretch`, and is moved by `shift` sds."""

    independent_draws = True

    def __init__(self, stretch=1.0, shift=0.0, centre=0.0, unit=1.0, blind=False):
        self.stretch, self.shift, self.blind = stretch, shift, blind
        self.centre, self.unit = centre, unit

    def draw(self, n, rng):
        return {"a": rng.normal(self.centre, self.unit, n)}

    def simulate(self, values, rng):
        return rng.normal(values["a"], self.unit, OBSERVATIONS)

    def fit(self, data, rng):
        if self.blind:
            return self.draw(400, rng)
        mean, sd = self.centre + (data - self.centre).sum() * SD**2, SD * self.unit
        return {"a": rng.normal(mean + self.shift * sd, self.stretch * sd, 400)}

    def score(self, values, data, rng):
        return -np.sum((values["a"][:, None] - data) ** 2, axis=1)


def meanings(study):
    return dict(zip(study.summary()["parameter"], study.summary()["meaning"], strict=True))
