"""Pages and figures of models with levels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import strata
from report.made import drawn, read

import epinfer as ei
from epinfer.report.pages import facets
from epinfer.report.pages.outlines import outline_of

COLUMNS = [f"infection[{age}]" for age in strata.AGES]


@pytest.fixture(scope="module")
def ahead():
    options = {"draws": 101, "particles": 64, "seed": 1, "threads": 1, "progress": False}
    return ei.forecast(strata.fit(), 3, {"contacts": np.eye(3)}, **options)


def test_a_total_is_of_summed_paths_and_only_of_counts(ahead):
    table = ahead.summary().groupby("quantity").last()
    total = np.sort(ahead.values["I"][:, -1].sum(axis=1))
    assert table.loc["I", ["lower_95", "median", "upper_95"]].tolist() == list(total[[2, 50, 98]])
    assert ahead.values["infection_true"].shape == (101, 3, 3)
    assert "force[65+]" in table.index
    assert "force" not in table.index


def test_a_fit_has_a_panel_for_each_level_and_the_total():
    page = read(strata.fit())
    assert {"Fitted path: infection by level", "Parameters by level"} < {*page.headings}
    assert "b" in page.tags  # Of captions.
    assert all(f" {name} " in page.text for name in COLUMNS)
    assert "rho[65+] = 0.5 0.5000" in page.text
    assert "rho[<b>] Beta(4, 8)" in page.text
    assert "contacts: a table, by age and age" in page.text
    assert "could not be drawn" not in page.text


def test_a_fit_without_states_draws_each_levels_predictions():
    fit = replace(strata.fit(), outputs={"predictions": strata.fit().outputs["predictions"]})
    (section,) = (x for x in outline_of(fit).sections if x.title.endswith("infection by level"))
    assert [panel.draw(None).get_title("left") for panel in section.panels] == COLUMNS


def test_a_level_with_no_data_has_no_empty_panel_and_no_total():
    table = strata.fit().outputs["states"]
    table["median"] = table["median"].mask(table["quantity"].isin(["infection", COLUMNS[1]]))
    sections = outline_of(replace(strata.fit(), outputs={"states": table})).sections
    panels = [x for one in sections if one.title.startswith("Fitted") for x in one.panels]
    assert [x.draw(None).get_title("left") for x in panels] == ["deaths", *COLUMNS[::2]]


def test_a_forecast_draws_the_total_after_the_summed_data(ahead):
    ax = ei.report.course(ahead, "infection")
    assert list(drawn(ax, "Data").get_ydata()) == list(strata.data()[COLUMNS].sum(axis=1))
    total = np.median(ahead.values["infection"][:, -1].sum(axis=1))
    assert (
        f"With contacts = a table, expect infection to be {total:.0f} (" in outline_of(ahead).answer
    )


def test_past_a_cap_the_highest_levels_get_panels_and_all_get_a_line(ahead, monkeypatch):
    monkeypatch.setattr(facets, "MOST_LEVELS", 2)
    some, every = facets.of_courses(ahead, ["S"], "Ahead")
    assert some.text.startswith("The 2 of 3 levels that peak highest")
    highest = np.sort(np.argsort(np.median(ahead.values["S"][:, 0], axis=0))[1:])
    titles = [panel.draw(None).get_title("left") for panel in some.panels]
    assert titles == [f"S[{strata.AGES[level]}]" for level in highest]
    lines = [line.get_ydata() for line in every.panels[0].draw(None).lines]
    np.testing.assert_array_equal(lines, np.median(ahead.values["S"], axis=0).T)


def test_a_parameter_by_level_is_one_plot_of_intervals():
    ax = ei.report.prior_and_posterior(fit := strata.fit(), "rho")
    assert [text.get_text() for text in ax.texts] == strata.AGES
    ends = np.array(drawn(ax, "95% interval").get_segments())[..., 0]
    np.testing.assert_allclose(ends.T, np.quantile(fit.posterior["rho"], [0.025, 0.975], (0, 1)))
    assert len(ei.plot(fit).axes) == 4  # With R0_model.


def test_hundreds_of_levels_are_summed_up_and_folded():
    levels = {"dims": {"R": ["place"]}, "coords": {"place": [f"p{n}" for n in range(200)]}}
    draws = np.linspace(3, 1, 200) + np.linspace(-0.2, 0.2, 41)[None, :, None]
    page = outline_of(ei.Fit(posterior={"R": draws}, method="npe", seed=1, **levels))
    assert page.answer == "The fit puts R at 1 (p199) to 3 (p0)."
    (table,) = page.sections[0].tables
    assert (len(table.rows), bool(table.folded)) == (200, True)


def test_the_map_of_residuals_leaves_out_missing_cells():
    table = strata.fit().outputs["predictions"]
    table = table.drop(index=table.index[table["quantity"] == COLUMNS[1]][4])
    ax = ei.report.residuals_by_level(replace(strata.fit(), outputs={"predictions": table}))
    expected = table.pivot(index="quantity", columns="date", values="residual").loc[COLUMNS]
    np.testing.assert_array_equal(ax.collections[0].get_array().filled(np.nan), expected)
    assert pd.isna(expected.iloc[1, 4])
