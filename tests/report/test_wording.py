from datetime import date
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from epinfer.report import wording
from epinfer.report.figures import axes


def value(text):
    return float(text.replace(",", "").replace(wording.MINUS, "-"))


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ((2.408, 1.983, 3.144), "2.4 (2.0 to 3.1)"),
        ((1000.123, 1000.101, 1000.149), "1,000.123 (1,000.101 to 1,000.149)"),
        ((1883, 134, 137_011), "1,900 (134 to 140,000)"),
        ((3, 0, 9), "3 (0 to 9)"),
        ((0.0996, 0.007163, 0.2485), "0.10 (0.0072 to 0.25)"),
        ((2.5, 1.0, np.inf), "2.50 (1.00 to ∞)"),
    ],
)
def test_estimates_carry_the_digits_that_matter(given, shown):
    assert wording.bracketed(*given) == shown


@given(st.floats(-1e14, 1e14), st.floats(1e-9, 1e3), st.floats(0, 1))
def test_rounding_is_small_beside_the_interval(low, relative_width, place):
    width = max(abs(low), 1e-12) * relative_width
    exact = low + place * width, low, low + width
    assert [*map(value, wording.estimate(*exact))] == pytest.approx(exact, abs=0.051 * width, rel=0)


def test_nothing_rounds_to_certainty():
    assert [*map(wording.chance, (0, 0.004, 0.5, 0.996, 1))] == [
        *["under 1%"] * 2,
        "50%",
        *["over 99%"] * 2,
    ]


@given(st.dates(date(1700, 1, 1), date(2100, 1, 1)), st.floats(0.5, 4.6), st.booleans())
def test_dates_on_an_axis_are_true_and_have_room(start, log_days, midday):
    ax = Figure().add_subplot()
    low = (start - date(1970, 1, 1)).days
    ax.set_xlim(low, low + 10**log_days)
    axes.date_ticks(ax, midday)
    ticks = ax.xaxis.get_major_locator()()
    labels = ax.xaxis.get_major_formatter().format_ticks(ticks)
    assert len(ticks) >= 2
    assert all(b - a > 10**log_days / 6 for a, b in pairwise(ticks))
    for tick, label in zip(ticks, labels, strict=True):
        day = np.datetime64(int(np.floor(tick)), "D").item()
        assert tick % 1 == pytest.approx(midday / 2)
        assert set(label.split()) <= {f"{day:%d}", f"{day:%b}", str(day.year)}


def test_ticks_show_whole_values():
    labels = axes.PlainFormatter().format_ticks([1e-17, 2500, 20_000, 1_000_050, 2.5e6])
    assert labels == ["0", "2,500", "20k", "1,000,050", "2.5M"]
