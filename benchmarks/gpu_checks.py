"""Everything that needs a GPU: the tests, then the timings, beside pypomp on the same card.

It exits with 1 if there is no GPU, a test fails or a speed target is missed.
"""

import os
import subprocess
import sys
import time

from common import CASES, HERE, parser, print_row, run_peer

import epinfer as ei
from epinfer.engine.gpu import machine

JOBS = [  # Model, filters, particles, and the least that pypomp's time over ours should be.
    ("sir", 4096, 1024, 4),
    ("sir_large", 4096, 1024, 2),
    ("london_measles", 360, 5000, 2),
    ("sir", 1, 1_000_000, None),
]


def inputs_of(folder, name):
    data, covariates, values, _ = CASES[name]
    model = ei.Model.from_file(folder / "models" / f"{name}.toml")
    counts = ei.read_counts(
        folder / "data" / data, covariates=covariates and folder / "data" / covariates
    )
    return model, counts, values


def timed(function, *arguments, **options):
    """The seconds and result of a second call, as for pypomp."""
    for seed in (0, 1):
        began = time.perf_counter()
        result = function(*arguments, seed=seed, **options)
    return time.perf_counter() - began, result


def time_filters(args):
    """Whether every target that was measured is met."""
    met = True
    heads = "epinfer, s", "Log-likelihood", "pypomp, s", "Its log-likelihood", "Ratio", "Target"
    print_row("Model", "Filters x particles", *heads)
    for name, filters, particles, target in JOBS:
        sizes = {"particles": particles, "replicates": filters}
        seconds, result = timed(ei.pfilter, *inputs_of(args.inputs, name), device="gpu", **sizes)
        beside = "", "", "", "not measured"
        if args.pypomp:
            job = "filter", name, args.inputs / "data", particles, filters, args.cores, "--gpu"
            peer = run_peer(args.pypomp, "pypomp_models.py", *job)
            ratio = peer["seconds"] / seconds
            met &= ratio >= (target or 0)
            verdict = f"{target}: {'met' if ratio >= target else 'MISSED'}" if target else ""
            figures = f"{peer['seconds']:.4f}", f"{peer['log_likelihood']:.2f}", f"{ratio:.1f}"
            beside = *figures, verdict
        ours = f"{seconds:.4f}", f"{result.log_likelihood:.2f}"
        print_row(name, f"{filters:,} x {particles:,}", *ours, *beside)
    return met


def time_the_rest(args):
    model, counts, _ = inputs_of(args.inputs, "sir")
    jobs = {
        "simulate, 100,000 runs": (ei.simulate, {"n": 100_000}),
        "fit, pmcmc": (ei.fit, {"progress": False}),
        "fit, npe-is": (ei.fit, {"method": "npe-is", "progress": False}),
    }
    print_row("Job on sir", "GPU, s", "CPU, s")
    for label, (function, options) in jobs.items():
        runs = (timed(function, model, counts, device=d, **options) for d in ("gpu", "cpu"))
        print_row(label, *(f"{seconds:.2f}" for seconds, _ in runs))


def main():
    args = parser(__doc__).parse_args()
    # Several processes use the card in turn, and JAX would let the first keep most of it.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        print(f"GPU: {machine.find_gpu().name}", flush=True)
    except ei.InputError as error:
        sys.exit(str(error))
    tests = [sys.executable, "-m", "pytest", "-q", "-rs", "tests/gpu"]
    if subprocess.run(tests, cwd=HERE.parent).returncode:
        sys.exit("A test failed, so nothing was timed.")
    met = time_filters(args)
    time_the_rest(args)
    sys.exit(0 if met else "A speed target was missed.")


if __name__ == "__main__":
    main()
