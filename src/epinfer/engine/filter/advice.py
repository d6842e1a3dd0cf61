"""Remedies for a noisy or collapsing filter, of which only those that fit the model are given."""

from epinfer.model import Model

_WIDER = {"Poisson": "NegBinomial", "Binomial": "BetaBinomial"}


def more_spread(model: Model) -> str:
    """Say how to let the observations stray further from the states, as a phrase."""
    used = {family for column in model.dynamics.columns.values() for family in column.families}
    swaps = [f"{wide} in place of {tight}" for tight, wide in _WIDER.items() if tight in used]
    return " and ".join(swaps) or "more spread in the observations"


def steadier_filter(model: Model) -> str:
    """Say how to steady a filter: more particles if the states are random, or `more_spread`."""
    return "more particles, or " * model.dynamics.stochastic + more_spread(model)
