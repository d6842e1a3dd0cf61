"""Models that between them use every operation, sampler and way for a filter to end."""

import numpy as np
from models import table

import epinfer as ei
from epinfer.series import prepare

FORMULAS = [
    "a + b - a * b / (1 + b * b)",
    "a % (b if b != 0 else 3)",
    "abs(a) ** 0.3 + a**3",
    "exp(-abs(a)) + log(1 + abs(b)) + sqrt(abs(a))",
    "sin(a) + cos(b)",
    "floor(a) + 100 * round(b)",
    "min(a, b) - 2 * max(a, -b)",
    "(a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b)",
    "1 if (a > 0 and not b > 0) or a > 4 else t",
    "sqrt(a) if a > 0 else -1",
    "1 / a if a != 0 else 0",
    "(0.1 * a - 0.1 * b == 0) + floor(0.1 * a - 0.5)",  # Fusing a product would change these.
]
OPERATIONS = ei.Model(
    t0=0,
    parameters={"a": 1, "b": 1},
    initial={f"x{j}": 0 for j in range(len(FORMULAS))},
    update={f"x{j}": formula for j, formula in enumerate(FORMULAS)},
    observe={"y": "Normal(x0, 1)"},
)
_VALUES = [-7.25, -3, -2.5, -0.1, 0, 0.5, 1.5, 3, 5, 1e3]
OPERANDS = np.array([(a, b) for a in _VALUES for b in _VALUES])

SAMPLERS = ei.Model(
    t0=0,
    parameters={"n": 10, "p": 0.5, "mean": 1, "shape": 1},
    observe={
        "binomial": "Binomial(n, p)",
        "poisson": "Poisson(mean)",
        "gamma": "Gamma(shape=shape, scale=1)",
        "normal": "Normal(0, 1)",
        "uniform": "Uniform(0, 1)",
    },
)
SAMPLER_DESIGN = prepare(SAMPLERS, table([1], **dict.fromkeys(SAMPLERS.structure.observe, 1)))

FRAGILE = ei.Model(
    t0=0,
    require=["x >= least"],
    parameters={"least": 0, "breaks": 100, "ceiling": -100},
    initial={"x": 0},
    update={"x": "Normal(0, 1 if t < breaks or x < ceiling else -2)"},
    observe={"y": "Poisson(0 * sqrt(x))"},
)
"""Half its particles break `require` in each row. From time `breaks`, those over `ceiling` fail."""
ZEROS = table(range(1, 9), y=0)
