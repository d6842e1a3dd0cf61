"""The estimate of the time left."""

import pytest

from epinfer.system.progress import time_left


@pytest.mark.parametrize(
    ("spent", "done", "limits", "clause"),
    [
        (10, 0, {}, ""),
        (10, 0.25, {}, ", about 30 s left"),
        (10, 0.25, {"least": 60}, ""),
        (300, 0.5, {"budget": 200}, ", about 5 min left, which is past the budget"),
    ],
)
def test_the_time_left_follows_the_pace_so_far(spent, done, limits, clause):
    assert time_left(spent, done, **limits) == clause
