"""`epinfer demo`."""

from __future__ import annotations

from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

import epinfer as ei
from epinfer.cli import options
from epinfer.cli.console import FAILED_DIAGNOSTIC, note

AS_OF = "2020-02-11"
PARTS = {
    "pmcmc": "SIR outbreak, particle MCMC",
    "npe": "SIR outbreak, neural posterior",
    "comparison": "The two compared",
    "linelist": "Line list",
}


def demo(
    out: Annotated[Path, typer.Option(help="Folder for the results.")] = Path("demo"),
    overwrite: options.Overwrite = False,
    seed: options.Seed = 1,
    threads: options.Threads = None,
) -> None:
    """Fit the bundled SIR outbreak both ways, compare the two, and fit the bundled line list.

    Example: epinfer demo --out demo
    """
    from epinfer.results import check_destination
    from epinfer.results.fit import interrupted
    from epinfer.results.verdicts import in_lines

    for name in PARTS:
        check_destination(out / name, overwrite, kind=name if name == "comparison" else "fit")
    examples = Path(str(resources.files("epinfer") / "examples"))
    model, counts = ei.Model.from_file(examples / "sir.toml"), examples / "sir_reports.csv"
    cases = ei.read_linelist(examples / "linelist_simulated.csv", as_of=AS_OF)

    def run(name: str, shown: list[str], *inputs: object, **settings: object) -> ei.Fit:
        note(f"{PARTS[name]}...")
        fit = ei.fit(*inputs, seed=seed, threads=threads, **settings)  # type: ignore[arg-type]
        fit.save(out / name, overwrite)
        note("\n".join(in_lines(fit)))
        if interrupted(fit.diagnostics, fit.failures):
            raise KeyboardInterrupt
        table = fit.summary().set_index("parameter").loc[shown, ["median", "lower_95", "upper_95"]]
        rows = table.rename_axis(None).to_string(float_format="{:.2f}".format)
        print(f"{PARTS[name]}\n{rows}\n", flush=True)
        return fit

    exact = run("pmcmc", ["beta", "gamma", "R0"], model, counts)
    # Unverified, as the filter would replace any draws that differ from its own.
    neural = run("npe", ["beta", "gamma", "R0"], model, counts, method="npe", verify=False)
    _compare(exact, neural, out / "comparison", overwrite)
    prompt = ei.LineListModel(report_delay="none")
    listed = run("linelist", ["incubation_mean", "serial_mean", "k"], prompt, cases)
    print("Open the reports in a browser:")
    for name, label in PARTS.items():
        print(f"  {label:<32}{out / name / 'report.html'}")
    if not (exact.ok and neural.ok and listed.ok):
        raise typer.Exit(FAILED_DIAGNOSTIC)


def _compare(exact: ei.Fit, neural: ei.Fit, out: Path, overwrite: bool) -> None:
    from epinfer.results.pages import reported_folder
    from epinfer.tables import write_csv

    found = ei.compare(exact, neural, labels=("particle MCMC", "the neural posterior"))
    record = {"format": "epinfer-comparison", "format_version": 1, "c2st": found.c2st}
    with reported_folder(found, out, record, overwrite) as folder:
        write_csv(found.summary(), folder / "comparison.csv")
    print(f"{PARTS['comparison']}\nC2ST {found.c2st:.2f} (0.5 is alike). {found.verdict}\n")
