"""Four tasks of the sbibm benchmark (Lueckmann et al. 2021), as black-box simulators."""

import numpy as np


def two_moons(theta, rng):
    first, second = theta["theta1"], theta["theta2"]
    angle = rng.uniform(-np.pi / 2, np.pi / 2, len(first))
    radius = rng.normal(0.1, 0.01, len(first))
    across = radius * np.cos(angle) + 0.25 - np.abs(first + second) / np.sqrt(2)
    return np.column_stack([across, radius * np.sin(angle) + (second - first) / np.sqrt(2)])


def gaussian_linear(theta, rng):
    return rng.normal(np.column_stack(list(theta.values())), np.sqrt(0.1))


def slcp(theta, rng):
    mean_x, mean_y, root_x, root_y, slope = (column[:, None] for column in theta.values())
    sd_x, sd_y = np.sqrt(root_x**4 + 1e-6), np.sqrt(root_y**4 + 1e-6)
    rho = np.tanh(slope) * root_x**2 * root_y**2 / (sd_x * sd_y)
    first, second = rng.normal(size=(2, len(rho), 4))
    x = mean_x + sd_x * first
    y = mean_y + sd_y * (rho * first + np.sqrt(1 - rho**2) * second)
    return np.stack([x, y], axis=2).reshape(-1, 8)


def sir(theta, rng):
    beta, gamma = theta["beta"], theta["gamma"]

    def slope(state):
        infections = beta * state[0] * state[1]
        return np.stack([-infections, infections - gamma * state[1]])

    state, step = np.tile([[1 - 1e-6], [1e-6]], len(beta)), 0.25
    infected = [state[1]]
    for _ in range(9):
        for _ in range(round(17 / step)):
            a = slope(state)
            b = slope(state + step / 2 * a)
            c = slope(state + step / 2 * b)
            state = state + step / 6 * (a + 2 * b + 2 * c + slope(state + step * c))
        infected.append(state[1])
    return rng.binomial(1000, np.clip(np.column_stack(infected), 0, 1))


def _numbered(count, *prior):
    return {f"theta{i + 1}": prior for i in range(count)}


# Each task's simulator, and its priors as (family, first argument, second argument).
TASKS = {
    "two_moons": (two_moons, _numbered(2, "Uniform", -1, 1)),
    "gaussian_linear": (gaussian_linear, _numbered(10, "Normal", 0, 0.1**0.5)),
    "sir": (
        sir,
        {"beta": ("LogNormal", np.log(0.4), 0.5), "gamma": ("LogNormal", np.log(0.125), 0.2)},
    ),
    "slcp": (slcp, _numbered(5, "Uniform", -3, 3)),
}
