import json
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest
from checks.toys import NORMAL, QUIET, Toy, exact

import epinfer as ei

SAMPLES = Path(__file__).parent / "study_v1"
"""Written by the first release. Never write them again."""


def test_a_study_reopens_as_it_was(tmp_path):
    studies = (
        ei.sbc(Toy(shift=1), replicates=30, seed=1, **QUIET),
        ei.recover(NORMAL, truth={"a": 1}, method=exact, replicates=6, seed=1, **QUIET),
    )
    for study in studies:
        study.save(tmp_path / study.kind)
        for copy in (ei.load(tmp_path / study.kind), pickle.loads(pickle.dumps(study))):
            assert type(copy) is type(study)
            assert (copy.replicates, repr(copy)) == (study.replicates, repr(study))
    assert not (tmp_path / study.kind / "ranks.csv").exists()


def test_a_study_cannot_be_changed():
    study = ei.sbc(Toy(), replicates=5, seed=1, **QUIET)
    before = repr(study), study.ranks
    table = study.summary()
    table.loc[0, "p_value"] = 7
    study.positions("a")[:] = 0
    with pytest.raises(AttributeError):
        study.seed = 2
    with pytest.raises(TypeError):
        study.replicates[0].quantities["a"]["rank"] = 0
    assert repr(study) == before[0]
    assert study.ranks.equals(before[1])


def test_users_names_stay_text(tmp_path):
    odd = ei.Simulator(lambda p, rng: rng.normal(p["=1+<b>"]), {"=1+<b>": ei.Normal(0, 1)})
    study = ei.sbc(odd, method=lambda x, rng: x + rng.normal(size=50), replicates=3, **QUIET)
    study.save(tmp_path)
    assert "<b>" not in study._repr_html_()
    assert "\n=1" not in (tmp_path / "sbc.csv").read_text()


@pytest.mark.parametrize(("kind", "file"), [("sbc", "sbc.csv"), ("recover", "recovery.csv")])
def test_version_one_still_opens_with_its_figures(kind, file):
    saved, table = pd.read_csv(SAMPLES / kind / file), ei.load(SAMPLES / kind).summary()
    numbers = list(saved.select_dtypes("number").dropna(axis=1, how="all"))
    pd.testing.assert_frame_equal(table[numbers], saved[numbers], check_dtype=False)


def test_damage_and_later_versions_are_refused(tmp_path):
    folder = shutil.copytree(SAMPLES / "sbc", tmp_path / "study")
    lines = folder / "replicates.jsonl"
    lines.write_text(lines.read_text().replace("0.", "1.", 1))
    with pytest.raises(ei.InputError, match="checksum"):
        ei.load(folder)
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | {"format_version": 2}))
    with pytest.raises(ei.InputError, match="Upgrade"):
        ei.load(folder)
