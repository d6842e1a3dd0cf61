"""network_v2 was saved by the first release, and is never to be made again.

It was trained on a ~ Uniform(0, 4) and a series of six times, each with a Poisson(a) count and
a Normal(a, 2) value.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import epinfer as ei

SAVED = Path(__file__).parent / "network_v2"
X = np.array([[1, 2.5], [2, 0.5], [0, np.nan], [3, 1.5], [1, 3.0], [2, -1.0]])


@pytest.mark.parametrize("estimator", ["mdn", "flow"])
def test_the_released_format_still_gives_its_posterior(estimator):
    grid = np.linspace(0.01, 3.99, 200)
    exact = stats.poisson.pmf(X[:, :1], grid).prod(0) * np.nanprod(
        stats.norm.pdf(X[:, 1:], grid, 2), 0
    )
    found = np.exp(ei.load(SAVED / estimator).log_prob(grid, X))
    assert np.abs(found * 0.02 - exact / exact.sum()).sum() / 2 < 0.06


def test_saving_again_changes_nothing_and_overwrites_nothing(tmp_path):
    network = ei.load(SAVED / "flow")
    network.save(tmp_path)
    assert ei.load(tmp_path).sample(X, seed=1).equals(network.sample(X, seed=1))
    with pytest.raises(ei.InputError, match="holds earlier results"):
        network.save(tmp_path)
    with pytest.raises(ValueError, match="read-only"):
        network.ensemble.members[0]["head"][0] = 0


def rewrite_record(folder, **changes):
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | changes))


def rewrite_head(folder, head):
    with np.load(folder / "network.npz") as archive:
        arrays = dict(archive)
    np.savez(folder / "network.npz", **arrays | {"member0.head": head})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: rewrite_record(folder, format_version=99), "Upgrade epinfer"),
        (lambda folder: rewrite_record(folder, design={}), "damaged"),
        (lambda folder: (folder / "network.npz").write_bytes(b"PK\3\4"), "damaged"),
        (lambda folder: rewrite_head(folder, np.zeros((3, 3))), "damaged"),
        (lambda folder: rewrite_head(folder, np.array([{}])), "allow_pickle=False"),
    ],
)
def test_damage_is_named(tmp_path, damage, message):
    folder = shutil.copytree(SAVED / "mdn", tmp_path / "network")
    damage(folder)
    with pytest.raises(ei.InputError, match=message):
        ei.load(folder)
