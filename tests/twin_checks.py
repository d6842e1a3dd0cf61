"""Comparisons of a random model by level with its twin, and with the slow interpreter."""

import numpy as np
import pandas as pd
from interpreter import Interpreter
from random_families import log_density
from random_strata import Twins
from scipy import stats
from twin_terms import places, scalar
from uncompiled import NUDGE, by_graph, by_source

import epinfer as ei
from epinfer.engine.compile.layout import filter_layout, path_layout, simulation_layout
from epinfer.series import prepare

WEIGHT, CULPRIT = ("log_weight",), ("culprit",)


class Typical:
    """NumPy's samplers, without chance."""

    def __getattr__(self, name):
        return {
            "normal": lambda mean, sd: mean + NUDGE * sd,
            "lognormal": lambda mean, sd: np.exp(mean + NUDGE * sd),
            "multinomial": lambda n, chances: n * np.array(chances),
            "poisson": lambda mean: mean,
        }.get(name)


def counts_for(twins, design):
    """The twin's table and reading, under the names of the model by level."""
    each = [(x, at) for x in twins.keys["observe"] for at in places(twins.dims[x])]
    names = {scalar(x, twins.dims[x], at): twins.element(x, at) for x, at in each}
    gaps = {x: design.gaps[scalar(x, twins.dims[x], at)] for x, at in each}
    return ei.read_counts(design.table.rename(columns=names), interval=design.interval, gaps=gaps)


def pairs(twins):
    """The key of each state and sum by level, and the twin's names that add up to it."""
    kinds = {"initial": "state", "flows": "sum", "totals": "sum"}
    return {
        (kind, twins.element(name, at)): twins.summands(name, at)
        for section, kind in kinds.items()
        for name in twins.keys[section]
        for at in places(twins.dims[name])
    }


def faults(seed, most_dims=3):
    """Where the typical run of a model by level differs from that of anything that should agree."""
    twins = Twins(seed, most_dims)
    design, keys = twins.design(), pairs(twins)
    problem = prepare(ei.Model(**twins.keys), counts_for(twins, design))
    ours = _alive(by_graph(problem, weighing=True))
    counts = ei.read_counts(design.table, interval=design.interval, gaps=design.gaps)
    twin = _alive(by_graph(prepare(ei.Model(**twins.twin), counts), weighing=True))
    others = {
        "twin": [
            {k: sum(row[k[0], x] for x in keys[k]) for k in keys} | {WEIGHT: row[WEIGHT]}
            for row in twin
        ],
        "interpreter": _interpreted(twins, design, keys),
        "filter": _alive(by_source(problem, [filter_layout, path_layout][seed % 2])),
        "simulation": [
            row | {WEIGHT: None} for row in _alive(by_source(problem, simulation_layout))
        ],
    }
    found = [f"rows of the {name}" for name, rows in others.items() if len(rows) != len(ours)]
    for name, rows in others.items():
        for number, (own, other) in enumerate(zip(ours, rows, strict=False)):
            shared = [key for key in own if other.get(key) is not None and key != CULPRIT]
            same = np.isclose(
                *([float(x[key]) for key in shared] for x in (own, other)), 1e-6, 1e-7
            )
            found += [f"{shared[k]} in row {number} of the {name}" for k in np.flatnonzero(~same)]
    return found


def _alive(rows):
    return [row for row in rows if row[WEIGHT] > -np.inf]


def _interpreted(twins, design, keys):
    found, total = [], 0.0
    run = Interpreter(twins.twin, design, Typical()).run()
    for (values, stated), cells in zip(run, design.table.to_dict("records"), strict=False):
        total += sum(log_density(x.family, cells[name], *x.args) for name, x in stated.items())
        found.append({key: sum(values[x] for x in keys[key]) for key in keys} | {WEIGHT: total})
    return found


def p_values(seed, runs=300, most_dims=2):
    """Of tests that the compiled model and the interpreter of its twin agree in the last row.

    Sums over levels are tested too, as they show whether draws are shared or independent.
    """
    twins = Twins(seed, most_dims)
    design, keys = twins.design(), pairs(twins)
    ours = ei.simulate(ei.Model(**twins.keys), counts_for(twins, design), n=10_000, seed=seed)
    ours = ours[(ours.t == ours.t.max()) & ~ours.lost]
    interpreter = Interpreter(twins.twin, design, np.random.default_rng(seed))
    last = [run[-1] for run in (interpreter.run() for _ in range(runs)) if len(run) == 4]
    theirs = pd.DataFrame(
        {key[1]: [sum(row[x] for x in keys[key]) for row, _ in last] for key in keys}
    )
    for name in twins.keys["observe"]:
        for at in places(twins.dims[name]):
            stated = (columns[scalar(name, twins.dims[name], at)] for _, columns in last)
            theirs[twins.element(name, at)] = [
                interpreter.drawing[x.family](*x.args) for x in stated
            ]
    kept = [[len(ours), 10_000 - len(ours)], [len(last), runs - len(last)]]
    found, groups = {"lost": stats.fisher_exact(kept).pvalue}, {x: [x] for x in theirs}
    for column in theirs:
        groups.setdefault(f"all of {column.partition('[')[0]}", []).append(column)
    for name, columns in groups.items() if len(ours) and last else ():
        samples = (x[columns].to_numpy(float).sum(axis=1).round(5) for x in (ours, theirs))
        found[name] = stats.ks_2samp(*samples, method="asymp").pvalue
    return found
