"""Eight replicate particle filters, beside pypomp and pomp on the same cores. All are warm."""

import time

from common import CASES, parser, print_row, run_peer

import epinfer as ei

REPLICATES = 8


def ours(inputs, name, threads):
    """The median time of the whole call, reading the data included."""
    data, covariates, values, particles = CASES[name]
    model = ei.Model.from_file(inputs / "models" / f"{name}.toml")
    options = {"covariates": covariates and inputs / "data" / covariates, "threads": threads}
    ei.pfilter(model, inputs / "data" / data, values, particles=8, **options)
    runs = []
    for seed in range(1 if covariates else 7):
        began = time.perf_counter()
        result = ei.pfilter(
            model,
            inputs / "data" / data,
            values,
            particles=particles,
            replicates=REPLICATES,
            seed=seed,
            **options,
        )
        runs.append(
            {"seconds": time.perf_counter() - began, "log_likelihood": result.log_likelihood}
        )
    return sorted(runs, key=lambda run: run["seconds"])[len(runs) // 2]


def main():
    options = parser(__doc__)
    options.add_argument("models", nargs="*", default=list(CASES))
    args = options.parse_args()
    print_row("Model", "Cores", "Tool", "Seconds", "Log-likelihood", "Time over epinfer's")
    for name in args.models:
        for cores in dict.fromkeys([args.cores, 1]):
            job = "filter", name, args.inputs / "data", CASES[name][3], REPLICATES, cores
            runs = {"epinfer": ours(args.inputs, name, cores)}
            if args.pypomp and cores == args.cores:
                runs["pypomp"] = run_peer(args.pypomp, "pypomp_models.py", *job)
            if args.pomp:
                runs["pomp"] = run_peer(args.pomp, "pomp_models.R", *job)
            for tool, run in runs.items():
                ratio = run["seconds"] / runs["epinfer"]["seconds"]
                figures = f"{run['seconds']:.3f}", f"{run['log_likelihood']:.2f}", f"{ratio:.1f}"
                print_row(name, cores, tool, *figures)


if __name__ == "__main__":
    main()
