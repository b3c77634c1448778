import json

import numpy as np
import pandas as pd
import pytest

from scripts.benchmarks.accuracy import shifts, tables
from scripts.benchmarks.accuracy.__main__ import main


def test_a_shift_is_a_gain_and_an_offset_for_each_sensor():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(1000, 2, (50, 100))).assign(site="north", switch=[0, 1] * 25)
    X.loc[0, 0] = np.nan
    slopes, offsets = {}, {}
    for level in shifts.LEVELS:
        moved = shifts.shifted(X, X, level, 3)
        assert moved.equals(shifts.shifted(X, X, level, 3)) and moved[0].isna().sum() == 5
        assert moved[["site", "switch"]][:50].equals(X[["site", "switch"]])
        slopes[level] = [moved[c][:50].std() / X[c].std() for c in range(100)]
        offsets[level] = [(moved[c][:50].mean() - X[c].mean()) / X[c].std() for c in range(100)]
    assert np.std(slopes["shifted"]) == pytest.approx(0.05, rel=0.2)
    assert np.std(offsets["shifted"]) == pytest.approx(0.1, rel=0.2)
    assert np.std(slopes["harsh"]) == pytest.approx(0.02, rel=0.2)
    assert np.std(offsets["harsh"]) == pytest.approx(0.02 * 1000 / 2, rel=0.2)


def test_differences_are_paired_within_tables():
    leads = {("p", 0): 1, ("p", 1): 3, ("q", 0): 5, ("q", 1): 7}
    rows = [("ours", *key, 10 * key[1]) for key in leads]
    rows += [("peer", *key, 10 * key[1] + lead) for key, lead in leads.items()]
    results = pd.DataFrame(rows, columns=["model", "set", "seed", "accuracy"])
    found = tables.differences(results, "accuracy", ["ours", "peer"]).loc["peer"]
    plain = 0.5**0.5
    assert list(found[:4]) == pytest.approx([4, plain, plain * (1 + 2 * 3 / 7) ** 0.5, 2])


def test_a_peer_takes_text_and_gaps_and_its_fit_is_kept(messy, tmp_path, capsys):
    (tmp_path / "classes").mkdir()
    for name in ("gears", "pumps"):
        messy[0].assign(**{"class": messy[1]}).to_csv(tmp_path / f"classes/{name}.csv", index=False)
    options = ["--data-dir", str(tmp_path), "--out", str(tmp_path / "out"), "--seeds", "0"]
    for is_new in (True, False):
        main([*options, "--sets", "reporting", "--models", "mlp"])
        assert ("mlp/pumps/0" in capsys.readouterr().out) == is_new
    (path,) = (tmp_path / "out").rglob("*.json")
    assert json.loads(path.read_text(encoding="utf-8"))["measures"]["shifted"] > 85
