"""Ctrl-C, a failed refit or a file in the way costs nothing that was finished."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models import REPORTS_FILE, SIR_FILE

import epinfer as ei
from epinfer.inference.importance.adaptive import ImportanceSampler
from epinfer.inference.pmcmc.run import Run

FIT = "fit", SIR_FILE, REPORTS_FILE, "--no-report", "--out", "fit"
RATE = """
t0 = 0
[parameters]
p = "Uniform(0, 1)"
N = 50
[initial]
x = 0
[update]
x = "x"
[observe]
y = "Binomial(N, p)"
"""


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rate")
    (folder / "rate.toml").write_text(RATE)
    pd.DataFrame({"day": [1, 2], "y": [20, 25]}).to_csv(folder / "y.csv", index=False)
    model = ei.Model.from_file(folder / "rate.toml")
    options = {"simulations": 2000, "effort": 0.2, "members": 1, "seed": 1, "progress": False}
    ei.train(model, folder / "y.csv", **options).save(folder / "net")
    return "fit", folder / "rate.toml", folder / "y.csv", "--network", folder / "net", "--no-report"


def users_checkpoint():
    Path("fit").mkdir(exist_ok=True)
    np.savez("fit/checkpoint.npz", weights=np.arange(3))
    return Path("fit/checkpoint.npz").read_bytes()


def press_ctrl_c(monkeypatch, after_fits=0):
    """Soon after a run's chains have started."""
    advance, runs = Run.advance, []

    def interrupted(run):
        runs.extend([run] * (run not in runs))
        if len(runs) > after_fits and run.chains and run.chains.steps:
            raise KeyboardInterrupt
        return advance(run)

    monkeypatch.setattr(Run, "advance", interrupted)


@pytest.mark.parametrize("more", [(), ("--overwrite",)])
def test_the_users_own_checkpoint_is_kept(run, network, more):
    mine = users_checkpoint()
    status, _, err = run(*FIT, *more)
    assert (status, "is not a checkpoint" in err) == (2, True)
    assert run(*network, "--method", "npe-is", "--seed", 1, "--out", "fit", *more)[0] == 0
    assert Path("fit/checkpoint.npz").read_bytes() == mine


def test_a_file_that_takes_the_checkpoints_name_meanwhile_is_kept(run, monkeypatch, caplog):
    monkeypatch.setattr("epinfer.inference.pmcmc.checkpoint.SECONDS_BETWEEN", 0)
    mine = []
    monkeypatch.setattr(
        "epinfer.inference.pmcmc.checkpoint.Checkpoint.resume",
        lambda _: mine.append(users_checkpoint()) or 0.0,
    )
    assert run(*FIT, "--seed", 1)[0] == 0
    assert [Path("fit/checkpoint.npz").read_bytes()] == mine
    assert caplog.text.count("could not save its checkpoint") == 1


def test_ctrl_c_in_a_refit_keeps_both_fits(run, monkeypatch):
    assert run(*FIT, "--seed", 1)[0] == 0
    press_ctrl_c(monkeypatch)
    status, _, err = run(*FIT, "--seed", 2, "--target-ess", 1e5, "--overwrite")
    assert (status, str(Path("fit/interrupted")) in err) == (3, True)
    earlier, partial = ei.load("fit"), ei.load("fit/interrupted")
    assert (earlier.seed, earlier.ok, partial.seed, partial.ok) == (1, True, 2, False)


def test_ctrl_c_in_importance_sampling_keeps_both_fits(run, network, monkeypatch):
    words = *network, "--method", "npe-is", "--out", "fit", "--overwrite"
    assert run(*words, "--seed", 1)[0] == 0

    def ctrl_c(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(ImportanceSampler, "_extend", ctrl_c)
    assert run(*words, "--seed", 2, "--target-ess", 1e5)[0] == 3
    assert (ei.load("fit").seed, ei.load("fit/interrupted").seed) == (1, 2)


def by_town(*more, **counts):
    Path("rate.toml").write_text(RATE)
    pd.DataFrame({"town": counts.keys(), "day": 1, "y": counts.values()}).to_csv(
        "towns.csv", index=False
    )
    words = "fit rate.toml towns.csv --by town --no-report --overwrite --out towns"
    return *words.split(), *map(str, more)


def seeds():
    records = {file: json.loads(file.read_bytes()) for file in Path("towns").rglob("run.json")}
    return {file.parent.relative_to("towns").as_posix(): x["seed"] for file, x in records.items()}


def test_a_group_that_fails_or_goes_leaves_no_stale_fit(run):
    assert run(*by_town("--seed", 1, a=10, b=20, c=30, d=40))[0] == 0
    Path("towns/b/notes.txt").write_text("mine")
    shutil.copytree("towns/c", "towns/my-copy")
    assert run(*by_town("--seed", 2, a=10, b=99, d=99))[0] == 3
    assert seeds() == {".": 2, "a": 2, "my-copy": 1}
    left = {path.name for path in Path("towns").iterdir()}
    assert left == {"a", "b", "my-copy", "run.json", "summary.csv"}
    assert Path("towns/b/notes.txt").read_text() == "mine"
    record = json.loads(Path("towns/run.json").read_bytes())
    assert (record["ok"], [text[:2] for text in record["failures"]]) == (False, ["b:", "d:"])


def test_overwrite_spares_other_kinds_of_result_before_any_work(run, monkeypatch):
    assert run(*by_town("--seed", 1, a=10, b=20))[0] == 0
    ahead = "forecast", "towns/a", "--horizon", 1, "--draws", 10, "--no-report", "--overwrite"
    for _ in range(2):
        assert run(*ahead, "--out", "ahead")[0] == 0
    before = {file: file.read_bytes() for file in Path().rglob("*.*")}
    monkeypatch.setattr("epinfer.engine.filter.bootstrap.Filters.__init__", None)
    for words in (
        (*ahead, "--out", "towns/b"),
        (*ahead, "--out", "towns"),
        ("states", "towns/a", "--overwrite", "--out", "ahead"),
        ("linelist", "forecast", "towns/a", "--overwrite", "--out", "towns"),
        ("train", SIR_FILE, REPORTS_FILE, "--overwrite", "--out", "towns/b"),
        ("sbc", SIR_FILE, REPORTS_FILE, "--overwrite", "--out", "towns/b"),
        (*FIT[:-1], "ahead", "--overwrite"),
    ):
        status, _, err = run(*words)
        assert (status, "another kind of result" in err) == (2, True), err
    assert {file: file.read_bytes() for file in Path().rglob("*.*")} == before


def test_a_plain_fit_and_a_fit_by_groups_replace_each_other_whole(run):
    assert run(*by_town("--seed", 1, a=10, b=20))[0] == 0
    Path("towns/b/notes.txt").write_text("mine")
    Path("all.csv").write_text("day,y\n1,20\n2,25\n")
    words = "fit rate.toml all.csv --seed 2 --no-report --overwrite --out towns"
    status, _, err = run(*words.split())
    assert status == 0, err
    assert seeds() == {".": 2}
    assert [path.as_posix() for path in Path("towns").glob("*/*")] == ["towns/b/notes.txt"]
    assert not Path("towns/a").exists()
    assert run(*by_town("--seed", 3, a=10))[0] == 0
    assert seeds() == {".": 3, "a": 3}
    assert not Path("towns/fit.nc").exists()


def test_ctrl_c_in_a_refit_of_groups_keeps_old_and_new_apart(run, monkeypatch, caplog):
    assert run(*by_town("--seed", 1, a=10, b=20, c=30))[0] == 0
    press_ctrl_c(monkeypatch, after_fits=1)
    assert run(*by_town("--seed", 2, "--method", "pmcmc", a=10, b=20, c=30))[0] == 130
    (new,) = Path("towns").glob("unfinished-refit-*")
    assert seeds() == {".": 1, "a": 1, "b": 1, "c": 1, f"{new.name}/a": 2, f"{new.name}/b": 2}
    assert str(new) in caplog.text


def test_a_file_held_open_leaves_every_group_as_it_was(run, monkeypatch):
    assert run(*by_town("--seed", 1, a=10, b=20))[0] == 0
    rename = Path.rename

    def held(source, target):
        if source == Path("towns/summary.csv"):
            raise PermissionError(13, "It is used by another process", str(source))
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", held)
    status, _, err = run(*by_town("--seed", 2, a=10, c=30))
    (new,) = Path("towns").glob("unfinished-refit-*")
    assert (status, f"kept in {new}" in err) == (2, True)
    assert seeds() == {".": 1, "a": 1, "b": 1} | {new.name + x: 2 for x in ("", "/a", "/c")}


def test_any_name_is_printed_and_saved_and_failures_come_first(run):
    words = by_town("--seed", 1, **{"Łódź": 10, "COM1": 20, "lpt²": 30, "b": 99})
    program = [sys.executable, "-u", "-c", "from epinfer.cli.app import main; main()"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    ended = subprocess.run([*program, *words], env=env, **options)
    assert ended.returncode == 3
    assert ended.stdout.index("Failed: b:") < ended.stdout.rindex("Łódź")
    assert set(seeds()) == {".", "Łódź", "COM1_", "lpt²_"}
