"""A filter that stops and goes on, against one that does not and against Kalman's."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import LINEAR, LINEAR_DATA, REPORTS_FILE, SIR, TRUTH, arrivals, kalman, table
from scipy import stats
from scipy.special import softmax

import epinfer as ei
from epinfer.engine.filter.bootstrap import Filters
from epinfer.model.lower.status import LOG_WEIGHT
from epinfer.series import prepare

REPORTS = pd.read_csv(REPORTS_FILE)
TRUE_SIR = SIR.with_parameters(TRUTH)
KEY = np.uint64(2**63 + 5)


def filters_for(model, data, **options):
    return Filters(prepare(model, data), **options)


def started(filters, particles):
    return filters.start(filters.problem.parameters.complete({}, 1)[0], particles, KEY)


@given(
    st.lists(st.integers(0, 22), max_size=4),
    st.integers(100, 700),
    st.sampled_from([0, 0.5, 1]),
    st.integers(1, 3),
)
def test_stopping_and_copying_change_no_bit_of_a_batchs_result(stops, particles, below, threads):
    filters = filters_for(TRUE_SIR, REPORTS, threads=threads, resample_below=below)
    one, (whole, pieces) = started(filters, particles), filters.blank_records(2, 3)
    (total,) = filters.run(one.theta[None], particles, np.array([KEY]), whole[None])
    for stop in stops:
        left_behind, one = one, one.advance(stop, pieces).copy()
        left_behind.advance()
    assert one.advance(record=pieces).log_likelihood == total
    np.testing.assert_array_equal(pieces, whole)


@pytest.mark.parametrize("below", [0, 1])
def test_the_particles_taken_at_each_row_are_kalmans(below):
    one = started(filters_for(LINEAR, LINEAR_DATA, resample_below=below), 100_000)
    terms, means, _ = kalman(LINEAR_DATA.y)
    for rows in range(1, 5):
        taken = one.advance(rows).take()
        mean = softmax(taken.particles[LOG_WEIGHT]) @ taken.particles["state", "x"]
        assert taken.rows == rows
        assert mean == pytest.approx(means[rows - 1], abs=0.02)
        assert taken.log_likelihood == pytest.approx(terms[:rows].sum(), abs=0.03)


def test_a_filter_goes_on_over_rows_that_are_added_or_revised_later():
    revised = REPORTS[:12].copy()
    revised.loc[10:, "reports"] += 1
    early, late = filters_for(TRUE_SIR, revised), filters_for(TRUE_SIR, REPORTS)
    went_on = started(early, 500).advance(10).copy(late).advance().take()
    at_once = started(late, 500).advance().take()
    assert went_on[:2] == at_once[:2] == (20, pytest.approx(-39.2, abs=2))
    np.testing.assert_equal(went_on.particles, at_once.particles)


def test_a_filter_refuses_to_go_on_from_another_past():
    one = started(filters_for(LINEAR, LINEAR_DATA), 50).advance(3)
    noisier = ei.Model(**LINEAR.to_dict() | {"update": {"x": "Normal(a * x, 2 * q)"}})
    for model, data in [
        (LINEAR, LINEAR_DATA.fillna(0)),
        (LINEAR, LINEAR_DATA[:2]),
        (LINEAR, LINEAR_DATA.assign(t=2 * LINEAR_DATA.t)),
        (noisier, LINEAR_DATA),
    ]:
        with pytest.raises(ei.InputError, match="cannot go on"):
            one.copy(filters_for(model, data))


def test_a_filter_goes_on_with_other_parameters_even_after_an_impossible_one():
    model = arrivals(parameters={"rho": 0.5}, observe={"y": "Poisson(rho * X)"})
    one = started(filters_for(model, table([1, 2, 3], y=[4, 12, 50])), 10).advance(2)
    one.theta = np.array([-1.0])
    with pytest.raises(ei.ModelError, match="rho = -1"):
        one.advance()
    one.theta = np.array([2.0])
    exact = stats.poisson.logpmf([4, 12, 50], [5, 10, 60]).sum()
    assert one.advance().log_likelihood == pytest.approx(exact)
