"""The page of figures: its opening, its sections in order, and the updating of one of them."""

import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs" / "figures.md"
OPENING = """\
# Measured figures

How fast and how accurate epinfer is, beside other tools on the same machine. `make bench` measures
all of this and writes the page; [the benchmarks](../benchmarks/README.md) say how to run it. Each
section ends with its own command, hardware and versions, and a target that is not reached is marked
**missed**.

Settings are the defaults unless stated. A cold run starts with no compiled code on disk, and a warm
one finds it there. Memory is the peak of the largest process. Times vary from run to run, so trust
ratios from one table more than seconds from two."""

# Under each question, a section's name, its heading, and the function that measures it.
CONTENTS = {
    "How fast are count models?": {
        "filters": ("Particle filters", "filters.headline"),
        "shapes": ("Filters on other models", "filters.other_shapes"),
        "strata": ("Dimensions and delays", "strata.section"),
        "pmcmc": ("Particle MCMC", "posteriors.pmcmc"),
        "gradients": ("ODEs beside Stan and NumPyro", "gradients.section"),
        "npe-is": ("The exact correction", "posteriors.correction"),
    },
    "How good are the neural posteriors?": {
        "neural": ("A neural posterior for an SIR outbreak", "neural.sir"),
        "sbibm": ("Black boxes", "neural.black_boxes"),
        "optimisers": ("SOAP beside Optax", "optimisers.optimisers"),
    },
    "How fast and how right are line-list fits?": {
        "linelist-peers": ("Beside Stan and NumPyro", "linelist_peers.peers"),
        "linelist-sizes": ("Short and long lists", "linelist_sizes.sizes"),
        "linelist-published": ("Published results", "linelist_references.published"),
        "linelist-replays": ("Replays of real outbreaks", "linelist_replays.replays"),
        "linelist-cost": ("What the default model costs", "linelist_cost.cost"),
        "linelist-broken": (
            "Outbreaks that break the model",
            "linelist_real_time.broken_assumptions",
        ),
        "linelist-calibration": (
            "Calibration of the default model",
            "calibration.default_line_list",
        ),
        "linelist-convergence": ("Convergence", "linelist_studies.convergence"),
        "linelist-recovery": ("Recovery on simulated outbreaks", "linelist_studies.recovery"),
    },
    "How fast and how right is R(t) from counts?": {
        "rt-speed": ("R(t) beside EpiNow2's model", "rt.speed"),
        "rt": ("R(t) against the truth", "rt.simulated"),
        "rt-nowcasts": ("Nowcasts against later reports", "rt.germany"),
        "rt-sbc": ("Calibration of R(t)'s model", "rt.calibration"),
    },
    "How long will I wait?": {
        "commands": ("Whole commands", "commands.commands"),
        "entry-points": ("Every entry point, on other models", "entry_points.counts"),
        "checks": ("The checks of a fit", "verdicts.cost"),
        "reports": ("Reports", "commands.reports"),
        "studies": ("Calibration and recovery studies", "commands.studies"),
    },
    "What does more hardware buy?": {
        "gpu": ("On a GPU", "on_gpu.section"),
        "cluster": ("On a cluster", "filters.cluster"),
    },
    "Can I trust the intervals?": {
        "calibration": ("Calibration", "calibration.studies"),
        "nuts-calibration": ("Calibration of NUTS", "calibration.by_gradients"),
        "bands": ("Coverage of bands", "calibration.bands"),
        "verdicts": ("Verdicts on right and wrong models", "verdicts.rates"),
        "modes": ("Narrow modes", "verdicts.modes"),
        "power": ("The checks can fail", "calibration.power"),
        "reproduction": ("Reproduction numbers", "reproduction.section"),
        "fuzz": ("Random models and files", "fuzz.section"),
    },
}
SECTIONS = {name: entry for part in CONTENTS.values() for name, entry in part.items()}
BLOCK = re.compile(r"^<!-- (\S+) -->\n(.*?)\n<!-- end -->$", re.DOTALL | re.MULTILINE)


def texts(page=PAGE):
    """What the page now says in each section."""
    return dict(BLOCK.findall(page.read_text(encoding="utf-8"))) if page.exists() else {}


def update(new, page=PAGE):
    """Write the page with these sections' texts, and the last texts of the others."""
    known = texts(page) | new
    index = [f"- {question} {_links(part)}" for question, part in CONTENTS.items()]
    blocks = [OPENING, "\n".join(index)]
    for question, part in CONTENTS.items():
        blocks.append(f"## {question}")
        for name, (heading, _) in part.items():
            text = known.get(name, "Not measured.")
            blocks += [f"### {heading}", f"<!-- {name} -->\n{text}\n<!-- end -->"]
    draft = page.with_suffix(".draft")
    draft.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    draft.replace(page)


def _links(part):
    headings = (heading for heading, _ in part.values())
    return ", ".join(f"[{heading}](#{_anchor(heading)})" for heading in headings)


def _anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
