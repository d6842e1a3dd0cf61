"""No command writes over what it reads, even with --overwrite."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from models import REPORTS_FILE, SIR_FILE

TESTS = Path(__file__).parents[1]
LOGLIK = "loglik sir.toml data.csv --set beta=2 --set gamma=1 --particles 50"


@pytest.fixture(autouse=True)
def inputs(run):
    shutil.copy(SIR_FILE, "sir.toml")
    shutil.copy(REPORTS_FILE, "data.csv")
    shutil.copy(REPORTS_FILE, "other.csv")
    shutil.copytree(TESTS / "results/fit_v1", "fit")
    shutil.copytree(TESTS / "inference/neural/network_v2/mdn", "net")
    shutil.copytree("net", "linked-net", copy_function=os.link)
    Path("priors.toml").touch()
    Path("soft.csv").symlink_to("data.csv")
    Path("hard.csv").hardlink_to("data.csv")
    Path("soft-net").symlink_to("net")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        *(f"{LOGLIK} --out {x}" for x in ("data.csv", "sir.toml", "soft.csv", "hard.csv")),
        f"{LOGLIK} --out fit/../data.csv",
        f"{LOGLIK} --covariates other.csv --out other.csv",
        "loglik sir.toml soft.csv --out data.csv",
        "simulate sir.toml --times 1:3 --out sir.toml",
        *(f"fit sir.toml data.csv --network net --out {x}" for x in ("net", "soft-net")),
        "fit sir.toml data.csv --method npe --network net --out linked-net",
        "fit sir.toml data.csv --method npe --network net/network.npz --out net",
        "fit sir.toml data.csv --by town --network net --out net",
        "fit sir.toml fit/rt.csv --out fit",
        "train sir.toml fit/draws.csv --out fit",
        "sbc sir.toml data.csv --network net --out net",
        "recover sir.toml data.csv --truth beta=2 --network net --out net",
        "forecast fit --horizon 1 --out fit",
        "states fit/fit.nc --out fit",
        "linelist simulate --priors priors.toml --days 9 --out priors.toml",
        "linelist fit fit/rt.csv --complete --out fit",
    ],
)
def test_an_input_is_no_destination(run, command):
    before = everything()
    status, _, err = run(*command.split(), "--overwrite")
    assert (status, "own input" in err) == (2, True)
    assert everything() == before


def test_overwrite_is_not_advised_where_it_would_be_refused(run):
    assert "--overwrite" not in run(*LOGLIK.split(), "--out", "data.csv")[2]


def test_standard_input_is_an_input():
    program = [sys.executable, "-c", "from epinfer.cli.app import main; main()"]
    words = ["loglik", "sir.toml", "-", "--out", "data.csv", "--overwrite"]
    with Path("data.csv").open() as stream:
        ended = subprocess.run([*program, *words], stdin=stream, capture_output=True, text=True)
    assert "own input (standard input)" in ended.stderr


def test_results_may_lie_beside_the_inputs_or_share_a_name_with_an_option(run):
    fit = "fit sir.toml data.csv --set gamma=1 --method pmcmc --seed 1 --no-report --overwrite"
    Path("pmcmc").mkdir()
    for out in (".", ".", "pmcmc"):
        assert run(*fit.split(), "--out", out)[0] == 0
    assert run(*LOGLIK.split(), "--out", "other.csv", "--overwrite")[0] == 0
    assert Path("data.csv").read_bytes() == Path(REPORTS_FILE).read_bytes()
