"""A run's folder: its lock, its damage, and odd names for it."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import optuna
import pytest

from lit_models import load, report
from lit_models.cli import main
from lit_models.cli.options import say
from lit_models.run.contents import Budget
from lit_models.run.folder import RunFolder

MODEL = Path(__file__).parents[2] / "fixtures/v3/sdae/model"
SETTINGS = {"data": "digest"}
pytestmark = pytest.mark.usefixtures("short_training")


def finish(folder, summary="", n_trials=4, timeout=None):
    """Bring a run to its end, inside `working`."""
    results = {"n_trials": n_trials, "best_params": {}, "summary": summary}
    with folder.finishing(results, Budget(4, timeout)):
        shutil.copytree(MODEL, folder.path / "model", dirs_exist_ok=True)
        (folder.path / "report.html").write_text(f"<html>{summary}</html>")


def finished(path, **options):
    folder = RunFolder(path, SETTINGS)
    with folder.working():
        finish(folder, **options)
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def fit(messy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    messy[0].assign(fault=messy[1]).to_csv("data.csv", index=False)
    small = ["--trials", "2", "--folds", "1", "--ensemble", "1", "--jobs", "1"]
    return lambda *options, out="run": main(["fit", "data.csv", "--out", out, *small, *options])


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(report, "write_report", lambda *args, **kwargs: None)


@pytest.mark.parametrize(
    "other", [{"study": "b"}, {"storage": "b.db"}, {"settings": {"data": "other"}}, {}]
)
def test_of_two_commands_on_one_new_folder_one_does_the_work(other, tmp_path, capsys):
    first, second = (
        RunFolder(tmp_path, SETTINGS),
        RunFolder(tmp_path, **{"settings": SETTINGS} | other, say=say),
    )
    seen = []

    def second_command():
        try:
            with second.working():
                seen.append(second.is_finished(4, None))
        except ValueError as error:
            seen.append(str(error))

    thread = threading.Thread(target=second_command)
    with first.working():
        thread.start()
        while thread.is_alive() and "Waiting" not in capsys.readouterr().err:
            time.sleep(0.01)
        assert not seen
        finish(first, "first")
    thread.join()
    assert "holds another run" in seen[0] if other else seen == [True]
    assert RunFolder(tmp_path, SETTINGS).results()["summary"] == "first"


def test_a_folder_speaks_only_through_say(tmp_path, capsys):
    finished(tmp_path)
    (tmp_path / "report.html").unlink()
    heard = []
    with pytest.raises(SystemExit), RunFolder(tmp_path, SETTINGS, say=heard.append).working():
        raise KeyboardInterrupt
    assert "report.html is damaged" in heard[0] and "Interrupted" in heard[1]
    assert tuple(capsys.readouterr()) == ("", "")


def test_the_lock_holds_although_its_file_comes_and_goes(tmp_path):
    inside, crowds = [], []

    def command():
        for _ in range(10):
            with RunFolder(tmp_path, SETTINGS).working():
                inside.append(None)
                time.sleep(0.002)
                crowds.append(len(inside))
                inside.pop()

    threads = [threading.Thread(target=command) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert crowds == [1] * 40


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_worker_that_outlives_a_killed_command_does_not_keep_the_lock(tmp_path, capsys):
    code = """if True:
        import os, sys
        from lit_models.run.folder import RunFolder
        with RunFolder(sys.argv[1], {}).working():
            if os.fork() == 0:
                print("the worker runs", flush=True)
            sys.stdin.read()
            os._exit(0)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as command:
        assert command.stdout.readline()
        command.send_signal(signal.SIGKILL)
        command.wait()
        # Should the lock be held, this ends the worker, so that the test fails and does not hang.
        release = threading.Timer(5, command.stdin.close)
        release.start()
        with RunFolder(tmp_path, SETTINGS, say=say).working():
            release.cancel()
    assert "Waiting" not in capsys.readouterr().err


def test_a_finished_run_prints_without_writing(fit, tmp_path, capsys, no_report):
    """As it must in a read-only folder. Permissions would not show it, since root ignores them."""
    assert fit() == 0
    paths = [tmp_path / "run", *(tmp_path / "run").rglob("*")]
    for path in paths:
        os.utime(path, ns=(0, 0))
    first = capsys.readouterr().out
    assert fit() == 0
    assert capsys.readouterr().out == first
    assert {path.stat().st_mtime_ns for path in paths} == {0}


def test_a_run_without_a_whole_trial_goes_on(tmp_path):
    assert finished(tmp_path / "some", n_trials=1, timeout=9).is_finished(4, 9)
    folder = finished(tmp_path / "none", n_trials=0, timeout=9)
    assert folder.results()["n_trials"] == 0
    assert not any(folder.is_finished(*budget) for budget in [(4, 9), (None, 5), (None, None)])


def test_fit_searches_again_after_a_timeout_that_left_no_trial(fit, capsys, no_report):
    for _ in range(2):
        assert fit("--timeout", "0.001") == 0
        assert "is finished" not in capsys.readouterr().err
    assert fit() == 0
    assert json.loads(Path("run/results.json").read_bytes())["n_trials"] == 2


def test_fit_rebuilds_what_is_damaged_as_it_was(fit, tmp_path, capsys):
    assert fit() == 0
    run = tmp_path / "run"
    (weights,) = run.glob("model/weights-*")
    before, accuracy = contents(run), json.loads(Path("run/results.json").read_bytes())["models"]
    weights.unlink()
    (run / "results.json").write_text("[]")
    (run / "figures/confusion.png").write_bytes(b"")
    (run / "figures/mine.png").write_bytes(b"mine")
    assert fit() == 0
    assert f"{weights.name} is damaged" in capsys.readouterr().err
    assert json.loads((run / "results.json").read_bytes())["models"] == accuracy
    for path in (weights, run / "model/model.json", run / "figures/confusion.png"):
        assert path.read_bytes() == before[path]
    assert (run / "figures/mine.png").read_bytes() == b"mine"

    # Every file is watched, except the user's own and the study, which printing does not need.
    record = json.loads((run / "run.json").read_bytes())
    for path, content in contents(run).items():
        if path.name == "run.json":
            continue
        for harm in (path.unlink, lambda p=path, c=content: p.write_bytes(c[: len(c) // 2])):
            harm()
            folder = RunFolder(run, record["settings"])
            if path.name != "key.txt":  # plain text has no ending to tell a cut by
                assert folder.is_finished(2, None) == (path.name in ("mine.png", "study.db")), path
            path.write_bytes(content)


def test_the_users_own_edits_are_no_damage(tmp_path):
    finished(tmp_path)
    (tmp_path / "report.html").write_text("<html>With my remarks</html>\n")
    load(MODEL.parents[2] / "v1/elm").save(tmp_path / "model")
    assert RunFolder(tmp_path, SETTINGS).is_finished(4, None)


@pytest.mark.parametrize("name", ["run.json", "results.json", "model/model.json"])
def test_a_later_releases_file_is_never_rebuilt(name, tmp_path):
    finished(tmp_path)
    (tmp_path / name).write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match="Upgrade"):
        RunFolder(tmp_path, SETTINGS)


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{}", '{"format_version": 1}', '{"format_version": 2, "settings": {}, "budget": 3}'],
)
def test_a_folder_whose_record_is_damaged_is_left_alone(text, fit, tmp_path, capsys):
    finished(tmp_path / "run")
    (tmp_path / "run/run.json").write_text(text)
    before = contents(tmp_path)
    assert fit() == 1
    assert "run.json is damaged" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_folder_may_have_an_odd_name(fit, capsys, no_report):
    name = "run{2} {} 50%25 #a&pwd=b;'温'" if os.name == "nt" else "run{2} {}%25?#a&pwd=b;'温':x@y"
    assert fit(out=name) == 0
    _, url = shlex.split(capsys.readouterr().out.rpartition("Trials:")[2])
    assert len(optuna.load_study(study_name="psotune", storage=url).trials) == 2
    assert {path.name for path in Path().iterdir()} == {"data.csv", name}


def test_a_connection_string_is_refused_before_anything_is_written(fit, capsys):
    assert fit("--storage", "host=x password=s3cret") == 1
    assert "s3cret" not in "".join(capsys.readouterr())
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_the_password_reaches_neither_the_folder_nor_the_dashboard_command(tmp_path):
    folder = RunFolder(tmp_path, SETTINGS, "postgres://me:s3cret{&@db/x?sslpassword=s3cret")
    with folder.working():
        finish(folder)
    assert folder.dashboard_command() == "optuna-dashboard 'postgresql+psycopg://me:***@db/x?***'"
    assert not any(b"s3cret" in content for content in contents(tmp_path).values())
