"""Who infected whom, from the links as they are written."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from epinfer.linelist.data.cases import Cases
from epinfer.linelist.reading.findings import ReadingLog
from epinfer.linelist.reading.ids import WEB_ADDRESS, Ids
from epinfer.linelist.reading.mentions import MARKS, STRANGERS, Mention
from epinfer.tables.cells import folded, quoted

_ADVICE = {
    "absent": "To enter such a source as a case, use --absent-sources add. If a word means that "
    "no source is given, pass it to --na.",
    "excluded": "Select whole chains, or enter such a source with --absent-sources add.",
    "marked": "Keep one of the two.",
    "own": "",
}


@dataclass
class Links:
    """What a list says of its cases' sources. Cases are given by position."""

    sources: dict[int, list[int]] = field(default_factory=dict)
    """Each case's candidates, in the order written."""
    marks: dict[int, str] = field(default_factory=dict)
    """Which cases are 'imported' or 'untraced'."""
    undirected: set[frozenset[int]] = field(default_factory=set)
    excluded: Ids = field(default_factory=Ids)
    """The people that --where leaves out."""

    def add(
        self, mentions: Sequence[Mention], ids: Ids, add_absent: bool, found: ReadingLog
    ) -> None:
        """Take in one table's links. A source that is absent is entered, so reading can go on."""
        faults: dict[str, list[str]] = defaultdict(list)
        listed = len(ids.names)
        for mention in mentions:
            case, name, place = mention.case, mention.source, mention.place
            source = ids.find(name, place)
            if source in (None, case) and folded(name) in MARKS:
                self.marks[case] = MARKS[folded(name)]
            elif source == case:
                faults["own"].append(f"{place}: case {name} is given as its own source")
            else:
                source = ids.add(name, place) if source is None else source
                if source not in self.sources.setdefault(case, []):
                    self.sources[case].append(source)
                if source >= listed and (not add_absent or WEB_ADDRESS.search(name)):
                    kind = "excluded" if name in self.excluded else "absent"
                    fate = "left out by --where" if kind == "excluded" else "not in the list"
                    whose = f"{quoted(name)} of case {ids.names[case]}"
                    faults[kind].append(f"{place}: the source {whose} is {fate}")
        faults["marked"] += self._marked_and_linked(mentions, ids)
        if mentions:
            ids.report_doubts(mentions[0].table, found)
            for kind, each in faults.items():
                found.fault(mentions[0].table, each, _ADVICE[kind])

    def _marked_and_linked(self, mentions: Sequence[Mention], ids: Ids) -> Iterator[str]:
        for mention in mentions:
            if (case := mention.case) in self.marks and case in self.sources:
                yield (
                    f"{mention.place}: case {ids.names[case]} is marked '{self.marks.pop(case)}', "
                    f"but also has the source {ids.names[self.sources[case][0]]}"
                )

    def add_undirected(self, mentions: Sequence[Mention], ids: Ids, found: ReadingLog) -> None:
        """Take in links that have no direction."""
        strangers = []
        for mention in mentions:
            case, name = mention.case, mention.source
            other = ids.find(name, mention.place)
            if other in (None, case) and folded(name) in MARKS:
                self.marks.setdefault(case, MARKS[folded(name)])
            elif other is None:
                strangers.append(name)
            elif other != case:
                self.undirected.add(frozenset((case, other)))
        if mentions:
            ids.report_doubts(mentions[0].table, found)
        found.note(STRANGERS, strangers)


def are_mutual(mentions: Sequence[Mention], ids: Ids) -> bool:
    """Test whether every link is written both ways, and there are too many for a slip."""
    named = (m for m in mentions if m.source in ids.exact)
    links = {(m.case, ids.exact[m.source]) for m in named}
    return len(links) > 2 and all((b, a) in links and a != b for a, b in links)


def directed(cases: Cases, links: Links) -> Cases:
    """Return the list with its undirected links, in each of which the earlier onset is the source.

    A case keeps a source that is stated, and one that is marked as imported gets none.
    """
    start = np.maximum(cases.onset[:, 0], cases.exposure[:, 0])
    end = np.minimum(cases.onset[:, 1], np.maximum(cases.report[:, 1], cases.onset[:, 0] + 1))
    found, tied = defaultdict(list), np.zeros(len(cases), bool)
    for pair in links.undirected:
        a, b = sorted(pair, key=lambda case: start[case])
        if a in cases.sources[b] or b in cases.sources[a]:
            continue
        if end[a] > start[b]:
            tied[[a, b]] = True
        elif not cases.sources[b] and links.marks.get(b) != "imported":
            found[b].append(a)
    sources = tuple(
        stated or tuple(sorted(found[case], key=lambda source: (start[source], source)))
        for case, stated in enumerate(cases.sources)
    )
    return replace(cases, sources=sources).noting(
        tied, "Links whose direction the onsets do not decide are ignored, for"
    )


def without_cycles(cases: Cases, places: Sequence[str], name: str, found: ReadingLog) -> Cases:
    """Record each set of cases that are each other's sources, and cut its links."""
    if len(cases.order) == len(cases):
        return cases
    group = cases.components("strong")
    cycles, cyclic = defaultdict(list), np.bincount(group)[group] > 1
    for case, source in cases.edges.T:
        cyclic[case] |= case == source
    for case in np.flatnonzero(cyclic).tolist():
        cycles[group[case]].append(f"{cases.ids[case]} ({places[case]})")
    found.problems.append(
        f"{name}: these cases form a cycle, each infected by another of them: "
        f"{'; '.join(map(', '.join, cycles.values()))}. Correct the links, or if they have no "
        "direction, use --undirected."
    )
    sources = tuple(() if cut else each for each, cut in zip(cases.sources, cyclic, strict=True))
    return replace(cases, sources=sources)
