import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from checks.toys import NORMAL, QUIET, Toy, exact

import epinfer as ei

SCRIPT = """
import os, sys, time
import epinfer as ei

def note():
    with open("pids", "a") as stream:
        print(os.getpid(), file=stream)
    time.sleep(float(sys.argv[2]))

model = ei.Simulator(lambda p, rng: rng.normal(p["a"], 1), {"a": ei.Normal(0, 1)})
method = lambda x, rng: note() or rng.normal(x / 2, 0.5**0.5, 200)
ei.recover(
    model, truth={"a": 1}, method=method, replicates=80, seed=5, out=sys.argv[1], threads=2
)
"""


def stop_after(count):
    def progress(stage, done):
        if stage.startswith(f"Refitted {count} "):
            raise KeyboardInterrupt

    return progress


def interrupted(model, folder, count=4, **settings):
    with pytest.raises(KeyboardInterrupt):
        ei.sbc(model, out=folder, threads=1, progress=stop_after(count), **settings)


def test_a_replicate_depends_only_on_the_seed_and_its_number():
    few, many = (ei.sbc(Toy(), replicates=n, seed=1, **QUIET) for n in (5, 12))
    with ThreadPoolExecutor(3) as pool:
        pooled = ei.sbc(Toy(), replicates=12, seed=1, executor=pool, progress=False)
    assert few.replicates == many.replicates[:5]
    assert pooled.replicates == many.replicates
    assert ei.sbc(Toy(), replicates=5, seed=2, **QUIET).replicates != few.replicates


@pytest.mark.skipif(os.name != "posix", reason="uses signals")
def test_a_plain_script_with_lambdas_uses_processes_and_survives_a_kill(tmp_path):
    (tmp_path / "study.py").write_text(SCRIPT)

    def start(*arguments, **pipes):
        return subprocess.Popen([sys.executable, "study.py", *arguments], cwd=tmp_path, **pipes)

    def pids():
        return (tmp_path / "pids").read_text().split() if (tmp_path / "pids").exists() else []

    first = start("killed", "0.1", stdout=subprocess.PIPE)
    while first.poll() is None and sum(pid != str(first.pid) for pid in pids()) < 10:
        time.sleep(0.02)
    first.kill()
    first.communicate(timeout=60)  # Workers hold the pipe open for as long as they live.
    assert first.returncode == -signal.SIGKILL
    kept = len((tmp_path / "killed" / "unfinished.jsonl").read_text().splitlines()) - 1
    assert 3 < kept < 80

    second = start("killed", "0")
    assert second.wait() == 0
    assert pids().count(str(second.pid)) == 80 - kept + 1  # One is repeated as a check.
    assert start("whole", "0").wait() == 0
    for name in ("coverage.csv", "recovery.csv", "replicates.jsonl"):
        assert (tmp_path / "killed" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert not (tmp_path / "killed" / "unfinished.jsonl").exists()


def test_a_study_without_a_seed_resumes_with_its_own_past_a_torn_line(tmp_path):
    interrupted(Toy(), tmp_path)
    with (tmp_path / "unfinished.jsonl").open("a") as stream:
        stream.write('{"number": 4, "quant')
    with pytest.raises(ei.InputError, match="unfinished"):
        ei.load(tmp_path)
    interrupted(Toy(), tmp_path, 7)
    stages = []
    resumed = ei.sbc(Toy(), replicates=10, out=tmp_path, progress=lambda s, _: stages.append(s))
    assert "7 from an earlier run" in stages[0]
    assert resumed.replicates == ei.sbc(Toy(), replicates=10, seed=resumed.seed, **QUIET).replicates


@pytest.mark.parametrize(
    ("toy", "seed", "cause"),
    [(Toy(), 2, "different seed"), (Toy(stretch=0.9), 1, "a function changed")],
)
def test_replicates_of_another_study_are_never_mixed_in(tmp_path, toy, seed, cause):
    interrupted(Toy(), tmp_path, seed=1)
    before = (tmp_path / "unfinished.jsonl").read_bytes()
    settings = {"replicates": 8, "seed": seed, **QUIET}
    with pytest.raises(ei.InputError, match=cause):
        ei.sbc(toy, out=tmp_path, **settings)
    assert (tmp_path / "unfinished.jsonl").read_bytes() == before
    replaced = ei.sbc(toy, out=tmp_path, overwrite=True, **settings)
    assert replaced.replicates == ei.sbc(toy, **settings).replicates


def test_two_runs_do_not_share_a_folder(tmp_path):
    def rival(stage, done):
        if stage.startswith("Refitting"):
            interrupted(Toy(stretch=2), tmp_path, seed=2)

    with pytest.raises(ei.InputError, match="Another run"):
        ei.sbc(Toy(), seed=1, out=tmp_path, progress=rival)


def test_earlier_results_last_until_their_replacement_is_whole(tmp_path):
    earlier = ei.sbc(Toy(), replicates=5, seed=1, out=tmp_path, **QUIET)
    with pytest.raises(ei.InputError, match="earlier results"):
        ei.sbc(Toy(), out=tmp_path, **QUIET)
    interrupted(Toy(), tmp_path, seed=2, overwrite=True)
    assert ei.load(tmp_path).replicates == earlier.replicates


def test_ctrl_c_stops_a_study_though_the_method_would_catch_it():
    def catching(x, rng):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            return exact(x, rng)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ei.sbc(NORMAL, method=catching, replicates=2, **QUIET)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_method_that_cannot_be_pickled_runs_on_one_thread():
    lock = threading.Lock()

    def locked(x, rng):
        with lock:
            return exact(x, rng)

    with ThreadPoolExecutor(1) as pool, pytest.raises(ei.InputError, match="threads=1"):
        ei.sbc(NORMAL, method=locked, executor=pool, progress=False)
    assert ei.sbc(NORMAL, method=locked, replicates=3, **QUIET).failed_refits == 0
