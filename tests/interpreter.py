"""A slow, obvious interpreter of models, written from docs/models.md and docs/counts.md.

It takes one run at a time, with Python's arithmetic and NumPy's samplers.
"""

import math
import re
from datetime import date
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

FUNCTIONS = {
    name: getattr(math, name) for name in ("exp", "log", "sqrt", "sin", "cos", "floor", "pi")
}


class Design(NamedTuple):
    """What a model is run on. Each of the table's times is a whole number of intervals."""

    table: pd.DataFrame
    interval: float
    gaps: dict
    covariates: pd.DataFrame


class Stated(NamedTuple):
    """A distribution that has not been drawn from."""

    family: str
    args: tuple
    named: dict


def draws(rng):
    return {
        "Uniform": rng.uniform,
        "Normal": rng.normal,
        "HalfNormal": lambda sd: abs(rng.normal(0, sd)),
        "LogNormal": rng.lognormal,
        "Beta": rng.beta,
        "Gamma": lambda shape, scale=None, rate=None: rng.gamma(shape, scale or 1 / rate),
        "Exponential": lambda mean=None, rate=None: rng.exponential(mean or 1 / rate),
        "Binomial": lambda n, p: rng.binomial(int(n), p),
        "BetaBinomial": lambda n, a, b: rng.binomial(int(n), rng.beta(a, b)),
        "Poisson": rng.poisson,
        "NegBinomial": lambda mean, k: rng.negative_binomial(k, k / (k + mean)),
        "RoundedNormal": lambda mean, sd: max(round(rng.normal(mean, sd)), 0),
    }


@cache
def _compiled(text):
    return compile(re.sub(r"lag\((\w+), (\d+)\)", r"\1_lag\2", str(text)), "model", "eval")


class Interpreter:
    def __init__(self, keys, design, rng):
        self.keys, self.design, self.rng = keys, design, rng
        self.drawing = FUNCTIONS | draws(rng)
        self.stating = FUNCTIONS | {
            name: lambda *args, name=name, **named: Stated(name, args, named) for name in draws(rng)
        }
        self.summed = [*keys["flows"], *keys["totals"]]
        self.plain = {name: text for name, text in keys["define"].items() if name.startswith("d")}
        """The [define] values that hold no draw, which by convention start with d."""
        self.wanted = design.table.set_index("t").notna().to_dict("index")
        self.t0 = keys.get("t0", min(self.wanted) - design.interval)
        self.first_weekday = 0
        if isinstance(self.t0, date):
            self.t0, self.first_weekday = 0, self.t0.weekday()
        self.fixed = {}
        for name, text in keys["parameters"].items():
            self.fixed[name] = self.value(text, self.fixed)
        self.clock = cache(self._clock)

    def value(self, text, names):
        return eval(_compiled(text), self.drawing, names)

    def at(self, t, state, defined):
        """All that is known at a time."""
        now = self.fixed | self.clock(t) | state
        for name, text in defined.items():
            now[name] = self.value(text, now)
        return now

    def run(self):
        """For each of the table's rows, the states, sums and each wanted column's distribution.

        It ends early if a condition is broken.
        """
        state, rows, t = {}, [], self.t0
        for name, text in self.keys["initial"].items():
            state[name] = self.value(text, self.at(t, state, {}))
        if not self._allowed(t, state):
            return rows
        history = {t: self.at(t, state, self.plain)}
        held = {column: {} for column in self.keys["observe"]}
        interval, last = self.design.interval, max(self.wanted)
        for end in np.arange(last, t, -interval)[::-1].tolist():
            if (sums := self._advance(state, t, end)) is None:
                return rows
            t, history[end] = end, self.at(end, state, self.plain) | sums
            now = history[end] | {
                f"{name}_lag{n}": history.get(end - n * interval, {}).get(name, 0)
                for name in (*state, *sums, *self.plain)
                for n in (1, 2)
            }
            stated = self._observe(now, held)
            if end in self.wanted:
                rows.append((state | sums, stated))
        return rows

    def _observe(self, now, held):
        counts = [name + lag for name in self.summed for lag in ("", "_lag1", "_lag2")]
        stated = {}
        for column, text in self.keys["observe"].items():
            seen = {name: held[column].get(name, 0) + now[name] for name in counts}
            held[column] = {}
            if self.wanted.get(now["t"], {}).get(column):
                stated[column] = eval(_compiled(text), self.stating, now | seen)
            elif self.design.gaps[column] == "accumulated" and now["t"] > min(self.wanted):
                held[column] = seen
        return stated

    def _advance(self, state, start, end):
        steps = math.ceil((end - start) / self.keys["dt"] - 1e-9)
        dt, sums = (end - start) / steps, dict.fromkeys(self.summed, 0)
        for k in range(steps):
            now = self.at(start + k * dt, state | {"dt": dt}, self.keys["define"])
            now |= self._move(state, now)
            state |= {name: self.value(text, now) for name, text in self.keys["update"].items()}
            now |= {name: self.value(text, now) for name, text in self.keys["totals"].items()}
            sums = {name: total + now[name] for name, total in sums.items()}
            if not self._allowed(start + (k + 1) * dt, state):
                return None
        return sums

    def _move(self, state, now):
        flows, counts = self.keys["flows"], {}
        for origin in state:
            exits = [name for name, f in flows.items() if "per_capita" in f and f["from"] == origin]
            if exits:
                rates = [self.value(flows[name]["per_capita"], now) for name in exits]
                leaving = -math.expm1(-sum(rates) * now["dt"]) / (sum(rates) or 1)
                shares = [min(leaving * rate, 1) for rate in rates]
                moved = self.rng.multinomial(now[origin], [*shares, 0]).tolist()
                counts |= dict(zip(exits, moved, strict=False))
            ends = {name: f for name, f in flows.items() if "mean" in f and f["from"] == origin}
            if ends:
                left = now[origin] - sum(counts[name] for name in exits)
                counts |= self._end_stays(left, ends, now)
        for name, flow in sorted(flows.items(), key=lambda item: "count" in item[1]):
            if "total" in flow:
                counts[name] = self.rng.poisson(self.value(flow["total"], now) * now["dt"])
            elif "count" in flow:
                left = state.get(flow.get("from"), math.inf)
                counts[name] = min(self.value(flow["count"], now | counts), left)
            for end, sign in (("from", -1), ("to", 1)):
                if end in flow:
                    state[flow[end]] += sign * counts[name]
        return counts

    def _end_stays(self, people, ends, now):
        chance = now["dt"] / self.value(next(iter(ends.values()))["mean"], now)
        said = {name: self.value(f["share"], now) for name, f in ends.items() if "share" in f}
        chances = [chance * said.get(name, 1 - sum(said.values())) for name in ends]
        return dict(zip(ends, self.rng.multinomial(people, [*chances, 0]).tolist(), strict=False))

    def _allowed(self, t, state):
        return all(self.value(text, self.at(t, state, {})) for text in self.keys["require"])

    def _clock(self, t):
        known = {"t": t, "weekday": (self.first_weekday + math.floor(t)) % 7}
        table = self.design.covariates
        for name, how in self.keys["covariates"].items():
            earlier = table[name][table.t <= t].iloc[-1]
            known[name] = float(np.interp(t, table.t, table[name]) if how == "linear" else earlier)
        return known
