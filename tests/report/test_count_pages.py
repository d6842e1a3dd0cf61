from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from models import REPORTS_FILE, SIR
from report.made import HOSTILE, count_fit, drawn, read
from scipy import stats

import epinfer as ei

CENTRES = {"beta": 2.1, "gamma": 0.88}


@pytest.fixture(scope="module")
def fit():
    data = pd.read_csv(REPORTS_FILE).assign(patient="Unused Secret")
    data["week"] = pd.date_range("2023-11-05", periods=len(data), freq="7D")
    return count_fit(SIR, data.rename(columns={"week": HOSTILE}), CENTRES)


def test_a_fit_opens_with_its_answer(fit):
    page = read(fit)
    low, middle, high = np.quantile(fit.draws["R0"], [0.025, 0.5, 0.975])
    assert f"puts R0 at {middle:.2f} (95% interval {low:.2f} to {high:.2f})" in page.text
    assert "reports, 5 Nov 2023 to 17 Mar 2024" in page.text
    assert page.headings[:10] == [
        "Every check passed",
        "R over time",
        "Fitted path",
        "Estimates",
        "Data and predictions",
        "Data and simulations",
        "Hidden states",
        "Prior and posterior",
        "Pairs",
        "Traces",
    ]
    assert "Unused Secret" not in page.text


def test_a_failure_leads_the_page_and_its_forecast(fit):
    failed = replace(fit, failures=(f"{HOSTILE} Raise --max-seconds.",))
    for result in failed, ei.forecast(failed, 2, draws=50, seed=1):
        page = read(result)
        assert page.headings[0] == "Do not rely on these numbers"
        assert page.text.count(f"{HOSTILE} Raise --max-seconds.") == 1


def test_a_model_that_misses_the_data_is_flagged():
    page = read(count_fit(SIR, REPORTS_FILE, {"beta": 0.7, "gamma": 2}))
    assert page.headings[0] == "Use with care"
    assert "reports: total is higher" in page.text


def test_a_fit_that_was_never_checked_says_so(fit):
    page = read(replace(fit, seconds={}, passed=(), outputs={}))
    assert page.headings[0] == "Use with care"
    assert "has not been checked" in page.text
    assert "This fit holds none. The command epinfer states draws them" in page.text


def test_a_neural_fit_is_called_approximate_and_shows_no_chains():
    page = read(count_fit(SIR, REPORTS_FILE, CENTRES, method="npe", settings={}))
    assert page.headings[0] == "Use with care"
    assert "approximation" in page.text
    assert "R-hat" not in page.text
    assert "From 400 paths" in page.text


def test_a_black_box_with_odd_names_and_values():
    rng = np.random.default_rng(1)
    posterior = {HOSTILE: rng.random((1, 900)), "$n$": rng.poisson(3, (1, 900))}
    posterior |= {"fixed": np.ones((1, 900)), "lost": np.full((1, 900), np.nan)}
    model = {"kind": "simulator", "shape": [2]}
    model["priors"] = {HOSTILE: "Uniform(0, 1)", "$n$": "Poisson(300)"}
    page = read(ei.check_fit(ei.Fit(posterior=posterior, method="npe", seed=1, model=model)))
    assert f"The data say little about {HOSTILE}, so" in page.text
    assert page.text.count("$n$") >= 4


def test_a_forecast_states_its_scenario_and_its_last_row(fit):
    ahead = ei.forecast(fit, 3, {"beta": "3 * beta"}, draws=200, seed=1)
    last = np.sort(ahead.values["reports"][:, -1])
    told = f"to be {last[99]} (95% interval {last[4]} to {last[194]}) for 7 Apr 2024"
    assert f"With beta = 3 * beta, expect reports {told}" in read(ahead).text
    ax = ei.report.course(ahead)
    assert list(drawn(ax, "Data").get_ydata()) == list(pd.read_csv(REPORTS_FILE)["reports"])


def test_states_and_checks_have_pages(fit):
    assert "Hidden states" in read(ei.states(fit, draws=20, seed=1)).headings
    assert "Statistics" in read(ei.posterior_predictive(fit, n=300, seed=1)).headings


def test_groups_are_set_side_by_side(fit):
    groups = {HOSTILE: fit, "South": replace(fit, failures=("It stuck.",))}
    page = read(ei.GroupFits(groups, {"West": "No data."}, 1))
    assert "1 of 3 groups" in page.text
    assert "South (failed)" in page.text
    assert "West: No data." in page.text


def test_prior_and_posterior_share_a_scale(fit):
    ax = Figure().add_subplot()
    assert ei.report.prior_and_posterior(fit, "beta", ax) is ax
    posterior, prior = (drawn(ax, name).get_data() for name in ("Posterior", "Prior"))
    width = np.diff(posterior.edges)[0]
    assert prior.values / width == pytest.approx(1 / 4.5, rel=0.2)
    exact = np.diff(stats.lognorm(0.05, scale=2.1).cdf(posterior.edges))
    assert posterior.values == pytest.approx(exact, abs=0.025)


def test_one_seed_gives_one_page_whatever_the_users_style(fit):
    bare = replace(fit, model={})
    first = ei.report.page(bare)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert ei.report.page(bare).html == first.html
        assert matplotlib.rcParams["font.size"] == 30
    assert 'srcdoc="&lt;!doctype html&gt;' in first._repr_html_()


def test_plot_draws_fits_and_names_mistakes(fit):
    titles = [ax.get_title("left") for ax in ei.plot(fit, "traces").axes]
    assert titles == ["beta", "gamma", "R0", "R0_model"]
    with pytest.raises(ei.InputError, match="Did you mean 'beta'"):
        ei.report.trace(fit, "betta")
    with pytest.raises(ei.InputError, match="no report of a str"):
        ei.report.page("results")
