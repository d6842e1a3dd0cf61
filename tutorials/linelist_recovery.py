"""Recovering a line list's parameters. docs/tutorial-linelist.md explains each step."""

import argparse
import math
from pathlib import Path

import epinfer as ei

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("figures", type=Path, help="folder for the figures")
parser.add_argument("--epuyen", type=Path, help="the Epuyén line list, in place of the bundled one")
parser.add_argument("--replicates", type=int, default=100)
parser.add_argument("--quick", action="store_true", help="run at a small scale")
options = parser.parse_args()
options.figures.mkdir(parents=True, exist_ok=True)
replicates = 2 if options.quick else options.replicates

spread = {"log_R_init": math.log(1.4), "sigma_rw": 0.15, "phi_inv_sqrt": 0.5}
if options.epuyen:
    file, as_of, priors, prefix = options.epuyen, "2018-12-31", "andes", "linelist-epuyen"
    delays = {"mu_inc": 3.0, "sigma_inc": 0.45, "mu_delta": 1.5, "sigma_delta": 1.2}
else:
    file = Path(ei.__file__).parent / "examples" / "linelist_simulated.csv"
    as_of, priors, prefix = "2020-02-01", "short", "linelist"
    delays = {"mu_inc": 1.6, "sigma_inc": 0.45, "mu_delta": 0.5, "sigma_delta": 2.5}
plain = {"preset": priors, "skew_delta": 0, "phi_inv_sqrt": "HalfNormal(1)"}
model = ei.LineListModel(priors=plain, incubation="lognormal", rt="walk")


def recover(title, cases, names, **design):
    truth = delays | spread
    study = ei.recover(model, cases, truth=truth, replicates=replicates, seed=1, **design)
    print(f"\n== {title}\n{study}")
    for kind in ("posteriors", "intervals"):
        ei.plot(study, kind, names).savefig(options.figures / f"{prefix}-{title}-{kind}.png")


shown = ["log_R_init", "sigma_rw", "k", "R_latest"]
recover("complete", ei.read_linelist(file, complete=True, sources="first"), shown)
recover("as-of", ei.read_linelist(file, as_of=as_of, sources="first"), shown)
recover("whole", None, [*delays, *spread, "R_latest"], max_cases=30)
