"""The classifier two-sample test."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from epinfer.errors import InputError
from epinfer.results.fit import LABEL_COLUMNS, Fit
from epinfer.system.runtime import choose_seed

FOLDS = 5
FEWEST_DRAWS, MOST_DRAWS = 50, 10_000
MOST_COLUMNS = 1000
BATCH, ROWS_BETWEEN_CHECKS = 256, 6000
MOST_CHECKS, PATIENCE = 80, 8
LABELS = ("chain", "draw")
DrawsLike: TypeAlias = Fit | pd.DataFrame | Mapping[str, ArrayLike] | np.ndarray


def c2st(a: DrawsLike, b: DrawsLike, *, seed: int | None = 0) -> float:
    """Measure how often a classifier tells two sets of draws apart.

    The larger sample is thinned to the size of the smaller, and both to 10,000. Keep MCMC draws
    in their order. Each fold is one stretch of rows, and repeats of a row share a fold, so the
    classifier is not tested on what it has already seen.

    Args:
        a: A `Fit`, a table, or an array with a row for each draw.
        b: Another. Tables are compared on the columns that they share, bar the draws' numbers.
        seed: For the classifier. None draws a fresh one.

    Returns:
        The cross-validated accuracy: 0.5 if it never can, and 1 if it always can.

    Example:
        >>> a, b = np.random.default_rng(1).normal([[0], [9]], 1, (2, 500))
        >>> round(ei.c2st(a, b), 1)
        1.0
    """
    from threadpoolctl import threadpool_limits

    rng = np.random.default_rng(choose_seed(seed))
    samples = _matched(a, b)
    n = min(*map(len, samples), MOST_DRAWS)
    rows = np.concatenate([_thinned(sample, n, rng) for sample in samples])
    labels, folds = np.repeat([0, 1], n), _folds(rows, rng)
    inputs = _whitened_scores(rows)
    if not inputs.size:
        return 0.5
    right = np.empty(2 * n)
    with threadpool_limits(1, "blas"):  # The matrices are too small to share out.
        for fold in range(FOLDS):
            tested, held = folds == fold, folds == (fold + 1) % FOLDS
            training = _balanced(~tested & ~held, labels, rng)
            chances = _predict(inputs, labels, training, _balanced(held, labels, rng), tested, rng)
            right[tested] = (1 + np.sign(chances - 0.5) * (2 * labels[tested] - 1)) / 2
    return float(right.mean())


def _matched(a: Any, b: Any) -> list[np.ndarray]:
    a, b = _table_or_array(a), _table_or_array(b)
    if isinstance(a, pd.DataFrame) and isinstance(b, pd.DataFrame):
        if not (common := [name for name in a if name in b]):
            raise InputError(
                f"The samples share no column: one has {list(a)}, the other {list(b)}."
            )
        a, b = a[common], b[common]
    samples = [_numbers(a, "first"), _numbers(b, "second")]
    widths = [sample.shape[1] for sample in samples]
    if widths[0] != widths[1]:
        raise InputError(f"The first sample has {widths[0]} columns, and the second {widths[1]}.")
    return samples


def as_table(sample: Any) -> pd.DataFrame:
    """Return draws as a table, with any arrays by name flattened."""
    try:
        if isinstance(sample, Mapping):
            return pd.DataFrame({name: np.ravel(x) for name, x in sample.items()})
        return sample.draws if isinstance(sample, Fit) else pd.DataFrame(sample)
    except ValueError as error:
        raise InputError(f"This is not a fit or a table of draws ({error}).") from None


def _table_or_array(sample: Any) -> Any:
    if not isinstance(sample, Fit | Mapping | pd.DataFrame):
        return sample
    sample = as_table(sample)
    if all(label in sample for label in LABELS):
        sample = sample.sort_values(list(LABELS), kind="stable")
    return sample.drop(columns=list(LABEL_COLUMNS), errors="ignore")


def _numbers(sample: Any, which: str) -> np.ndarray:
    try:
        values = np.asarray(sample, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {which} sample must hold only numbers ({error}).") from None
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or len(values) < FEWEST_DRAWS or not 0 < values.shape[1] <= MOST_COLUMNS:
        raise InputError(
            f"The {which} sample has shape {values.shape}. It needs a row for each of at least "
            f"{FEWEST_DRAWS} draws, and 1 to {MOST_COLUMNS:,} columns."
        )
    if np.isnan(values).any():
        row, column = np.argwhere(np.isnan(values))[0]
        name = sample.columns[column] if isinstance(sample, pd.DataFrame) else column
        raise InputError(f"The {which} sample has no value in row {row}, column {name}.")
    return values


def _thinned(sample: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Take one row at random from each of n even stretches."""
    edges = np.arange(n + 1) * len(sample) // n
    rows = sample[rng.integers(edges[:-1], edges[1:])]
    monotone = (rows[1:] >= rows[:-1]).all(axis=0) | (rows[1:] <= rows[:-1]).all(axis=0)
    # Stretches of a sorted sample would each be unlike the rest of it.
    return rng.permutation(rows) if (monotone & (rows[0] != rows[-1])).any() else rows


def _folds(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Assign folds by position in each sample, with every repeat of a row in one of them.

    A value too common to be a mere repeat is an atom of the distribution, and stays spread out.
    """
    n = len(rows) // 2
    folds, order = np.tile(np.arange(n) * FOLDS // n, 2), rng.permutation(len(rows))
    _, first, group, sizes = np.unique(
        rows[order], axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    in_first = np.bincount(group, order < n)
    shared = (in_first > 0) & (in_first < sizes)
    repeats = (sizes <= np.where(shared, max(n / 20, 4), n / FOLDS))[group]
    folds[order[repeats]] = folds[order[first]][group[repeats]]
    return folds


def _whitened_scores(rows: np.ndarray) -> np.ndarray:
    """Turn rows into normal scores, against units and outliers, and whiten thin ridges."""
    from scipy.special import ndtri
    from scipy.stats import rankdata

    varying = ~np.isclose(rows.min(axis=0), rows.max(axis=0), rtol=1e-13, atol=0)
    if not varying.any():
        return np.empty(0)
    scores = ndtri(rankdata(rows[:, varying], axis=0) / (len(rows) + 1))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
    return (scores @ (axes / np.sqrt(variances + 1e-4)) @ axes.T).astype("f4")


def _balanced(chosen: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep as many of the chosen rows from one sample as from the other."""
    sides = [rng.permutation(np.flatnonzero(chosen & (labels == label))) for label in (0, 1)]
    return np.concatenate([side[: min(map(len, sides))] for side in sides])


def _predict(
    inputs: np.ndarray,
    labels: np.ndarray,
    training: np.ndarray,
    held: np.ndarray,
    tested: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Predict which sample each tested row is from, by the weights best on the held rows."""
    from sklearn.neural_network import MLPClassifier

    if not (len(training) and len(held) and tested.any()):
        raise InputError("The samples have too few distinct draws to compare.")
    width = min(max(10 * inputs.shape[1], 32), 100)
    network = MLPClassifier(
        (width, width),
        batch_size=min(BATCH, len(training)),
        learning_rate_init=0.005,
        random_state=np.random.RandomState(rng.integers(2**32)),
    )
    epochs = min(-(-ROWS_BETWEEN_CHECKS // len(training)), 8)
    rows, least, last = np.tile(training, epochs), np.inf, 0
    for check in range(MOST_CHECKS):
        network.partial_fit(inputs[rows], labels[rows], classes=[0, 1])
        chances = network.predict_proba(inputs[held])[np.arange(len(held)), labels[held]]
        if (loss := -np.log(chances + 1e-6).mean()) < least - 1e-4:
            least, last, best = loss, check, network.predict_proba(inputs[tested])[:, 1]
        if check - last >= PATIENCE:
            break
    return best
