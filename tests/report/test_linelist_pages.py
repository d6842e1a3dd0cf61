import re
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from report.made import HOSTILE, drawn, read, without_computing
from scipy import stats

import epinfer as ei
from epinfer import linelist
from epinfer.linelist.results.spread import shares_behind
from epinfer.report.pages.outlines import outline_of

TABLE = pd.read_csv(files("epinfer") / "examples" / "linelist_simulated.csv")
AS_OF = "2020-02-11"
QUICK = {"chains": 2, "warmup": 100, "draws": 150, "seed": 1}


def day(text):
    return np.datetime64(text, "D").astype(float)


@pytest.fixture(scope="module")
def fit():
    table = TABLE.replace({"sim30": "$x^$", "sim31": "<script>"}).assign(ward="Unused Secret")
    table.loc[table["id"] == "sim20", "source"] = "sim12/sim13"
    cases = ei.read_linelist(table, as_of=AS_OF, show_ids=True)
    model = ei.LineListModel(report_delay="none")
    return replace(ei.fit(model, cases, progress=False, **QUICK), failures=())


def test_the_page_has_every_part_and_no_unused_column(fit):
    with without_computing():
        page = read(fit)
    assert f"{len(TABLE)} cases, as of 11 Feb 2020" in page.text
    assert f"mean incubation is {np.median(fit.posterior['incubation_mean']):.1f} days" in page.text
    # A quarter of serial intervals are under about three days.
    assert re.search("on [89] Feb 2020, the last onset that the data inform", page.text)
    for title in ("Epidemic curve", "Transmission tree", "Exposure and onset", "Serial interval"):
        assert title in page.text
    assert {"Reproduction number", "Forecast", "Superspreading"} <= set(page.headings)
    assert "Candidate sources" in page.text
    assert "$x^$" in page.text
    assert "<script>" in page.text
    assert "Unused Secret" not in page.text
    assert " ward" not in page.text


def test_a_fit_without_its_forecast_says_how_to_add_it(fit):
    kept = {name: fit.tables[name] for name in ("cases", "states")}
    bare = replace(fit, tables=kept)
    assert "check_fit adds them" in read(bare).text
    again = ei.check_fit(bare)
    assert all(again.tables[x].equals(fit.tables[x]) for x in ("prior", "spread", "forecast"))


def test_stretches_that_rest_on_the_prior_are_marked_and_never_quoted(fit):
    rt = fit.outputs["rt"].assign(prior_driven=lambda x: x["date"] >= "2020-02-05")
    marked = replace(fit, outputs={"rt": rt})
    shade = drawn(ei.report.reproduction_number(marked), "Rests on the prior")
    assert (shade.get_x(), shade.get_width()) == (day("2020-02-05") - 0.5, 7)
    answer = outline_of(marked).answer
    assert f"R was {rt.set_index('date')['median']['2020-02-04']:.1f}" in answer
    assert "on 4 Feb 2020" in answer


def test_the_curve_counts_each_case_on_its_day():
    ax = ei.report.epidemic_curve(ei.read_linelist(TABLE, as_of=AS_OF))
    bars = drawn(ax, "Linked to a source").get_data()
    found = {np.floor(x): y for x, y in zip(bars.edges, bars.values, strict=False) if y}
    assert found == {day(k): n for k, n in TABLE["onset"].value_counts().items()}


def test_the_tree_joins_each_case_to_its_source():
    ax = ei.report.transmission_tree(ei.read_linelist(TABLE, as_of=AS_OF))
    names = {text.get_position()[1]: text.get_text() for text in ax.texts}
    lines = drawn(ax, "Link").get_xydata().reshape(-1, 4, 2)
    table = TABLE.set_index("id")
    links = {names[line[2, 1]]: names[line[0, 1]] for line in lines}
    assert links == table["source"][table["source"] != "index"].to_dict()
    assert all(line[2, 0] == day(table["onset"][names[line[2, 1]]]) + 0.5 for line in lines)


def test_a_long_chain_with_missing_onsets_is_drawn():
    n = 1500
    onsets = pd.Series(pd.date_range("2020-01-01", periods=n)).mask(np.arange(n) % 7 == 0)
    table = pd.DataFrame({"id": range(n), "onset": onsets, "source": ["index", *range(n - 1)]})
    ax = ei.report.transmission_tree(ei.read_linelist(table, complete=True))
    assert np.isfinite(drawn(ax, "No onset date").get_xdata()).sum() == onsets.isna().sum()


def test_the_share_behind_spread_matches_a_simulated_population(fit):
    same = {"log_R_init": np.log(1.3), "phi_inv_sqrt": 0.4**-0.5, "walk": 0}
    posterior = fit.posterior | {k: np.full_like(fit.posterior[k], x) for k, x in same.items()}
    counts = np.sort(stats.nbinom(0.4, 0.4 / 1.7).rvs(400_000, random_state=1))[::-1]
    expected = np.searchsorted(counts.cumsum(), 0.8 * counts.sum()) / len(counts)
    found = shares_behind(replace(fit, posterior=posterior), np.array([0.8]))
    assert found == pytest.approx(expected, abs=0.003)


def test_a_forecast_and_a_replay_say_what_they_assume(fit):
    made = linelist.forecast(fit, scenario="control", control={"sim50": AS_OF, HOSTILE: AS_OF})
    page = read(made)
    assert "on their own dates, and those whom they infect infect nobody, expect" in page.text
    assert f"expect {made.totals['median'].iloc[0]:.0f} more cases" in page.text
    assert HOSTILE not in page.text
    when = {"as_of": pd.Timestamp(AS_OF), "observed": 1e6}
    r = {"cases": 59, "R_median": 1.5, "R_lower_95": 1.1, "R_upper_95": 2.0}
    replay = replace(made, table=made.table.assign(**when), totals=made.totals.assign(**when, **r))
    assert "0 of 1 forecasts held the true total" in read(replay).text


def test_a_fit_with_parts_of_the_users_own_still_has_a_page(fit):
    model = fit.model | {"parts": fit.model["parts"] | {"incubation": "mine"}}
    page = read(ei.check_fit(replace(fit, model=model, seconds={})))
    assert "A check of the fit could not be made" in page.text
    assert "Reproduction number" in page.headings
