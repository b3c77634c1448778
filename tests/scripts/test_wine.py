import argparse
import json

import numpy as np
import optuna
import pytest

from scripts import wine


def run(out, **options):
    defaults = {"gpus": 0, "seed": 0, "storage": None, "classic": False, "trials": 4, "repeats": 1}
    wine.main(argparse.Namespace(out=out, **defaults | options))


def trials(folder, name="wine-seed0"):
    study = optuna.load_study(study_name=name, storage=f"sqlite:///{folder}/study.db")
    return [(trial.params, trial.value) for trial in study.trials]


def test_the_run_is_whole_and_the_test_rows_do_not_touch_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(tmp_path / "plain", gpus=99)
    out, err = capsys.readouterr()
    assert all(
        word in out for word in ("PSO-SDAE", "MLP", "SVM", "Hand-set", "recall", "optuna-dashboard")
    )
    assert err.count("99 asked for") == 1 and "best accuracy" in err and "Lightning" not in err
    results = json.loads((tmp_path / "plain" / "results.json").read_text())
    assert (results["n_trials"], results["n_fits"]) == (4, 20) and results["test_accuracy"] > 0.9
    assert {path.stem for path in tmp_path.rglob("*.png")} == {"convergence", "confusion", "roc"}
    assert [path.name for path in tmp_path.iterdir()] == ["plain"]
    run(tmp_path / "plain")
    assert capsys.readouterr() == (out, "")

    split = wine.train_test_split

    def spoiled(*args, **kwargs):
        X_train, X_test, y_train, y_test = split(*args, **kwargs)
        return X_train, X_test * 1000, y_train, np.roll(y_test, 1)

    monkeypatch.setattr(wine, "train_test_split", spoiled)
    run(tmp_path / "spoiled")
    assert trials(tmp_path / "spoiled") == trials(tmp_path / "plain")
    with pytest.raises(ValueError, match="another run"):
        run(tmp_path / "plain", seed=1)


def test_repeats_give_mean_and_spread(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("lit_models.report.save_figures", lambda *args: None)
    run(tmp_path, classic=True, repeats=2, trials=2)
    scores = [
        100 * json.loads(path.read_text())["test_accuracy"]
        for path in tmp_path.glob("*/results.json")
    ]
    assert f"{np.mean(scores):.2f}% {np.std(scores, ddof=1):5.2f}" in capsys.readouterr().out
    assert len(trials(tmp_path / "seed1", "wine-classic-seed1")) == 2
