"""Random models with dimensions, each written twice: by level, and as its twin of scalars.

The twin has a compartment for each level and stage, and a conditional for the weekday. It is made
as text, and uses nothing of epinfer's.
"""

import random
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
from interpreter import Design
from twin_flows import Box, random_route, random_stay
from twin_terms import LABELS, Expressions, Term, added, joined, matrix_parts, named, places, scalar

SECTIONS = "parameters", "initial", "define", "flows", "update", "totals", "observe"
DELAYS = ["Gamma(mean={}, sd=0.9)", "LogNormal(log({}), 0.5)", "Weibull(shape=3, scale={})"]
KINDS = ["per_capita", "per_capita", "per_capita", "total", "count"]
TAMED = "log(1 + abs({}))"


class Twins:
    """One random model: its `keys`, those of its `twin`, and the `dims` of each name."""

    def __init__(self, seed, most_dims=3):
        rng = self.rng = random.Random(seed)
        self.declared = rng.sample(sorted(LABELS), rng.randint(1, most_dims))
        self.write, self.dims, self.parts = Expressions(rng, self.declared), {}, {}
        settings = {"dt": rng.choice([1, 0.5, 0.3]), "time_unit": "day", "t0": date(2024, 3, 1)}
        self.keys, self.twin = (settings | {x: {} for x in SECTIONS} for _ in "ab")
        self.keys["dimensions"], self.twin["covariates"] = {x: LABELS[x] for x in self.declared}, {}
        self.fixed = self._parameters()
        boxes = [self._box(name) for name in "ABD"]
        routes = self._routes(boxes)
        known = [*self.fixed, *self._calendar(), *(self.tamed(x.name) for x in boxes)]
        known += self._plain_values(known)
        known += self._step_values(known)
        earlier = [joined(TAMED, self.lag("f0")), joined("log(1 + {} / dt)", self.delayed("f1"))]
        flows = self._flows(routes, [*known, *earlier])
        after = [*known, *flows, joined(TAMED, self.delayed("f0"))]
        change = self.write.of(after, self.dims["x"])
        self.put("update", "x", joined("Normal(0.5 * {} + {}, dt)", self.whole("x"), change))
        self.put("totals", "all", self.write.of(after, self.write.some()))
        self._observe([x for x in known if "rnoise" not in x.text] + flows)
        limit = joined(f"{{}} < {rng.choice([3, 99])}", self.whole(rng.choice(["x", "dwalk"])))
        self.keys["require"] = [limit.text]
        self.twin["require"] = [limit.at(at) for at in places(limit.dims)]

    def element(self, name, at):
        """What epinfer calls one level of a value."""
        own = [LABELS[dim][at[dim]] for dim in self.declared if dim in self.dims[name]]
        return f"{name}[{','.join(own)}]" if own else name

    def summands(self, name, at):
        """The twin's values that add up to one level of a value."""
        return self.parts[name](at) if name in self.parts else [scalar(name, self.dims[name], at)]

    def whole(self, name):
        return Term(name, self.dims[name], lambda at: added(self.summands(name, at)))

    def tamed(self, name):
        return joined(TAMED, self.whole(name))

    def lag(self, name):
        n = self.rng.randint(1, 2)

        def at(here):
            return added(f"lag({x}, {n})" for x in self.summands(name, here))

        return Term(f"lag({name}, {n})", self.dims[name], at)

    def delayed(self, name, dims=None):
        """A delay whose arguments may have levels, among `dims` if those are given."""
        size, start = (self.write.of(self.fixed, self.write.some(dims)) for _ in "ab")
        size = self.put("parameters", f"m{len(self.dims)}", joined("1 + min({}, 2)", size))
        delay = joined(self.rng.choice(DELAYS) + ", longest=3.1", size)
        first = self.rng.choice([delay, joined("{}, before={} * exp(t / 5)", delay, start)])

        def at(here):
            pairs = enumerate(self.summands(name, here))
            return added(f"delayed({x}, {(delay if k else first).at(here)})" for k, x in pairs)

        return Term(f"delayed({name}, {first.text})", self.dims[name] | first.dims, at)

    def put(self, section, name, term, by=None):
        """Add an entry to both models, and return its name as a term."""
        self.keys[section][name] = term.text if by is None else {"values": term.text, "by": by}
        dims = self.dims.setdefault(name, term.dims | {*(by or ())})
        self.twin[section] |= {scalar(name, dims, at): term.at(at) for at in places(dims)}
        return named(name, dims)

    def table(self, section, name, by, choices):
        """Add numbers by level, in lists or by label."""

        def nested(dims, at):
            if not dims:
                return self.twin[section].setdefault(scalar(name, by, at), self.rng.choice(choices))
            own = LABELS[dims[0]]
            inner = {x: nested(dims[1:], at | {dims[0]: k}) for k, x in enumerate(own)}
            return self.rng.choice([[*inner.values()], dict(reversed(inner.items()))])

        self.keys[section][name], self.dims[name] = (
            {"values": nested(by, {}), "by": by},
            frozenset(by),
        )
        return named(name, by)

    def design(self):
        """Four rows, which may skip an interval. Only z's levels have gaps of their own."""
        rng, interval = self.rng, self.rng.choice([1, 1, 2])
        table, gaps = {"t": interval * np.array([1, 2, 3, rng.choice([4, 5])])}, {}
        for name in self.keys["observe"]:
            meaning, cell = rng.choice(["missing", "accumulated"]), rng.choice([2, np.nan])
            for at in places(self.dims[name]):
                cell = rng.choice([2, np.nan]) if name == "z" else cell
                table[column := scalar(name, self.dims[name], at)] = [1, rng.randrange(9), cell, 4]
                gaps[column] = meaning
        return Design(pd.DataFrame(table), interval, gaps, None)

    def _parameters(self):
        rng, ours, theirs = self.rng, self.keys["parameters"], self.twin["parameters"]
        numbers = [rng.uniform(0.2, 2) for _ in range(50)]
        found = [self.table("parameters", name, self.write.some(), numbers) for name in "abc"]
        for dim in self.declared:
            matrix = [[rng.random() for _ in LABELS[dim]] for _ in LABELS[dim]]
            ours[f"C{dim}"] = {"values": matrix, "by": [dim, dim]}
            theirs |= {f"C{dim}_{i}_{j}": float(x) for (i, j), x in np.ndenumerate(matrix)}
            found.append(matrix_parts(dim, rng.randrange(2)))
        if self.dims["a"]:
            at = rng.choice(places(self.dims["a"]))
            ours[self.element("a", at)] = theirs[scalar("a", self.dims["a"], at)] = 3
        return [*found, self.put("parameters", "e", self.write.of(found, self.write.some()))]

    def _calendar(self):
        week = [self.rng.uniform(0.2, 2) for _ in range(7)]
        self.keys["parameters"]["w"] = {"values": week, "by": "weekday"}
        today = " else ".join(f"{x} if weekday == {k}" for k, x in enumerate(week)) + " else -1"
        pairs = {
            "(w / mean(w))": f"(({today}) / {np.mean(week)})",
            "(w['Sunday'] + (weekday >= 'Saturday'))": f"({week[6]} + (weekday >= 5))",
            "(t / 4)": "(t / 4)",
        }
        return [Term(ours, frozenset(), lambda _, x=theirs: x) for ours, theirs in pairs.items()]

    def _box(self, name):
        by = self.write.some(chance=1 if name == "A" else 0.7)
        self.table("initial", name, by, [0, 3, 40, 500, 10**6])
        box = Box(name, frozenset(by), self.rng.choice([1, 1, 2, 3]))
        self.twin["initial"] |= {x: 0 for at in places(by) for x in box.parts(at)[1:]}
        self.parts[name] = box.parts
        return box

    def _routes(self, boxes):
        count, write = self.rng.randint(2, 5), self.write
        routes = [random_route(write, boxes, f"f{k}", self.rng.choice(KINDS)) for k in range(count)]
        for box in boxes:
            if box.stages > 1 or self.rng.random() < 0.5:
                routes += random_stay(write, boxes, box)
        self.dims |= {x.name: x.dims for x in routes}
        self.parts |= {x.name: x.parts for x in routes}
        return routes

    def _plain_values(self, known):
        write = self.write
        by = write.some()
        self.put("initial", "x", joined("Normal({}, 0.3)", write.of(self.fixed, by)), by)
        past = [joined(TAMED, x) for x in (self.delayed("A"), self.lag("B"), self.delayed("x"))]
        self.put("define", "dplain", write.of([*known, *past], write.some()))
        self._walk("dwalk", "")
        return [self.tamed(name) for name in ("x", "dplain", "dwalk")]

    def _walk(self, name, more):
        by = self.write.some()
        start, sd = (self.write.of(self.fixed, by) for _ in "ab")
        self.put("define", name, joined(f"RandomWalk({{}}, {{}} / 3{more})", start, sd), by)

    def _step_values(self, known):
        write = self.write
        self._walk("rwalk", f", every={self.rng.choice([0.7, 2, 3])}")
        by = write.some()
        self.put("define", "rnoise", joined("LogNormal({} / 4, 0.3)", write.of(known, by)), by)
        self.dims["renewed"] = dims = frozenset(write.some())
        parts = write.over(known, dims), self.delayed("renewed", dims), self.lag("renewed")
        self.put("define", "renewed", joined("1 + {} * {} / 5 + {} / 9", *parts))
        return [self.tamed(name) for name in ("rwalk", "rnoise", "renewed")]

    def _flows(self, routes, known):
        counted, means = [self.tamed(x.name) for x in routes if x.kind != "count"], {}
        for route in routes:
            if route.kind == "mean":
                amounts = self._stay(route, known, means)
            elif route.kind == "count":
                amounts = {
                    "count": joined("floor(2.13 * {})", self._amount(route, known + counted))
                }
                counted.append(self.tamed(route.name))
            else:
                noise = self.rng.choice(["", " * LogNormal(0, 0.3)"] if not route.leaves else [""])
                scale = 0.1 if route.kind == "per_capita" else 9
                rate = joined(f"{scale} * {{}}{noise}", self._amount(route, known))
                amounts = {
                    route.kind: self._hoisted(route.name, rate, {*route.dims, *route.leaves})
                }
            self.keys["flows"][route.name] = route.keys() | {k: x.text for k, x in amounts.items()}
            self.twin["flows"] |= route.twins(lambda at, x=amounts: {k: x[k].at(at) for k in x})
        return counted

    def _amount(self, route, known):
        factors = (
            self.write.of(known, {*route.dims, *route.leaves}),
            self.write.over(known, route.extra),
        )
        return joined("{} * {}", *factors)

    def _hoisted(self, name, term, dims):
        """A term that the twin names, so that its draw is one for all stages."""
        self.twin["define"] |= {scalar(f"r{name}", dims, at): term.at(at) for at in places(dims)}
        return term._replace(at=named(f"r{name}", dims).at)

    def _stay(self, route, known, means):
        box = route.origin
        if box in means:
            share = joined("exp(-{}) / 30", self._amount(route, known))
            return {"mean": means[box], "share": share}
        mean = joined("3 + {}", self.write.of(known, box.dims))
        each = self._hoisted(route.name, joined(f"({{}}) / {box.stages}", mean), box.dims)
        for at in (x for x in places(box.dims) if x | route.leaves == x and not route.is_shut(x)):
            parts = box.parts(at)
            for a, b in pairwise(parts):
                self.twin["flows"][f"on{a}"] = {"from": a, "to": b, "mean": each.at(at)}
        return {"mean": means.setdefault(box, mean._replace(at=each.at))}

    def _observe(self, known):
        past = [self.lag(x) for x in ("f0", "all", "dplain", "rwalk")]
        past += [self.delayed(x) for x in ("f0", "all", "B", "dplain", "renewed", "rwalk")]
        seen = [*known, self.tamed("all"), *(joined(TAMED, x) for x in past)]
        y, v = (self.write.of(seen, self.write.some()) for _ in "ab")
        own = self.whole("f0"), self.delayed("f0", self.dims["f0"]), self.lag("f0")
        self.put("observe", "y", joined("NegBinomial(0.1 + {}, 3)", y))
        self.put("observe", "v", joined("Normal({}, 2)", v))
        self.put("observe", "z", joined("Poisson(0.1 + log(1 + {} + {} + {}))", *own))
