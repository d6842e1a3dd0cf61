"""What a section is given: its inputs and peers, new processes to time, and Markdown helpers."""

import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYTHON_VERSION = "from importlib.metadata import version; print(version('{}'))"
# What follows each peer's path in a command that prints its version.
PEERS = {
    "pomp": ("", "-e", "cat(format(packageVersion('pomp')))"),
    "dust2": ("", "-e", "cat(format(packageVersion('dust2')))"),
    "pypomp": ("", "-c", PYTHON_VERSION.format("pypomp")),
    "sbi": ("", "-c", PYTHON_VERSION.format("sbi")),
    "numpyro": ("", "-c", PYTHON_VERSION.format("numpyro")),
    "cmdstan": ("/bin/stanc", "--version"),
}
# Linux starts a child's peak memory at its parent's, so a small process stands in between.
STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
try:
    status = subprocess.call(sys.argv[2:], timeout=float(sys.argv[1]))
except subprocess.TimeoutExpired:
    status = 124
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print("\\n", time.perf_counter() - began, peak, status)
"""


class Skip(Exception):
    """Something that a section needs is absent, so it keeps its last text."""


@dataclass(frozen=True)
class Run:
    """A finished process. `megabytes` is the peak of the largest among it and its children."""

    seconds: float
    megabytes: float
    status: int
    output: str

    @property
    def result(self):
        """The line of JSON that its output ends with."""
        return json.loads(self.output.splitlines()[-1])


@dataclass
class Bench:
    """`work` holds the bundled examples, and goes when the section ends. `scratch` stays."""

    inputs: Path
    work: Path
    scratch: Path
    cores: int
    quick: bool
    peers: dict
    used: dict = field(default_factory=dict)

    def size(self, full, quick):
        return quick if self.quick else full

    def input(self, name):
        """A reference model or data set, such as "models/sir.toml"."""
        if not (path := self.inputs / name).exists():
            raise Skip(f"{path} is absent; INPUTS names the folder of reference data")
        return path

    def peer(self, name):
        """A peer's interpreter or folder. Its version goes in the section's stamp."""
        if not (path := self.peers.get(name)):
            raise Skip(f"it needs {name}; set {name.upper()}")
        if name not in self.used:
            tail, *words = PEERS[name]
            answer = subprocess.check_output([path + tail, *words], text=True)
            self.used[name] = re.search(r"\d+(\.\d+)+", answer)[0]
        return path

    def peer_job(self, name, script, *arguments):
        """The JSON from a script in peers/."""
        return self.process(self.peer(name), HERE / "peers" / script, *arguments).result

    def folder(self):
        """A new, empty folder. As a `cache`, it makes the first run cold and the next warm."""
        return Path(tempfile.mkdtemp(dir=self.work))

    def epinfer(self, *words, **options):
        return self.process(Path(sys.executable).with_name("epinfer"), *words, **options)

    def python(self, code, *arguments, **options):
        """Run a snippet, which may import the modules of this folder."""
        return self.process(sys.executable, "-c", code, *arguments, **options)

    def process(self, *words, cache=None, allow=(0,), timeout=86_400):
        """Time a command in `work`. The status is 124 if it runs out of time."""
        env = os.environ | ({"EPINFER_CACHE": str(cache)} if cache else {})
        if words[0] == sys.executable:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HERE), env.get("PYTHONPATH")]))
        command = [sys.executable, "-S", "-c", STOPWATCH, *map(str, (timeout, *words))]
        done = subprocess.run(command, cwd=self.work, env=env, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{words[0]} did not start:\n{done.stderr}")
        output, _, figures = done.stdout.rstrip().rpartition("\n")
        seconds, peak, status = map(float, figures.split())
        if status not in allow:
            raise RuntimeError(f"Status {status:.0f} from {command[5:]}:\n{done.stderr[-4000:]}")
        per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
        return Run(seconds, peak / per_megabyte, int(status), output.strip())


def table(head, rows):
    """Floats get three significant digits, whole numbers commas, and None an empty cell."""
    lines = [f"| {' | '.join(map(figure, row))} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def figure(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)


def verdict(met):
    return "met" if met else "**missed**"


def markdown(*blocks):
    """Join paragraphs and tables. A paragraph may be indented, and is wrapped again."""
    return "\n\n".join(
        block if block.startswith(("|", "```", "#", "- ")) else _wrapped(block) for block in blocks
    )


def _wrapped(text):
    return textwrap.fill(
        " ".join(text.split()), 100, break_long_words=False, break_on_hyphens=False
    )
