"""A network on disk: `run.json` for its description and `network.npz` for its arrays."""

import io
import os
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from epinfer.inference.neural.designs import design_from_json
from epinfer.inference.neural.estimators.coordinates import Coordinates
from epinfer.inference.neural.estimators.ensemble import Ensemble, all_shapes
from epinfer.inference.neural.estimators.features import Features
from epinfer.inference.neural.estimators.layers import Architecture
from epinfer.inference.neural.novelty import Novelty
from epinfer.results import read_record, results_folder
from epinfer.results.frozen import frozen_json
from epinfer.results.records import reading

FORMAT, VERSION, ARRAYS = "epinfer-network", 2, "network.npz"
"""The version fixes the formulas too: changing a feature or a layer needs a new one."""
T = TypeVar("T")
MOST_BYTES = 1_000_000_000
_PARTS: dict[str, Any] = {"features": Features, "coordinates": Coordinates, "novelty": Novelty}
_TRAINING = ("seed", "settings", "seconds", "diagnostics", "warnings", "versions")


def save_network(network: Any, path: str | os.PathLike, overwrite: bool) -> None:
    """Write a network's folder."""
    arrays = {
        f"{part}.{name}": values
        for part in _PARTS
        for name, values in vars(getattr(network, part)).items()
    }
    for number, weights in enumerate(network.ensemble.members):
        arrays |= {f"member{number}.{name}": layer for name, layer in weights.items()}
    record = {
        "format": FORMAT,
        "format_version": VERSION,
        **network.training,
        "architecture": asdict(network.ensemble.plan),
        "design": network.design.to_json(),
    }
    with results_folder(path, record, overwrite) as folder:
        np.savez_compressed(folder / ARRAYS, allow_pickle=False, **arrays)


def holds_network(path: str | os.PathLike) -> bool:
    """Test whether a path is a saved network's folder or its file of arrays."""
    place = Path(path).expanduser()
    return place.name == ARRAYS or (place / ARRAYS).exists()


def read_network(path: str | os.PathLike, make: Callable[..., T]) -> T:
    """Read a saved network's parts from its folder, and `make` it from them."""
    folder = Path(path).expanduser()
    folder = folder.parent if folder.name == ARRAYS else folder
    record = read_record(folder, FORMAT, VERSION)
    with reading(folder / ARRAYS, f"The network in {folder} is damaged") as content:
        return _rebuild(record, _read_arrays(content), make)


def _read_arrays(content: bytes) -> Any:
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        if sum(entry.file_size for entry in archive.zip.infolist()) > MOST_BYTES:
            raise ValueError(f"its arrays pass the limit of {MOST_BYTES:,} bytes")
        return dict(archive)


def _rebuild(record: dict[str, Any], arrays: dict[str, np.ndarray], make: Callable) -> Any:
    plan = Architecture(**record["architecture"])
    if plan.blocks > len(arrays):
        raise ValueError("it lacks layers")
    members = tuple(
        {name: arrays[f"member{number}.{name}"] for name in all_shapes(plan)}
        for number in range(record["settings"]["members"])
    )
    parts = {
        part: kind(**{field.name: arrays[f"{part}.{field.name}"] for field in fields(kind)})
        for part, kind in _PARTS.items()
    }
    design, training = design_from_json(record["design"]), {key: record[key] for key in _TRAINING}
    network = make(
        design, ensemble=Ensemble(plan, members), training=frozen_json(training), **parts
    )
    # Arrays that do not fit each other fail here, and not in the middle of the user's work.
    example = network.novelty.extremes[0].reshape(design.shape)
    posterior = network.posterior(example)
    z = posterior.sample(2, np.random.default_rng(0))
    if z.shape[1] != len(network.names) or not np.isfinite(posterior.log_density(z)).all():
        raise ValueError("its arrays do not match its description")
    return network
