"""Neural posteriors. JAX is imported only to train one."""

from epinfer.inference.neural.network import Network, UnlikeSimulationsWarning, load_network
from epinfer.inference.neural.saving import holds_network
from epinfer.inference.neural.simulator import Simulator
from epinfer.inference.neural.training.building import train

__all__ = [
    "Network",
    "Simulator",
    "UnlikeSimulationsWarning",
    "holds_network",
    "load_network",
    "train",
]
