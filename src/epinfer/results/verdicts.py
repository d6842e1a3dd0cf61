"""A result's verdict, in the one form that the terminal, `run.json` and the report all give."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

Verdict = Literal["failed", "unchecked", "caution", "passed"]

IN_WORDS: dict[Verdict, str] = {
    "failed": "Do not rely on these numbers",
    "unchecked": "Use with care",
    "caution": "Use with care",
    "passed": "Every check passed",
}
UNCHECKED = "The model has not been checked against the data. In Python, check_fit does that."


class Judged(Protocol):
    """Any result that has a verdict."""

    @property
    def verdict(self) -> Verdict: ...
    @property
    def failures(self) -> tuple[str, ...]: ...
    @property
    def cautions(self) -> tuple[str, ...]: ...
    @property
    def warnings(self) -> tuple[str, ...]: ...


def verdict_of(failures: Sequence[str], cautions: Sequence[str], checked: bool = True) -> Verdict:
    """Return the verdict that some findings amount to."""
    if failures:
        return "failed"
    return "unchecked" if not checked else "caution" if cautions else "passed"


def labelled(
    failures: Sequence[str], cautions: Sequence[str], warnings: Sequence[str]
) -> list[tuple[str, str]]:
    """List each finding once, the gravest first, with its label."""
    found: dict[str, str] = {}
    for label, texts in ("Failed", failures), ("Caution", cautions), ("Note", warnings):
        for text in texts:
            found.setdefault(text, label)
    return [(label, text) for text, label in found.items()]


def findings_of(result: Judged) -> list[tuple[str, str]]:
    """List a result's findings with their labels."""
    unchecked = [UNCHECKED] * (result.verdict == "unchecked")
    return labelled(result.failures, [*unchecked, *result.cautions], result.warnings)


def in_lines(result: Judged) -> list[str]:
    """Put into words the verdict, and then the findings behind it."""
    return [f"{IN_WORDS[result.verdict]}.", *(": ".join(pair) for pair in findings_of(result))]


def as_record(result: Judged) -> dict[str, Any]:
    """Return the verdict for `run.json`, whose `warnings` has the failures too."""
    return {
        "ok": not result.failures,
        "verdict": result.verdict,
        "failures": result.failures,
        "cautions": result.cautions,
        "warnings": list(dict.fromkeys((*result.failures, *result.warnings))),
    }
