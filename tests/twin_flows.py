"""Random flows between compartments by level, and their twins for each level and stage."""

from typing import NamedTuple

from twin_terms import labels, places, scalar, span


class Box(NamedTuple):
    """A compartment."""

    name: str
    dims: frozenset
    stages: int

    def parts(self, at):
        """The twin's compartments at one level."""
        return [scalar(self.name, self.dims, at) + f"_{k}" * bool(k) for k in range(self.stages)]

    def end(self, selection):
        return f"{self.name}[{labels(selection)}]" if selection else self.name


class Route(NamedTuple):
    """A flow, apart from its amount. `extra` are dimensions that it has from that alone."""

    name: str
    kind: str
    origin: Box | None
    target: Box | None
    leaves: dict
    enters: dict
    along: str | None
    extra: frozenset

    @property
    def dims(self):
        if self.origin:
            return self.origin.dims - {*self.leaves} | self.extra
        return self.target.dims - {*self.enters} | self.extra

    def keys(self):
        found = {"from": self.origin.end(self.leaves)} if self.origin else {}
        found |= {"to": self.target.end(self.enters)} if self.target else {}
        found |= {"along": self.along} if self.along else {}
        return found | ({"stages": self.origin.stages} if self.kind == "mean" else {})

    def is_shut(self, at):
        return self.along and (at | self.leaves)[self.along] == span(self.along)[-1]

    def parts(self, at):
        """The twin's flows at one level."""
        by_stage = self.kind == "per_capita" and not self.is_shut(at)
        count = self.origin.stages if by_stage else 1
        return [f"{scalar(self.name, self.dims, at)}_{k}" for k in range(count)]

    def twins(self, amounts):
        """The twin's flows, given a function that writes their amounts at a level."""
        found = {}
        # Counts act in turn, so the older must leave before the younger arrive.
        for at in sorted(places(self.dims), key=lambda at: -at.get(self.along, 0)):
            here, names = at | self.leaves, self.parts(at)
            if self.is_shut(at):
                found[names[0]] = {"from": self.origin.parts(here)[0], "per_capita": 0}
                continue
            there = here | ({self.along: here[self.along] + 1} if self.along else {}) | self.enters
            for k, name in enumerate(names):
                stage = -1 if self.kind == "mean" else k
                ends = {"from": self.origin.parts(here)[stage]} if self.origin else {}
                kept = k if self.target is self.origin else 0
                ends |= {"to": self.target.parts(there)[kept]} if self.target else {}
                found[name] = ends | amounts(here)
        return found


def random_route(write, boxes, name, kind, origin=None, leaves=None):
    """A route of one kind. A stay's origin and levels are given, as its ends share them."""
    rng, shared = write.rng, leaves is not None
    origins = [x for x in boxes if x.stages == 1 or kind != "count"]
    if origin is None and kind != "total" and origins:
        origin = rng.choice([*origins, *[None] * (kind == "count")])
    target, own = rng.choice([*boxes, *[None] * bool(origin)]), origin.dims if origin else set()
    leaves = leaves if shared else selection(write, own, 0.25)
    moves = [] if shared or not target else write.some(own & target.dims, 0.3)
    along, extra = moves[0] if moves else None, write.some({*write.dims} - own, 0.4 * (not shared))
    enters = selection(write, target.dims - {along}, 0.2) if target else {}
    if origin and target is origin:
        extra, enters = (
            [],
            {dim: 1 - min(level, 1) for dim, level in leaves.items() if dim != along},
        )
        target = target if enters or along else None
    elif origin and target:
        enters |= selection(write, target.dims - own - {*extra}, 1)
    return Route(name, kind, origin, target, leaves, enters, along, frozenset(extra))


def random_stay(write, boxes, origin):
    """Routes that end one stay. The first takes the share that the others leave."""
    if write.rng.random() < 0.4:
        lone = random_route(write, boxes, f"e{origin.name}", "mean", origin)
        if not lone.extra:
            return [lone]
    leaves, count = selection(write, origin.dims, 0.2), write.rng.randint(1, 3)
    names = (f"e{origin.name}{k}" for k in range(count))
    first, *others = (random_route(write, boxes, x, "mean", origin, leaves) for x in names)
    pooled = frozenset(write.some({*write.dims} - origin.dims))
    return [first, *(x._replace(extra=pooled) for x in others)]


def selection(write, dims, chance):
    return {dim: write.rng.choice(span(dim)) for dim in write.some(dims, chance)}
