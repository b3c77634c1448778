import re
from pathlib import Path

import pytest


def test_the_example_finds_the_best_can(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "sampler.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    best = names["study"].best_params
    # By calculus, the radius is (500 / pi)^(1/3) and the height twice that.
    assert [best["radius"], best["height"]] == pytest.approx([5.419, 10.839], rel=0.03)
    assert best["metal"] == "aluminium"
    assert (tmp_path / "swarm.png").exists()
