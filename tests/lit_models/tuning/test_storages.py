"""Naming a database: odd paths work, and passwords are never shown."""

import json
import sqlite3
import traceback
from contextlib import closing
from pathlib import Path

import optuna
import pytest
import sqlalchemy
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from lit_models import TunedMLELMClassifier
from lit_models.cli import main
from lit_models.tuning.database import Database
from lit_models.tuning.settings import shown, sqlite_url, storage_url
from lit_models.tuning.study import SharedStudy

# With the password "s3cret", or one that ends in "t4il". None of these is ever connected to.
REFUSED = [
    "host=db password=s3cret",
    "user=me pass=s3cret",
    "host=db user=me password = s3cret",
    "Driver={ODBC};Server=db;Pwd=s3cret",
    "postgresql:/me:s3cret@db/x",
    "postgresql//me:s3cret/t4il@db/x",
    "me:s3cret@db/x",
    "//me:s3cret@db/x",
    "postgresql:///me:s3cret@db/x",
    "postgresql://me:s3cret/x",
    "postgresql://me:s3cret@t4il@db/x",
    "postgresql://me:s3cret@t4il/t4il@db/x",
    "postgresql://me:s3cret@t4il?t4il@db/x",
    "postgresql://db:5432/x?password=s3cret@t4il",
    "postgresql://db/x&password=s3cret",
    "postgresql://db/x?sslmode=require;password=s3cret",
    "postgresql://db/x?sslmode=require?password=s3cret",
    "postgresql://host=db password=s3cret",
    "jdbc:postgresql://db/x?password=s3cret",
    "mssql://db;password=s3cret",
    "postgresql://me%3As3cret@db/x",
    "postgresql://me\N{FULLWIDTH COLON}s3cret@db/x",
    "postgresql://me\N{FULLWIDTH COLON}s3cret\N{FULLWIDTH COMMERCIAL AT}db/x",
    "postgresql://db/x:s3cret",
    "postgresql//me:s3cret%40db/x",
    "postgresql:me:s3cret.db/x",
    "me%3As3cret@db/x",
    "sqlite:///postgresql://me:s3cret@db/x",
]
HIDDEN_IN = {
    "postgresql://me s3cret@db/x": "postgresql://***",
    "postgresql://me.too:s3cret@[::1]/x": "postgresql://me.too:***@[::1]/x",
    "postgresql://me:s3cret@db/x": "postgresql://me:***@db/x",
    "postgresql://me:s3cret{t4il}&t4il@db:6/x": "postgresql://me:***@db:6/x",
    "postgresql://db/x?password=s3cret&t4il=t4il": "postgresql://db/x?***",
    "postgresql://db/x?sslmode=require&sslpassword=s3cret": "postgresql://db/x?sslmode=require&***",
    "mssql+pyodbc:///?odbc_connect=Server%3Ddb%3BPWD%3Ds3cret": "mssql+pyodbc:///?***",
}


def whole_story(error):
    """All that a traceback or an error tracker could show, suppressed contexts included."""
    story = ""
    while error is not None:
        story += "".join(traceback.format_exception_only(error))
        error = error.__cause__ or error.__context__
    return story


def tells_nothing(text):
    return "s3cret" not in text and "t4il" not in text


@pytest.mark.parametrize("storage", REFUSED)
def test_a_mistyped_storage_is_refused_without_being_quoted(storage):
    with pytest.raises(ValueError, match="postgresql://user") as failure:
        storage_url(storage)
    assert tells_nothing(whole_story(failure.value))
    assert shown(storage) == "***"


@pytest.mark.parametrize("kind", [str, Path])
def test_an_estimator_prints_no_password(kind):
    estimator = TunedMLELMClassifier(storage=kind("postgresql://me:s3cret@db/x"))
    assert tells_nothing(repr(estimator) + repr(clone(estimator)))
    assert TunedMLELMClassifier(storage=kind("a.db")).storage == kind("a.db")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit a.csv --storage host=db password=s3cret t4il", "arguments: VALUE VALUE"),
        ("fit a.csv --storgae postgresql://me:s3cret@db/x", "arguments: --storgae VALUE"),
        ("fit a.csv --storgae=s3cret -ps3cret", "arguments: --storgae -p"),
        ("fit a.csv --st=postgresql://me:s3cret@db/x", "ambiguous option"),
        ("--storage postgresql://me:s3cret@db/x fit a.csv", "invalid choice"),
        ("fit --storage host=db password=s3cret a.csv", "connection string"),
    ],
)
def test_a_mistyped_command_prints_no_password(command, message, capsys):
    assert main(command.split()) != 0
    printed = "".join(capsys.readouterr())
    assert message in printed and tells_nothing(printed)


def test_a_connection_string_creates_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="connection string"):
        Database("host=db password=s3cret", "psotune", "minimize")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("storage", "expected"), HIDDEN_IN.items())
def test_only_the_safe_parts_of_a_url_are_shown(storage, expected):
    assert shown(storage) == expected
    assert tells_nothing(shown(storage_url(storage)))


@given(
    st.text("@:/?&=#{}%; ab", max_size=5),
    st.sampled_from(["postgresql://me:{}@db/x", "postgresql://me@db:5432/x?password={}"]),
)
def test_no_character_in_a_password_brings_it_out(middle, template):
    assert tells_nothing(shown(template.format(f"s3cret{middle}t4il")))


@given(st.text() | st.text().map("a://{}".format) | st.binary() | st.none() | st.integers())
def test_anything_can_be_shown(storage):
    assert isinstance(shown(storage), str)


@pytest.mark.parametrize("path", ["a.db", "lr=0.1/a.db", "/12:30/me@home/a.db", r"C:\me@x\a.db"])
def test_a_path_is_shown_as_it_is(path):
    assert shown(path) == path
    assert sqlalchemy.make_url(storage_url(path)).database == Path(path).as_posix()


@given(st.text("{}%?#@:&=;' 2F温/", min_size=1))
def test_any_path_survives_optunas_template_and_sqlalchemys_parser(name):
    path = Path("runs", name, "study.db")
    assert sqlalchemy.make_url(sqlite_url(path).format()).database == path.as_posix()
    assert shown(sqlite_url(path)) == sqlite_url(path)


@pytest.mark.parametrize(
    "storage", ["nosuch://me:s3cret@/x", "sqlite:///{folder}/missing/a.db?key=s3cret"]
)
@pytest.mark.filterwarnings("ignore:Query string argument")
def test_a_database_that_does_not_open_keeps_its_password(storage, tmp_path):
    with pytest.raises((ValueError, OSError), match=r"\*\*\*") as failure:
        Database(storage.format(folder=tmp_path), "psotune", "minimize")
    assert tells_nothing(whole_story(failure.value))


def test_a_servers_complaints_keep_the_password(postgres, postgres_url):
    wrong = postgres_url.replace(postgres.password, "s3cret{t4il}")
    with_ampersand = postgres_url.replace(f":{postgres.password}", "") + "?password=s3cret&t4il=1"
    for storage, reason in ((wrong, "authentication failed"), (with_ampersand, "invalid")):
        with pytest.raises(OSError, match=reason) as failure:
            Database(storage, "psotune", "minimize")
        assert tells_nothing(whole_story(failure.value))


def join(path):
    settings = {"space": {}, "folds": "digest"}
    return SharedStudy(path, "psotune", "minimize", optuna.samplers.RandomSampler(), settings, 0)


@pytest.mark.parametrize("kept", [0, 5000])
def test_a_damaged_database_is_named_and_left_alone(kept, tmp_path):
    path = tmp_path / "study.db"
    join(path).close()
    damaged = path.read_bytes()[:kept] + b"garbage!" * 500
    path.write_bytes(damaged)
    with pytest.raises(ValueError, match=r"study\.db is damaged"):
        join(path)
    assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ("{", "is damaged"),
        ("[]", "is damaged"),
        (json.dumps({"format_version": "2"}), "is damaged"),
        (json.dumps({"format_version": 1, "folds": "digest", "space": []}), "is damaged"),
        (json.dumps({"format_version": 1, "folds": "digest", "space": {"lr": "{}"}}), "is damaged"),
        (json.dumps({"format_version": 99}), "was made by a later release"),
    ],
)
def test_a_studys_settings_are_validated(stored, message, tmp_path):
    path = tmp_path / "study.db"
    join(path).close()
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("update study_user_attributes set value_json = ?", [stored])
    with pytest.raises(ValueError, match=rf"study\.db {message}"):
        join(path)


@pytest.mark.parametrize(
    "harm",
    [
        "delete from trial_values where trial_id = 2",
        "update trial_values set value = 'x' where trial_id = 2",
        "delete from trial_params where trial_id = 2",
        "delete from trials where trial_id = 2",
        "update trial_user_attributes set value_json = '\"x\"' where key = 'n_fits'",
        "update trial_user_attributes set value_json = 'null' where key = 'generation'",
        "update trials set state = 'RUNNING' where trial_id = 2; insert into "
        "trial_system_attributes (trial_id, key, value_json) values (2, 'psotune:worker', '5')",
    ],
)
def test_a_damaged_trial_is_named_with_its_database(harm, messy, tmp_path):
    path = tmp_path / "study.db"
    search = TunedMLELMClassifier(n_trials=3, cv=1, ensemble=1, n_jobs=1, storage=path).fit(*messy)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(harm)
    with pytest.raises(ValueError, match=r"study\.db is damaged: (a )?trial"):
        search.set_params(n_trials=4).fit(*messy)
