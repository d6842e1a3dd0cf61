"""A slow, obvious interpreter of models, written from docs/models.md, delays.md and counts.md.

It takes one run at a time, with Python's arithmetic and NumPy's samplers. It knows nothing of
dimensions or stages, which a model's twin writes out.
"""

import math
import re
from datetime import date
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import integrate, special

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


SHARE_WITHIN = {
    "Gamma": lambda x, mean, sd: special.gammainc((mean / sd) ** 2, x * mean / sd**2),
    "LogNormal": lambda x, meanlog, sdlog: special.ndtr((math.log(x) - meanlog) / sdlog),
    "Weibull": lambda x, shape, scale: -math.expm1(-((x / scale) ** shape)),
}


@cache
def chances(dt, longest, family, *args):
    """The chance of each number of steps, from a uniform time in the first."""
    by_end = [
        integrate.quad(SHARE_WITHIN[family], k * dt, (k + 1) * dt, args, epsabs=1e-11)[0]
        for k in range(math.floor(longest / dt) + 1)
    ]
    return (np.diff(by_end, prepend=0) / by_end[-1]).tolist()


@cache
def _compiled(text):
    """Calls that use the past are given names and functions, in place of values."""
    text = re.sub(r"lag\((\w+),", r"lag('\1',", str(text))
    text = re.sub(r"delayed\((\w+), (\w+)\(", r"delayed('\1', delay('\2', ", text)
    return compile(text.replace("before=", "before=lambda t: "), "model", "eval")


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
        past = {"lag": self._lag, "delayed": self._delayed, "RandomWalk": self._walk}
        past["delay"] = lambda *args, **named: (*args, *named.values())
        for known in self.drawing, self.stating:
            known |= past | self.fixed
        self.dt = design.interval / math.ceil(design.interval / keys["dt"] - 1e-9)
        """The length of every step, in a model with delays."""

    def value(self, text, names):
        self.names = names
        return eval(_compiled(text), self.drawing, names)

    def at(self, t, state, defined):
        """All that is known at a time."""
        now = self.fixed | self.clock(t) | state
        for name, text in defined.items():
            self.defining = name
            now[name] = self.value(text, now)
        return now

    def run(self):
        """For each of the table's rows, the states, sums and each wanted column's distribution.

        It ends early if a condition is broken.
        """
        state, rows, t = {}, [], self.t0
        self.rows, self.steps, self.walks, self.end, self.covered = {}, [], {}, t, None
        for name, text in self.keys["initial"].items():
            state[name] = self.value(text, self.at(t, state, {}))
        if not self._allowed(t, state):
            return rows
        self.rows[t] = self.at(t, state, self.plain)
        held = {column: [] for column in self.keys["observe"]}
        interval, last = self.design.interval, max(self.wanted)
        for end in np.arange(last, t, -interval)[::-1].tolist():
            self.end = end
            if (sums := self._advance(state, t, end)) is None:
                return rows
            t, self.rows[end] = end, self.steps[-1] | self.at(end, state, self.plain) | sums
            stated = self._observe(end, held)
            if end in self.wanted:
                rows.append((state | sums, stated))
        return rows

    def _observe(self, end, held):
        """State the wanted columns. `held` lists the earlier rows that each one's value covers."""
        stated = {}
        for column, text in self.keys["observe"].items():
            self.covered, held[column] = [*held[column], end], []
            if self.wanted.get(end, {}).get(column):
                seen = {x: sum(self.rows[row][x] for row in self.covered) for x in self.summed}
                self.names = self.rows[end] | seen
                stated[column] = eval(_compiled(text), self.stating, self.names)
            elif self.design.gaps[column] == "accumulated" and end > min(self.wanted):
                held[column] = self.covered
        self.covered = None
        return stated

    def _lag(self, name, n):
        ends = self.covered if self.covered and name in self.summed else [self.end]
        return sum(self.rows.get(x - n * self.design.interval, {}).get(name, 0) for x in ends)

    def _delayed(self, name, delay, longest, before=lambda t: 0):
        weights, steps, counted = chances(self.dt, longest, *delay), self.steps, name in self.summed

        def earlier(step):
            """What the weights of one step and more bring to a step."""
            values = (
                steps[k][name] if k >= 0 else before(self.t0 + k * self.dt) * self.dt**counted
                for k in range(step - 1, step - len(weights), -1)
            )
            return sum(weight * x for weight, x in zip(weights[1:], values, strict=True))

        if self.covered and (counted or name in self.keys["define"].keys() - self.plain):
            own = [k for k, step in enumerate(steps) if step["end"] in self.covered]
            return sum(
                weights[0] * steps[k][name] + earlier(k) for k in own[0 if counted else -1 :]
            )
        if name in self.names:
            return weights[0] * self.names[name] + earlier(len(steps))
        return earlier(len(steps)) / sum(weights[1:])

    def _walk(self, start, sd, every=None):
        """The walk that is a [define] value."""
        return self.walks.setdefault(self.defining, [start, sd, every])[0]

    def _move_walks(self, elapsed, dt):
        for walk in self.walks.values():
            value, sd, every = walk
            passed = [math.floor(x / every + 1e-9) for x in (elapsed, elapsed + dt) if every]
            walk[0] = self.rng.normal(value, sd * math.sqrt(passed[1] - passed[0] if every else dt))

    def _advance(self, state, start, end):
        steps = math.ceil((end - start) / self.keys["dt"] - 1e-9)
        dt, sums = (end - start) / steps, dict.fromkeys(self.summed, 0)
        for k in range(steps):
            now = self.at(start + k * dt, state | {"dt": dt}, self.keys["define"])
            now |= self._move(state, now)
            state |= {name: self.value(text, now) for name, text in self.keys["update"].items()}
            now |= {name: self.value(text, now) for name, text in self.keys["totals"].items()}
            sums = {name: total + now[name] for name, total in sums.items()}
            self.steps.append(now | {"end": end})
            self._move_walks(start + k * dt - self.t0, dt)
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
        now = self.at(t, state, self.plain) if self.keys["require"] else {}
        return all(self.value(text, now) for text in self.keys["require"])

    def _clock(self, t):
        known = {"t": t, "weekday": (self.first_weekday + math.floor(t)) % 7}
        table = self.design.covariates
        for name, how in self.keys["covariates"].items():
            earlier = table[name][table.t <= t].iloc[-1]
            known[name] = float(np.interp(t, table.t, table[name]) if how == "linear" else earlier)
        return known
