"""Errors that a user can put right."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """A file, option or argument is wrong. The message names the place and the cause."""


class ModelError(InputError):
    """A model is wrong as written, or reached an impossible value while running."""


def spelt_out(text: str) -> str:
    """Text for a message, with what is invisible or would steer a terminal written as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a mistaken one, or lists the choices."""
    choices = list(map(spelt_out, known))
    folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean '{folded[close[0]]}'?"
    more = ", ..." if len(choices) > 12 else ""
    return f"Choose from: {', '.join(choices[:12])}{more}." if choices else ""


def check_options(owner: str, given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{owner} has no setting '{name}'. {suggest(name, known)}")


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names as a sentence gives them, with a count for those past `most`."""
    names = list(names)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else "".join(names)
