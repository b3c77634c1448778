"""The package as users get it: installed elsewhere, and as its docs show it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from lit_models.cli import main

ROOT = Path(__file__).parents[1]
MAKE_THEIR_FILES = ["docs/recordings.md", "docs/compare.md"]  # so that their commands can run too


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_wheel_built_from_a_git_url_runs_a_search_elsewhere(messy, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("psosampler", "lit_models"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the package"]):
        subprocess.run([*git, *step], check=True)
    pip, offline = (
        [sys.executable, "-m", "pip", "-q"],
        ["--no-deps", "--no-index", "--no-build-isolation"],
    )
    subprocess.run([*pip, "wheel", *offline, "-w", tmp_path, f"git+{source.as_uri()}"], check=True)
    subprocess.run(
        [*pip, "install", *offline, "--target", site, *tmp_path.glob("*.whl")], check=True
    )

    messy[0].assign(fault=messy[1]).to_csv(tmp_path / "data.csv", index=False)
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = [sys.executable, "-c", "import lit_models; print(lit_models.__file__)"]
    assert subprocess.check_output(where, text=True, **there).startswith(str(site))
    small = ["--trials", "2", "--folds", "1", "--ensemble", "1"]
    subprocess.run([site / "bin" / "psotune", "fit", "data.csv", *small], check=True, **there)
    run = tmp_path / "runs" / "data"
    assert json.loads((run / "results.json").read_text(encoding="utf-8"))["test_accuracy"] > 0.9
    assert (run / "report.html").exists()


@pytest.mark.filterwarnings("ignore:::pytorch_lightning")
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/estimators.md",
        "docs/sdae.md",
        "docs/elm.md",
        "docs/splits.md",
        "docs/predict.md",
        "docs/unknown.md",
        "docs/detector.md",
        "docs/probabilities.md",
        "docs/unlabelled.md",
        "docs/windows.md",
        "docs/recordings.md",
        "docs/compare.md",
        "docs/report.md",
    ],
)
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch, short_training):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lit_models.estimators.search.SEARCH_WORK", 0)
    if page in MAKE_THEIR_FILES:
        monkeypatch.setattr("lit_models.estimators.search.FINAL_WORK", 0)
        monkeypatch.setattr("lit_models.run.recordings.run._TRIALS", 2)
        monkeypatch.setattr("lit_models.run.run.Run.baselines", ["linear"])
        monkeypatch.setattr("lit_models.report.figures.draw", lambda *_: Figure(figsize=(0.1, 0.1)))
    text = (ROOT / page).read_text(encoding="utf-8")
    examples = re.findall(r"```(python|sh)\n(.*?)```", text, re.S)
    assert examples
    names = {}
    for language, example in examples:
        if language == "python":
            exec(example, names)
        elif page in MAKE_THEIR_FILES:
            for program, *arguments in map(shlex.split, example.splitlines()):
                assert program == "psotune" and main(arguments) == 0


def prose(page):
    """Without its examples, whose comments would pass for headings."""
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {link}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {link}"


def test_the_changelog_has_this_release():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\n## {version} " in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
