"""Fits made by hand, which need no sampling, and a reader of pages."""

import re
from contextlib import contextmanager
from html.parser import HTMLParser
from unittest import mock

import numpy as np

import epinfer as ei
from epinfer.engine.filter.bootstrap import Filters
from epinfer.series import prepare

HOSTILE = '<script>alert("$x^$")</script>'


def count_fit(model, data, centres, spread=0.05, **fields):
    """Independent log-normal draws around `centres`."""
    problem, rng = prepare(model, data), np.random.default_rng(1)
    values = {name: x * rng.lognormal(0, spread, (4, 500)) for name, x in centres.items()}
    fields = {"method": "pmcmc", "settings": {"particles": 48}} | fields
    posterior, about = problem.parameters.reported(values), problem.description()
    fit = ei.Fit(posterior=posterior, seed=1, model=about, tables=problem.tables(), **fields)
    return ei.check_fit(fit)


class Reading(HTMLParser):
    """A page's elements, and its text as a reader sees it."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.headings, self._parts, self._open = [], [], [], [], ""
        self.feed(html)
        self.text = re.sub(r"\s+", " ", "".join(self._parts))

    def handle_starttag(self, tag, attrs):
        self.tags.append(self._open if tag == "code" else tag)
        self._open = tag
        self._parts.append("" if tag == "code" else " ")
        self.links += [x for name, x in attrs if name.endswith(("href", "src"))]

    def handle_endtag(self, tag):
        self._open = ""

    def handle_data(self, data):
        self._parts += [data] * (self._open != "style")
        self.headings += [data] * (self._open == "h2")


def read(result):
    """Every page must be whole and self-contained, so each reading checks that."""
    html = ei.report.page(result).html
    page = Reading(html)
    assert "could not be drawn" not in page.text
    assert not {"script", "iframe", "object"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert not re.search(r"@import|url\((?!#)", html)
    return page


@contextmanager
def without_computing():
    """Any filter, simulation, forecast or draw from a prior needs one of these."""
    refuse = {"side_effect": AssertionError("A report computed something.")}
    with (
        mock.patch("numpy.random.default_rng", **refuse),
        mock.patch.object(Filters, "run", **refuse),
    ):
        yield


def drawn(ax, label):
    """The artist that a legend would give this label."""
    handles, labels = ax.get_legend_handles_labels()
    return handles[labels.index(label)]
