"""Where each part of a model was written, so that an error can quote it."""

import json
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from epinfer.errors import ModelError, spelt_out, suggest

MOST_BYTES = 2_000_000
QUOTED_WIDTH = 200
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
# tomllib takes quadratic time over a key such as a.a.a.a, so find a long one first.
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])(?:[ \t]*+{_KEY_PART}[ \t]*+\.){{100}}", re.M)

KeyPath = tuple[str, ...]
"""The keys that lead to a value: ("flows", "infection", "per_capita")."""


@dataclass(frozen=True)
class Source:
    """A model file's name and lines. A model written in Python has neither."""

    name: str = ""
    lines: Mapping[KeyPath, tuple[int, str]] = field(default_factory=dict)
    replaced: frozenset[KeyPath] = frozenset()
    """Values that no longer come from the file."""

    def quote(self, path: KeyPath, value: Any) -> tuple[str, str]:
        """Return where the value at `path` stands, and how it is written."""
        if path not in self.replaced:
            for length in range(len(path), 0, -1):
                if path[:length] in self.lines:
                    number, text = self.lines[path[:length]]
                    return f"{self.name}, line {number}", text
        place = f"In [{path[0]}]" if len(path) > 1 else "In the model"
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
        return place, f"{'.'.join(map(str, path[1:] or path))} = {text}"


@dataclass(frozen=True)
class Entry:
    """One value of a model, and its place."""

    source: Source
    path: KeyPath
    value: Any
    whole: Any = None
    """The value as it is written, where this is a part of it."""

    @property
    def name(self) -> str:
        return self.path[-1]

    def children(self) -> dict[str, "Entry"]:
        """Return the entries of a table."""
        if self.value is None:
            return {}
        if not isinstance(self.value, Mapping):
            raise self.error(f"{self.name} must be a table of names and values.")
        return {key: Entry(self.source, (*self.path, key), v) for key, v in self.value.items()}

    def listed(self) -> list[str]:
        """Return a text or a list of texts as a list."""
        value = [self.value] if isinstance(self.value, str) else self.value or []
        if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
            raise self.error(f"{self.name} must be a list of texts in quotes.")
        return list(value)

    def refuse_unknown(self, known: Collection[str], what: str) -> None:
        """Refuse a table that has other keys than these."""
        for name, entry in self.children().items():
            if name not in known:
                raise entry.error(f"'{name}' is not {what}.", suggest(str(name), known))

    def error(self, problem: str, hint: str = "") -> ModelError:
        place, text = self.source.quote(self.path, self.whole or self.value)
        return quoting_error(place, text, problem, hint)


def quoting_error(place: str, text: str, problem: str, hint: str = "") -> ModelError:
    problem, text, hint = _shown(problem, 800), _shown(text, QUOTED_WIDTH), _shown(hint, 800)
    return ModelError(f"{place}: {problem}\n    {text}" + (f"\n{hint}" if hint else ""))


def _shown(text: str, width: int) -> str:
    """Shorten text to fit a message."""
    kept = (text if len(text) <= width else text[:width] + " ...").replace("\t", " ")
    return spelt_out(kept)


def read_toml(path: str | Path) -> tuple[dict[str, Any], Source]:
    """Read a TOML file's content, and where each key is in it."""
    try:
        with Path(path).expanduser().open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
        if len(raw) > MOST_BYTES:
            raise ModelError(f"{path} is larger than the limit of {MOST_BYTES:,} bytes.")
        text = raw.decode("utf-8-sig")
        if _DEEP_KEY.search(text):
            raise ModelError(f"{path} is nested too deeply.")
        if endless := re.search(r"(?<![\d_])[\d_]{1001}", text):
            line = text.count("\n", 0, endless.start()) + 1
            raise ModelError(f"{path}, line {line}: this number has over 1,000 digits.")
        return tomllib.loads(text), Source(str(path), _key_lines(text))
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise ModelError(f"{path} is nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(str(path), text, str(error)) from None


def _syntax_error(name: str, text: str, message: str) -> ModelError:
    lines = text.split("\n")
    found = re.search(r"at line (\d+)", message)
    number = int(found[1]) if found else len(text.rstrip().split("\n"))
    problem = re.sub(r" \(at .*\)$", "", message)
    hint = 'Expressions and distributions go in quotes: beta = "Uniform(0.5, 5)".'
    if "overwrite" in problem or "twice" in problem:
        hint = "Each name, and each [section], may stand only once."
    if re.search("[\u00a0\u2018\u2019\u201c\u201d\u2212]", lines[number - 1]):
        hint = "Retype this line's quotes, spaces and minus signs: a word processor changed them."
    return quoting_error(
        f"{name}, line {number}", lines[number - 1].strip(), f"not valid TOML: {problem}.", hint
    )


def _key_lines(text: str) -> dict[KeyPath, tuple[int, str]]:
    """Find the line on which each table and key opens, which tomllib does not report."""
    found: dict[KeyPath, tuple[int, str]] = {}
    table: KeyPath = ()
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if header := re.match(r"\[([^][]+)\]", line):
            path = table = _dotted(header[1])
        elif "=" in line and not line.startswith("#"):
            path = table + _dotted(line.partition("=")[0])
        else:
            continue
        for length in range(1, min(len(path), 3) + 1):
            found.setdefault(path[:length], (number, line))
    return found


def _dotted(key: str) -> KeyPath:
    return tuple(part.strip("\"'") for part in re.findall(_KEY_PART, key))
