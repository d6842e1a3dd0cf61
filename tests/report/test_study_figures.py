import io

import matplotlib as mpl
import numpy as np
import pytest
from checks.toys import NORMAL, QUIET, Toy, exact
from matplotlib.figure import Figure
from models import REPORTS_FILE, SIR

import epinfer as ei
from epinfer import report


@pytest.fixture(scope="module")
def narrow():
    return ei.sbc(Toy(stretch=0.5), seed=1, **QUIET)


@pytest.fixture(scope="module")
def recovery():
    return ei.recover(NORMAL, truth={"a": 2}, method=exact, replicates=40, seed=1, **QUIET)


def comparison(name="x"):
    rng = np.random.default_rng(1)
    a, b = ({name: rng.normal(0, sd, 4000), "y": rng.normal(0, sd, 4000)} for sd in (1, 2))
    return ei.compare(a, b, labels=(name, "wide"))


def test_the_histogram_holds_every_rank_on_the_axes_given(narrow):
    ax = Figure().add_subplot()
    assert report.rank_histogram(narrow, "a", ax) is ax
    heights = [bar.get_height() for bar in ax.containers[0]]
    assert sum(heights) == 200
    assert min(heights[0], heights[-1]) > max(heights[1:-1])
    assert "too narrow" in ax.get_title("left")


@pytest.mark.parametrize("stretch", [0.5, 0.85, 1])
def test_the_ecdf_leaves_its_band_exactly_when_the_quantity_fails(stretch):
    study = ei.sbc(Toy(stretch=stretch), seed=2, **QUIET)
    curve = study.ecdf("a")
    assert report.ecdf_difference(study, "a").lines[-1].get_ydata()[1:-1] == pytest.approx(
        curve["difference"]
    )
    inside = curve["difference"].between(curve["lower"], curve["upper"]).all()
    assert inside == study.summary()["passed"][0]


def test_a_narrow_posterior_lies_below_the_diagonal(narrow):
    levels, covered = report.coverage_curves(narrow).lines[-1].get_data()
    assert np.all(covered[10:-1] < levels[10:-1])


def test_recovery_figures_mark_the_truth_and_the_misses(recovery):
    assert report.posterior_against_truth(recovery, "a").lines[-1].get_xdata()[0] == 2
    misses = report.intervals_against_truth(recovery, "a").collections[1].get_segments()
    assert len(misses) == (~recovery.coverage["covered"]).sum() > 0
    assert not any(low <= 2 <= high for (_, low), (_, high) in misses)


def test_regions_hold_their_share_of_a_normal():
    ax = report.overlay_pair(comparison(), "x", "y")
    for contours, sd in zip(ax.collections, (1, 2), strict=True):
        radii = [np.hypot(*path.vertices.T).mean() for path in contours.get_paths()]
        assert radii == pytest.approx(sd * np.sqrt(-2 * np.log([0.1, 0.5])), rel=0.05)


def test_every_sheet_renders_and_leaves_matplotlib_as_it_was(narrow, recovery):
    before, check = dict(mpl.rcParams), ei.prior_predictive(SIR, REPORTS_FILE, n=300, seed=1)
    failed = ei.sbc(NORMAL, method=lambda x: 1 / 0, replicates=2, **QUIET)
    sheets = [
        *((study, kind) for study in (narrow, failed) for kind in ("ecdf", "ranks", "coverage")),
        *((recovery, kind) for kind in ("intervals", "posteriors")),
        *((check, kind) for kind in ("bands", "statistics")),
    ]
    for result, kind in sheets:
        assert ei.plot(result, kind)._repr_png_()[1:4] == b"PNG"
    assert dict(mpl.rcParams) == before


def test_names_are_not_read_as_mathematics():
    stream = io.StringIO()
    ei.plot(comparison(r"$\nonsense$")).savefig(stream, format="svg")
    assert r"$\nonsense$" in stream.getvalue()


def test_mistakes_are_named(narrow):
    with pytest.raises(ei.InputError, match="Did you mean 'ranks'"):
        ei.plot(narrow, "rank")
    with pytest.raises(ei.InputError, match="no 'b'"):
        ei.plot(narrow, names=["b"])
