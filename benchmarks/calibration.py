"""Run the studies of docs/calibration.md, and print their table.

Finished studies are reused and unfinished ones resumed, so this can be stopped at any time.
"""

import argparse
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import epinfer as ei

EXAMPLES = Path(ei.__file__).parent / "examples"
TRAIN = "train sir.toml sir_reports.csv --seed 100 --out network"
SIR = "sbc sir.toml sir_reports.csv"
LIST = "linelist sbc --max-cases 30"
STUDIES = {
    "pmcmc": f"{SIR} --method pmcmc",
    "npe": f"{SIR} --method npe --network network",
    "npe-is": f"{SIR} --method npe-is --network network",
    "andes-complete": f"{LIST} --priors andes --complete",
    "andes-as-of": f"{LIST} --priors andes",
    "short-complete": f"{LIST} --priors short --complete",
    "short-as-of": f"{LIST} --priors short",
}
LEVEL = 0.007  # Seven studies share 5%.


def epinfer(line: str, folder: Path) -> None:
    print(f"epinfer {line}", file=sys.stderr)
    program = Path(sys.executable).with_name("epinfer")
    done = subprocess.run([program, *shlex.split(line)], cwd=folder, stdout=sys.stderr)
    if done.returncode not in (0, 3):
        sys.exit(done.returncode)


def row(name: str, study: ei.Calibration) -> str:
    table = study.summary()
    worst = table.loc[table["p_uncorrected"].idxmin()]
    cells = (
        name,
        "passed" if study.passed else "FAILED",
        len(table),
        f"{worst.p_value:.2g} ({worst.parameter})",
        f"{table.coverage_90.min():.1%} to {table.coverage_90.max():.1%}",
        study.failed_refits,
        study.refits["diagnostics"].notna().sum(),
        f"{study.share_rejected:.0%}",
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the studies are kept")
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--replicates", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=101)
    options = parser.parse_args()
    folder = options.folder
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    rows = []
    for seed, (name, line) in enumerate(STUDIES.items(), options.first_seed):
        if name not in options.only:
            continue
        if "network" in line and not (folder / "network").exists():
            epinfer(TRAIN, folder)
        if not (folder / name / "run.json").exists():
            size = f"--replicates {options.replicates} --level {LEVEL}"
            epinfer(f"{line} {size} --seed {seed} --out {name}", folder)
        rows.append(row(name, ei.load(folder / name)))
    print(
        "| Study | Verdict | Quantities | Least corrected p | 90% intervals cover | No draws "
        "| Failed a diagnostic | Rejected |\n" + "|---" * 8 + "|"
    )
    print("\n".join(rows))


if __name__ == "__main__":
    main()
