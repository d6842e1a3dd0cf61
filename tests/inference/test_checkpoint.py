"""A killed run resumes, and ends where it would have."""

import shutil
from pathlib import Path

import pytest
from models import EXACT, REPORTS_FILE, SIR

import epinfer as ei


class KilledError(Exception):
    pass


@pytest.fixture(autouse=True)
def always_due(monkeypatch):
    monkeypatch.setattr("epinfer.inference.pmcmc.checkpoint.SECONDS_BETWEEN", 0)


def killed_after(reports, path, **options):
    left = iter(range(reports))

    def progress(stage, done):
        if next(left, None) is None:
            raise KilledError(stage)

    with pytest.raises(KilledError) as caught:
        ei.fit(SIR, REPORTS_FILE, checkpoint=path, progress=progress, **options)
    return str(caught.value)


@pytest.mark.parametrize(("reports", "stage"), [(3, "Warm-up"), (10, "Sampling")])
def test_a_resumed_run_gives_the_same_draws(tmp_path, reports, stage):
    assert stage in killed_after(reports, tmp_path / "state", seed=7)
    stages = []
    resumed = ei.fit(
        SIR, REPORTS_FILE, checkpoint=tmp_path / "state", progress=lambda s, _: stages.append(s)
    )
    assert resumed.draws.equals(ei.fit(SIR, REPORTS_FILE, seed=7, progress=False).draws)
    assert stage in stages[1]
    assert "starting points" not in " ".join(stages)


@pytest.mark.parametrize("stage", ["warm-up", "sampling"])
def test_a_checkpoint_of_the_release_resumes(tmp_path, stage):
    saved = shutil.copy(Path(__file__).parent / f"checkpoint_v2/{stage}.npz", tmp_path)
    fit = ei.fit(SIR, REPORTS_FILE, checkpoint=saved, progress=False)
    assert (fit.ok, fit.seed) == (True, 7)
    assert "went on from" in fit.warnings[0]
    assert fit.draws.beta.mean() == pytest.approx(EXACT.means[0], abs=0.03)


def test_another_runs_checkpoint_is_left_alone(tmp_path):
    killed_after(3, tmp_path / "state")
    before = (tmp_path / "state").read_bytes()
    with pytest.raises(ei.InputError, match="another model"):
        ei.fit(SIR.with_parameters({"rho": 0.4}), REPORTS_FILE, checkpoint=tmp_path / "state")
    assert (tmp_path / "state").read_bytes() == before
    (tmp_path / "state").write_bytes(before[:100])
    with pytest.raises(ei.InputError, match="damaged"):
        ei.fit(SIR, REPORTS_FILE, checkpoint=tmp_path / "state")
