"""What the draws say about single cases."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from jax import Array, lax

from epinfer.inference.nuts.compiling import compiled
from epinfer.linelist.data.cases import Cases
from epinfer.linelist.density.arrays import LineListData
from epinfer.linelist.density.posterior import CaseState, evaluate
from epinfer.linelist.density.problem import DensityStructure, LineListProblem
from epinfer.linelist.density.untraced import attributed

BATCH = 20


def _evaluate_each(structure: DensityStructure, positions: Array, data: LineListData) -> CaseState:
    return lax.map(lambda position: evaluate(structure, position, data), positions)


def evaluator(problem: LineListProblem) -> Callable[[np.ndarray], CaseState]:
    """Compile a function from positions to their states, with nothing interpolated."""
    structure, shape = problem.structure._replace(by_grid=False), (BATCH, len(problem.start))
    run = compiled(_evaluate_each, structure, np.empty(shape), problem.data)

    def states(positions: np.ndarray) -> CaseState:
        batches = np.resize(positions, (math.ceil(len(positions) / BATCH), *shape))
        parts = zip(*(run(batch, problem.data) for batch in batches), strict=True)
        return CaseState(*(np.concatenate(part)[: len(positions)] for part in parts))

    return states


def _groups(state: CaseState, problem: LineListProblem) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield for each group the rows that each assignment chooses, and its probability by draw."""
    if choices := problem.data.choices:
        for number in np.flatnonzero(choices.used):
            members = choices.group == number
            terms = choices.terms[members] - 1
            rows = terms[(terms >= 0) & (terms < len(problem.data.rows.source))]
            yield rows.reshape(len(terms), -1), state.assignments[:, members]


def sources(
    state: CaseState, problem: LineListProblem, cases: Cases, chains: int
) -> tuple[pd.DataFrame, float]:
    """Return each candidate source's probability, and the most that two chains differ on one."""
    case, source = problem.data.rows.case, problem.data.rows.source
    by_chain = np.zeros((len(case), chains))
    for rows, shares in _groups(state, problem):
        means = shares.reshape(chains, -1, len(rows)).mean(axis=1)
        np.add.at(by_chain, rows, means.T[:, None])
    shown = np.flatnonzero(problem.data.rows.linked > problem.data.rows.sure)
    shown, ids = shown[np.argsort(case[shown], kind="stable")], np.array(cases.ids, object)
    table = pd.DataFrame({"id": ids[case[shown]], "source": ids[source[shown]]})
    return table.assign(probability=by_chain[shown].mean(axis=1)), np.ptp(by_chain, axis=1).max()


def state_table(
    state: CaseState,
    draws: np.ndarray,
    problem: LineListProblem,
    cases: Cases,
    seed: int,
    spread: dict[str, np.ndarray],
) -> pd.DataFrame:
    """Tabulate the state of each draw and case, from which forecasts start, drawing sources.

    `spread` has R by (draw, case), and columns of k and q.
    """
    n, rng, each = len(cases), np.random.default_rng([seed, 1]), np.arange(len(draws))[:, None]
    chosen = np.tile(np.arange(n), (len(draws), 1))
    for rows, shares in _groups(state, problem):
        picked = rows[(shares.cumsum(axis=1)[:, :-1] < rng.random(each.shape)).sum(axis=1)]
        chosen[each, problem.data.rows.case[picked]] = picked
    offspring = np.zeros(state.onset.shape, np.int32)
    np.add.at(offspring, (each, problem.data.rows.source[chosen]), 1)
    counts = cases.counts(offspring[:, :n])
    columns: dict[str, np.ndarray] = {
        "draw": np.repeat(draws, n).astype(np.int32),
        "onset": state.onset[:, :n] + problem.origin,
        "incubation": (state.onset[:, :n] - state.infection[each, chosen]).astype(np.float32),
        "share_seen": state.share_seen[each, chosen].astype(np.float32),
        "offspring": counts.astype(np.int32),
    }
    if periods := problem.data.untraced:
        seen = spread["R"] * columns["share_seen"]
        columns["untraced"] = attributed(
            periods, columns["offspring"], seen, spread["q"], spread["k"], rng
        )
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
