"""A GPU's thread holds a small model with dimensions and delays, and refuses a large one."""

import numpy as np
import pytest
from models import table

import epinfer as ei


def waves(levels):
    return ei.Model(
        dt=0.5,
        dimensions={"age": range(levels)},
        parameters={
            "C": {"values": np.tri(levels) + 0.5, "by": ["age", "age"]},
            "wait": {"values": np.linspace(1, 2, levels), "by": "age"},
        },
        initial={"I": {"values": 20, "by": "age"}},
        flows={
            "infection": {"to": "I", "total": "0.2 * (C @ I)"},
            "recovery": {"from": "I", "mean": 3, "stages": 2},
        },
        observe={"y": "Poisson(delayed(infection, Uniform(0, wait), before=5))"},
    )


def test_a_small_model_has_the_cpus_likelihood(gpu):
    counts = table(range(1, 5), **{"y[0]": [8, 9, 12, 11], "y[1]": [7, 12, np.nan, 20]})
    options = {"particles": 5000, "replicates": 8, "seed": 1}
    data = ei.read_counts(counts, gaps="missing")
    ours, theirs = (ei.pfilter(waves(2), data, device=x, **options) for x in ("gpu", "cpu"))
    assert ours.se < 0.02
    assert ours.log_likelihood == pytest.approx(
        theirs.log_likelihood, abs=4 * np.hypot(ours.se, theirs.se)
    )


def test_a_large_model_is_refused_with_the_reason(host):
    with pytest.raises(
        ei.InputError, match=r"holds \d+ values, .* thread takes 200. Run it on the CPU"
    ):
        ei.simulate(waves(30), range(1, 5), device="gpu")
