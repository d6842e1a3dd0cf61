"""Chains of nutpie's NUTS, which can be paused between any two draws."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache
from importlib import machinery, util
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from epinfer.inference.hamiltonian.target import Density, UnservedError

STATS = {
    "lp": "logp",
    "diverging": "diverging",
    "n_steps": "n_steps",
    "acceptance_rate": "mean_tree_accept",
    "energy": "energy",
    "step_size": "step_size",
}
"""By ArviZ's names, and nutpie's."""
SECONDS_A_TURN = 0.2
_ON_DRAW = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 2, *[ctypes.c_void_p] * 3)


@cache
def _nutpie() -> Any:
    """Load nutpie's compiled sampler alone. Its package imports ArviZ, which takes over a second.

    These classes are the only way to give nutpie a C function, and are private to it.
    """
    if (name := "nutpie._lib") not in sys.modules:
        package = util.find_spec("nutpie")
        spec = package and machinery.PathFinder.find_spec(name, package.submodule_search_locations)
        if not spec or not spec.loader:
            raise ModuleNotFoundError("No module named 'nutpie'", name="nutpie")
        spec.loader.exec_module(module := util.module_from_spec(spec))
        sys.modules[name] = module
    return sys.modules[name]


class Tuning(NamedTuple):
    """How a chain warms up, and the most draws that it may be asked for after that."""

    warmup: int
    target_accept: float
    most_draws: int


class Chain:
    """One chain, in a thread of nutpie's. Where its pauses fall changes no draw.

    It tunes its step size and a diagonal metric in warm-up, and must be closed.
    """

    def __init__(self, density: Density, start: np.ndarray, tuning: Tuning, seed: int) -> None:
        self.density, self.warmup = density, tuning.warmup
        self._start, self._tuning, self._seed = start, tuning, seed
        self._positions: list[bytes] = []
        self._sampler: Any = None
        self._gate, self._wanted, self._until = threading.Semaphore(0), 0, 0.0
        self._paused: SimpleQueue[Chain] = SimpleQueue()
        self._closing = False

    @property
    def made(self) -> int:
        """The draws since warm-up, which count up from minus its length."""
        return len(self._positions) - self.warmup

    def positions(self, first: int, last: int) -> np.ndarray:
        """Return some draws, numbered as by `made`."""
        kept = self._positions[self.warmup + first : self.warmup + last]
        return np.frombuffer(b"".join(kept)).reshape(-1, self.density.size)

    def stats(self, count: int) -> dict[str, np.ndarray]:
        """Return what the sampler recorded at its first draws after warm-up."""
        (table,), wanted = self._sampler.inspect().get_arrow_trace()[1], slice(self.warmup, None)
        return {x: np.array(table[own].to_numpy()[wanted][:count]) for x, own in STATS.items()}

    def resume(self, count: int, paused: "SimpleQueue[Chain]") -> None:
        """Go on for a turn, or until `count` draws are made, and then join `paused`."""
        self._wanted, self._until, self._paused = count, time.monotonic() + SECONDS_A_TURN, paused
        if self._sampler is None:
            self._begin()
        else:
            self._gate.release()

    def has_ended(self) -> bool:
        """Test whether nutpie has given the chain up, as it does at a start with no gradient."""
        try:
            return bool(self._sampler.is_finished())
        except RuntimeError:
            self._sampler = None
            return True

    def close(self) -> None:
        """End the chain's thread."""
        if self._sampler is not None:
            self._closing = True
            self._gate.release()
            self._sampler.abort()
            self._sampler = None

    def _begin(self) -> None:
        lib, density, on_draw = _nutpie(), self.density, _ON_DRAW(self._on_draw)
        settings = lib.PyNutsSettings.Diag(self._seed)
        settings.num_tune, settings.target_accept, most = self._tuning
        settings.num_chains, settings.num_draws = 1, most + 2  # It must pause, and never end.
        address = ctypes.cast(on_draw, ctypes.c_void_p).value
        functions = (
            lib.LogpFunc(density.address, density.data, density),
            lib.ExpandFunc(density.size, 0, address, 0, on_draw),
        )
        model = lib.PyMcModel(*functions, [], density.size, {}, {}, lambda _: self._start, None)
        quiet, store = lib.ProgressType.none(), lib.PyStorage.arrow()
        no_callback = () if lib.__version__ == "0.16.8" else (None, 1000)  # Python 3.11's is older.
        self._sampler = lib.PySampler.from_pymc(settings, 1, model, quiet, *no_callback, store)

    def _on_draw(self, size: int, _: int, position: int, *__: int) -> int:
        """Keep a draw. A pause comes first, when nutpie has recorded all the draws before it."""
        if not self._closing and (self.made >= self._wanted or time.monotonic() > self._until):
            self._paused.put(self)
            self._gate.acquire()
        self._positions.append(ctypes.string_at(position, 8 * size))
        return 0


def advance(chains: Sequence[Chain], count: int, threads: int, going: Callable[[], bool]) -> None:
    """Run chains in turns, until each has made `count` draws or `going` says to stop."""
    paused, running = SimpleQueue[Chain](), set[Chain]()
    while True:
        behind = [x for x in chains if x.made < count and x not in running] if going() else []
        for chain in sorted(behind, key=lambda x: x.made)[: threads - len(running)]:
            running.add(chain)
            chain.resume(count, paused)
        if not running:
            return
        try:
            running.remove(paused.get(timeout=5 * SECONDS_A_TURN))
        except Empty:
            if any(chain.has_ended() for chain in running):
                raise UnservedError("a chain found no gradient to follow") from None
