"""Random models, expressions and files against references. The tests hold the generators."""

import sys
from collections import Counter
from pathlib import Path

from harness import markdown, table

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import random_families
import random_models
import random_tables
import random_text
import twin_checks

FIRST_SEED = 100_000
FALSE_ALARM = 0.01
FILES = {
    "Counts, covariates and line lists, saved in random styles": random_tables.sound_table,
    "The same, with junk in one cell": random_tables.junk_cell,
    "The same, with damaged bytes": random_tables.damaged_file,
    "Model files with slips and junk": random_text.damaged_model,
}


def section(bench):
    def seeds(full, quick):
        return range(FIRST_SEED, FIRST_SEED + bench.size(full, quick))

    rows = [
        _tested("Models, against the interpreter", random_models.p_values, seeds(30, 1)),
        _twins(seeds(300, 2)),
        _tested("The same kind, compiled", twin_checks.p_values, seeds(10, 1)),
        _tested("Draws from all 12 families", random_families.p_values, seeds(30, 1)),
        _densities(seeds(20, 1)),
        _expressions(seeds(5, 1)),
        *(_files(name, check, seeds(2000, 20), bench.work) for name, check in FILES.items()),
    ]
    return markdown(
        """A random model draws on the whole model language, with up to 10¹² people, rates from 1e-9
        upwards, and gaps in its table. The engine's simulations and likelihood are tested against
        1,000 runs of a slow interpreter. Draws and densities, at arguments that span many powers
        of ten, are compared with SciPy's, and expressions with plain Python's.""",
        """A model with dimensions also has stages, delays, lags, walks and a weekday effect. It is
        written again as a twin of scalars. With each draw at a set value, its graph, the source of
        its kernels, its twin and the interpreter must agree on states, flows and likelihood.""",
        f"""A fault is a p-value under {FALSE_ALARM} divided by the row's number of tests, a wrong
        value, a traceback, or a refusal that does not name its place. Junk must be refused, and a
        sound table read rightly, if need be after a question about its dates or decimal mark.""",
        table(("Input", "Cases", "Outcome", "Faults"), rows),
    )


def _tested(name, p_values, seeds):
    found = {f"{what}, seed {seed}": p for seed in seeds for what, p in p_values(seed).items()}
    faults = [what for what, p in found.items() if not p > FALSE_ALARM / len(found)]
    outcome = f"{len(found):,} tests; the least p-value is {min(found.values()):.2g}"
    return name, len(seeds), outcome, _listed(faults)


def _twins(seeds):
    faults = [f"{x[0]}, seed {seed}" for seed in seeds if (x := twin_checks.faults(seed))]
    return "Models with dimensions, against their twins", len(seeds), "To 1e-6", _listed(faults)


def _densities(seeds, points=5):
    faults = [fault for seed in seeds for fault in random_families.density_faults(seed, points)]
    compared = len(seeds) * points * len(random_families.RANGES)
    return "Densities of all 12 families", len(seeds), f"{compared:,} values", _listed(faults)


def _expressions(seeds, count=150):
    results = [random_text.expression_faults(seed, count) for seed in seeds]
    compared, faults = sum(n for n, _ in results), [f for _, found in results for f in found]
    return "Expressions", len(seeds) * count, f"{compared:,} values", _listed(faults)


def _files(name, check, seeds, folder):
    outcomes, faults = Counter(), []
    for seed in seeds:
        try:
            outcomes[check(seed, folder)] += 1
        except Exception as error:
            faults.append(f"{type(error).__name__}, seed {seed}")
    outcome = "; ".join(f"{count:,} {what}" for what, count in outcomes.most_common())
    return name, len(seeds), outcome, _listed(faults)


def _listed(faults):
    return f"**{len(faults)}**: {'; '.join(faults[:3])}" if faults else 0
