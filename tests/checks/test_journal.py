"""A study loses nothing to Ctrl-C, or to a disk that is full for a while."""

from pathlib import Path

import pytest

import epinfer as ei
from epinfer.checks.studies.journal import Journal

BOX = ei.Simulator(lambda p, rng: rng.normal(p["a"])[:, None], {"a": ei.Normal(0, 1)})


def exact(data, rng):
    return {"a": rng.normal(data[0] / 2, 0.5**0.5, 200)}


def study(out, seed, progress):
    options = {"replicates": 10, "threads": 1, "overwrite": True, "report": False}
    return ei.sbc(BOX, method=exact, out=out, seed=seed, progress=progress, **options)


def test_ctrl_c_keeps_the_earlier_study_and_the_new_replicates(tmp_path):
    def stop(stage, done):
        if done and done >= 0.5:
            raise KeyboardInterrupt

    study(tmp_path, 1, False)
    with pytest.raises(KeyboardInterrupt):
        study(tmp_path, 2, stop)
    assert ei.load(tmp_path).seed == 1
    assert (Journal(tmp_path).plan["seed"], len(Journal(tmp_path).replicates)) == (2, 5)


def test_replicates_wait_while_the_disk_is_full(tmp_path, monkeypatch, caplog):
    opened, written = Path.open, []

    def full(path, mode="r", *more, **options):
        if mode == "r+b" and 2 <= len(written) < 5:
            raise OSError(28, "No space left on device")
        return opened(path, mode, *more, **options)

    def count(stage, done):
        if stage.startswith("Refitted"):
            written.append(len(Journal(tmp_path).replicates))

    monkeypatch.setattr(Path, "open", full)
    study(tmp_path, 1, count)
    assert written == [1, 2, 2, 2, 2, 6, 7, 8, 9, 10]
    assert caplog.text.count("No space left") == 1


def test_a_plan_is_the_same_however_a_whole_number_was_given(tmp_path):
    journal = Journal(tmp_path)
    journal.start({"model": "HalfNormal(sd=5)"})
    assert journal.difference({"model": "HalfNormal(sd=5.0)"}) is None
    assert journal.difference({"model": "HalfNormal(sd=5.05)"}) == "model"
