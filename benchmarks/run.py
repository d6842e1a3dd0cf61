"""Measure sections of docs/figures.md, and write each to the page as soon as it ends."""

import argparse
import datetime
import os
import pkgutil
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import page
from harness import HERE, PEERS, Bench, Skip, markdown
from llvmlite.binding import get_host_cpu_features

from epinfer.system.runtime import thread_count

VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2", "neon": "NEON"}


def hardware(cores):
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    features = get_host_cpu_features()
    widest = next((f" with {name}" for key, name in VECTORS.items() if features.get(key)), "")
    return f"{cores} cores of {named[1] if named else platform.machine()}{widest}"


def stamp(name, bench):
    versions = {"epinfer": version("epinfer"), "Python": platform.python_version()} | bench.used
    tools = ", ".join(f"{tool} {number}" for tool, number in versions.items())
    where = f"{datetime.date.today()}, {hardware(bench.cores)}"
    return markdown(f"<sub>`make bench ONLY={name}`: {where}; {tools}.</sub>")


def measure(name, args):
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as work:
        shutil.copytree(files("epinfer") / "examples", work, dirs_exist_ok=True)
        scratch = Path(work if args.quick else args.scratch or work, name).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        peers = {peer: getattr(args, peer) for peer in PEERS}
        bench = Bench(
            args.inputs.resolve(), Path(work), scratch, thread_count(None), args.quick, peers
        )
        try:
            text = pkgutil.resolve_name(page.SECTIONS[name][1])(bench)
        except Skip as reason:
            print(f"{name}: skipped, as {reason}.", file=sys.stderr)
            return
    text = f"{text.strip()}\n\n{stamp(name, bench)}"
    print(text, end="\n\n", flush=True)
    if not args.quick:
        page.update({name: text}, args.page)
    print(f"{name}: done in {time.perf_counter() - began:.0f} s.", file=sys.stderr)


def program(path):
    """Sections run in another folder. Links stay, as they mark a virtual environment."""
    return str(Path(path).absolute()) if os.sep in path else path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    names = list(page.SECTIONS)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--quick", action="store_true", help="tiny sizes; the page is not written")
    parser.add_argument("--inputs", type=Path, default=HERE.parents[1] / "shared")
    parser.add_argument("--scratch", type=Path, help="a folder from which long studies resume")
    parser.add_argument("--page", type=Path, default=page.PAGE)
    for peer in PEERS:
        parser.add_argument(f"--{peer}", type=program, metavar="PATH")
    args = parser.parse_args()
    if len(args.only) == 1:
        return measure(args.only[0], args)
    # A process for each, so that none gains from another's compiling or is lost in its crash.
    again = [sys.executable, *sys.argv, "--only"]
    failed = [name for name in args.only if subprocess.call([*again, name])]
    return f"Failed: {', '.join(failed)}." if failed else None


if __name__ == "__main__":
    sys.exit(main())
