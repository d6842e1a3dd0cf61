"""The runner behind `make bench`, on sections that take no time."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
RUNNER = """
import sys, page, run
from harness import markdown, table

def good(bench):
    ballast = b"x" * 200_000_000
    child = bench.python("x = b'x' * 50_000_000; print(len(x))")
    row = child.result, str(45 < child.megabytes < 100)
    return markdown("Method.", table(["Bytes", "Its own peak"], [row]))

def broken(bench):
    return bench.python("raise SystemExit(3)").output

def needy(bench):
    return bench.peer("sbi")

for name, function in {"filters": "good", "pmcmc": "broken", "neural": "needy"}.items():
    page.SECTIONS[name] = "", f"__main__:{function}"
sys.exit(run.main())
"""


@pytest.fixture
def page(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return __import__("page")


def run(folder, *words):
    (folder / "runner.py").write_text(RUNNER)
    command = [sys.executable, "runner.py", "--page", "figures.md", *words]
    env = os.environ | {"PYTHONPATH": str(BENCHMARKS)}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_only_a_section_that_ends_replaces_its_text(page, tmp_path):
    file, old = tmp_path / "figures.md", dict.fromkeys(page.SECTIONS, "Old \\1.\n\n| a |")
    page.update(old, file)
    done = run(tmp_path, "--only", "pmcmc", "neural", "filters")
    assert done.returncode == 1
    assert "neural: skipped" in done.stderr
    assert done.stderr.endswith("Failed: pmcmc.\n")
    new = page.texts(file)
    assert "| 50,000,000 | True |\n\n<sub>`make bench ONLY=filters`" in new["filters"]
    assert new | {"filters": old["filters"]} == old


def test_a_quick_run_leaves_the_page_alone(tmp_path):
    assert "Method." in run(tmp_path, "--quick", "--only", "filters").stdout
    assert not (tmp_path / "figures.md").exists()
