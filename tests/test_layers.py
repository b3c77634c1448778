"""Imports point down the table in docs/architecture.md, and never in a circle."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imports():
    """For each of our modules, those that it imports anywhere in its text."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for package in ("lit_models", "psosampler")
        for path in (ROOT / package).rglob("*.py")
    }
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    whole = f"{node.module}.{alias.name}"
                    graph[name] |= {whole if whole in paths else node.module} & paths.keys()
    return graph


def test_no_modules_import_each_other():
    graph = imports()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_imports_point_down():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page.split("## Layout")[1].split("##")[0], re.M)
    level = {name: i for i, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    for name, used in imports().items():
        for other in used:
            if name.startswith("psosampler"):
                assert other.startswith("psosampler"), name
            elif other.startswith("lit_models."):
                assert level[name.split(".")[1]] <= level[other.split(".")[1]], (name, other)
