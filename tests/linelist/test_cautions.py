import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epinfer as ei
from epinfer.linelist.density.problem import prepare
from epinfer.linelist.model.questions import questions
from epinfer.linelist.results.by_date import prior_driven
from epinfer.linelist.results.young import youth

MODEL = ei.LineListModel()


def dates(days):
    return pd.Timestamp("2020-03-01") + pd.to_timedelta(days, "D")


def told(share_seen=0.5, **changes):
    """Of 60 cases, with incubation periods of 2 to 11 days and reporting delays of up to 4."""
    onset = np.arange(60) % 10 + 2
    table = {"exposure": dates(0), "onset": dates(onset), "report": dates(onset + onset % 5)}
    values = {"mu_inc": 1.6, "sigma_inc": 0.45, "mu_rep": 0.5, "sigma_rep": 0.5} | changes
    cases = ei.read_linelist(pd.DataFrame(table), as_of="2020-03-20")
    return youth(MODEL, cases, values, onset[None] + 0.5, share_seen)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"mu_inc": 2.6},
            f"{stats.norm(2.6, 0.45).sf(np.log(12)):.0%} of incubation periods pass 12",
        ),
        ({"mu_rep": np.log(5) + 0.5}, "84% of reporting delays pass 5 days"),
        ({"share_seen": 0.01}, "only 1% of its offspring"),
    ],
)
def test_a_fit_that_rests_on_unseen_delays_says_which(changes, words):
    assert words in told(**changes).failure


def test_a_list_that_has_shown_its_delays_gets_no_caution():
    assert not any(told())


def test_a_list_that_has_shown_most_of_its_delays_is_cautioned_and_does_not_fail():
    failure, caution = told(mu_inc=2.3)
    assert not failure
    assert f"{stats.norm(2.3, 0.45).sf(np.log(12)):.0%} of incubation periods" in caution


@pytest.mark.parametrize(("linked", "blank", "asks"), [(5, 1, True), (5, 0, False), (40, 2, False)])
def test_a_few_cases_with_no_source_are_asked_about_only_among_few(linked, blank, asks):
    sources = [None] + ["0"] * linked + [None] * blank
    table = {"id": map(str, range(len(sources))), "source": sources}
    table |= {"onset": dates([0] + [6] * (linked + blank))}
    cases = ei.read_linelist(pd.DataFrame(table), complete=True)
    assert any("--unlinked" in text for text in questions(MODEL, cases)) == asks
    assert not list(questions(ei.LineListModel(delays_only=True), cases))


def test_the_prior_drives_r_at_the_ends_and_in_long_gaps_only():
    onsets, days = np.repeat([20.5, 45.5, 120.5], 2), np.arange(150.0)
    marked = prior_driven(days, onsets, np.ones(6), reach=7)
    assert days[~marked].tolist() == [*range(14, 53), *range(114, 128)]


def test_cases_whose_source_is_not_yet_reported_still_count_as_traced():
    table = {"id": list("abcde"), "source": ["index", "a", "b", "c", "unknown"]}
    table |= {"onset": dates([0, 4, 8, 11, 9]), "report": dates([1, 20, 9, 12, 10])}
    cases = ei.read_linelist(pd.DataFrame(table), as_of="2020-03-15")
    assert cases.ids == ("a", "e")
    assert prepare(MODEL, cases).data.offspring.traced.tolist() == [2, 1]
