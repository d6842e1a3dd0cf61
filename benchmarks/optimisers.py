"""SOAP beside Optax's optimisers, each given the same networks, simulations and CPU time."""

import time
from contextlib import contextmanager
from unittest.mock import patch

import jax.numpy as jnp
import numpy as np
import optax
from harness import markdown, table
from neural import source

import epinfer as ei
from epinfer.inference.neural.training import descent, soap

TASKS = {"model": ("SIR counts, `mdn`", 20_000), "slcp": ("`slcp`, `flow`", 10_000)}


def adam(layer, slope, count):
    state = optax.ScaleByAdamState(count, layer.momentum, layer.squares)
    step, state = optax.scale_by_adam(soap.MOMENTUM, soap.SQUARE_MEMORY).update(slope, state)
    return step, layer._replace(momentum=state.mu, squares=state.nu)


def muon(layer, slope, count):
    rule = optax.contrib.scale_by_muon()
    step, state = rule.update(slope, rule.init(slope)._replace(count=count, mu=layer.momentum))
    return step, layer._replace(momentum=state.mu)


RIVALS = {"Adam": (adam, (0.003, 0.008, 0.02)), "Muon": (muon, (0.01, 0.03, 0.1))}


@contextmanager
def in_place_of_soap(rule):
    """Train with another update, under the same schedule, clipping and averaging."""

    def update(layer, slope, count, settings):
        step, layer = rule(layer, slope, count.astype("i4") - 1)
        weights = layer.weights - settings.rate * step
        share = jnp.maximum(settings.forgetting, 4 / (count + 3))
        average = layer.average + share * (weights - layer.average)
        return layer._replace(weights=weights, average=average)

    soap.compiled_steps.cache_clear()
    with patch.multiple(soap, _update=update, LONGEST_ROTATED=0, with_new_bases=lambda x: x):
        yield
    soap.compiled_steps.cache_clear()


def train(job, effort, seed=1):
    """Return one network's held-out log density, and the CPU seconds that it took."""
    began = time.process_time()
    network = ei.train(**job, effort=effort, members=1, threads=1, seed=seed, progress=False)
    return network.training["diagnostics"]["held_out_log_density"], time.process_time() - began


def compare(job, effort, seeds):
    """Yield each optimiser's name, rate, steps relative to SOAP's, score and seconds."""
    train(job, 0.01)  # Compiles.
    overhead = train(job, 0.01)[1]
    score, seconds = np.mean([train(job, effort, seed) for seed in seeds], axis=0)
    yield "SOAP", descent.RATE, 1.0, score, seconds
    for name, (rule, rates) in RIVALS.items():
        runs = []
        with in_place_of_soap(rule):
            train(job, 0.01)
            for rate in rates:
                with patch.object(descent, "RATE", rate):  # The rate decides when training stops.
                    steps = (seconds - overhead) / (train(job, effort)[1] - overhead)
                    found = np.mean([train(job, steps * effort, seed) for seed in seeds], axis=0)
                runs.append((name, rate, steps, *found))
        yield max(runs, key=lambda run: run[3])


def optimisers(bench):
    seeds, rows = range(1, 1 + bench.size(3, 1)), []
    for task, (label, n) in TASKS.items():
        job = {"source": source(task, bench.work), "simulations": bench.size(n, 200)}
        job["like"] = ei.read_counts(bench.work / "sir_reports.csv") if task == "model" else None
        for name, rate, steps, score, seconds in compare(job, bench.size(1, 0.05), seeds):
            rows.append((label, name, f"{rate:g}", f"{steps:.1f}", f"{score:.3f}", seconds))
    return markdown(
        f"""One network is trained on each task, with {len(seeds)} seeds. Optax's optimisers take as
        many steps as fit in SOAP's time, and are shown at the best of three learning rates. A
        higher held-out log density is better.""",
        table(("Task", "Optimiser", "Rate", "Steps", "Held-out log density", "CPU seconds"), rows),
    )
