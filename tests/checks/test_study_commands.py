import json
import sys

import pandas as pd
import pytest
from models import REPORTS_FILE, SIR_FILE

import epinfer as ei
from epinfer.cli.app import main

INPUTS = SIR_FILE, REPORTS_FILE


@pytest.fixture
def epinfer(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, line, inputs=INPUTS):
        monkeypatch.setattr(sys, "argv", ["epinfer", *command.split(), *inputs, *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def test_sbc_writes_its_tables_and_figure(epinfer, tmp_path):
    line = "--replicates 3 --target-ess 100 --level 0.001 --seed 1 --out s --plot s/ecdf.png"
    status, out, _ = epinfer("sbc", line)
    assert (status, "Passed" in out) == (0, True)
    ranks, tests = pd.read_csv("s/ranks.csv"), pd.read_csv("s/sbc.csv")
    assert list(ranks)[:4] == ["replicate", "parameter", "rank", "draws"]
    assert list(tests)[:3] == ["parameter", "p_value", "passed"]
    assert list(tests["parameter"]) == ["beta", "gamma", "R0", "log_likelihood"]
    assert ranks["rank"].between(0, ranks["draws"]).all()
    assert (tmp_path / "s/ecdf.png").read_bytes()[1:4] == b"PNG"
    assert epinfer("sbc", line)[0] == 2


def test_recover_reads_arithmetic_and_writes_coverage(epinfer):
    line = "--truth beta=sqrt(4) --truth gamma=1 --replicates 2 --target-ess 100 --seed 1 --out r"
    assert epinfer("recover", line)[0] == 0
    table = pd.read_csv("r/coverage.csv")
    assert list(table)[:6] == ["replicate", "parameter", "truth", "lower_95", "upper_95", "covered"]
    assert list(table["truth"]) == [2, 1, 2] * 2
    assert ei.load("r").seed == 1


def test_a_study_whose_refits_fail_is_written_and_exits_with_3(epinfer):
    status, out, _ = epinfer("sbc", "--replicates 2 --max-seconds 0.0001 --seed 1 --out s")
    assert (status, "refits" in out) == (3, True)
    assert not ei.load("s").ok


def test_compare_prints_json(epinfer):
    for name, mean in (("a", 0), ("b", 1000)):
        pd.DataFrame({"x": range(mean, mean + 100)}).sample(frac=1).to_csv(
            f"{name}.csv", index=False
        )
    status, out, _ = epinfer("compare", "a.csv b.csv --json", ())
    assert status == 0
    assert json.loads(out)["c2st"] > 0.9
    assert json.loads(out)["parameters"][0]["mean_b"] == 1049.5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--truth beta=two", "two"),
        ("--truth beta=Normal(2,1)", "truth is a number"),
        ("--truth bta=2", "Did you mean 'beta'"),
        ("--truth beta=9 --method npe", "outside its prior"),
        ("--truth beta=2 --simulations 100", "no setting 'simulations'"),
        ("--truth beta=2 --plot figure.doc", "--plot takes"),
    ],
)
def test_mistakes_exit_with_2_and_write_nothing(epinfer, tmp_path, line, message):
    status, _, error = epinfer("recover", f"{line} --out r")
    assert status == 2
    assert message in error
    assert not list(tmp_path.iterdir())


def test_line_list_studies_write_their_tables(epinfer):
    small = "--priors short --max-cases 20 --replicates 2 --seed 1"
    assert epinfer("linelist sbc", f"{small} --out s", ())[0] in (0, 3)
    assert pd.read_csv("s/ranks.csv")["rank"].notna().all()
    assert epinfer("linelist recover", f"{small} --truth log_R_init=log(2) --out r", ())[0] in (
        0,
        3,
    )
    assert pd.read_csv("r/coverage.csv")["covered"].notna().all()
    status, _, error = epinfer("linelist recover", "--truth q=0.5 --as-of 2020-02-01 --out x", ())
    assert (status, "--days" in error) == (2, True)
