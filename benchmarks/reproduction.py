"""Whether R0 is 1 where simulations stop growing, and what it costs. The tests hold the models."""

import sys
import time
from pathlib import Path

import numpy as np
from harness import markdown, table

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import infections

import epinfer as ei
from epinfer.counts.reproduction import Reproduction
from epinfer.engine.simulator import Simulations
from epinfer.series import prepare

AROUND = 0.995, 1.005
DRAWS, PATHS = 4000, 400


def threshold(model, name, value, runs):
    """R0 at which growth is 0, by interpolation between runs on either side of 1."""
    unit = value / infections.basic(model)
    below, above = (infections.growth(model, {name: unit * r}, runs) for r in AROUND)
    return f"{AROUND[0] - np.ptp(AROUND) * below / (above - below):.4f}"


def cost(label, model, data):
    problem, rng = prepare(model, data), np.random.default_rng(1)
    thetas, began = problem.parameters.draw(DRAWS, rng), time.process_time()
    (numbers := Reproduction(problem)).basic([thetas])
    basic = time.process_time() - began
    values = Simulations(problem, 1).run(thetas[:PATHS], numbers.needs, rng)
    paths = dict(zip(numbers.needs, np.moveaxis(values, -1, 0), strict=True))
    began = time.process_time()
    numbers.effective(thetas[:PATHS], paths)
    return label, len(problem.values), basic, time.process_time() - began


def section(bench):
    ages, runs = bench.input("models/ages.toml"), bench.size(1024, 64)
    cases = list(infections.CASES.items())[:: bench.size(1, 8)]
    rows = [(name, threshold(infections.model(**x), "b", 0.5, runs)) for name, (x, _) in cases]
    rows.append(("`ages.toml`", threshold(infections.many_ages(bench.inputs), "q", 0.04, runs)))
    sir = ei.Model.from_file(bench.input("models/sir.toml"))
    costs = [
        cost("`sir.toml`", sir, bench.input("data/sir/reports.csv")),
        cost("`ages.toml`", ei.Model.from_file(ages), bench.input("data/ages/cases.csv")),
    ]
    return markdown(
        f"""Each model is simulated {runs:,} times at [R0](reproduction.md) = {AROUND[0]} and at
        {AROUND[1]}, among so many people that few are infected. The table gives the R0 at which
        the growth of their mean, between the two, is 0. It should be 1. With noise in a rate, a few
        runs hold most of the infections, so that figure is less precise.""",
        table(["Structure", "R0 at no growth"], rows),
        f"Seconds on a core, for R0 at {DRAWS:,} draws and the effective number on {PATHS} paths:",
        table(["Model", "Rows", "R0", "Effective"], costs),
    )
