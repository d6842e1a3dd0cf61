import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models import ANSWERS

import epinfer as ei

TUTORIALS = Path(__file__).parents[2] / "tutorials"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, str(tmp_path), "--quick", *map(str, arguments)])
        names = runpy.run_path(str(TUTORIALS / script))
        return names, capsys.readouterr().out, len(list(tmp_path.glob("*.png")))

    return run


def test_two_routes_to_an_sir_posterior(run):
    names, printed, figures = run("sir_two_routes.py")
    exact = ANSWERS["starter"]
    for fit, error in (("by_pmcmc", 0.15), ("corrected", 0.15), ("by_npe", 0.5)):
        draws = names[fit].draws[["beta", "gamma"]]
        np.testing.assert_allclose((draws.mean() - exact.means) / exact.sds, 0, atol=error)
        np.testing.assert_allclose(draws.std(), exact.sds, rtol=error)
    assert names["corrected"].log_evidence == pytest.approx(exact.log_evidence, abs=0.15)
    _, starved, corrected = map(float, re.findall(r"C2ST:? ([01]\.\d+)", printed))
    assert corrected < 0.55 < starved
    assert (printed.count("C2ST"), printed.count("replicates, seed"), figures) == (3, 3, 6)


@pytest.fixture
def studies(monkeypatch):
    """Each recovery study that a tutorial runs."""
    made, recover = [], ei.recover

    def kept(*inputs, **settings):
        made.append(recover(*inputs, **settings))
        return made[-1]

    monkeypatch.setattr(ei, "recover", kept)
    return made


def assert_recovered(studies, truth):
    """Each study has its refits, and their intervals mostly hold the tutorial's truth."""
    rows = pd.concat([study.coverage for study in studies])
    assert [study.coverage.replicate.nunique() for study in studies] == [2, 2, 2]
    rows = rows[rows.parameter.isin(truth)]
    np.testing.assert_allclose(rows.truth, rows.parameter.map(truth))
    assert rows.covered.notna().all()
    assert rows.covered.mean() > 0.8
    assert (rows.upper_95 - rows.lower_95)[rows.parameter == "mu_inc"].max() < 1


def test_recovering_the_bundled_list(run, studies):
    names, _, figures = run("linelist_recovery.py")
    assert figures == 6
    assert_recovered(studies, names["delays"] | names["spread"])


def test_recovering_epuyen(run, studies, shared):
    names, _, figures = run("linelist_recovery.py", "--epuyen", shared / "data/epuyen/linelist.csv")
    assert (figures, names["delays"]["mu_inc"]) == (6, 3)
    assert_recovered(studies, names["delays"] | names["spread"])
