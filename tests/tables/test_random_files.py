"""Random tables and damaged files. Each check asserts for itself; benchmarks/fuzz.py runs more."""

from collections import Counter

import pytest
from random_tables import damaged_file, junk_cell, sound_table
from random_text import damaged_model


@pytest.mark.parametrize(
    ("check", "usual", "least"),
    [
        (sound_table, "right", 0.9),
        (junk_cell, "refused by its place", 0.99),
        (damaged_file, "refused", 0.5),
        (damaged_model, "refused", 0.5),
    ],
)
def test_random_files(tmp_path, check, usual, least):
    outcomes = Counter(check(seed, tmp_path) for seed in range(300))
    assert outcomes[usual] >= least * 300
