"""`page`: a result as one self-contained HTML page."""

import html
import logging
import os
import re
from dataclasses import dataclass
from functools import cache

import jinja2
from markupsafe import Markup, escape

from epinfer.report.pages import svg
from epinfer.report.pages.blocks import Finding, Level, Section
from epinfer.report.pages.outlines import Result, outline_of
from epinfer.tables import whole_file

_log = logging.getLogger("epinfer")


@dataclass(frozen=True, repr=False)
class Page:
    """A report, made by `page`. A notebook shows it in place.

    Attributes:
        html: The whole page, which needs no other file.
        title: What the page is of.
    """

    html: str
    title: str

    def save(self, path: str | os.PathLike, overwrite: bool = False) -> None:
        """Write the page to a file, whole or not at all.

        Args:
            path: The file.
            overwrite: Whether to replace a file that exists.

        Example:
            >>> ei.report.page(fit).save("outbreak.html")
        """
        with whole_file(path, overwrite) as stream:
            stream.write(self.html.encode())

    def __repr__(self) -> str:
        return f"Page({self.title!r})"

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and the notebook's leave each other alone.
        look = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox style="{look}" srcdoc="{html.escape(self.html)}"></iframe>'


def page(result: Result) -> Page:
    """Draw a result's report, as one self-contained HTML page.

    It shows what the result holds, and runs no filter or simulation.

    Args:
        result: A fit, fits by group, states, a forecast, a study, a comparison or a predictive
            check.

    Returns:
        The page, to `save` or to show in a notebook.

    Example:
        >>> ei.report.page(fit).title
        'Fit by particle MCMC: reports, week 1 to 20'
    """
    outline, faults = outline_of(result), list[Finding]()
    with svg.drawing():
        sections = [_drawn(section, faults) for section in outline.sections]
    findings = sorted([*outline.findings, *faults], key=lambda finding: -finding.level)
    text = _template().render(outline=outline, findings=dict.fromkeys(findings), sections=sections)
    return Page(text, f"{outline.kind}: {outline.title}")


def _drawn(section: Section, faults: list[Finding]) -> tuple[Section, list, list]:
    """Draw a section's pictures and their joint legend. A faulty figure spares the others."""
    pictures = []
    for panel in section.panels:
        try:
            pictures.append(svg.render(panel))
        except Exception as error:
            text = f"A figure under '{section.title}' could not be drawn: {error!r}"
            _log.warning(text)
            faults.append(Finding(Level.NOTE, text))
    keys = dict.fromkeys(key for picture in pictures for key in picture.keys)
    return section, pictures, list(keys)


def _with_options(text: str) -> Markup:
    """Escape text, and keep a command's options from breaking across lines."""
    return Markup(re.sub(r"(?<= )--[a-z-]{2,20}", r"<code>\g<0></code>", str(escape(text))))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("epinfer.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["options"] = _with_options
    return environment.get_template("page.html")
