"""The processor time of the default line-list model, beside the simpler one that came first."""

import time

from harness import markdown, table, verdict

import epinfer as ei

VAGUE = {"mu_inc": "Normal(log(7), 1.25)", "sigma_inc": "HalfNormal(0.75)"}
FIRST = ei.LineListModel(priors={"preset": "andes", "sigma_delta": "HalfNormal(5)", **VAGUE})


def seconds(bench, model, cases, **settings):
    """The time of a fit, once a short one has compiled its code."""
    ei.linelist.fit(model, cases, seed=1, chains=1, warmup=40, draws=10)
    began = time.process_time()
    ei.linelist.fit(model, cases, seed=1, **settings, **bench.size({}, {"draws": 20}))
    return time.process_time() - began


def cost(bench):
    epuyen, mers = (bench.input(f"data/{name}/linelist.csv") for name in ("epuyen", "mers"))
    links = {"contacts": bench.input("data/mers/contacts.csv"), "unlinked": "untraced"}
    lists = {
        "Epuyén, complete": ei.read_linelist(epuyen, complete=True, sources="first"),
        "Epuyén, as of 2019-01-10": ei.read_linelist(epuyen, as_of="2019-01-10", sources="first"),
        "MERS, as of 2015-06-01": ei.read_linelist(mers, as_of="2015-06-01", **links),
        "MERS, as of 2015-06-08": ei.read_linelist(mers, as_of="2015-06-08", **links),
    }
    rows = []
    for name, cases in list(lists.items())[: bench.size(None, 1)]:
        first = seconds(bench, FIRST, cases, target_accept=0.9)
        ours = seconds(bench, ei.LineListModel(), cases)
        rows.append((name, len(cases), ours, first, f"{ours / first:.1f}"))
    ratio, longest = max(row[2] / row[3] for row in rows), max(row[2] for row in rows)
    return markdown(
        f"""Seconds of one core for a warm fit with default settings. The first release's model and
        settings run here on today's code. The targets are at most twice its time
        ({verdict(ratio <= 2)}), and a minute ({verdict(longest <= 60)}).""",
        table(("List", "Cases", "Default", "First release's model", "Ratio"), rows),
    )
