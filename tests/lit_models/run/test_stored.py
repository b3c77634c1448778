"""When a run's stored model is kept, and when it is replaced."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from lit_models.cli import main
from lit_models.run.run import Run
from lit_models.tuning.search import Search
from lit_models.tuning.workers import Workers

pytestmark = pytest.mark.usefixtures("short_training")
FIXTURES = Path(__file__).parents[2] / "fixtures"
REPORT, RESULTS = Path("run/report.html"), Path("run/results.json")


@pytest.fixture
def fit(messy, tmp_path, monkeypatch, capsys):
    """Runs the command, with a report that is quick to draw, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    messy[0].assign(fault=messy[1]).to_csv("data.csv", index=False)

    def draw(self, estimator, scores, notes):
        shown = estimator.history(), estimator.best_params_, scores[0].to_dict(), notes
        REPORT.write_text(f"<html>{json.dumps(shown, sort_keys=True)}</html>")

    def fit(options, status=0):
        command = f"fit data.csv --out run --folds 1 --ensemble 1 --jobs 1 {options}"
        assert main(command.split()) == status
        return "".join(capsys.readouterr())

    monkeypatch.setattr(Run, "draw", draw)
    monkeypatch.setattr(Run, "_rivals", property(lambda run: ([run.untuned()], [])))
    monkeypatch.setattr("lit_models.run.rivals._MOST_CELLS_BESIDE", 0)
    return fit


@pytest.fixture
def hurried(monkeypatch):
    """Inside, the final training has no time. Nor has the search, unless it is `searching`."""
    train, search = Workers.run, Search.run
    monkeypatch.setattr("lit_models.sdae.fitting._BURST_UPDATES", 4)  # leaves some to skip

    def no_time_to_finish(self, fits, *, seconds, **options):
        is_final = all(fit.fold is None for fit in fits)
        return train(self, fits, seconds=0 if is_final else seconds, **options)

    @contextmanager
    def hurried(searching):
        with monkeypatch.context() as patch:
            patch.setattr(Workers, "run", no_time_to_finish)
            if not searching:
                patch.setattr(Search, "run", lambda s, n, left, show: search(s, n, float, show))
            yield

    return hurried


def outputs(pattern="**/*"):
    paths = [path for path in Path("run").glob(pattern) if path.is_file()]
    return {path: path.read_bytes() for path in paths if path.name != "study.db"}


def results():
    return json.loads(RESULTS.read_bytes())


def test_a_command_that_adds_no_trial_keeps_the_model_and_its_report(fit, hurried):
    fit("--trials 2")
    before = outputs()
    with hurried(searching=False):
        assert "No trial was added" in fit("--trials 4 --timeout 1000")
    assert outputs() == before
    assert "is finished" in fit("--trials 2")


def test_a_hurried_model_says_so_and_gives_way_to_one_with_more_time(fit, hurried):
    fit("--trials 2")
    whole = outputs("model/*")
    shutil.rmtree("run")
    with hurried(searching=True):
        assert "too short to train the final model" in fit("--trials 2 --timeout 1000")
    assert results()["hurried"] and outputs("model/*") != whole
    assert "is finished" in fit("--trials 2 --timeout 500")
    printed = fit("--trials 2")
    assert "is finished" not in printed and "too short" not in printed
    assert not results()["hurried"] and outputs("model/*") == whole


def test_a_report_is_rebuilt_from_the_stored_model_without_searching(fit, hurried, monkeypatch):
    with hurried(searching=True):  # so that training again would give another model
        fit("--trials 2 --timeout 1000")
    assert results()["hurried"]
    before = outputs()
    monkeypatch.delattr(Search, "run")
    for path in (REPORT, RESULTS):
        path.unlink()
        assert f"{path.name} is damaged" in fit("--timeout 1000")
        assert outputs() == before


def test_a_command_that_is_stopped_while_it_draws_leaves_the_model_safe(fit, hurried, monkeypatch):
    fit("--trials 2")
    before = outputs()
    REPORT.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(Run, "draw", lambda *args: Path("no/such/file").read_bytes())
        fit("--trials 2", status=1)
    with hurried(searching=False):
        fit("--trials 4 --timeout 1000")
    assert outputs() == before


@pytest.mark.parametrize("whole_study", [True, False])
def test_a_study_that_has_lost_trials_never_replaces_the_model(whole_study, fit):
    fit("--trials 3")
    if whole_study:
        Path("run/study.db").unlink()
    else:
        with closing(sqlite3.connect("run/study.db")) as database:
            database.executescript("delete from trials where number = 2")
    assert "is finished" in fit("--trials 2")
    model = outputs("model/*")
    assert "has lost trials" in fit("--trials 5", status=1)
    for path in (REPORT, RESULTS):
        path.unlink()
        assert "Restore the study" in fit("--trials 2", status=1)
    assert outputs("model/*") == model
    if whole_study:
        shutil.move("run/model", "aside")
        assert "Training a new model" in fit("--trials 2")
        assert results()["n_trials"] == 2


def test_an_earlier_releases_model_outlives_its_results(fit):
    shutil.copy(FIXTURES / "v2/data.csv", "data.csv")
    shutil.copytree(FIXTURES / "v2/sdae", "run")
    RESULTS.unlink()
    before = outputs()
    assert "results.json is damaged" in fit("", status=1)
    assert outputs() == before
