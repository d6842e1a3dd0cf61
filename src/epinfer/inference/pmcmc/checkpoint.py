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
from epinfer.inference.pmcmc.moves import Mover, Points
from epinfer.inference.pmcmc.run import Run
from epinfer.inference.proposals.blends import Outline
from epinfer.inference.proposals.mixture import Mixture
from epinfer.inference.proposals.transforms import Bend
from epinfer.results.records import check_format, reading
from epinfer.tables import whole_file

FORMAT, VERSION = "epinfer-checkpoint", 2
SECONDS_BETWEEN = 20.0

_RUN = "retunings", "check_at", "expected_steps", "sampling_seconds"
_WARM_UP = "leap_rate", "walk_rate", "stages", "finished"
_MOVER = "particles", "stride", "floor", "power", "log_spacing"
_MIXTURE = "weights", "means", "roots"
_BEND = "centre", "axes", "curves"
_CHAINS = "leaps", "walks", "steps", "accepted", "thinning", "leaps_proposed", "log_sums"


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
        warm.points, warm.mover = _points(arrays, "population"), _mover(arrays, "warm", warm.mover)
        if "chains.steps" in arrays:
            mover, here = _mover(arrays, "chains", warm.mover), _points(arrays, "here")
            counts = _taken(arrays, "chains", _CHAINS)
            run.chains = Chains(mover, here, kept=[_points(arrays, "kept")], **counts)
        return record["seconds"]

    def save_if_due(self, seconds: float) -> None:
        run = self.run
        # Chains that follow an unfinished warm-up are not worth resuming; the warm-up is.
        cut_short = not run.warm.finished and (run.chains or run.warm.cut_short())
        if time.monotonic() - self.saved_at >= SECONDS_BETWEEN and not cut_short:
            self._save_if_possible(seconds)
            self.saved_at = time.monotonic()

    def _save_if_possible(self, seconds: float) -> None:
        """A checkpoint guards the run, so it must not be what ends it."""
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
        arrays |= _named(warm.points, "population", Points._fields) | _of_mover(warm.mover, "warm")
        if chains:
            arrays |= _named(chains, "chains", _CHAINS) | _of_mover(chains.mover, "chains")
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
    """The seed of the run that a checkpoint holds, if there is one."""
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
    """What decides the draws. The budget and the targets may change between sittings."""
    problem = run.target.problem
    settings = asdict(replace(run.settings, max_seconds=1, target_ess=1, target_r_hat=2))
    digest = hashlib.sha256(repr((problem.model.to_dict(), settings, seed)).encode())
    for array in (problem.row_table(), problem.clock, run.start):
        digest.update(b"" if array is None else np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()


def _named(source: object, prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
    return {f"{prefix}.{name}": getattr(source, name) for name in names}


def _taken(arrays: dict[str, np.ndarray], prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
    found = {name: arrays[f"{prefix}.{name}"] for name in names}
    return {name: array if array.ndim else array.item() for name, array in found.items()}


def _of_mover(mover: Mover, prefix: str) -> dict[str, Any]:
    plain, straight, bend = mover.outline
    mixtures = _named(plain, prefix, _MIXTURE) | _named(straight, f"{prefix}.log", _MIXTURE)
    return _named(mover, prefix, _MOVER) | mixtures | _named(bend, f"{prefix}.bend", _BEND)


def _mover(arrays: dict[str, np.ndarray], prefix: str, like: Mover) -> Mover:
    plain = Mixture(**_taken(arrays, prefix, _MIXTURE))
    # Version 1 has no bend and no spacing, and may have no mixture in logs.
    lacking = replace(like, outline=Outline(plain, plain, Bend.none(plain.dimension)))
    arrays = {name: np.asarray(x) for name, x in _of_mover(lacking, prefix).items()} | arrays
    straight = Mixture(**_taken(arrays, f"{prefix}.log", _MIXTURE))
    outline = Outline(plain, straight, Bend(**_taken(arrays, f"{prefix}.bend", _BEND)))
    return replace(like, outline=outline, **_taken(arrays, prefix, _MOVER))


def _points(arrays: dict[str, np.ndarray], prefix: str) -> Points:
    return Points(**_taken(arrays, prefix, Points._fields))
