"""Runs that earlier releases stored. Never regenerate these fixtures: add new ones beside them."""

import io
import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest

from lit_models import PSOSDAEClassifier, load, read_table, report
from lit_models.cli import main
from lit_models.data.plan import SplitPlan
from lit_models.tuning.study import SharedStudy

RUNS = sorted(path.parent for path in Path(__file__).parent.glob("fixtures/*/*/run.json"))


@pytest.fixture(params=RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def run(request, tmp_path, monkeypatch):
    shutil.copytree(request.param.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Path(request.param.name)


def trials(run):
    study = optuna.load_study(study_name="psotune", storage=f"sqlite:///{run}/study.db")
    return study, [(trial.params, trial.value, trial.user_attrs) for trial in study.trials]


def test_the_model_predicts_what_it_did(run):
    stored, model = pd.read_csv(f"{run}-predictions.csv"), load(run)
    X = read_table("data.csv", keep=model.features).X
    assert model.predict(X).tolist() == stored["prediction"].tolist()
    np.testing.assert_allclose(
        model.predict_proba(X), stored.filter(like="probability_"), atol=1e-5
    )


def test_the_study_opens_whole_and_can_be_extended(run, monkeypatch, capsys):
    results, (study, before) = json.loads((run / "results.json").read_text("utf-8")), trials(run)
    assert (study.best_params, len(before)) == (results["best_params"], results["n_trials"])
    command = [
        "fit",
        "data.csv",
        "--out",
        str(run),
        "--model",
        run.name,
        "--folds",
        "1",
        "--ensemble",
        "1",
    ]
    assert main(command) == 0
    assert results["summary"] in capsys.readouterr().out
    monkeypatch.setattr(report, "write_report", lambda *args, **kwargs: None)
    assert main([*command, "--trials", str(len(before) + 2)]) == 0
    assert trials(run)[1][:-2] == before
    # Whatever today's defaults are, the study keeps its own ranges.
    first, *_, last = trials(run)[0].trials
    assert last.distributions == first.distributions


def test_lost_weights_are_trained_again_from_the_study(run, monkeypatch):
    before, (weights,) = trials(run)[1], run.glob("model/weights-*")
    weights.unlink()
    monkeypatch.setattr(report, "write_report", lambda *args, **kwargs: None)
    options = f"--out {run} --model {run.name} --folds 1 --ensemble 1 --trials {len(before)}"
    assert main(["fit", "data.csv", *options.split()]) == 0
    assert load(run).features and trials(run)[1] == before


def test_the_command_predicts_what_it_did(run, capsys):
    assert main(["predict", str(run), "data.csv"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    pd.testing.assert_frame_equal(found, pd.read_csv(f"{run}-predictions.csv"), atol=1e-5)


@pytest.mark.parametrize("name", ["costs", "quantity", "detector"])
def test_a_model_of_each_kind_answers_as_it_did(name, monkeypatch, capsys):
    monkeypatch.chdir(Path(__file__).parent / "fixtures/v4-models")
    assert main(["predict", name, "data.csv", "--explain", "1"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    stored = pd.read_csv(f"{name}-predictions.csv")
    # Where the reasons are strong, rounding cannot change their order.
    unknown = stored["unknown"] == 1
    assert 0 < unknown.sum() < len(stored)
    pd.testing.assert_frame_equal(found[unknown], stored[unknown], atol=1e-5)
    pd.testing.assert_frame_equal(found.loc[:, :"unknown"], stored.loc[:, :"unknown"], atol=1e-5)


def test_a_model_of_recordings_answers_as_it_did(monkeypatch, capsys):
    monkeypatch.chdir(Path(__file__).parent / "fixtures/v4-recordings")
    assert main(["predict", "model", "new.wav"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    pd.testing.assert_frame_equal(found, pd.read_csv("predictions.csv"), atol=1e-5)
    assert found["prediction"].tolist() == ["normal"] * 4 + ["whine"] * 4


def test_an_estimator_continues_a_study_on_the_folds_that_it_began_with(tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures/v2-drift", tmp_path, dirs_exist_ok=True)
    X = pd.read_csv(tmp_path / "data.csv")
    y = X.pop("fault").to_numpy()
    train, _ = SplitPlan.before_plans(X).holdout(y)
    model = PSOSDAEClassifier(n_trials=3, cv=1, ensemble=1, storage=tmp_path / "sdae/study.db")
    before = trials(tmp_path / "sdae")[1]
    assert model.fit(X.iloc[train], y[train]).plan_.reach and "0.2.0" in model.notes_[0]
    assert trials(tmp_path / "sdae")[1][:-1] == before


def test_a_range_that_the_user_changes_is_still_refused(tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures/v1", tmp_path, dirs_exist_ok=True)
    study, _ = trials(tmp_path / "sdae")
    settings = study.user_attrs["psotune:settings"] | {"format_version": 2}
    settings["space"] = settings["space"] | {"lr": settings["space"]["dropout"]}

    def join(chosen):
        storage, sampler = tmp_path / "sdae/study.db", optuna.samplers.RandomSampler()
        return SharedStudy(storage, "psotune", "minimize", sampler, settings, 0, chosen)

    with closing(join(["noise"])) as kept:
        assert kept.settings == study.user_attrs["psotune:settings"]
    with pytest.raises(ValueError, match="differ: space"):
        join(["lr"])
