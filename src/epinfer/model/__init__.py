"""Models of counts: their text, checked and turned into graphs. Nothing here runs one."""

from epinfer.model.model import Model
from epinfer.model.parameters import Parameters
from epinfer.model.priors import parse_distribution, parse_number

__all__ = ["Model", "Parameters", "parse_distribution", "parse_number"]
