"""A run's state on disk, from which a killed run goes on to the result it would have reached."""

import hashlib
import io
import json
import logging
import os
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from epinfer.errors import InputError
from epinfer.inference.pmcmc.chains import Chains
from epinfer.inference.pmcmc.moves import MetropolisKernel
from epinfer.inference.pmcmc.run import Run
from epinfer.inference.proposals.defensive import FittedMixtures
from epinfer.inference.proposals.mixture import Mixture
from epinfer.inference.proposals.transforms import QuadraticShear
from epinfer.inference.target import Points
from epinfer.results.records import check_format, reading
from epinfer.tables import whole_file

FORMAT, VERSION = "epinfer-checkpoint", 2
SECONDS_BETWEEN = 20.0

_RUN = "retunings", "check_at", "expected_steps", "sampling_seconds"
_WARM_UP = "independence_rate", "walk_rate", "stages", "finished"
_KERNEL = "particles", "walk_scale", "floor", "power", "log_spacing"
_MIXTURE = "weights", "means", "roots"
_BEND = "centre", "axes", "curves"
_CHAINS = "independent", "random_walk", "steps", "accepted", "thinning", "proposed", "log_sums"
_STORED_AS = {
    "independence_rate": "leap_rate",
    "walk_scale": "stride",
    "independent": "leaps",
    "random_walk": "walks",
    "proposed": "leaps_proposed",
}
"""The format's names for attributes, where they differ."""


class CheckpointMismatchError(InputError):
    """The checkpoint belongs to another model, data set, seed or settings."""


class Checkpoint:
    """One file of arrays, with a JSON record among them."""

    def __init__(self, path: str | os.PathLike, run: Run, seed: int) -> None:
        self.path, self.run = Path(path).expanduser(), run
        self.record = {"format": FORMAT, "format_version": VERSION, "seed": seed}
        self.record["job"] = _fingerprint(run, seed)
        self.saved_at, self.failing = time.monotonic(), False

    def resume(self) -> float:
        """Restore the run, if it was saved. Returns the seconds already spent on it."""
        if not os.path.lexists(self.path):
            return 0.0
        record, arrays = _read(self.path)
        if record["job"] != self.record["job"]:
            raise CheckpointMismatchError(
                f"{self.path} holds an unfinished run with another model, data, seed or settings. "
                "Repeat that run to finish it, or delete the file to start afresh."
            )
        run, warm = self.run, self.run.warm
        run.rng.bit_generator.state = record["generator"]
        run.target.evaluations, run.target.rejected = record["filters"], record.get("rejected", 0)
        vars(run).update(_taken(arrays, "run", _RUN))
        vars(warm).update(_taken(arrays, "warm", _WARM_UP))
        warm.points, warm.kernel = (
            _points(arrays, "population"),
            _kernel(arrays, "warm", warm.kernel),
        )
        if "chains.steps" in arrays:
            kernel, here = _kernel(arrays, "chains", warm.kernel), _points(arrays, "here")
            counts = _taken(arrays, "chains", _CHAINS)
            run.chains = Chains(kernel, here, kept=[_points(arrays, "kept")], **counts)
        return record["seconds"]

    def save_if_due(self, seconds: float) -> None:
        """Save the run, if it has gone on long enough since the last time."""
        run = self.run
        # Chains that follow an unfinished warm-up are not worth resuming; the warm-up is.
        cut_short = not run.warm.finished and (run.chains or run.warm.cut_short())
        if time.monotonic() - self.saved_at >= SECONDS_BETWEEN and not cut_short:
            self._save_if_possible(seconds)
            self.saved_at = time.monotonic()

    def _save_if_possible(self, seconds: float) -> None:
        """Save, or warn once: a checkpoint guards the run, so it must not be what ends it."""
        try:
            self._save(seconds)
        except InputError as error:
            if not self.failing:
                note = "Note: the run goes on, but could not save its checkpoint. %s"
                logging.getLogger("epinfer").warning(note, error)
            self.failing = True

    def _save(self, seconds: float) -> None:
        run, warm, chains = self.run, self.run.warm, self.run.chains
        arrays = _named(run, "run", _RUN) | _named(warm, "warm", _WARM_UP)
        arrays |= _named(warm.points, "population", Points._fields) | _of_kernel(
            warm.kernel, "warm"
        )
        if chains:
            arrays |= _named(chains, "chains", _CHAINS) | _of_kernel(chains.kernel, "chains")
            arrays |= _named(chains.here, "here", Points._fields)
            arrays |= _named(chains.draws(), "kept", Points._fields)
        state = {"generator": run.rng.bit_generator.state, "filters": run.target.evaluations}
        state |= {"rejected": run.target.rejected, "seconds": seconds}
        arrays["record"] = json.dumps(self.record | state)
        if os.path.lexists(self.path):
            _read(self.path)  # Only a checkpoint is replaced.
        with whole_file(self.path, overwrite=True) as stream:
            np.savez(stream, **arrays)


def discard(path: Path) -> None:
    """Remove a checkpoint. Any other file of that name stays."""
    with suppress(InputError, OSError):
        _read(path)
        path.unlink()


def saved_seed(path: str | os.PathLike) -> int | None:
    """Return the seed of the run that a checkpoint holds, if there is one."""
    file = Path(path).expanduser()
    return _read(file)[0]["seed"] if file.exists() else None


def _read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    foreign = f"{path} is damaged, or is not a checkpoint"
    with (
        reading(path, foreign, "Move it, or choose another place.") as content,
        np.load(io.BytesIO(content), allow_pickle=False) as file,
    ):
        record = json.loads(file["record"].item())
        check_format(record, path, FORMAT, VERSION)
        return record, dict(file)


def _fingerprint(run: Run, seed: int) -> str:
    """Hash what decides the draws. The budget and the targets may change between sittings."""
    model, data = run.target.identity()
    settings = asdict(replace(run.settings, max_seconds=1, target_ess=1, target_r_hat=2))
    start = b"" if run.start is None else run.start.tobytes()
    return hashlib.sha256(repr((model, settings, seed)).encode() + data + start).hexdigest()


def _named(source: object, prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
    return {f"{prefix}.{_STORED_AS.get(name, name)}": getattr(source, name) for name in names}


def _taken(arrays: dict[str, np.ndarray], prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
    found = {name: arrays[f"{prefix}.{_STORED_AS.get(name, name)}"] for name in names}
    return {name: array if array.ndim else array.item() for name, array in found.items()}


def _of_kernel(kernel: MetropolisKernel, prefix: str) -> dict[str, Any]:
    plain, warped, shear = kernel.mixtures
    arrays = _named(plain, prefix, _MIXTURE) | _named(warped, f"{prefix}.log", _MIXTURE)
    return _named(kernel, prefix, _KERNEL) | arrays | _named(shear, f"{prefix}.bend", _BEND)


def _kernel(arrays: dict[str, np.ndarray], prefix: str, like: MetropolisKernel) -> MetropolisKernel:
    plain = Mixture(**_taken(arrays, prefix, _MIXTURE))
    warped = Mixture(**_taken(arrays, f"{prefix}.log", _MIXTURE))
    shear = QuadraticShear(**_taken(arrays, f"{prefix}.bend", _BEND))
    return replace(
        like, mixtures=FittedMixtures(plain, warped, shear), **_taken(arrays, prefix, _KERNEL)
    )


def _points(arrays: dict[str, np.ndarray], prefix: str) -> Points:
    return Points(**_taken(arrays, prefix, Points._fields))
