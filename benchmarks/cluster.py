"""What a Dask cluster on this machine adds to the time of filters that take a second each."""

import time

from common import parser, print_row
from distributed import Client, LocalCluster

import epinfer as ei


def main():
    args = parser(__doc__).parse_args()
    model = ei.Model.from_file(args.inputs / "models/london_measles.toml")
    data = args.inputs / "data/london"
    counts = ei.read_counts(data / "cases.csv", covariates=data / "covariates.csv")
    shape = {"n_workers": args.cores, "threads_per_worker": 1}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **shape) as cluster,
        Client(cluster) as client,
    ):
        seconds, answers = {}, set()
        for place, executor in {"local": None, "cluster": client}.items():
            options = {"particles": 7000, "seed": 1, "threads": args.cores, "executor": executor}
            ei.pfilter(model, counts, replicates=args.cores, **options)
            began = time.perf_counter()
            answers.add(ei.pfilter(model, counts, replicates=4 * args.cores, **options).replicates)
            seconds[place] = time.perf_counter() - began
    print_row("Local s", "Cluster s", "Added", "Same result")
    added = f"{seconds['cluster'] / seconds['local'] - 1:.1%}"
    print_row(*(f"{s:.2f}" for s in seconds.values()), added, len(answers) == 1)


if __name__ == "__main__":
    main()
