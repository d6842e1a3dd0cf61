"""The compiled engine against a slow interpreter. benchmarks/fuzz.py runs more seeds."""

import pytest
from random_models import least_p_value


@pytest.mark.parametrize("seed", range(6))
def test_the_engine_agrees_with_the_interpreter(seed):
    assert least_p_value(seed) > 1e-5
