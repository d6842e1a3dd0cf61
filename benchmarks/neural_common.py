"""What the neural benchmarks share: sbi as a peer, sbibm's C2ST, and results kept between runs."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import HERE, parser

STEPS = ("peer", "train", "score")


def neural_parser(description):
    options = parser(description)
    options.add_argument("--sbi", metavar="PYTHON", help="an interpreter that has sbi")
    options.add_argument("--keep", type=Path, help="folder that keeps draws, times and scores")
    options.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    return options


def kept_folder(args):
    folder = args.keep or Path(tempfile.mkdtemp(prefix="epinfer-benchmark-"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run_sbi(python, result, *, priors, **job):
    """Train sbi on the job's simulations, unless its result is there already."""
    if python and not result.exists():
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "job.npz"
            np.savez(file, priors=json.dumps(list(priors)), **job)
            subprocess.run([python, HERE / "peers/sbi_npe.py", file, result], check=True)


def in_new_process(module, function, *arguments):
    """So that no run gains from the compiling that another did."""
    call = f"import {module}; {module}.{function}(*{tuple(map(str, arguments))})"
    subprocess.run([sys.executable, "-c", call], check=True, cwd=HERE)


def time_training(result, train, observations):
    """Simulate, compile the network with an empty cache, train, and draw 10,000 for each."""
    import jax

    import epinfer.neural.training  # noqa: F401 - imports are not timed for either tool

    jax.config.update("jax_enable_compilation_cache", False)
    began = time.perf_counter()
    network = train()
    draws = [network.sample(x, 10_000, seed=1) for x in observations]
    seconds = time.perf_counter() - began
    np.savez(result, draws=np.stack(draws), seconds=seconds)
    Path(result).with_suffix(".json").unlink(missing_ok=True)
    print(f"{network}: {seconds:.1f} s, load {os.getloadavg()[0]:.1f}", file=sys.stderr)


def sbibm_c2st(reference, draws):
    """The two-sample test as sbibm defines it, so that figures compare with published ones."""
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.neural_network import MLPClassifier

    rows = (np.concatenate([reference, draws]) - reference.mean(0)) / reference.std(0, ddof=1)
    labels = np.repeat([0, 1], [len(reference), len(draws)])
    network = MLPClassifier((10 * rows.shape[1],) * 2, max_iter=10_000, random_state=1)
    folds = KFold(5, shuffle=True, random_state=1)
    return float(cross_val_score(network, rows.astype("f4"), labels, cv=folds).mean())


def figures(result, references):
    """A result's mean C2ST and its seconds. Scores are slow, so each is kept as it is made."""
    if not result.exists():
        return np.nan, np.nan
    saved, file = np.load(result), result.with_suffix(".json")
    scores = json.loads(file.read_text()) if file.exists() else []
    for reference, draws in list(zip(references, saved["draws"], strict=True))[len(scores) :]:
        scores.append(sbibm_c2st(reference, draws))
        file.write_text(json.dumps(scores))
    return np.mean(scores), float(saved["seconds"])
