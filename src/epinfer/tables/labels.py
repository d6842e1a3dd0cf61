"""The labels of a dimension's levels, and the ways in which tables spell and spoil them."""

import re
from collections.abc import Iterable, Sequence

from epinfer.errors import listed, suggest
from epinfer.tables.cells import TOTALS, as_text, folded, group_key, quoted, words_of
from epinfer.tables.date_formats import spell

_DASH = re.compile("[\u2010-\u2015\u2212\uff0d]")
_BAND = re.compile(r"(\d+)-(\d+)|\d+ ?\+|[<>]=? ?\d+")
_MONTHS = (
    *("jan", "feb", "mar|mär|mrz", "apr|avr|abr", "may|mai", "jun|juin", "jul|juil"),
    *("aug|aoû|ago", "sep", "oct|okt", "nov", "dec|dez|déc|dic"),
)
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:[^\W\d]{{0,6}})\.?"
_SHORT_DATE = re.compile(rf"\d\d?[-. ] ?{_MONTH}|{_MONTH}[- ]\d\d?")
_WHOLES = TOTALS | {"all", "overall", "all ages", "all age groups", "all groups", "00+"}


def label_text(value: object) -> str:
    """Return how a level's label is spelt: 1.0 as "1", and text with plain dashes and spaces."""
    text = _DASH.sub("-", " ".join(as_text(value).split()))
    return re.sub(r"(?<=\d) ?- ?(?=\d)", "-", text)


def label_key(value: object) -> str:
    """Return what all spellings of one label share."""
    return group_key(label_text(value))


def is_total(text: str, dimension: str) -> bool:
    """Test whether a label stands for all of a dimension's levels together."""
    name, plain = words_of(dimension), folded(text).replace("_", " ")
    return plain in _WHOLES or plain in (f"all {name}", f"all {name}s")


def is_band(text: str) -> bool:
    """Test whether a label is a range of numbers, such as 5-9 or 75+."""
    return _BAND.fullmatch(label_text(text)) is not None


def like_date(text: str) -> bool:
    """Test whether text is what a spreadsheet might make of a label such as 5-9."""
    return spell(text) is not None or _SHORT_DATE.fullmatch(folded(text)) is not None


def turned_into_date(text: str, levels: Iterable[str] = ()) -> str:
    """Say that a label became a date, and which of the levels it was, if that can be told."""
    numbers = {int(digits) for digits in re.findall(r"\d+", text)}
    numbers |= {n for n, name in enumerate(_MONTHS, 1) if re.search(name, folded(text))}
    if (spelt := spell(text)) and (day := spelt.dmy or spelt.mdy):
        numbers = {day.day, day.month, day.year % 100}
    bands = (band for level in levels if (band := re.fullmatch(r"(\d+)-(\d+)", level)))
    sources = [quoted(band[0]) for band in bands if {*map(int, band.groups())} <= numbers]
    source = listed(sources, joint="or") or "a label such as '5-9'"
    return (
        f"{quoted(text)} looks like {source}, which a spreadsheet has turned into a date. "
        "Format the labels as text, and type it again."
    )


class Levels:
    """A dimension's levels, which finds each under any spelling of its label."""

    def __init__(self, dimension: str, labels: Sequence[str]) -> None:
        self.dimension, self.labels = dimension, tuple(labels)
        self._found: dict[str, int | None] = {label: at for at, label in enumerate(labels)}
        self._spellings: list[dict[str, int | None]] = [{}, {}, {}]
        for at, label in enumerate(labels):
            key = label_key(label)
            kinds = {key}, _rewritten(key), {_bare(key)}
            for known, spellings in zip(self._spellings, kinds, strict=True):
                known.update({text: None if text in known else at for text in spellings})

    def find(self, text: str) -> int | None:
        """Return the position of the one level that this text spells, if there is one."""
        if text not in self._found:
            key = label_key(text)
            self._found[text] = next((s[key] for s in self._spellings[:2] if key in s), None)
        return self._found[text]

    def find_in_heading(self, text: str) -> int | None:
        """Find a level in a heading, where programs allow few signs: 0_4, or 75plus."""
        at = self.find(text)
        return self._spellings[2].get(_bare(label_key(text)) or " ") if at is None else at

    def are_among(self, texts: Iterable[str], headings: bool = False) -> bool:
        """Test whether texts hold half of the levels, or are mostly levels."""
        distinct, find = set(texts), self.find_in_heading if headings else self.find
        found = sum(find(text) is not None for text in distinct)
        return bool(found) and 2 * found >= min(len(self.labels), len(distinct))

    def is_total(self, text: str) -> bool:
        """Test whether a label that is no level stands for all of them."""
        return self.find(text) is None and is_total(text, self.dimension)

    def is_spoilt(self, text: str) -> bool:
        """Test whether a label that is no level seems to be one that became a date."""
        return self.find(text) is None and like_date(text) and any(map(is_band, self.labels))

    def fault(self, text: str) -> str:
        """Say what is wrong with a label that is no level."""
        if not text:
            return f"the label of {self.dimension} is empty."
        if self.is_spoilt(text):
            return turned_into_date(text, self.labels)
        hint = f"Its levels are {listed(self.labels, 16, quoted)}."
        hint = hint if is_band(text) else suggest(text, self.labels)
        return f"{quoted(text)} is not a level of {self.dimension} in the model. {hint}"


def _bare(key: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"^x(?=\d)|plus$", "", key)))


def _rewritten(key: str) -> set[str]:
    """Return what programs make of a label: a spreadsheet's 1 for 01, and R's X0.4 for 0-4."""
    for_r = "x" * (not key[:1].isalpha()) + re.sub(r"\W", ".", key)
    return {for_r, str(int(key))} if key.isdecimal() and len(key) < 16 else {for_r}
