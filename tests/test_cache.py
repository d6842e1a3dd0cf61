"""The compile cache mends itself, and holds only what its own user put there."""

import logging
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numba
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from epinfer.engine.compile import caching
from epinfer.engine.compile.jit import c_function, entry_point, import_source
from epinfer.system.cache import cache_folder, keep, recall
from epinfer.system.jax_setup import compile_cache

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
SOURCE = "def triple(x):\n    return 3 * x\n"
DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "a zeroed block": lambda data: data[:300] + bytes(200) + data[500:],
}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("EPINFER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "home" / "epinfer")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / "cache"


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def numba_hits():
    """Compiles in both ways as a new process would, and counts what came from the cache."""
    function = import_source(SOURCE).triple
    dispatcher, pointer = entry_point(function), c_function(function, numba.int64(numba.int64))
    assert (dispatcher(1.5), pointer.ctypes(7)) == (4.5, 21)
    return dispatcher.stats.cache_hits.total() + pointer.cache_hits


def jax_hits():
    events = []

    def listen(event, **_):
        events.append(event)

    jax.monitoring.register_event_listener(listen)
    with compile_cache():
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        assert jax.jit(lambda x: 3 * x)(np.float32(1.5)) == 4.5
    jax.monitoring.unregister_event_listener(listen)
    return events.count("/jax/compilation_cache/cache_hits")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("hits", "warm"), [(numba_hits, 2), (jax_hits, 1)])
def test_damaged_or_deleted_code_is_compiled_again_and_kept(root, hits, warm):
    assert (hits(), hits()) == (0, warm)
    for name, damage in DAMAGE.items():
        for file in entries(root):
            file.write_bytes(damage(file.read_bytes()))
        assert (hits(), hits()) == (0, warm), name
    shutil.rmtree(root)
    assert (hits(), hits()) == (0, warm)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary(max_size=40), st.integers(0, 1000), st.integers(1, 255))
def test_any_changed_byte_is_a_miss(root, content, position, change):
    keep("code", "key", content)
    assert recall("code", "key") == content
    (file,) = entries(root)
    data = bytearray(file.read_bytes())
    data[position % len(data)] ^= change
    file.write_bytes(data)
    assert recall("code", "key") is None


def test_an_entry_under_anothers_name_is_a_miss(root):
    keep("code", "a", b"1")
    keep("code", "b", b"2")
    first, second = entries(root)
    first.replace(second)
    assert (recall("code", "a"), recall("code", "b")) == (None, None)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
def test_two_kinds_of_cpu_start_cold_on_one_cache(root):
    script = f"""if True:
        from epinfer.engine.compile.jit import entry_point, import_source
        triple = entry_point(import_source({SOURCE!r}).triple)
        print(triple(1.5), triple.stats.cache_hits.total())"""

    def together():
        kinds = [{"NUMBA_CPU_NAME": x, "NUMBA_CPU_FEATURES": ""} for x in ("x86-64", "x86-64-v2")]
        command = [sys.executable, "-c", script]
        runs = [
            subprocess.Popen(command, env=os.environ | x, stdout=subprocess.PIPE) for x in kinds
        ]
        return {run.communicate()[0].strip() for run in runs}

    assert together() == {b"4.5 0"}
    assert len(entries(root)) == 2
    assert together() == {b"4.5 1"}


@posix
@pytest.mark.parametrize("mode", [0o777, 0o1777, 0o770])
@pytest.mark.parametrize("part", [".", "code"])
def test_a_folder_that_others_can_write_to_is_not_used(root, caplog, mode, part):
    keep("code", "key", b"planted")
    (root / part).chmod(mode)
    with caplog.at_level(logging.WARNING):
        assert recall("code", "key") is None
        keep("code", "other", b"mine")
    assert (recall("code", "other"), len(entries(root))) == (b"mine", 1)
    assert caplog.text.count("Other users can write") == 1


@posix
def test_what_another_user_owns_or_could_change_is_not_read(root, monkeypatch):
    keep("code", "key", b"planted")
    entries(root)[0].chmod(0o666)
    assert recall("code", "key") is None
    monkeypatch.setattr(os, "getuid", lambda: root.stat().st_uid + 1)
    assert cache_folder("code") is None


@posix
def test_the_usual_folder_is_closed_to_the_group_and_used(tmp_path, monkeypatch):
    monkeypatch.delenv("EPINFER_CACHE")
    (usual := tmp_path / "home" / "epinfer").mkdir(parents=True)
    usual.chmod(0o775)
    assert cache_folder("code") == usual / "code"


def test_code_is_kept_elsewhere_or_not_at_all_without_a_home(tmp_path, monkeypatch):
    monkeypatch.delenv("EPINFER_CACHE")
    (tmp_path / "home").touch()  # A file, as permissions would not stop root.
    assert (numba_hits(), numba_hits()) == (0, 2)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "home"))
    assert (numba_hits(), jax_hits()) == (0, 0)


def test_a_full_disk_only_keeps_nothing(root, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert (numba_hits(), entries(root)) == (0, [])


def test_a_change_in_a_subfolder_makes_another_edition(tmp_path, monkeypatch):
    monkeypatch.setattr(caching, "__file__", str(tmp_path / "caching.py"))
    (tmp_path / "gpu").mkdir()
    before = caching.edition.__wrapped__()
    (tmp_path / "gpu" / "draws.py").write_text("x = 1")
    assert caching.edition.__wrapped__() != before
