import runpy
import sys
from pathlib import Path

import pytest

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
    for fit in ("by_pmcmc", "corrected"):
        assert names[fit].draws["beta"].mean() == pytest.approx(2.116, abs=0.035)
    assert (printed.count("C2ST"), printed.count("replicates, seed"), figures) == (3, 3, 6)


def test_recovering_the_bundled_list(run):
    _, printed, figures = run("linelist_recovery.py")
    assert (printed.count("Recovery by nuts"), figures) == (3, 6)
    assert "gave no draws" not in printed


def test_recovering_epuyen(run, shared):
    _, printed, figures = run(
        "linelist_recovery.py", "--epuyen", shared / "data/epuyen/linelist.csv"
    )
    assert (printed.count("Recovery by nuts"), figures) == (3, 6)
    assert "mu_inc = 3," in printed
    assert "gave no draws" not in printed
