import json

import numpy as np
import pytest

import epinfer as ei
from epinfer.report.figures import posteriors

FIT = ei.Fit(posterior={"a": np.random.default_rng(1).normal(size=(2, 50))}, method="own", seed=1)


def raising(error):
    def fail(*_):
        raise error

    return fail


def test_a_report_is_saved_replaced_and_skipped(tmp_path):
    FIT.save(tmp_path)
    assert "The fit puts a at" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "report.html" in json.loads((tmp_path / "run.json").read_text())["files"]
    FIT.save(tmp_path, overwrite=True, report=False)
    assert not (tmp_path / "report.html").exists()


def test_a_fault_in_the_report_spares_the_results(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(ei.report, "page", raising(MemoryError()))
    FIT.save(tmp_path)
    assert ei.load(tmp_path).draws.equals(FIT.draws)
    assert "could not be drawn" in caplog.text
    assert "was not drawn" in (tmp_path / "report.html").read_text()


def test_an_interrupt_in_the_report_spares_the_results(tmp_path, monkeypatch):
    monkeypatch.setattr(ei.report, "page", raising(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        FIT.save(tmp_path)
    assert ei.load(tmp_path).draws.equals(FIT.draws)


def test_a_fault_in_one_figure_spares_the_others(monkeypatch):
    monkeypatch.setattr(posteriors, "trace", raising(ValueError("no ink")))
    html = ei.report.page(FIT).html
    assert "no ink" in html
    assert html.count("<svg") == 1


def test_someone_elses_report_is_left_alone(tmp_path, caplog):
    (tmp_path / "report.html").write_text("mine")
    FIT.save(tmp_path)
    FIT.save(tmp_path, overwrite=True)
    assert (tmp_path / "report.html").read_text() == "mine"
    assert "no new report" in caplog.text
    with pytest.raises(ei.InputError, match="already exists"):
        ei.report.page(FIT).save(tmp_path / "report.html")
