import numpy as np
from report.made import HOSTILE, read

import epinfer as ei

BOX = ei.Simulator(lambda p, rng: rng.normal(p[HOSTILE], 0.5)[:, None], {HOSTILE: ei.Normal(0, 1)})
QUIET = {"seed": 1, "threads": 1, "progress": False}


def conjugate(scale):
    """The exact posterior of `BOX`, with its sd multiplied."""
    return lambda x, rng: {HOSTILE: rng.normal(0.8 * x[0], scale * 0.2**0.5, 400)}


def test_calibration_gives_its_verdict_first():
    passed = read(ei.sbc(BOX, method=conjugate(1), replicates=200, **QUIET))
    assert passed.headings[0] == "The method passed"
    failed = read(ei.sbc(BOX, method=conjugate(0.3), replicates=100, **QUIET))
    assert failed.headings[0] == "The method did not pass"
    assert f"The posterior of {HOSTILE} is too narrow" in failed.text


def test_a_study_whose_refits_all_failed_has_a_page():
    def broken(x, rng):
        raise ValueError("no draws")

    calibration = ei.sbc(BOX, method=broken, replicates=3, **QUIET)
    recovery = ei.recover(BOX, truth={HOSTILE: 1}, method=broken, replicates=3, **QUIET)
    for study in calibration, recovery:
        assert "3 of 3 refits gave no draws" in read(study).text


def test_recovery_shows_its_coverage(tmp_path):
    study = ei.recover(BOX, truth={HOSTILE: 1}, method=conjugate(0.3), replicates=50, **QUIET)
    table = study.coverage
    share = np.mean((table["lower_95"] <= 1) & (table["upper_95"] >= 1))
    page = read(study)
    assert page.headings[0] == "Read with care"
    assert f" {share:.0%} (" in page.text
    one = ei.recover(BOX, truth={HOSTILE: 0}, method=conjugate(9), replicates=1, **QUIET)
    one.save(tmp_path)
    assert "1 of 1 95% intervals" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_comparison_of_unlike_posteriors_says_so():
    rng = np.random.default_rng(1)
    comparison = ei.compare({"a": rng.normal(size=400)}, {"a": rng.normal(3, size=400)})
    assert read(comparison).headings[0] == "The two are not close"
