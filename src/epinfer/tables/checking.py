"""What a check of counts or of a line list reports."""

from dataclasses import dataclass

from epinfer.errors import worded


@dataclass(frozen=True, eq=False, repr=False)
class TableCheck:
    """What a table holds and all that is wrong with it. Printing it gives both."""

    problems: tuple[str, ...]
    """All that would stop a fit."""
    read: tuple[str, ...] = ()
    """What was read, in words."""
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for part in ("problems", "read", "warnings"):
            object.__setattr__(self, part, tuple(map(worded, getattr(self, part))))

    @property
    def ok(self) -> bool:
        """Whether no problem was found."""
        return not self.problems

    @property
    def preamble(self) -> list[str]:
        """The lines that say what was read, left out and assumed."""
        return [*self.read, *(f"Note: {text}" for text in self.warnings)]

    def __repr__(self) -> str:
        problems = [f"Problem: {text}" for text in self.problems] or ["No problem was found."]
        return "\n".join([*self.preamble, *problems])
