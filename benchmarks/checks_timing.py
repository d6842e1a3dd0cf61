"""Time the studies of docs/calibration.md through the command line, start to finish."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SIR = "sir.toml sir_reports.csv"
SCENARIO = (
    "mu_inc=3 sigma_inc=0.45 mu_delta=1.5 sigma_delta=1.2 log_R_init=log(1.4) sigma_rw=0.15 "
    "phi_inv_sqrt=0.5"
)
EPUYEN = "linelist recover {epuyen} --priors andes --sources first --replicates 100 " + " ".join(
    f"--truth {value}" for value in SCENARIO.split()
)
JOBS = {
    "network": f"sbc {SIR} --network {{network}} --replicates 1000",
    "pmcmc": f"sbc {SIR} --method pmcmc --replicates 200",
    "epuyen-complete": f"{EPUYEN} --complete",
    "epuyen-as-of": f"{EPUYEN} --as-of 2018-12-31",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=JOBS)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--network", type=Path, help="one for sir.toml; default: train it")
    parser.add_argument("--cold", action="store_true", help="start each job with no compiled code")
    parser.add_argument("--keep", type=Path, help="a folder to keep the studies in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "src" / "epinfer" / "examples", folder, dirs_exist_ok=True)

        def epinfer(line: str, **environment: str) -> float:
            command = [Path(sys.executable).with_name("epinfer"), *shlex.split(f"{line} --seed 1")]
            began = time.perf_counter()
            done = subprocess.run(command, cwd=folder, env=os.environ | environment)
            if done.returncode not in (0, 3):
                sys.exit(done.returncode)
            return time.perf_counter() - began

        if "network" in options.jobs and not options.network:
            epinfer(f"train {SIR} --out trained")
        network = options.network or Path(folder, "trained")
        paths = {"epuyen": options.data / "epuyen" / "linelist.csv", "network": network}
        quoted = {name: shlex.quote(str(path.resolve())) for name, path in paths.items()}
        for job in options.jobs:
            cache = {"EPINFER_CACHE": f"{folder}/cache-{job}"} if options.cold else {}
            out = shlex.quote(str(Path(options.keep or folder, job).resolve()))
            seconds = epinfer(f"{JOBS[job].format(**quoted)} --out {out} --overwrite", **cache)
            print(f"{job}: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
