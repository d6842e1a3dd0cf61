"""What a saved fit holds and shows, today and from version 1."""

import json
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest
from report.made import read
from typer.testing import CliRunner

import epinfer as ei
from epinfer import linelist
from epinfer.cli.app import app

EARLIER = Path(__file__).parent / "fit_v1"


@pytest.mark.parametrize("shown", [False, True])
def test_a_report_names_nobody_unless_asked(shown, tmp_path):
    table = pd.read_csv(files("epinfer") / "examples/linelist_simulated.csv")
    table.loc[table["id"] == "sim20", "source"] = "sim12/sim13"
    file, out = tmp_path / "Ward Seven" / "cases.csv", tmp_path / "fit"
    file.parent.mkdir()
    table.replace("sim", "Patient", regex=True).to_csv(file, index=False)
    words = ["linelist", "fit", file, "--as-of", "2020-02-10", "--draws", 20, "--out", out]
    done = CliRunner().invoke(app, [*map(str, words), *["--show-ids"] * shown])
    assert "Patient59" in done.stderr  # Not yet ill, and so left out.
    for name in ("report.html", "run.json"):
        text = (out / name).read_text(encoding="utf-8")
        assert ("Patient" in text) == shown
        assert "Ward Seven" not in text
    assert json.loads((out / "run.json").read_bytes())["model"]["list"]["name"] == "cases.csv"
    if not shown:
        key = pd.read_csv(out / "pseudonyms.csv").set_index("id")["pseudonym"]
        assert key.is_unique
        assert f"{key['Patient20']} {key['Patient12']}" in read(ei.load(out)).text


def test_a_fit_of_version_1_opens_whole():
    fit = ei.load(EARLIER)
    summary = pd.read_csv(EARLIER / "summary.csv")
    assert fit.model["version"] == 1
    assert fit.summary()["median"].tolist() == pytest.approx(summary["median"].tolist())
    assert fit.outputs["rt"]["median"].notna().all()
    model, cases = linelist.restore(fit)
    assert (model.incubation.name, str(model.rt)) == ("lognormal", "walk")
    assert set(model.parameters(cases)) < set(fit.posterior)
    assert (cases.ids[0], str(cases.as_of), cases.name) == ("Patient 1", "2020-02-05", "cases.csv")
    assert len(cases) + len(fit.outputs["left_out"]) == 59
    assert "Patient" in " ".join(fit.warnings)
    for result in (fit, linelist.forecast(fit, paths=50, seed=1)):
        assert "Patient" not in read(result).text
