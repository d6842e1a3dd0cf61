"""Whatever the package imports, it declares."""

import ast
import graphlib
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
NOT_REQUIRED = {"epinfer", "arviz"}  # ArviZ is imported only where it is found installed.


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    required = (*project["dependencies"], *extras["cluster"], *extras["gpu"])
    declared = {canonical(re.match(r"[\w.-]+", line)[0]) for line in required}
    providers = metadata.packages_distributions()
    modules = {name for file in (ROOT / "src").rglob("*.py") for name in imported(file)}
    assert {"numba", "os"} <= modules
    undeclared = {
        name
        for name in modules - sys.stdlib_module_names - NOT_REQUIRED
        if declared.isdisjoint(map(canonical, providers.get(name, [name])))
    }
    assert not undeclared


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("epinfer", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)
