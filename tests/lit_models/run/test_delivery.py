"""The options that change the delivered model, and leave the search alone."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from lit_models import PSOSDAEClassifier, SDAEClassifier, TunedMLELMClassifier, load
from lit_models.cli import main
from lit_models.model import Model
from lit_models.run import folder
from lit_models.run.data import Data
from lit_models.run.run import Run

pytestmark = pytest.mark.usefixtures("short_training")
FIXTURES = Path(__file__).parents[2] / "fixtures"
REPORT, RESULTS = Path("run/report.html"), Path("run/results.json")


@pytest.fixture
def table(messy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = messy[0].assign(fault=messy[1])
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def fit(table, monkeypatch, capsys):
    """Runs the command, without rivals and with a brief report, and returns what it printed."""

    def draw(self, estimator, scores, notes):
        REPORT.write_text(f"<html>{self._cautions(estimator, scores[0])}</html>")

    def fit(options="", status=0):
        command = f"fit data.csv --out run --folds 1 --ensemble 1 --jobs 1 {options}"
        assert main(command.split()) == status
        return "".join(capsys.readouterr())

    monkeypatch.setattr(Run, "draw", draw)
    monkeypatch.setattr(Run, "_rivals", ([], []))
    monkeypatch.setattr("lit_models.run.rivals._MOST_CELLS_BESIDE", 0)
    return fit


def results():
    return json.loads(RESULTS.read_bytes())


def weights(name="model"):
    return json.loads(Path("run", name, "model.json").read_bytes())["weights"]


def test_other_costs_keep_the_search_and_replace_the_model(fit, table):
    fit("--trials 2")
    first, usual = results(), load("run")
    assert (first["refit"], first["unknown"]["false_alarms"]) == (False, 0.01)
    options = "--miss-cost 20 --healthy wear --false-alarms 0.3"
    assert "Keeping the search" in fit(options)
    model, decision = load("run"), load("run").task.decision
    assert (decision.miss_cost, model.classes_[decision.healthy]) == (20, "wear")
    np.testing.assert_array_equal(model.predict_proba(table), usual.predict_proba(table))
    assert results()["n_trials"] == 2 and results()["best_params"] == first["best_params"]

    data = Data(files="data.csv")
    share = np.mean(model.novelty(data.part(data.read(), 0).test.X) > 1)
    assert results()["test_unknown"] == share > first["test_unknown"]
    assert "is finished" in fit(options)
    fit()
    assert results()["summary"] == first["summary"]


ONE_TRIAL = {"n_trials": 1, "cv": 1, "ensemble": 1, "n_jobs": 1}


@pytest.mark.parametrize(
    "estimator",
    [
        SDAEClassifier(),
        PSOSDAEClassifier(**ONE_TRIAL),
        PSOSDAEClassifier(recipe="reference", **ONE_TRIAL),
        TunedMLELMClassifier(scoring="balanced_accuracy", space={"n2": 50}, **ONE_TRIAL),
    ],
)
def test_equal_costs_change_the_decision_alone(estimator):
    X, y = np.random.default_rng(0).normal(size=(150, 3)), np.arange(150) % 25 == 0
    estimator.set_params(random_state=0, false_alarms=None)
    usual, equal = (estimator.set_params(miss_cost=c).fit(X, y).model_ for c in (1, "equal"))
    assert usual.task.decision.class_weight and equal.task.decision.class_weight is None
    np.testing.assert_array_equal(usual.predict_proba(X), equal.predict_proba(X))


def test_equal_costs_name_the_most_probable_class(fit, table):
    table.assign(fault=np.where(np.arange(len(table)) % 25, "usual", "rare")).to_csv(
        "data.csv", index=False
    )
    fit("--trials 1")
    assert load("run").task.decision.class_weight is not None
    assert "Keeping the search" in fit("--miss-cost 1 --refit")
    for model in (load("run/model"), load("run/scored-model")):
        assert model.task.decision.class_weight is None
        likeliest = model.classes_[model.predict_proba(table).argmax(axis=1)]
        np.testing.assert_array_equal(model.predict(table), likeliest)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--false-alarms 1", 2, "between 0 and 1"),
        ("--false-alarms nan", 2, "between 0 and 1"),
        ("--miss-cost 0", 2, "positive number"),
        ("--miss-cost inf", 2, "positive number"),
        ("--healthy fine", 1, "none of the classes"),
        ("--label site --miss-cost 5", 1, "Which class is healthy?"),
        ("--label gas --miss-cost 1", 1, "--miss-cost has no use"),
        ("--label gas --miss-cost 5", 1, "--miss-cost has no use"),
    ],
)
def test_bad_values_are_refused_before_training(options, status, message, fit):
    assert message in fit(options, status) and not Path("run").exists()


def test_a_refit_learns_from_the_test_set_and_is_never_scored_on_it(fit, table):
    table[:100].to_csv("data.csv", index=False)
    later = table[100:].assign(site="east")
    later.loc[130:, "noise"], later.loc[130:, "fault"] = 9 + np.arange(20) / 10, "new"
    later.to_csv("test.csv", index=False)
    fit("--trials 2 --test test.csv")
    plain, scored = results(), weights()
    assert "refitted on 150 rows" in fit("--test test.csv --refit")
    refitted, delivered = results(), weights()
    assert weights("scored-model") == scored and refitted["models"] == plain["models"]
    assert (refitted["scored_model"], refitted["delivered_rows"]) == ("scored-model", 150)
    assert load("run").score(later, later["fault"]) > 0.9 > 0.6 >= refitted["test_accuracy"]
    assert "east" in load("run").schema.categories["site"]

    RESULTS.unlink()
    assert "Rebuilding" in fit("--test test.csv --refit")
    assert results() == refitted and weights() == delivered
    shutil.rmtree("run/scored-model")
    assert "Training a new model" in fit("--trials 2 --test test.csv --refit")
    assert results()["models"] == plain["models"] and weights() == delivered


@pytest.mark.parametrize("change", [("", "--refit"), ("--refit", "")])
def test_at_no_moment_do_the_scores_stand_beside_another_model(change, fit, monkeypatch):
    before, after = change
    fit(f"--trials 2 {before}")
    scored, moments = weights("scored-model" if before else "model"), []

    def then_copy(write):
        def copying(*args):
            write(*args)
            moments.append(shutil.copytree("run", f"moment{len(moments)}"))

        return copying

    with monkeypatch.context() as patch:
        for owner, name in [(folder, "write_json"), (Model, "save"), (Run, "draw")]:
            patch.setattr(owner, name, then_copy(getattr(owner, name)))
        fit(after)
    assert len(moments) >= 5
    for number, moment in enumerate(moments):
        shutil.rmtree("run")
        shutil.copytree(moment, "run")
        for path in filter(Path.exists, (REPORT, RESULTS)):
            assert ("refitted" in path.read_text("utf-8")) == (weights() != scored)
        if number in (1, 3):  # with a new model in place, the earlier command must not trust it
            fit(before)
            assert results()["n_trials"] == 2 and (weights() != scored) == bool(before)
            assert Path("run/scored-model").exists() == bool(before)


def test_a_timeout_keeps_time_for_the_refit(fit, monkeypatch):
    timeouts, search = [], PSOSDAEClassifier.fit

    def record(self, *args, **keywords):
        timeouts.append(self.timeout)
        return search(self, *args, **keywords)

    monkeypatch.setattr(PSOSDAEClassifier, "fit", record)
    fit("--trials 1 --timeout 10000 --refit")
    assert 5000 < timeouts[0] < 7000


def test_a_hurried_refit_says_so_and_gives_way_to_one_with_more_time(fit, monkeypatch):
    fit("--trials 2")
    refit = PSOSDAEClassifier.refit
    with monkeypatch.context() as patch:
        patch.setattr("lit_models.sdae.fitting._BURST_UPDATES", 4)  # leaves some to skip
        patch.setattr(
            PSOSDAEClassifier, "refit", lambda *a, **k: refit(*a, **k | {"timeout": 1e-6})
        )
        assert "too short" in fit("--trials 2 --refit --timeout 1000")
    assert "is finished" in fit("--trials 2 --refit --timeout 1000")
    assert "too short" not in fit("--trials 2 --refit") and not results()["hurried"]


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_an_earlier_run_keeps_its_search_and_its_split_through_a_refit(version, fit):
    shutil.copy(FIXTURES / version / "data.csv", "data.csv")
    shutil.copytree(FIXTURES / version / "sdae", "run")
    earlier = results()
    assert "is finished" in fit() and load("run").known is None
    fit("--refit")
    assert [results()[key] for key in ("n_trials", "test_rows")] == [
        earlier["n_trials"],
        earlier["test_rows"],
    ]
    assert load("run").known is not None and "is finished" in fit("--refit")


@pytest.mark.parametrize("options", [{}, {"time": "day"}, {"group": "rig"}])
@pytest.mark.parametrize("ready", [False, True])
def test_a_refit_has_every_row_and_keeps_groups_and_times(options, ready, table):
    row = np.arange(150)
    table = table.assign(day=row, rig=row // 15, trust=1 + row % 2)
    table[: 100 if ready else 150].to_csv("data.csv", index=False)
    table[100:].drop(columns="trust").to_csv("test.csv", index=False)
    data = Data(files="data.csv", test="test.csv" if ready else None, weight="trust", **options)
    rows, plan = data.part(data.read(), 0).for_refit()
    np.testing.assert_allclose(rows.X["gas"], table["gas"])
    assert rows.y.tolist() == table["fault"].tolist() and (rows.weights >= 1).all()
    for train, held in plan.folds(rows.y, 3):
        assert "time" not in options or train.max() < held.min()
        assert "group" not in options or not set(train // 15) & set(held // 15)


def test_the_summary_names_a_column_that_makes_the_test_rows_unknown(fit, table):
    table[:90].to_csv("data.csv", index=False)
    table[90:].assign(温度=table["温度"] + 273).to_csv("kelvin.csv", index=False)
    printed = fit("--trials 2 --test kelvin.csv")
    assert "calls 100.0% of the test rows unknown" in printed
    assert "The columns that moved in these rows: '温度': usually" in printed
