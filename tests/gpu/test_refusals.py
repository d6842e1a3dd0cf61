"""A GPU that is absent, too small or wrong gives an error, and never a result."""

import os
import subprocess
import sys

import numpy as np
import pytest
from models import REPORTS_FILE, SIR, SIR_FILE, TRUTH

import epinfer as ei
from epinfer.engine.backends.gpu.host import Host
from epinfer.engine.backends.gpu.self_check import GpuError

SET = ["--set", "beta=2", "--set", "gamma=1"]


@pytest.mark.parametrize(
    "command",
    [
        ["loglik", SIR_FILE, REPORTS_FILE, *SET],
        ["simulate", SIR_FILE, "--times", "1:5", "--out", "out"],
        ["fit", SIR_FILE, REPORTS_FILE, "--out", "out"],
        ["train", SIR_FILE, REPORTS_FILE, "--out", "out"],
    ],
    ids=lambda command: command[0],
)
def test_without_a_gpu_a_command_says_so_and_writes_nothing(command, tmp_path):
    program = [sys.executable, "-c", "from epinfer.cli.app import main; main()"]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [*program, *command, "--device", "gpu"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=hidden,
    )
    assert done.returncode == 2
    assert "device 'gpu'" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_an_unknown_device_is_refused():
    with pytest.raises(ei.InputError, match="Did you mean 'gpu'"):
        ei.pfilter(SIR, REPORTS_FILE, TRUTH, device="GPU")


def test_a_filter_that_the_memory_cannot_hold_is_refused(use):
    small = Host()
    small.memory = 10**6
    use(small)
    with pytest.raises(ei.InputError, match="particles is limited to"):
        ei.pfilter(SIR, REPORTS_FILE, TRUTH, particles=10**5, device="gpu")


class Idle(Host):
    def kernel(self, source):
        return lambda *_: None


class MissesABlock(Host):
    def kernel(self, source):
        launch = super().kernel(source)
        return lambda blocks, *arguments: launch(blocks - 1, *arguments)


class SlightlyOff(Host):
    """Its clock is out by one part in a thousand."""

    def send(self, array):
        return array * 1.001 if array.dtype == float and array.ndim == 1 else array.copy()


@pytest.mark.parametrize("broken", [Idle, MissesABlock, SlightlyOff])
def test_a_gpu_that_computes_wrongly_is_refused_every_time(use, broken):
    use(broken())
    for _ in range(2):
        with pytest.raises(GpuError, match="failed its self-check"):
            ei.pfilter(SIR, REPORTS_FILE, TRUTH, device="gpu")
        with pytest.raises(GpuError, match="failed its self-check"):
            ei.simulate(SIR, range(1, 9), TRUTH, device="gpu")
        with pytest.raises(GpuError, match="failed its self-check"):
            ei.fit(SIR, REPORTS_FILE, device="gpu", progress=False)


def test_a_sound_gpu_is_checked_once_for_each_kernel(use):
    class Counting(Host):
        launches = 0

        def kernel(self, source):
            launch = super().kernel(source)

            def counted(*arguments):
                self.launches += 1
                launch(*arguments)

            return counted

    use(machine := Counting())
    counts = []
    for _ in range(2):
        ei.pfilter(SIR, REPORTS_FILE, TRUTH, particles=100, device="gpu")
        counts.append(machine.launches)
    assert counts[0] > 1
    assert np.diff(counts) == 1
