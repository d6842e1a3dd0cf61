"""Whole commands from start to end, and what a report adds to them."""

from harness import markdown, table, verdict

SIR = "sir.toml", "sir_reports.csv"


def commands(bench):
    london = bench.input("models/london_measles.toml"), bench.input("data/london/cases.csv")
    london += "--covariates", bench.input("data/london/covariates.csv"), "--particles", 64
    consett = bench.input("models/consett.toml"), bench.input("data/consett/cases.csv")
    loglik = "loglik", *SIR, "--set", "beta=2", "--set", "gamma=1"
    million = *loglik, "--particles", 10**6, "--replicates", 1
    saved = "--seed", 1, "--out", "fit", "--overwrite"
    first, second, third = (bench.folder() for _ in range(3))
    jobs = [  # A label, the command, its cache, and a target.
        ("`--help`", ["--help"], first, (0.5, "s")),
        ("`loglik`, London, 64 particles, cold", ["loglik", *london], first, (10, "s")),
        ("`loglik`, SIR, cold", loglik, second, (10, "s")),
        ("`loglik`, SIR, warm", loglik, second, (2, "s")),
        ("`loglik`, London, when only SIR is compiled", ["loglik", *london], second, None),
        ("`loglik`, SIR, a million particles", million, second, (500, "MB")),
        ("`fit`, SIR, cold", ["fit", *SIR, *saved], third, None),
        ("`fit`, SIR, warm", ["fit", *SIR, *saved], third, None),
        ("`fit`, Consett, when only SIR is compiled", ["fit", *consett, *saved], third, None),
    ]
    rows = []
    for label, words, cache, target in jobs:
        run, judged = bench.epinfer(*words, cache=cache), None
        if target:
            limit, unit = target
            found = run.seconds if unit == "s" else run.megabytes
            judged = f"{limit} {unit}: {verdict(found < limit)}"
        rows.append((label, run.seconds, round(run.megabytes), judged))
    return markdown(
        "One run of each, from the start of the process to its end. `fit` includes its report.",
        table(("Command", "Seconds", "Peak MB", "Target"), rows),
    )


REPORT = """
import time, epinfer as ei
sir, data = ei.Model.from_file("sir.toml"), "sir_reports.csv"
cases = ei.read_linelist("linelist_simulated.csv", as_of="2020-02-11")
result = {call}
def saving(**options):
    began = time.perf_counter()
    result.save("out", overwrite=True, **options)
    return time.perf_counter() - began
saving(report=False)
bare = saving(report=False)
print(saving() - bare)
"""
RESULTS = {
    "`sir.toml`, particle MCMC": "ei.fit(sir, data, seed=1)",
    "`sir.toml`, neural posterior": "ei.fit(sir, data, method='npe', simulations=2000, seed=1)",
    "`seir.toml`": "ei.fit(ei.Model.from_file('seir.toml'), 'seir_counts.csv', seed=1)",
    "The bundled line list": "ei.fit(ei.LineListModel(report_delay='none'), cases, seed=1)",
}


def reports(bench):
    rows = []
    for label, call in RESULTS.items():
        code, cache = REPORT.format(call=call), bench.folder()
        cold, warm = (bench.python(code, cache=cache).result for _ in range(2))
        size = (bench.work / "out/report.html").stat().st_size // 1000
        rows.append((label, cold, warm, size, verdict(max(cold, warm) < 5)))
    return markdown(
        """The seconds that drawing the report adds to saving a fit, in the process that made the
        fit. They include loading Matplotlib.""",
        table(("Fit", "Cold", "Warm", "kB", "Under 5 s"), rows),
    )


SCENARIO = (
    "mu_inc=3 sigma_inc=0.45 mu_delta=1.5 sigma_delta=1.2 log_R_init=log(1.4) sigma_rw=0.15 "
    "phi_inv_sqrt=0.5"
)


def studies(bench):
    epuyen = ["linelist", "recover", bench.input("data/epuyen/linelist.csv")]
    epuyen += ["--priors", "andes", "--sources", "first"]
    epuyen += [word for value in SCENARIO.split() for word in ("--truth", value)]
    jobs = [  # A label, the command, its replicates, and the target in seconds.
        ("`sbc` of a trained network, SIR", ["sbc", *SIR, "--network", "network"], 1000, 10),
        ("`sbc` of particle MCMC, SIR", ["sbc", *SIR, "--method", "pmcmc"], 200, 600),
        ("`linelist recover` on Epuyén's windows", [*epuyen, "--complete"], 100, 120),
        ("The same, as of 2018-12-31", [*epuyen, "--as-of", "2018-12-31"], 100, 120),
    ]
    cache, rows = bench.folder(), []
    budget = bench.size([], ["--simulations", 500])
    bench.epinfer("train", *SIR, *budget, "--seed", 1, "--out", "network", cache=cache)
    for label, words, replicates, target in jobs:
        n = bench.size(replicates, 20)
        options = "--replicates", n, "--seed", 1, "--out", bench.folder()
        run = bench.epinfer(*words, *options, cache=cache, allow=(0, 3))
        rows.append((label, n, run.seconds, f"{target} s: {verdict(run.seconds < target)}"))
    return markdown(
        """Whole commands with their reports, in this order. Before them the network is trained, and
        nothing else has been compiled.""",
        table(("Study", "Replicates", "Seconds", "Target"), rows),
    )
