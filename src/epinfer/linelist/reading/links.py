"""Who infected whom, from the links as they are written."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from epinfer.linelist.data.cases import Cases, Note
from epinfer.linelist.reading.ids import WEB_ADDRESS, Ids
from epinfer.linelist.reading.log import ReadingLog
from epinfer.linelist.reading.written_links import MARKS, STRANGERS, WrittenLink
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
    """What a list says of its cases' sources. Cases are given by their position in `ids`."""

    ids: Ids
    excluded: Ids
    """The people that --where leaves out."""
    found: ReadingLog
    sources: dict[int, list[int]] = field(default_factory=dict)
    """Each case's candidates, in the order written."""
    marks: dict[int, str] = field(default_factory=dict)
    """Which cases are 'imported' or 'untraced'."""
    undirected: set[frozenset[int]] = field(default_factory=set)

    def add(self, stated: Sequence[WrittenLink], add_absent: bool) -> None:
        """Take in one table's links. A source that is absent is entered, so reading can go on."""
        faults: dict[str, list[str]] = defaultdict(list)
        ids, listed = self.ids, len(self.ids.names)
        for link in stated:
            case, name, place = link.case, link.source, link.place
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
        for link in stated:
            if (case := link.case) in self.marks and case in self.sources:
                faults["marked"].append(
                    f"{link.place}: case {ids.names[case]} is marked '{self.marks.pop(case)}', "
                    f"but also has the source {ids.names[self.sources[case][0]]}"
                )
        ids.report_doubts(stated[0].table, self.found)
        for kind, each in faults.items():
            self.found.fault(stated[0].table, each, _ADVICE[kind])

    def add_undirected(self, stated: Sequence[WrittenLink]) -> None:
        """Take in links that have no direction."""
        strangers = []
        for link in stated:
            case, name = link.case, link.source
            other = self.ids.find(name, link.place)
            if other in (None, case) and folded(name) in MARKS:
                self.marks.setdefault(case, MARKS[folded(name)])
            elif other is None:
                strangers.append(name)
            elif other != case:
                self.undirected.add(frozenset((case, other)))
        self.ids.report_doubts(stated[0].table, self.found)
        self.found.note(STRANGERS, strangers)

    def directed(self, cases: Cases) -> Cases:
        """Give the list its undirected links, in each of which the earlier onset is the source.

        A case keeps a source that is stated, and one that is marked as imported gets none.
        """
        if not self.undirected:
            return cases
        text = "Where a link has no direction, the earlier onset is taken as the source."
        self.found.notes.append(Note(text))
        start = np.maximum(cases.onset[:, 0], cases.exposure[:, 0])
        end = np.minimum(cases.onset[:, 1], np.maximum(cases.report[:, 1], cases.onset[:, 0] + 1))
        found, tied = defaultdict(list), np.zeros(len(cases), bool)
        for pair in self.undirected:
            a, b = sorted(pair, key=lambda case: start[case])
            if a in cases.sources[b] or b in cases.sources[a]:
                continue
            if end[a] > start[b]:
                tied[[a, b]] = True
            elif not cases.sources[b] and self.marks.get(b) != "imported":
                found[b].append(a)
        sources = tuple(
            stated or tuple(sorted(found[case], key=lambda source: (start[source], source)))
            for case, stated in enumerate(cases.sources)
        )
        return replace(cases, sources=sources).noting(
            tied, "Links whose direction the onsets do not decide are ignored, for"
        )

    def without_cycles(self, cases: Cases, name: str) -> Cases:
        """Record each set of cases that are each other's sources, and cut its links."""
        if len(cases.order) == len(cases):
            return cases
        group = cases.components("strong")
        cycles, cyclic = defaultdict(list), np.bincount(group)[group] > 1
        for case, source in cases.edges.T:
            cyclic[case] |= case == source
        for case in np.flatnonzero(cyclic).tolist():
            cycles[group[case]].append(f"{cases.ids[case]} ({self.ids.places[case]})")
            self.marks[case] = "imported"  # It is at fault already, so ask no more about it.
        self.found.problems.append(
            f"{name}: these cases form a cycle, each infected by another of them: "
            f"{'; '.join(map(', '.join, cycles.values()))}. Correct the links, or if they have no "
            "direction, use --undirected."
        )
        sources = tuple(
            () if cut else each for each, cut in zip(cases.sources, cyclic, strict=True)
        )
        return replace(cases, sources=sources)


def are_mutual(stated: Sequence[WrittenLink], ids: Ids) -> bool:
    """Test whether every link is written both ways, and there are too many for a slip."""
    named = (m for m in stated if m.source in ids.exact)
    links = {(m.case, ids.exact[m.source]) for m in named}
    return len(links) > 2 and all((b, a) in links and a != b for a, b in links)
