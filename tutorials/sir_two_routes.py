"""Two routes to an SIR posterior. docs/tutorial-sir.md explains each step."""

import argparse
from pathlib import Path

import epinfer as ei

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("figures", type=Path, help="folder for the figures")
parser.add_argument("--quick", action="store_true", help="run at a small scale")
options = parser.parse_args()
options.figures.mkdir(parents=True, exist_ok=True)
simulations, replicates = (4_000, 4) if options.quick else (200_000, 200)


def show(title, result, figure=None):
    print(f"\n== {title}\n{result}")
    if figure:
        ei.plot(result).savefig(options.figures / f"sir-{figure}.png")


examples = Path(ei.__file__).parent / "examples"
model = ei.Model.from_file(examples / "sir.toml")
data = ei.read_counts(examples / "sir_reports.csv")
truth = {"beta": 2, "gamma": 1}

show("Simulate", ei.simulate(model, range(1, 21), truth, seed=1).head(5).to_string(index=False))
show("The priors against the data", ei.prior_predictive(model, data, seed=1))
show("Filter", ei.pfilter(model, data, truth, particles=2000, replicates=8, seed=1))

by_pmcmc = ei.fit(model, data, seed=1)
show("Particle MCMC", by_pmcmc)
show("The fit against the data", ei.posterior_predictive(by_pmcmc, seed=1), "predictive")

network = ei.train(model, like=data, simulations=simulations, seed=1)
by_npe = network.fit(data, seed=1)
show("A neural posterior", by_npe)
show("The two, compared", ei.compare(by_pmcmc, by_npe), "overlay")

show("Calibration of particle MCMC", ei.sbc(model, like=data, replicates=replicates, seed=1))
show("Calibration of the network", ei.sbc(network, replicates=5 * replicates, seed=2), "sbc")

starved = ei.train(model, like=data, simulations=300, seed=1)
show("A starved network", ei.sbc(starved, replicates=5 * replicates, seed=2), "sbc-starved")
show("Its posterior", ei.compare(by_pmcmc, starved.fit(data, seed=1)), "overlay-starved")

corrected = ei.fit(model, data, method="npe-is", network=starved, seed=1)
show("Corrected by the filter", ei.compare(by_pmcmc, corrected), "overlay-corrected")
