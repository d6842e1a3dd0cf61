"""Finished results outlive a failure to save them, and sound files are never called damaged."""

import errno
import os
import re
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import epinfer as ei
from epinfer.results import Fit
from epinfer.results.records import earlier_files
from epinfer.system.inputs import command_reading

TESTS = Path(__file__).parents[1]


def made(seed, **fields):
    draws = np.random.default_rng(seed).normal(size=(2, 10))
    return Fit(posterior={"x": draws}, method="pmcmc", seed=seed, **fields)


RESULTS = {
    "fit": lambda: made(2),
    "network": lambda: ei.load(TESTS / "inference/neural/network_v2/mdn"),
    "study": lambda: ei.load(TESTS / "checks/study_v1/sbc"),
}


@pytest.fixture(autouse=True)
def disks(tmp_path, monkeypatch):
    for name in ("work", "home", "temp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))


@pytest.fixture
def fill(tmp_path, monkeypatch):
    """Makes the named disks full."""

    def full(*names):
        opened = Path.open

        def is_full(path):
            return any(path.absolute().is_relative_to(tmp_path / name) for name in names)

        def open_unless_full(path, mode="r", *more, **options):
            if mode[0] != "r" and is_full(path):
                raise OSError(errno.ENOSPC, "No space left on device", str(path))
            return opened(path, mode, *more, **options)

        monkeypatch.setattr(Path, "open", open_unless_full)
        monkeypatch.setattr(
            shutil, "disk_usage", lambda path: SimpleNamespace(free=0 if is_full(path) else 10**10)
        )

    return full


def save(result, path):
    result.save(path, True, **({} if isinstance(result, ei.Network) else {"report": False}))


def kept_after(cause, result, path):
    with pytest.raises(ei.InputError, match=cause) as caught:
        save(result, path)
    place = Path(re.search("kept in (.*)\\.$", str(caught.value))[1])
    assert repr(ei.load(place)) == repr(result)
    return place


@pytest.mark.parametrize("kind", RESULTS)
def test_a_file_held_open_costs_neither_the_old_results_nor_the_new(kind, monkeypatch):
    save(RESULTS[kind](), "out")
    before = {file: (file.stat().st_ino, file.read_bytes()) for file in Path("out").iterdir()}
    rename, open_file = Path.rename, Path("out", earlier_files(Path("out"))[-1])

    def held(source, target):
        if source == open_file:
            raise PermissionError(errno.EACCES, "It is used by another process", str(source))
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", held)
    kept = kept_after(f"{open_file.name} open in another program", RESULTS[kind](), "out")
    assert kept.parent.samefile("out")
    assert {file: (file.stat().st_ino, file.read_bytes()) for file in before} == before
    assert not os.listdir(tempfile.tempdir)  # noqa: PTH208


@pytest.mark.parametrize(
    ("full", "refuge"), [(["work"], "home"), (["work", "temp"], "home"), (["work", "home"], "temp")]
)
def test_a_full_disk_leaves_the_results_on_another(fill, tmp_path, full, refuge):
    made(1).save("out", report=False)
    before = sorted(Path().rglob("*"))
    fill(*full)
    kept = kept_after("No space left", made(2), "out")
    assert list(tmp_path.glob("*/epinfer-unsaved-*")) == [kept]
    assert kept.parent.name == refuge
    assert (ei.load("out").seed, sorted(Path().rglob("*"))) == (1, before)


def test_a_full_temporary_folder_does_not_stop_saving(fill):
    fill("temp", "home")
    save(made(1), "out")
    assert (ei.load("out").seed, list(Path().iterdir())) == (1, [Path("out")])


def test_a_command_whose_folder_was_taken_meanwhile_keeps_its_fit():
    Path("out").mkdir()
    Path("out/draws.csv").write_text("mine")
    with command_reading([]):
        kept_after("in the way", made(1), "out")
    assert Path("out/draws.csv").read_text() == "mine"


def test_fits_need_no_locks(monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "TRUE")
    save(made(1), "out")
    with Path("out/fit.nc").open("rb") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        assert ei.load("out").seed == 1


@pytest.mark.parametrize(("kind", "name"), [("fit", "fit.nc"), ("network", "network.npz")])
def test_a_file_that_cannot_be_read_is_not_called_damaged(kind, name, monkeypatch):
    save(RESULTS[kind](), "out")
    read = Path.read_bytes

    def stale(path):
        if path.name == name:
            raise OSError(errno.ESTALE, "Stale file handle")
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", stale)
    with pytest.raises(ei.InputError, match=f"^Cannot read .*{name}: Stale file handle.$"):
        ei.load("out")


def test_an_interrupted_fit_replaces_only_another():
    def cut_short(seed):
        return made(seed, diagnostics={"interrupted": True}, failures=("Too few draws.",))

    for fit in (cut_short(1), cut_short(2), made(3), cut_short(4), cut_short(5)):
        save(fit, "out")
    seeds = {str(file.parent): ei.load(file).seed for file in Path().rglob("fit.nc")}
    assert seeds == {"out": 3, str(Path("out/interrupted")): 5}
