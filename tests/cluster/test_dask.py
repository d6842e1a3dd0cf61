"""A real Dask scheduler and worker processes on loopback give the local results."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from models import REPORTS_FILE, SIR, SIR_FILE, TRUTH

import epinfer as ei
from epinfer.cli.app import app

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(scheduler_port=0, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--no-nanny", "--no-dashboard", "--nthreads", "1"]
        # Each has a folder of its own, and cannot see the tests' files by their relative names.
        workers = [
            subprocess.Popen(
                command, cwd=tmp_path_factory.mktemp("worker"), stderr=subprocess.DEVNULL
            )
            for _ in range(2)
        ]
        try:
            client.wait_for_workers(2, timeout=120)
            yield client, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.fixture
def client(scheduler, monkeypatch):
    monkeypatch.setattr("epinfer.engine.backends.remote.WORTH_A_TASK", 500_000)
    with distributed.get_task_stream(scheduler[0]) as stream:
        yield scheduler[0]
    assert stream.data, "nothing ran on the cluster"


def test_replicate_filters(client):
    options = {"particles": 3000, "replicates": 6, "seed": 1}
    there = ei.pfilter(SIR, REPORTS_FILE, TRUTH, executor=client, **options)
    here = ei.pfilter(SIR, REPORTS_FILE, TRUTH, **options)
    assert there.replicates == here.replicates
    assert there.table.equals(here.table)
    with pytest.raises(ei.ModelError, match="rate of the flow recovery"):
        ei.pfilter(SIR, REPORTS_FILE, TRUTH | {"gamma": -1}, executor=client, **options)


def test_chains_from_the_command_line(client, tmp_path):
    words = ["fit", SIR_FILE, REPORTS_FILE, "--seed", "1", "--out", str(tmp_path)]
    app([*words, "--scheduler", client.scheduler.address], standalone_mode=False)
    assert ei.load(tmp_path).draws.equals(ei.fit(SIR, REPORTS_FILE, seed=1, progress=False).draws)


def test_groups(client):
    reports = pd.read_csv(REPORTS_FILE)
    long = pd.concat({"a": reports, "b": reports[:5]}, names=["town"]).reset_index(0)
    groups, options = ei.read_count_groups(long, "town"), {"seed": 1, "target_ess": 100}
    there = ei.fit_groups(SIR, groups, executor=client, **options)
    assert there.summary().equals(ei.fit_groups(SIR, groups, **options).summary())


def test_black_box_simulations(client):
    box = ei.Simulator(lambda p, rng: [p["a"] + rng.normal(), os.getpid()], {"a": ei.Normal(0, 1)})
    values, executor = {"a": np.linspace(0, 1, 200)}, client.get_executor(pure=False)
    there = box.simulate(values, np.random.default_rng(1), executor=executor)
    assert (there[:, 0] == box.simulate(values, np.random.default_rng(1))[:, 0]).all()
    assert os.getpid() not in there[:, 1]


def test_a_network_learns_from_the_clusters_simulations(client):
    box = ei.Simulator(lambda p, rng: rng.normal(p["a"])[:, None], {"a": ei.Normal(0, 1)})
    options = {"estimator": "mdn", "simulations": 2000, "effort": 0.2, "seed": 1, "progress": False}
    there = ei.fit(box, [1.0], executor=client, **options)
    assert there.draws.equals(ei.fit(box, [1.0], **options).draws)


def test_a_study_survives_a_killed_worker_and_a_killed_client(client, scheduler, tmp_path):
    options = {"like": REPORTS_FILE, "replicates": 10, "target_ess": 100, "seed": 1}

    def kill(stage, done):
        if done >= 0.2:
            scheduler[1][0].kill()
        if done >= 0.7:
            raise SystemExit

    with pytest.raises(SystemExit):
        ei.sbc(SIR, executor=client, out=tmp_path / "study", progress=kill, **options)
    stages = []
    there = ei.sbc(
        SIR,
        executor=client,
        out=tmp_path / "study",
        progress=lambda s, _: stages.append(s),
        **options,
    )
    assert "7 from an earlier run" in stages[-1]
    assert len(client.nthreads()) == 1
    assert there.ranks.equals(ei.sbc(SIR, threads=1, progress=False, **options).ranks)


def test_a_cluster_and_a_gpu_are_not_combined(scheduler):
    with pytest.raises(ei.InputError, match="not both"):
        ei.pfilter(SIR, REPORTS_FILE, TRUTH, executor=scheduler[0], device="gpu")
