"""Known tables saved in the ways that people save them, and then damaged."""

import csv
import io
import random
import zipfile
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

import numpy as np
import openpyxl
import pandas as pd

import epinfer as ei
from epinfer.series import prepare
from epinfer.series.reading.observed import ObservedColumn
from epinfer.series.reading.sources import Sources, placed_for

DAYS = [
    *("{0:%Y-%m-%d}", "{0:%Y/%m/%d}", "{0:%Y%m%d}", "{0:%Y-%m-%d} 00:00:00", "{0:%d %b %Y}"),
    *("{0:%d/%m/%Y}", "{0.day}.{0.month}.{0:%Y}", "{0:%d-%m-%y}", "{0:%d-%b-%y}", "{0:%d%b%Y}"),
    *("{0:%m/%d/%Y}", "{0.month}/{0.day}/{0:%y}", "{0:%A, %B} {0.day}, {0:%Y}"),
    *("{0.month}/{0.day}/{0:%Y} 12:00 AM", "{0:%Y-%m-%d}T00:00:00.000Z"),
]
PLACES = ["Zürich", "Côte d'Or", "King's Lynn", "Lyon, Rhône", "A; B", "São Paulo", "x|y", "Leeds"]
NOTES = ["", "", "late", 'the "big" one', "a, b, c", "two\nlines", "5'2\"", "1;2", "see 3.1", "#2"]
TITLES = [[], [], [], [["Weekly report"], []], [["Cases, by area, 2020"]], [["# Exported by hand"]]]
TITLES += [[["Report"], ["Exported:", "2021-05-01"], []], [["Table 2: cases; provisional"], []]]
FOOTERS = [[], [], [], [[], ["Source: clinics"]], [["* provisional"]], [["Note: a", " b", " c"]]]
JUNK = ["<5", "12%", "1O", "3 or 4", "#REF!", "1.2.3.4", "inf", "1e999", "5*", "0x10", "1_0", "²"]


@dataclass
class Style:
    """One person's way of saving a table."""

    rng: random.Random

    def __post_init__(self):
        pick = self.rng.choice
        self.workbook, self.separator = self.rng.random() < 0.1, pick(",,,;;\t|")
        self.mark, self.day = pick("..,"), pick(DAYS)
        self.grouping = pick(["", "", "", " ", "\u00a0", "'", "." if self.mark == "," else ","])
        self.case, self.pad = pick([str, str, str.upper, str.title]), pick(["", "", "", " "])
        self.missing = pick(["", "", "NA", "n/a", "-", "#N/A", "NULL"])
        self.title, self.footer = pick(TITLES), pick(FOOTERS)
        self.numbered, self.trailing, self.blanks = (self.rng.random() < 0.15 for _ in range(3))
        self.padded, self.quoting = pick([True, False]), pick([0, 0, 0, csv.QUOTE_ALL])
        self.encoding = pick(["utf-8", "utf-8", "utf-8-sig", "cp1252", "utf-16"])
        self.ragged = not self.padded and self.rng.random() < 0.4
        self.line_end = pick(["\n", "\r\n", "\r\n", "\r"])

    def settling(self, message):
        """The option that a message asks for, with its true value."""
        if "date_order" in message:
            return {"date_order": "mdy" if self.day.startswith(("{0:%m", "{0.month")) else "dmy"}
        return {"decimal": self.mark} if "decimal" in message else None

    def cell(self, value):
        if value is None or self.workbook:
            return self.missing if value is None else value
        if isinstance(value, date):
            value = self.day.format(value)
        elif not isinstance(value, str):
            value = f"{value:,}".translate({ord(","): self.grouping, ord("."): self.mark})
        return self.pad + value

    def save(self, columns, path):
        body = [list(map(self.cell, row)) for row in zip(*columns.values(), strict=True)]
        rows = [list(map(self.case, columns)), *body]
        rows = [[str(i or "")] * self.numbered + row for i, row in enumerate(rows)]
        if self.blanks:
            rows.insert(self.rng.randint(1, len(rows)), [])
        width = len(rows[0]) + self.trailing
        rows = [*self.title, *(row + [""] * self.trailing for row in rows), *self.footer]
        if self.workbook:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
            return
        with path.open("w", encoding=self.encoding, newline="") as stream:
            dialect = {"delimiter": self.separator, "lineterminator": self.line_end}
            for row in rows:
                row = row + [""] * (width - len(row)) * self.padded
                while self.ragged and row[-1:] == [""]:
                    row.pop()
                quoting = csv.QUOTE_ALL if "\n" in "".join(row) else self.quoting
                csv.writer(stream, quoting=quoting, **dialect).writerow(row)


def _days(rng, rows, step):
    first = date(2009, 1, 1) + timedelta(rng.randrange(6000))
    return [first + timedelta(step * k) for k in range(rows)]


def _floats(values):
    return [np.nan if value is None else float(value) for value in values]


def _extras(rng, rows):
    texts = {"place": PLACES, "note": NOTES, "signs": ["fever;rash", "cough;fever", "rash", ""]}
    chosen = rng.sample(list(texts), rng.randint(0, 3))
    return {name: rng.choices(texts[name], k=rows) for name in chosen}


@cache
def _observing(*names):
    return ei.Model(observe={x: "Poisson(1)" if x == "cases" else "Normal(0, 1)" for x in names})


def counts(rng):
    """A table's columns, those in use, how to read it, and what that must give."""
    rows, top, digits = (
        rng.choice([2, 3, 5, 12, 40]),
        rng.choice([9, 900, 9e3, 9e6]),
        rng.randint(1, 4),
    )
    times = rng.choice([_days(rng, rows, 1), _days(rng, rows, 7), list(range(1, rows + 1))])
    columns = {"time": times, "cases": [int(top * rng.random() ** 2) for _ in times]}
    columns["cases"][rng.randrange(rows)] = rng.choice([None, 0, 7])
    if rng.random() < 0.6:
        columns["rate"] = [round(rng.uniform(-0.1, 1) * top, digits) for _ in times]
    used, dated = list(columns), isinstance(times[0], date)
    wanted = [
        np.array(times, "M8[s]" if dated else float),
        *(_floats(columns[c]) for c in used[1:]),
    ]

    def read(path, **options):
        model = _observing(*used[1:])
        found = placed_for(model, ei.read_counts(path, **options))
        cells = {c: Sources(model, found).cells(c)[c] for c in used[1:]}
        columns = (ObservedColumn(found, c, x, c == "cases", False) for c, x in cells.items())
        return [found.times.labels, *(column.values for column in columns)]

    order = slice(None, None, rng.choice([1, 1, -1]))
    columns = {name: cells[order] for name, cells in (columns | _extras(rng, rows)).items()}
    return columns, used, read, wanted


_COVARIED = ei.Model(time_unit="day", covariates=["tests"], observe={"y": "Poisson(tests)"})


def covariates(rng):
    days = _days(rng, rows := rng.choice([3, 8, 30]), 1)
    tests = [round(rng.uniform(0, 3000), rng.choice([1, 2, 3])) for _ in days]
    columns = _extras(rng, rows) | {"date": days.copy(), "tests": tests}

    def read(path, **options):
        table = pd.DataFrame({"date": days, "y": 1})
        problem = prepare(_COVARIED, ei.read_counts(table, covariates=path, **options))
        return [problem.clock[problem.grid.last_ticks, _COVARIED.dynamics.clock.index("tests")]]

    return columns, ["date", "tests"], read, [tests]


def line_list(rng):
    onsets = _days(rng, rows := rng.choice([2, 4, 9, 30]), rng.randint(1, 5))
    ids = [rng.choice(["{}", "{:03}", "P{}", "Case {}"]).format(k + 1) for k in range(rows)]
    sources = [rng.randrange(k) if k and rng.random() < 0.8 else None for k in range(rows)]
    exposed = [day - timedelta(9) if rng.random() < 0.7 else None for day in onsets]
    columns = {"id": ids, "onset": onsets, "exposure start": exposed} | _extras(rng, rows)
    columns["infector"] = [None if k is None else ids[k] for k in sources]

    def read(path, **options):
        cases = ei.read_linelist(path, complete=True, **options)
        links = [each[0] if each else np.nan for each in cases.sources]
        return [cases.ids, cases.onset[:, 0], cases.exposure[:, 0], links]

    def since_1970(days):
        return [(day - date(1970, 1, 1)).days if day else -np.inf for day in days]

    return (
        columns,
        ["onset"],
        read,
        [ids, since_1970(onsets), since_1970(exposed), _floats(sources)],
    )


def _case(seed, folder):
    rng = random.Random(seed)
    style = Style(rng)
    path = folder / ("table.xlsx" if style.workbook else "table.csv")
    return rng, style, path, *rng.choice([counts, counts, covariates, line_list])(rng)


def _settled(read, path, style):
    """What is read once each question about an ambiguous cell is answered, and the answers."""
    options = {}
    while True:
        try:
            return read(path, **options), options
        except ei.InputError as error:
            answer = style.settling(str(error))
            if not answer or answer.keys() <= options.keys():
                raise
            options |= answer


def sound_table(seed, folder):
    """It must come out right, at once or when asked about."""
    _, style, path, columns, _, read, wanted = _case(seed, folder)
    style.save(columns, path)
    found, options = _settled(read, path, style)
    np.testing.assert_equal([list(column) for column in found], [list(w) for w in wanted])
    return "right after a question" if options else "right"


def junk_cell(seed, folder):
    """Junk in a cell that is used must be refused, by its place and content."""
    rng, style, path, columns, used, read, _ = _case(seed, folder)
    cells, junk = columns[name := rng.choice(used)], rng.choice(JUNK)
    cells[rng.randrange(len(cells))] = junk
    style.save(columns, path)
    try:
        _settled(read, path, style)
    except ei.InputError as error:
        message = str(error)
    else:
        raise AssertionError(f"{junk} was read as a value of {name}")
    assert all(part in message.lower() for part in (path.name, f"column '{name}'")), message
    assert junk in message or len(cells) == 2, message  # Of two cells, either is the odd one out.
    return "refused by its place"


def damaged_file(seed, folder):
    """Damaged bytes may leave a table. If not, the refusal must name the file."""
    rng, style, path, columns, _, read, _ = _case(seed, folder)
    style.save(columns, path)
    if style.workbook and rng.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old:
            hit = rng.choice(
                [name for name in old.namelist() if "theme" not in name] + [_SHEET] * 9
            )
            with zipfile.ZipFile(path, "w") as new:
                for name in old.namelist():
                    data = old.read(name)
                    new.writestr(name, _damaged(rng, data) if name == hit else data)
    else:
        path.write_bytes(_damaged(rng, path.read_bytes()))
    try:
        read(path)
    except ei.InputError as error:
        message = str(error)
    else:
        return "read"
    assert path.name in message, message
    return "refused"


_SHEET = "xl/worksheets/sheet1.xml"


def _damaged(rng, data):
    for _ in range(rng.choice([1, 1, 2, 6])):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 0, 1, 1, 5, 60, len(data)])
        slips = [b"", b'"', b"\n", b",", b";", b"\0", b"-", b"9" * 9, b"9" * 400, b"\x1b[2J"]
        patch = rng.choice([*slips, rng.randbytes(rng.randint(1, 9)), data[:start], b"x" * 3000])
        data = data[:start] + patch + data[end:]
    return data
