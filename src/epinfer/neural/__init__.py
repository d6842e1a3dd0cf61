"""Neural posteriors. JAX is imported only to train one."""

from epinfer.neural.building import train
from epinfer.neural.methods import fit_npe, fit_npe_is
from epinfer.neural.network import Network, UnlikeSimulationsWarning
from epinfer.neural.saving import holds_network, load_network
from epinfer.neural.simulator import Simulator

__all__ = [
    "Network",
    "Simulator",
    "UnlikeSimulationsWarning",
    "fit_npe",
    "fit_npe_is",
    "holds_network",
    "load_network",
    "train",
]
