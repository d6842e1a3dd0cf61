"""Fits to real line lists, beside the figures published for them."""

import numpy as np
import pandas as pd
from harness import markdown, table

import epinfer as ei
from epinfer.results import convergence

LEVELS = {"median": 0.5, "lower_95": 0.025, "upper_95": 0.975}
HEADLINES = (
    *("incubation_mean", "incubation_q95", "incubation_q99", "mu_delta", "sigma_delta"),
    *("serial_mean", "serial_sd", "k"),
)
"""The quantities of the published summary's first rows, in its order."""
AS_OF = {"incubation_mean": "21.9", "sigma_delta": "0.79", "k": "0.39", "last R": "2.2"}
"""Medians from a separate implementation in NumPyro, with about 2,000 effective draws."""
TRAVELLERS = {"mu_inc": "1.621 (1.504 to 1.755)", "sigma_inc": "0.418 (0.271 to 0.542)"}


def fit(bench, file, model, draws=1000, **reading):
    model, cases = ei.LineListModel(**model), ei.read_linelist(file, **reading)
    return ei.fit(model, cases, seed=1, draws=bench.size(draws, 50), progress=False)


def errors_apart(draws, level, published, their_size, rounding=0.0):
    """The gap between two estimates of a quantile, less rounding, in combined standard errors."""
    checks = convergence(draws[..., None])
    our_size = (checks.ess_bulk if level == 0.5 else checks.ess_tail)[0]
    spread = np.sqrt(level * (1 - level) * (1 / our_size + 1 / their_size))
    below, ours, above = np.quantile(draws, [level - spread, level, level + spread])
    return max(abs(ours - published) - rounding, 0) / ((above - below) / 2)


def interval(values):
    return "{:.3g} ({:.3g} to {:.3g})".format(*values)


def summary(draws):
    return interval(np.quantile(draws, list(LEVELS.values())))


def epuyen(bench):
    model = {"priors": "andes", "knots": "2018-11-12:2019-02-04"}
    file = bench.input("data/epuyen/linelist.csv")
    posterior = fit(bench, file, model, complete=True, sources="first").posterior
    published = pd.read_csv(bench.input("data/epuyen/published_summary.csv"))
    size = published.set_index("quantity").loc["ess_min", "median"]
    ours = {f"`{name}`": posterior[name] for name in HEADLINES}
    ours |= {f"R at knot {b + 1}": np.exp(posterior["log_R"][..., b]) for b in range(13)}
    theirs, rows = published.loc[published.section != "diagnostics", list(LEVELS)].to_numpy(), []
    for (name, draws), row in zip(ours.items(), theirs, strict=True):
        gaps = [errors_apart(draws, *pair, size) for pair in zip(LEVELS.values(), row, strict=True)]
        rows.append((name, summary(draws), interval(row), max(gaps)))
    yield f"""**Epuyén** (Martínez et al. 2020, encoded by Funk and Abbott), with `--complete
        --priors andes --sources first --knots {model["knots"]}`. All {theirs.size} medians and
        interval ends published with TransmissionLinelist.jl are matched within {
        max(x[3] for x in rows):.1f} combined Monte Carlo errors. Among them:"""
    yield table(("Quantity", "epinfer", "Published"), [rows[i][:3] for i in (0, 3, 4, 7, 8, -1)])


def epuyen_as_of(bench):
    model = {"priors": "andes", "knots": "2018-11-12:2019-01-01", "report_delay": "none"}
    file = bench.input("data/epuyen/linelist.csv")
    posterior = fit(bench, file, model, as_of="2018-12-31", sources="first").posterior
    ours, rows = {**posterior, "last R": np.exp(posterior["log_R"][..., -1])}, []
    for name, text in AS_OF.items():
        rounding = 0.5 * 10 ** -len(text.partition(".")[2])
        gap = errors_apart(ours[name], 0.5, float(text), 2000, rounding)
        rows.append((name, np.median(ours[name]), text, f"{gap:.1f}"))
    yield "As of 2018-12-31 it has 18 cases. The reference is a separate implementation in NumPyro."
    yield table(("Median of", "epinfer", "Reference", "Gap beyond rounding, in errors"), rows)


def travellers(bench):
    file = bench.input("data/covid_travellers/linelist.csv")
    posterior = fit(
        bench, file, {"delays_only": True, "incubation": "lognormal"}, complete=True
    ).posterior
    rows = [(f"`{name}`", summary(posterior[name]), text) for name, text in TRAVELLERS.items()]
    yield """**COVID-19 travellers** (Lauer et al. 2020), 181 cases, with `--complete --delays-only
        --incubation lognormal`:"""
    yield table(("Parameter", "epinfer", "Published, by maximum likelihood"), rows)


def mers(bench):
    reading = {"contacts": bench.input("data/mers/contacts.csv"), "unlinked": "imported"}
    file = bench.input("data/mers/linelist.csv")
    draws = fit(bench, file, {"rt": "constant"}, draws=400, complete=True, **reading).posterior
    found = np.exp(draws["log_R_init"]), draws["k"], draws["incubation_mean"]
    yield """**MERS in South Korea** (ECDC), 162 cases with a contacts table, missing onsets and
        shared sources, with `--complete --rt constant --unlinked imported --draws 400`:"""
    rows = [
        ("epinfer", *map(summary, found)),
        ("Epiverse-TRACE, by maximum likelihood", "0.6", "0.02", ""),
    ]
    yield table(("Fit", "R", "k", "Mean incubation, days"), rows)


def published(bench):
    parts = epuyen, epuyen_as_of, travellers, mers
    return markdown(
        "Medians, with central 95% intervals. The lists are other people's, and are not shipped.",
        *(block for part in parts for block in part(bench)),
    )
