"""Fits to real line lists, beside the figures published for them."""

import numpy as np
import pandas as pd
from common import parser, print_row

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


def fit(file, model, **reading):
    result = ei.fit(
        ei.LineListModel(**model), ei.read_linelist(file, **reading), seed=1, progress=False
    )
    found = result.diagnostics
    print(
        f"\n{file.parent.name}, {reading}: {len(result.tables['cases'])} cases, "
        f"{found['divergences']} divergences, R-hat {found['r_hat']:.3f}, "
        f"{found['ess_bulk']:.0f} effective draws, {result.seconds['inference']:.1f} s"
    )
    return result


def errors_apart(draws, level, published, their_size, rounding=0.0):
    """The gap between two estimates of a quantile, less rounding, in combined standard errors."""
    checks = convergence(draws[..., None])
    our_size = (checks.ess_bulk if level == 0.5 else checks.ess_tail)[0]
    spread = np.sqrt(level * (1 - level) * (1 / our_size + 1 / their_size))
    below, ours, above = np.quantile(draws, [level - spread, level, level + spread])
    return max(abs(ours - published) - rounding, 0) / ((above - below) / 2)


def interval(values):
    return "{:.4g} ({:.4g} to {:.4g})".format(*values)


def summary(draws):
    return interval(np.quantile(draws, list(LEVELS.values())))


def epuyen(data):
    model = {"priors": "andes", "knots": "2018-11-12:2019-02-04"}
    posterior = fit(data / "epuyen/linelist.csv", model, complete=True, sources="first").posterior
    published = pd.read_csv(data / "epuyen/published_summary.csv")
    size = published.set_index("quantity").loc["ess_min", "median"]
    ours = {name: posterior[name] for name in HEADLINES}
    ours |= {f"R at knot {b + 1}": np.exp(posterior["log_R"][..., b]) for b in range(13)}
    rows = published.loc[published.section != "diagnostics", list(LEVELS)].to_numpy()
    print_row("Quantity", "epinfer", "Published", "Largest gap, in errors")
    for (name, draws), row in zip(ours.items(), rows, strict=True):
        gaps = [errors_apart(draws, *pair, size) for pair in zip(LEVELS.values(), row, strict=True)]
        print_row(name, summary(draws), interval(row), f"{max(gaps):.1f}")


def epuyen_as_of(data):
    model = {"priors": "andes", "knots": "2018-11-12:2019-01-01"}
    posterior = fit(
        data / "epuyen/linelist.csv", model, as_of="2018-12-31", sources="first"
    ).posterior
    ours = {**posterior, "last R": np.exp(posterior["log_R"][..., -1])}
    print_row("Median of", "epinfer", "Reference", "Gap beyond rounding, in errors")
    for name, text in AS_OF.items():
        rounding = 0.5 * 10 ** -len(text.partition(".")[2])
        gap = errors_apart(ours[name], 0.5, float(text), 2000, rounding)
        print_row(name, f"{np.median(ours[name]):.3f}", text, f"{gap:.1f}")


def travellers(data):
    result = fit(data / "covid_travellers/linelist.csv", {"delays_only": True}, complete=True)
    for name, published in TRAVELLERS.items():
        print_row(name, summary(result.posterior[name]), published)


def mers(data):
    file, reading = data / "mers/linelist.csv", {"contacts": data / "mers/contacts.csv"}
    for when in ({"complete": True}, {"as_of": "2015-06-08"}):
        result = fit(file, {"rt": "constant"}, unlinked="imported", **reading, **when)
        print_row("R", summary(np.exp(result.posterior["log_R_init"])))
        for name in ("k", "incubation_mean", "serial_mean"):
            print_row(name, summary(result.posterior[name]))
        print(result.outputs["sources"].to_string(index=False))


def main():
    studies = {study.__name__: study for study in (epuyen, epuyen_as_of, travellers, mers)}
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=studies, default=list(studies))
    args = options.parse_args()
    for name in args.only:
        studies[name](args.inputs / "data")


if __name__ == "__main__":
    main()
