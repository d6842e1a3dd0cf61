"""Checks of a posterior, written once for every method."""

from epinfer.checks.two_sample import c2st

__all__ = ["c2st"]
