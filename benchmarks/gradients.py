"""Two ODE models in epinfer, Stan and NumPyro: a first fit, and effective draws a second."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import HERE, markdown, table, verdict
from linelist_peers import build_stan, run, timed
from scipy.integrate import RK45, solve_ivp

import epinfer as ei
from epinfer.results import convergence

CHAINS = 4
TABLEAU = np.vstack([np.pad(RK45.A[1:], [(0, 0), (0, 1)]), RK45.B])
"""Dormand and Prince's, with the solution as its last row."""
KNOWN = {"beta": (1.7349, 0.0528), "gamma": (0.5420, 0.0454)}
"""The school's posterior means and sds, by quadrature."""
CHECKED, TUNED = "epinfer, with checks", "NumPyro, loops fused"
FUSING = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"
HEAD = "Tool", "First fit, s", "Draws", "Refit, s", "Effective draws", "A second", "Divergences"
FIRST_FIT = """
import sys, time
import epinfer as ei
began = {}
def note(stage, _):
    began.setdefault(stage, time.perf_counter())
model = ei.Model.from_file(sys.argv[1])
ei.fit(model, sys.argv[2], method="nuts", draws=1000, seed=0, states=False, progress=note)
print(time.perf_counter() - began["Checking the fit"])
"""


class Case(NamedTuple):
    """A model, and the settings at which the peers fit it fastest."""

    name: str
    column: str
    steps: int
    """In a day, for the peers' fixed steps."""
    dense: bool
    warmup: int
    draws: int


CASES = (
    Case("school", "in_bed", 3, True, 300, 1000),
    Case("regions", "admissions", 1, False, 200, 500),
)


class Result(NamedTuple):
    draws: np.ndarray
    """(chain, draw, parameter)."""
    seconds: float
    divergences: int
    first: float

    @property
    def effective(self):
        return float(convergence(self.draws).ess_bulk.min())

    def row(self):
        size, effective = self.draws[..., 0].size, self.effective
        return self.first, size, self.seconds, effective, effective / self.seconds, self.divergences


def peer_data(bench, case, model):
    counts = pd.read_csv(bench.input(f"data/{case.name}/{case.column}.csv"))
    people = pd.read_csv(bench.input("data/regions/people.csv")).population.tolist()
    names = [*dict.fromkeys(name.partition("[")[0] for name in model.fitted)]
    found = {"days": counts.date.nunique(), "counts": counts[case.column].tolist(), "names": names}
    found |= {"regions": len(people), "people": people}
    return found | {"steps": case.steps, "tableau": TABLEAU.T.tolist(), "dense": case.dense}


def ours(bench, case, model):
    file, data = (
        bench.input(x) for x in (f"models/{case.name}.toml", f"data/{case.name}/{case.column}.csv")
    )
    first = bench.python(FIRST_FIT, file, data, cache=bench.folder())
    settings = {"method": "nuts", "draws": 1000, "states": False, "progress": False}
    fits = [timed(ei.fit, model, data, seed=seed, **settings) for seed in range(4)]
    fit, whole = sorted(fits[1:], key=lambda pair: pair[1])[1]
    draws = fit.draws[list(model.fitted)].to_numpy().reshape(CHAINS, -1, len(model.fitted))
    found = Result(draws, whole, fit.diagnostics["divergences"], first.seconds)
    bare = found._replace(seconds=fit.seconds["inference"], first=first.seconds - first.result)
    return {"epinfer": bare, CHECKED: found}


def stan(bench, case, file, names):
    def chain(number):
        out = file.with_suffix(f".{number}.csv")
        job = "sample", f"num_warmup={case.warmup}", f"num_samples={case.draws}", "algorithm=hmc"
        job += f"metric={'dense' if case.dense else 'diag'}_e", f"id={number}", "random", "seed=1"
        run(
            file.with_suffix(""),
            *job,
            f"init={start}",
            "data",
            f"file={file}",
            "output",
            f"file={out}",
        )
        return out

    # Stan's own starts, from -2 to 2, put the seeding above its cap, where the density is flat.
    start = bench.work / "start.json"
    start.write_text(
        json.dumps(
            {"mu_seeds": -8.5, "seeds": [2e-4] * 11, "R": [1.4] * 11, "beta": 2, "gamma": 0.4}
        )
    )
    compiling = build_stan(bench.peer("cmdstan"), bench.work, case.name)
    with ThreadPoolExecutor(bench.cores) as pool:
        files, seconds = timed(lambda: list(pool.map(chain, range(1, CHAINS + 1))))
    chains = [pd.read_csv(out, comment="#") for out in files]
    columns = [x for name in names for x in chains[0] if x.partition(".")[0] == name]
    divergences = int(sum(x.divergent__.sum() for x in chains))
    return Result(np.stack([x[columns] for x in chains]), seconds, divergences, compiling + seconds)


def numpyro(bench, case, file, *environment):
    job = case.name, file, bench.cores, CHAINS, case.warmup, case.draws
    done = bench.process(
        "env", *environment, bench.peer("numpyro"), HERE / "peers/odes_numpyro.py", *job
    )
    seconds, draws = done.result["seconds"], np.load(file.with_suffix(".numpyro.npy"))
    return Result(draws, seconds, done.result["divergences"], done.seconds)


def equations(case, means, people):
    """The slope, the start, and what is observed of the daily states."""
    if case.name == "school":
        beta, gamma = means["beta"] / 763, means["gamma"]
        return (
            lambda _, y: np.array([-beta * y[0] * y[1], (beta * y[0] - gamma) * y[1]]),
            np.array([762.0, 1.0]),
            lambda path: path[1:, 1:],
        )
    beta, first = (
        means.filter(like="R[").to_numpy() / 4 / people,
        means.filter(like="seeds[") * people,
    )

    def slope(_, y):
        s, e, i, _ = y.reshape(4, -1)
        return np.r_[-beta * s * i, beta * s * i - e / 3, e / 3 - i / 4, i / 4]

    start = np.r_[people - 2 * first, first, first, 0 * first]
    return slope, start, lambda path: np.diff(path[:, -len(people) :], axis=0)


def solver_errors(case, model, means, data):
    """The greatest relative error in what is observed, of epinfer and of the peers' fixed steps."""
    slope, start, observed = equations(case, means, np.array(data["people"]))
    days, path = np.arange(data["days"] + 1), [start]
    exact = solve_ivp(slope, days[[0, -1]], start, "DOP853", days, rtol=1e-12, atol=1e-9).y.T
    for _ in range(data["days"] * case.steps):
        y, slopes = path[-1], []
        for row in TABLEAU / case.steps:
            slopes.append(slope(0, y))
            y = path[-1] + row[: len(slopes)] @ slopes
        path.append(y)
    solved = ei.simulate(model, days[1:], means.to_dict(), seed=0)
    own = solved[model.structure.elements("I" if case.name == "school" else "recovery")].to_numpy()
    fixed = observed(np.array(path[:: case.steps]))
    return [np.abs(x / observed(exact) - 1).max() for x in (own, fixed)]


def school_answer(_, draws, names):
    sizes, parts, met = convergence(draws).ess_bulk, [], True
    for name, (mean, sd) in KNOWN.items():
        x, error = draws[..., names.index(name)], sd / np.sqrt(sizes[names.index(name)])
        met &= max(abs(x.mean() - mean), abs(x.std() - sd)) < 3.5 * error
        parts.append(f"`{name}` is {x.mean():.4f} (sd {x.std():.4f}), against {mean:.4f} ({sd})")
    return f"{', and '.join(parts)} by quadrature. Within Monte Carlo error: {verdict(met)}."


def regions_answer(bench, draws, names):
    truth = pd.read_csv(bench.input("data/regions/truth.csv"), index_col="region").stack()
    true = pd.Series(truth.to_numpy(), [f"{name}[{region}]" for region, name in truth.index])
    low, high = np.quantile(draws[..., [*map(names.index, true.index)]], [0.025, 0.975], (0, 1))
    inside = ((low < true) & (true < high)).sum()
    return f"The 95% intervals hold {inside} of the {len(true)} true values of `R` and `seeds`."


def measure(bench, case):
    model = ei.Model.from_file(bench.input(f"models/{case.name}.toml"))
    file, data = bench.work / f"{case.name}.json", peer_data(bench, case, model)
    file.write_text(
        json.dumps({key: x for key, x in data.items() if key not in ("names", "dense")})
    )
    results = ours(bench, case, model) | {"Stan": stan(bench, case, file, data["names"])}
    file.write_text(json.dumps(data))
    results["NumPyro"] = numpyro(bench, case, file)
    results[TUNED] = numpyro(bench, case, file, f"XLA_FLAGS={FUSING}")
    own, names = results["epinfer"], list(model.fitted)
    rates = {tool: x.effective / x.seconds for tool, x in results.items()}
    means, sds = own.draws.mean((0, 1)), own.draws.std((0, 1))
    apart = max(np.abs((x.draws.mean((0, 1)) - means) / sds).max() for x in results.values())
    errors = solver_errors(case, model, pd.Series(means, names), data)
    ratios = {tool: rates["epinfer"] / rates[tool] for tool in results}
    metric = "dense" if case.dense else "diagonal"
    answer = {"school": school_answer, "regions": regions_answer}[case.name]
    return [
        f"#### `{case.name}.toml`",
        table(HEAD, [(tool, *x.row()) for tool, x in results.items()]),
        f"""epinfer's rate is {ratios["NumPyro"]:.1f} times NumPyro's (10 times:
        {verdict(ratios["NumPyro"] >= 10)}) and {ratios["Stan"]:.1f} times Stan's (3 times:
        {verdict(ratios["Stan"] >= 3)}), and {ratios[TUNED]:.1f} times NumPyro's with loops fused.
        The fastest first fit:
        {verdict(own.first == min(x.first for x in results.values()))}.
        {answer(bench, own.draws, names)} No peer's mean is over {apart:.2f} sd from epinfer's.""",
        f"""The peers warm up for {case.warmup} draws, with a {metric} metric. At the posterior
        mean, epinfer's solution has a greatest relative error of {errors[0]:.1e},
        and the peers' fixed steps ({case.steps} a day) have {errors[1]:.1e}.""",
    ]


def section(bench):
    bench.peer("cmdstan"), bench.peer("numpyro")
    cases = bench.size(CASES, [case._replace(warmup=100, draws=50) for case in CASES])
    return markdown(
        f"""Each tool runs NUTS with {CHAINS} chains. A first fit runs from a new process to the
        draws, with nothing compiled. A refit counts warm-up, and for epinfer the search for modes
        and the log evidence too. "With checks" is the whole of `ei.fit`, which goes on to check
        the fit against the data. Effective draws are the least bulk effective size of any
        parameter.""",
        """The peers solve by fixed Dormand-Prince steps, except for Stan on the school, where
        `ode_rk45` at a tolerance of 1e-6 is faster. "Loops fused" sets XLA's internal option
        `xla_cpu_small_while_loop_byte_threshold`, so that it compiles a loop as one function.""",
        *(block for case in cases for block in measure(bench, case)),
    )
