"""Errors that a user can put right, and their wording.

Messages are written with the command line's options. A Python caller reads arguments instead.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

_FLAGS = ("complete", "cumulative", "delays-only", "overwrite", "round", "sum", "undirected")
_RENAMED = {"column": "columns", "cumulative-column": "cumulative", "set": "parameters"}
_OPTIONS = {
    "absent-sources": "add",
    "date-order": "dmy|mdy|swapped|as-written",
    "dates": "start|end",
    "decimal": "point|comma",
    "encoding": "shift_jis",
    "gaps": "missing|accumulated|zero",
    "impossible": "drop",
    "method": "pmcmc|nuts|npe-is|npe",
    "negative": "missing",
    "outliers": "drop|keep",
    "period": "week|month|none",
    "report-delay": "none",
    "reported": "none",
    "scenario": "control|known|all",
    "sources": "sum|first",
    "timezone": "UTC|Europe/Berlin",
    "unlinked": "imported|untraced",
    "weeks": "iso|mmwr",
} | dict.fromkeys(
    (
        *(*_FLAGS, *_RENAMED, "no-cumulative", "no-verify", "as-of", "by", "contacts", "control"),
        *("covariates", "day-zero", "draws", "first", "imported", "interval", "knots", "last"),
        *("max-seconds", "missing", "na", "particles", "population", "priors", "rt", "sheet"),
        *("start", "target-accept", "time", "truth", "warmup", "where"),
        *("delay", "generation", "out", "pool", "released"),
    ),
    "",
)
"""The options that messages mention, each with the words that may follow it as its value."""
_MENTION = re.compile(
    r"""(?<!\w)'[^'\n]*'(?!\w)|(?<![^\s(])--(?P<option>[a-z-]+)(?:\ (?:
        "(?P<spaced>[^"=\n]+=[^"\n]+)"
        | (?P<pair>[^\s=]+=\S*[^\s.,;)])
        | (?P<word>[\w/-]+(?:\.\d+)?)
    ))?""",
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(r"COLUMN|DATE|FILE|LABEL|MODEL|NAME|ROLE|VALUE|\d+(\.\d+)?")
_command_line = False


class InputError(ValueError):
    """A file, option or argument is wrong. The message names the place and the cause."""

    @property
    def text(self) -> str:
        """The message as it was written, for another message or a result to quote."""
        return super().__str__()

    def __str__(self) -> str:
        return worded(self.text)


class ModelError(InputError):
    """A model is wrong as written, or reached an impossible value while running."""


@contextmanager
def naming_options() -> Iterator[None]:
    """Leave messages as they are written, while a command runs."""
    global _command_line
    before, _command_line = _command_line, True
    try:
        yield
    finally:
        _command_line = before


def worded(text: str) -> str:
    """Return a message for its reader: `--gaps zero` is `gaps="zero"` to a Python caller."""
    return text if _command_line else _MENTION.sub(_as_argument, text)


def _as_argument(mention: re.Match) -> str:
    if (option := mention["option"]) not in _OPTIONS:
        return mention[0]  # Such as the user's own text, in quotation marks.
    name, word = _RENAMED.get(option, option.removeprefix("no-").replace("-", "_")), mention["word"]
    after = mention[0].removeprefix(f"--{option}")
    if option in _FLAGS or option.startswith("no-"):
        return f"{name}={option in _FLAGS}{after}"
    if pair := mention["spaced"] or mention["pair"]:
        return f"{name}={{{': '.join(map(_literal, pair.split('=', 1)))}}}"
    if word in _OPTIONS[option].split("|") or _PLACEHOLDER.fullmatch(word or ""):
        argument = f"{name}={_literal(word)}"
        return f"read_count_groups({argument})" if option == "by" else argument
    return f"`{name}`{after}"


def _literal(word: str) -> str:
    return word if _PLACEHOLDER.fullmatch(word) else json.dumps(word, ensure_ascii=False)


def spelt_out(text: str) -> str:
    """Return text for a message, with escapes for what is invisible or would steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def suggest(name: str, known: Iterable[str]) -> str:
    """Offer the known name nearest to a mistaken one, or list the choices."""
    choices = list(map(spelt_out, known))
    folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean '{folded[close[0]]}'?"
    more = ", ..." if len(choices) > 12 else ""
    return f"Choose from: {', '.join(choices[:12])}{more}." if choices else ""


def check_options(owner: str, given: Iterable[str], known: Sequence[str]) -> None:
    """Refuse a setting that a function does not have."""
    for name in given:
        if name not in known:
            raise InputError(f"{owner} has no setting '{name}'. {suggest(name, known)}")


def check_choice(option: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a value that is given and is none of an option's choices."""
    if value is not None and value not in choices:
        raise InputError(f"{option} must be {listed(choices, joint='or')}, not {value!r}.")


def listed(
    items: Iterable[Any], most: int = 20, describe: Callable[[Any], str] = str, joint: str = "and"
) -> str:
    """List items as a sentence does, with a count for those past `most`."""
    items = list(items)
    rest = [f"{len(items) - most:,} more"] if len(items) > most + 1 else []
    names = [*map(describe, items[:most] if rest else items), *rest]
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if names[1:] else "".join(names)


def counted(count: int, noun: str) -> str:
    """Return a number with its noun, as in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
