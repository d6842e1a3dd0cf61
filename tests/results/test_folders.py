import json
from pathlib import Path

import pytest

from epinfer import InputError
from epinfer.results import check_destination, read_record, results_folder

RECORD = {"format": "epinfer-thing", "format_version": 2}


def save(path, overwrite=False, **files):
    with results_folder(path, RECORD, overwrite) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.name != "run.json"}


def test_absent_and_empty_folders_are_fine(tmp_path):
    check_destination(tmp_path)
    check_destination(tmp_path / "a" / "b")
    assert not list(tmp_path.iterdir())
    save(tmp_path / "a" / "b", x="1")
    assert contents(tmp_path / "a" / "b") == {"x": "1"}
    assert (tmp_path / "a" / "b").stat().st_mode == (tmp_path / "a").stat().st_mode


def test_the_working_folder_can_be_the_destination(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(".", x="1")
    save(".", overwrite=True, x="2")
    assert contents(Path.cwd()) == {"x": "2"}


def test_overwriting_replaces_earlier_results_and_nothing_else(tmp_path):
    (tmp_path / "before").write_text("mine")
    save(tmp_path, x="1", stale="1")
    (tmp_path / "after").write_text("mine")
    with pytest.raises(InputError, match="overwrite=True"):
        check_destination(tmp_path, kind="thing")
    with pytest.raises(InputError, match="overwrite=True"):
        save(tmp_path, x="2")
    save(tmp_path, overwrite=True, x="2")
    assert contents(tmp_path) == {"before": "mine", "after": "mine", "x": "2"}


def test_only_the_same_kind_of_result_is_overwritten(tmp_path):
    save(tmp_path, x="1")
    for other in ({"format": "epinfer-other"}, {"kind": "other"}):
        with (
            pytest.raises(InputError, match=r"another kind of result \(thing, not other\)"),
            results_folder(tmp_path, RECORD | other, overwrite=True),
        ):
            pass
    assert contents(tmp_path) == {"x": "1"}


@pytest.mark.parametrize("name", ["summary.csv", "run.json"])
def test_a_users_file_under_one_of_our_names_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"files": ["summary.csv"]}')
    with pytest.raises(InputError, match="in the way"):
        check_destination(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="in the way"):
        save(tmp_path, overwrite=True, **{"summary.csv": "ours"})
    assert [file.read_text() for file in tmp_path.iterdir()] == ['{"files": ["summary.csv"]}']


def test_a_record_cannot_reach_outside_its_folder(tmp_path):
    (tmp_path / "keep").write_text("mine")
    save(tmp_path / "out")
    (tmp_path / "out" / "run.json").write_text(json.dumps(RECORD | {"files": ["../keep", ".."]}))
    save(tmp_path / "out", overwrite=True)
    assert (tmp_path / "keep").read_text() == "mine"


def test_a_file_is_no_destination(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path / "file", tmp_path / "file" / "out"):
        with pytest.raises(InputError, match="not a folder"):
            check_destination(path, overwrite=True)


def test_a_failure_while_writing_leaves_nothing(tmp_path):
    with pytest.raises(TypeError):
        save(tmp_path / "out", x="1", y=None)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", range(6))
def test_an_interruption_after_any_move_restores_the_earlier_results(tmp_path, monkeypatch, step):
    save(tmp_path, x="old", stale="old")
    rename, moves = Path.rename, []

    def interrupted(source, target):
        moves.append(rename(source, target))
        if len(moves) == step + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path, overwrite=True, x="new", y="new")
    assert contents(tmp_path) == {"x": "old", "stale": "old"}
    assert read_record(tmp_path, "epinfer-thing", 2)["files"] == ["stale", "x"]


def test_records_that_cannot_be_used(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        read_record(tmp_path, "epinfer-thing", 2)
    save(tmp_path)
    with pytest.raises(InputError, match="Upgrade"):
        read_record(tmp_path, "epinfer-thing", 1)
    with pytest.raises(InputError, match="saved thing, where a fit is needed"):
        read_record(tmp_path, "epinfer-fit", 2)
    for text, message in (("{", "damaged"), ("[]", "not written by epinfer")):
        (tmp_path / "run.json").write_text(text)
        with pytest.raises(InputError, match=message):
            read_record(tmp_path, "epinfer-thing", 2)
