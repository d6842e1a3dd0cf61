import json
import sys

import pytest
from report.made import Reading

import epinfer as ei
from epinfer.cli.app import main


def run(monkeypatch, out):
    monkeypatch.setattr(sys, "argv", ["epinfer", "demo", "--out", str(out)])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code


def test_the_demo_writes_four_reports_and_keeps_them(tmp_path, monkeypatch, capsys):
    def briefly(*inputs, fit=ei.fit, **settings):
        neural = settings.get("method") == "npe"
        return fit(*inputs, **settings, **({"simulations": 20_000} if neural else {}))

    monkeypatch.setattr(ei, "fit", briefly)
    assert run(monkeypatch, tmp_path) == 0
    printed = capsys.readouterr().out
    for name in ("pmcmc", "npe", "comparison", "linelist"):
        file = tmp_path / name / "report.html"
        assert str(file) in printed
        page = Reading(file.read_text(encoding="utf-8"))
        assert "svg" in page.tags
        assert "could not be drawn" not in page.text
    neural = ei.load(tmp_path / "npe")
    assert neural.method == "npe"
    assert not {"error_in_sds", "pareto_k"} & neural.diagnostics.keys()  # No filter had a hand.
    assert json.loads((tmp_path / "comparison" / "run.json").read_text())["c2st"] < 0.56
    assert run(monkeypatch, tmp_path) == 2
