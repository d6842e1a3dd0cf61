"""The spectral radii of many non-negative matrices at once, by Arnoldi's iteration.

It needs only their products with vectors. Unlike power iteration, it is not held up by a cycle,
as from host to vector, nor by regions that barely mix.
"""

from collections.abc import Callable

import numpy as np

BASIS, MOST_RESTARTS, TOLERANCE = 8, 100, 1e-5


def spectral_radius(
    times: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]
) -> np.ndarray:
    """Return a radius for each vector of this shape, or NaN where none is found."""
    size, start = min(shape[-1], BASIS), np.full(shape, shape[-1] ** -0.5)
    if size == 1:
        return times(start)[..., 0]
    radii, open_ = np.full(shape[:-1], np.nan), np.ones(shape[:-1], bool)
    for _ in range(MOST_RESTARTS):
        basis, small = _projected(times, start, size)
        open_ &= np.isfinite(small).all(axis=(-2, -1))
        values, vectors = np.linalg.eig(small[open_][:, :-1])
        each, first = np.arange(len(values)), values.real.argmax(axis=-1)
        value, vector = values[each, first].real, vectors[each, :, first]
        done = small[open_][:, -1, -1] * np.abs(vector[:, -1]) <= TOLERANCE * np.abs(value) + 1e-12
        radii[open_] = np.where(done, np.maximum(value, 0), np.nan)
        start[open_] = _unit(np.abs(np.einsum("pk,pkn->pn", vector, basis[open_])))
        open_[open_] = ~done
        if not open_.any():
            break
    return radii


def _projected(
    times: Callable[[np.ndarray], np.ndarray], vector: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal bases of the Krylov spaces, and the Hessenberg matrices on them."""
    *leading, length = vector.shape
    basis, small = np.empty((*leading, size, length)), np.zeros((*leading, size + 1, size))
    for k in range(size):
        basis[..., k, :], known = vector, basis[..., : k + 1, :]
        vector = times(vector)
        whole = np.linalg.norm(vector, axis=-1)
        for _ in range(2):  # Once leaves too much, where nearly all of the vector cancels.
            parts = np.einsum("...kn,...n->...k", known, vector)
            vector = vector - np.einsum("...k,...kn->...n", parts, known)
            small[..., : k + 1, k] += parts
        left = np.linalg.norm(vector, axis=-1)
        small[..., k + 1, k] = left = np.where(left <= 1e-10 * whole, 0.0, left)
        vector = vector / np.where(left > 0, left, np.inf)[..., None]
    return basis, small


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1.0)
