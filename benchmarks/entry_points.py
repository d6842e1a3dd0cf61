"""Every command and Python entry point for counts, on models that nothing was tuned on."""

import json
from collections.abc import Callable
from typing import NamedTuple

import entry_answers as answers
import pandas as pd
from harness import markdown, table
from shapes import SHAPES

import epinfer as ei

HORIZON, LONGEST = 10, 600
CALL = """
import json, sys, time
import epinfer as ei
folder, truth, rows, n = sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
model, data = ei.Model.from_file(folder + "/model.toml"), folder + "/data.csv"
fit, network, seed = folder + "/fit", folder + "/train", {{"seed": 1}}
began = time.perf_counter()
result = {}
print(json.dumps([time.perf_counter() - began, getattr(result, "ok", True)]))
"""


class Entry(NamedTuple):
    """`size` is the default of what `n` sets. An entry that is only in Python has no command."""

    size: int
    unit: str
    command: str | None
    call: str
    answer: Callable | None


FITTING, STUDY = "fit {job} --method", "{job} --network {folder}/train --replicates {n}"
ENTRIES = {
    "simulate": Entry(
        100, "runs", "simulate {folder}/model.toml --times 1:{rows} {set} --n {n}",
        "ei.simulate(model, range(1, rows + 1), truth, n=n, **seed)", answers.simulations,
    ),
    "loglik": Entry(
        2000, "particles", "loglik {job} {set} --particles {n} --json",
        "ei.pfilter(model, data, truth, particles=n, replicates=8, **seed)", answers.likelihood,
    ),
    "fit": Entry(
        1000, "effective draws", FITTING + " pmcmc --target-ess {n}",
        "ei.fit(model, data, target_ess=n, **seed)", answers.exact_fit,
    ),
    "states": Entry(
        0, "paths", "states {folder}/fit {draws}",
        "ei.states(ei.load(fit), **seed)", answers.bands,
    ),
    "forecast": Entry(
        2000, "paths", f"forecast {{folder}}/fit --horizon {HORIZON} --draws {{n}}",
        f"ei.forecast(ei.load(fit), {HORIZON}, draws=n, **seed)", answers.bands,
    ),
    "prior_predictive": Entry(
        2000, "runs", None, "ei.prior_predictive(model, data, n=n, **seed)", None
    ),
    "posterior_predictive": Entry(
        2000, "runs", None, "ei.posterior_predictive(fit, n=n, **seed)", None
    ),
    "train": Entry(
        0, "simulations", "train {job}", "ei.train(model, like=data, **seed)", answers.network
    ),
    "npe": Entry(
        10_000, "draws", FITTING + " npe --network {folder}/train --draws {n}",
        "ei.fit(model, data, method='npe', network=network, draws=n, **seed)", answers.other_fit,
    ),
    "npe-is": Entry(
        2500, "effective draws", FITTING + " npe-is --network {folder}/train --target-ess {n}",
        "ei.fit(model, data, method='npe-is', network=network, target_ess=n, **seed)",
        answers.other_fit,
    ),
    "compare": Entry(
        0, "", "compare {folder}/fit {folder}/npe-is --json",
        "ei.compare(fit, folder + '/npe-is')", answers.comparison,
    ),
    "sbc": Entry(
        200, "networks' refits", "sbc " + STUDY,
        "ei.sbc(ei.load(network), replicates=n, **seed)", answers.study,
    ),
    "recover": Entry(
        100, "refits by pMCMC", "recover {job} {truth} --replicates {n}",
        "ei.recover(model, like=data, truth=truth, replicates=n, **seed)", answers.study,
    ),
    "fit_groups": Entry(
        2, "groups", "fit {folder}/model.toml {folder}/groups{n}.csv --by group --no-report",
        "ei.fit_groups(model, ei.read_count_groups(f'{folder}/groups{n}.csv', 'group'), **seed)",
        answers.groups,
    ),
}  # fmt: skip

# Each entry runs warm, and also as marked: c for cold, p from Python, x at ten times the size.
PLAN = {
    "linear_5": "loglik fit:x states recover fit_groups:px",
    "ricker": "simulate:cpx loglik:p fit:cpx states:px forecast:px prior_predictive:x "
    "posterior_predictive:x train:c npe:px npe-is:px compare:p sbc:px",
    "nation": "simulate loglik:x fit:x states forecast",
    "ten_parameters": "loglik fit states forecast posterior_predictive train npe npe-is",
    "ages": "simulate:x loglik:cx fit forecast posterior_predictive",
    "erlang": "simulate loglik:x fit states",
    "linear_5000": "simulate loglik:x fit prior_predictive",
}
QUICK_PLAN = {"linear_5": "simulate:p loglik:x fit states forecast prior_predictive fit_groups"}


def counts(bench):
    rows = []
    for name, entries in bench.size(PLAN, QUICK_PLAN).items():
        case = prepared(bench, name)
        for entry, _, marks in (word.partition(":") for word in entries.split()):
            rows.append([name, f"`{entry}`", *measured(bench, case, entry, marks)])
    head = ["Model", "Entry", "Size", "Warm, s", "MB", "Cold, s", "Of which compiling"]
    head += ["Python, s", "Tenfold, s", "MB", "Answer"]
    return markdown(
        f"""Each cell is a new process on {bench.cores} cores, with default settings, on data
        simulated from a model in `benchmarks/shapes.py`. Times are of the whole command with its
        report, except under Python, which times the call and its imports. Compiling is the cold
        time less the warm, or for `train` what the network records. A warm run uses the usual
        cache, so the first to need a model's kernel may still compile it.""",
        """Linear models are checked against Kalman's filter on a grid, exact fits of the others
        against the truth, neural fits against particle MCMC, and bands against the simulated
        states. A shift is that of a mean in posterior sds, for the worst parameter. An answer in
        bold was refused by epinfer's own diagnostics.""",
        table(head, rows),
        """To keep this to ten minutes, the costly models have no cold, Python or tenfold fit, and
        no network or study, and the longest has no paths.
        A study by pMCMC costs most of a fit for each replicate.""",
    )


def prepared(bench, name):
    """Write the model and data as files. The simulated run goes on past the data."""
    shape, folder = SHAPES[name](), bench.folder()
    run = ei.simulate(shape.model, range(1, shape.rows + HORIZON + 1), shape.truth, seed=1)
    data = run[["time", *shape.model.structure.observe]][: shape.rows]
    data.to_csv(folder / "data.csv", index=False)
    for groups in (2, 20):
        table = pd.concat(data.assign(group=f"g{group}") for group in range(groups))
        table.to_csv(folder / f"groups{groups}.csv", index=False)
    lines = (f"{key} = {_toml(value)}\n" for key, value in shape.model.to_dict().items())
    (folder / "model.toml").write_text("".join(lines))
    return answers.Case(name, folder, shape.truth, data, run)


def _toml(value):
    if not isinstance(value, dict):
        return json.dumps(value)
    return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"


def measured(bench, case, name, marks):
    entry, cold, cache = ENTRIES[name], None, bench.folder() if "c" in marks else None
    size = f"{entry.size:,} {entry.unit}" if entry.size else "default"
    if not entry.command:
        warm = _call(bench, case, entry, 1)
        large = _call(bench, case, entry, 10) if "x" in marks else None
        seconds, ok = warm.result
        tenfold = [large.result[0], large.megabytes] if large else [None, None]
        verdict = "passes" if ok else "**surprised**"
        return [size, None, warm.megabytes, None, None, seconds, *tenfold, verdict]
    out = case.folder / name
    if name == "train":  # Too costly to run twice.
        run = _command(bench, case, entry, 1, out, cache)
        compiling = ei.load(out).training["seconds"]["compile"]
        times = [None, run.megabytes, run.seconds] if cache else [run.seconds, run.megabytes, None]
        return [size, *times, compiling, None, None, None, entry.answer(case, out, run)]
    if cache:
        cold = _command(bench, case, entry, 1, bench.folder() / name, cache)
    warm = _command(bench, case, entry, 1, out, cache)
    call = _call(bench, case, entry, 1).result[0] if "p" in marks else None
    large = _command(bench, case, entry, 10, bench.folder() / name) if "x" in marks else None
    answer = "ran out of time" if warm.status == 124 else entry.answer(case, out, warm)
    return [
        size,
        warm.seconds,
        warm.megabytes,
        *([cold.seconds, cold.seconds - warm.seconds] if cold else [None, None]),
        call,
        *([large.seconds, large.megabytes] if large else [None, None]),
        f"**{answer}**" if warm.status else answer,
    ]


def _command(bench, case, entry, times, out, cache=None):
    folder, values = case.folder.name, [f"{name}={x}" for name, x in case.truth.items()]
    words = entry.command.format(
        folder=folder,
        job=f"{folder}/model.toml {folder}/data.csv",
        rows=len(case.data),
        n=entry.size * times,
        draws=f"--draws {1000 * times}" if times > 1 else "",
        **{flag: " ".join(f"--{flag} {value}" for value in values) for flag in ("set", "truth")},
    ).split()
    if "--json" not in words:
        words += ["--out", out.with_suffix(".csv") if words[0] == "simulate" else out]
    return bench.epinfer(*words, "--seed", 1, cache=cache, allow=(0, 3, 124), timeout=LONGEST)


def _call(bench, case, entry, times):
    job = case.folder, json.dumps(case.truth), len(case.data), entry.size * times
    return bench.python(CALL.format(entry.call), *job)
