"""The search for modes: scouts from the prior, of which those that top their neighbours climb.

With latent values, the highest point can be far from any typical one, or infinitely high. So a
climber maximises the mean height at two points, on either side of it by a draw of those values.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from epinfer.inference.hamiltonian.curvature import Surveyor
from epinfer.inference.hamiltonian.target import Density
from epinfer.inference.hamiltonian.transport import Transport, Transported
from epinfer.inference.modes import NEAR_SHARE, peaks_among

MOST_ROUNDS, FIRST_ITERATIONS, ITERATIONS = 10, 100, 40
SETTLED, SAME = 0.5, 2.0
"""In the posterior's sds: a move that ends a climb, and how near two ends are one summit."""
NEGLIGIBLE = 12.0
"""A summit is left out if both its height and its mass are so far below the best, in logs."""
MOST_CLIMBERS, NEAR_STRETCH = 32, 10.0


class Summit(NamedTuple):
    """A mode, and the transport that suits it."""

    transport: Transport
    height: float
    log_mass: float
    """By Laplace's approximation, up to a constant."""

    def log_density(self, positions: np.ndarray) -> np.ndarray:
        """Return its approximate log density, with its mass, up to a constant."""
        y, log_jacobian = self.transport.inverse(positions)
        with np.errstate(all="ignore"):
            logs = self.log_mass - log_jacobian - 0.5 * np.sum(y**2, axis=1)
        return np.nan_to_num(logs, nan=-np.inf)


class Search:
    """Finds a target's summits. `going` is asked between climbs whether there is time for more."""

    def __init__(
        self, surveyor: Surveyor, rng: np.random.Generator, going: Callable[[], bool]
    ) -> None:
        self.surveyor, self.rng, self.going = surveyor, rng, going
        size, self.density = surveyor.target.size, surveyor.density
        side = np.append(rng.choice([-1.0, 1.0], surveyor.grouped), np.zeros(size))[:size]
        self.sides = np.array([side, -side] if surveyor.grouped else [side])
        self.climbers = 8 if size <= 12 else 4 if size <= 200 else 2
        self.found: list[Summit] = []
        self.rough = False
        """Whether gradients say little of the heights around the best scouts."""

    def run(self, heights: np.ndarray) -> list[Summit]:
        """Return the summits that matter, the greatest first, given the scouts' heights."""
        target = self.surveyor.target
        self._climb_from(target.scouts, heights)
        if target.size == target.head and not target.groups:
            # A narrow mode has the least room to show beside a known one.
            n, best = int(NEAR_SHARE * len(heights)), self._ranked()[0].transport
            ys = NEAR_STRETCH * self.rng.random((n, 1)) * self.rng.standard_normal((n, target.size))
            near = Transported(self.density, best).positions(ys)
            self._climb_from(near, np.array([self.density(x)[0] for x in near]))
        return self._ranked()

    def _over(self) -> bool:
        return self.rough or not self.going()

    def _ranked(self) -> list[Summit]:
        height, mass = np.max([x[1:] for x in self.found], axis=0) - NEGLIGIBLE
        kept = (x for x in self.found if x.height > height or x.log_mass > mass)
        return sorted(kept, key=lambda x: -x.log_mass)

    def _climb_from(self, scouts: np.ndarray, heights: np.ndarray) -> None:
        """Send up more climbers for each summit that they find."""
        starts = _starts(scouts[:, : self.surveyor.target.head], heights, self.climbers)
        self.rough |= _is_rough(self.density, scouts[starts], self.surveyor.spread)
        for number, start in enumerate(scouts[starts]):
            if self.found and (number >= self.climbers * len(self._ranked()) or self._over()):
                return
            self._climb(start)

    def _climb(self, start: np.ndarray) -> None:
        density = Transported(self.density, self.surveyor.plain(start))
        y = _maximise(density, np.zeros_like(start), 0 * self.sides[:1], FIRST_ITERATIONS)[0]
        point = probes = density.positions(y[None])
        if any(self._leads_to(summit, point) for summit in self.found):
            return
        for _ in range(MOST_ROUNDS):
            transport = self.surveyor.transport(point, probes)
            density, sides = Transported(self.density, transport), self.sides
            while min(density(side)[0] for side in sides) == -np.inf and sides.any():
                sides = np.where(np.abs(sides) > 1e-3, sides / 4, 0)
            y, log_mass = _maximise(density, np.zeros_like(start), sides, ITERATIONS)
            settled = np.linalg.norm(y) < SETTLED * math.sqrt(1 + len(y) / 10)
            if (settled and len(probes) == len(sides)) or not self.going():
                break
            point, probes = density.positions(y[None]), density.positions(y + sides)
        if not any(self._leads_to(summit, point) for summit in self.found):
            self.found.append(Summit(transport, self.density(point[0])[0], log_mass))

    def _leads_to(self, summit: Summit, point: np.ndarray) -> bool:
        """Test whether a point is at a known summit, or climbs to it in that one's coordinates."""
        (y,), density = summit.transport.inverse(point)[0], summit.transport
        reach = SAME * math.sqrt(1 + len(y) / 10)
        if not np.linalg.norm(y) < reach:
            y = _maximise(Transported(self.density, density), y, self.sides, ITERATIONS)[0]
        return bool(np.linalg.norm(y) < reach)


def _starts(heads: np.ndarray, heights: np.ndarray, climbers: int) -> np.ndarray:
    """Choose scouts to climb from: local peaks, where neighbours mean anything, then the best."""
    best = np.argsort(-heights)[: min(MOST_CLIMBERS, np.sum(heights > -np.inf))]
    peaks = peaks_among(heads, heights)[0] if heads.shape[1] <= 8 else best[:0]
    return np.array([*dict.fromkeys([*peaks[np.argsort(-heights[peaks])][:climbers], *best])])


def _is_rough(density: Density, points: np.ndarray, spread: np.ndarray) -> bool:
    """Test whether the gradient is mostly far steeper than the heights around it bear out."""
    rough = 0
    for x in points:
        height, gradient = density(x)
        if rise := 1e-3 * np.linalg.norm(gradient * spread):
            step = 1e-6 * gradient * spread**2 / rise
            rough += max(abs(density(x + way * step)[0] - height) for way in (1, -1)) < rise / 20
    return rough > len(points) / 2


def _maximise(
    density: Density, start: np.ndarray, sides: np.ndarray, iterations: int
) -> tuple[np.ndarray, float]:
    """Climb the mean of a density at some offsets, by L-BFGS. Also return the height reached."""
    from scipy.optimize import minimize  # Slow to import.

    best, top = start, -np.inf

    def depth(y: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best, top
        heights, gradients = zip(*(density(y + side) for side in sides), strict=True)
        height, gradient = sum(heights) / len(sides), np.mean(gradients, axis=0)
        if height > top:
            best, top = y.copy(), height
        if not height > -np.inf:  # The line search backs away from a finite cliff only.
            return 2 * min(abs(top), 1e300) + 1e3, np.zeros(len(y))
        return -height, -gradient

    limits = {"maxiter": iterations, "maxfun": 3 * iterations, "gtol": 0.02, "ftol": 1e-13}
    with np.errstate(all="ignore"):
        minimize(depth, start, jac=True, method="L-BFGS-B", options=limits)
    return best, top
