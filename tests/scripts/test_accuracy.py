import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from lit_models.compare import fits
from scripts.benchmarks.accuracy import models, shifts, tables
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

    options += ["--jobs", "2", "--models", "mlp", "--sets", "pumps", "gears"]
    main(options)
    out = capsys.readouterr().out
    assert "mlp/pumps/0 is kept from 1 core" in out and "CAUTION" in out
    main([*options, "--again", "mlp"])
    assert "CAUTION" not in capsys.readouterr().out


def test_models_are_compared_on_the_same_splits(monkeypatch):
    rows = [("default", 0, 70), ("default", 1, 90), ("tabm", 0, 70)]
    results = pd.DataFrame(rows, columns=["model", "seed", "accuracy"])
    results = results.assign(set="a", cores=1, code="", shifted=0, harsh=0, **{"CPU s": 1})
    both = ["default", "tabm"]
    means = tables.per_table(results, "accuracy", both).loc["mean"]
    assert means["default"] == 80 and np.isnan(means["tabm"])
    assert "what all models have: 1 split of 1 table" in tables.text(results, both)
    drawn = []
    monkeypatch.setattr(tables.Figure, "savefig", lambda figure, *_, **__: drawn.append(figure))
    tables.draw(results, both, "unused")
    assert [label.xy[1] for label in drawn[0].axes[0].texts] == [70, 70]


def test_the_time_of_a_worker_that_stays_alive_counts():
    busy = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True); input()"
    fit = fits.Fit(split="", conditions=fits.Conditions(2))
    with fits.timed(fit):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        worker = subprocess.Popen([sys.executable, "-c", busy], **pipes)
        worker.stdout.readline()
    worker.communicate(b"\n")
    assert fit.cpu_seconds > 0.15


def test_the_svm_is_tuned_on_a_sample_and_fitted_on_all(monkeypatch):
    monkeypatch.setattr(models, "_MOST_GRID_ROWS", 40)
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 2
    pipeline = models.make("svm", 0, 1, X)
    search = pipeline[-1].set_params(param_grid={"svc__C": [1]})
    assert [len({*train, *other}) for train, other in search.cv.split(X, y)] == [40] * 5
    assert pipeline.fit(X, y)[-1].best_estimator_[-1].shape_fit_ == (200, 2)
