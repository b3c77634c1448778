"""An Optuna RDB, written a generation at a time. The only module that knows Optuna's tables.

Optuna's public calls cost too much beside a small network's training, as
scripts/benchmarks/storage.py measures, and cannot make a generation one transaction. The tables are
private, so pyproject.toml allows only the releases of Optuna that have been tested.
"""

import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import optuna
import sqlalchemy as sql
from optuna.distributions import distribution_to_json
from optuna.storages._rdb import models
from optuna.trial import FrozenTrial, TrialState

from lit_models.tuning.settings import shown, storage_url, without_secrets
from lit_models.utils.files import Damaged

OUTAGE_SECONDS = 300  # how long a database may be away before the search gives up
_OPENING_ATTEMPTS = 8  # workers that start together race to create the tables
_DATABASE_ERRORS = (sql.exc.DBAPIError, optuna.exceptions.StorageInternalError)
_TABLES = models.BaseModel.metadata.tables
_TRIALS, _BEATS = _TABLES["trials"], _TABLES["trial_heartbeats"]
T = TypeVar("T")
Row = dict[str, Any]


class NoStudy(LookupError):
    """The database holds no study of that name."""


class Database:
    def __init__(self, storage: str | os.PathLike[str], name: str, direction: Any) -> None:
        """A study that is missing is begun. Without a `direction`, it raises `NoStudy`."""
        self._url = storage_url(storage)
        self.shown = shown(self._url)
        self.sqlite = self._url.startswith("sqlite")
        for _ in range(_OPENING_ATTEMPTS):
            try:
                self._open(name, direction)
                return
            except NoStudy:
                self.close()
                raise
            except (ImportError, sql.exc.NoSuchModuleError):
                failure: Exception = ValueError(
                    f"No driver for {self.shown}. For PostgreSQL: pip install 'psycopg[binary]'"
                )
                break
            except Exception as error:  # drivers raise all kinds, and may quote the URL in any
                failure = self._failure(error)
                if not isinstance(error, _DATABASE_ERRORS) or isinstance(failure, Damaged):
                    break
            time.sleep(0.1 + os.getpid() % 16 / 100)  # each worker waits for a different time
        raise failure  # out here, no error that holds the password is chained to it

    def _open(self, name: str, direction: Any) -> None:
        options = {"connect_args": {"timeout": 60}} if self.sqlite else {"pool_pre_ping": True}
        self.storage = optuna.storages.RDBStorage(self._url, engine_kwargs=options)
        if direction is None and name not in optuna.get_all_study_names(self.storage):
            raise NoStudy(name)
        self.study = optuna.create_study(
            storage=self.storage, study_name=name, direction=direction, load_if_exists=True
        )
        self.id = self.storage.get_study_id_from_name(name)

    def close(self) -> None:
        self.storage.remove_session()
        self.storage.engine.dispose()

    def transaction(self, action: Callable[[sql.Connection], T], patient: bool = True) -> T:
        """Run `action` while holding the study's lock, again if the server goes away."""
        studies = _TABLES["studies"]
        lock = studies.update().where(studies.c.study_id == self.id)
        give_up = time.monotonic() + (OUTAGE_SECONDS if patient else 0)
        while True:
            try:
                with self.storage.engine.begin() as connection:
                    connection.execute(lock.values(study_name=studies.c.study_name))
                    return action(connection)
            except _DATABASE_ERRORS as error:
                failure = self._failure(error)
            # Waiting does not mend a full disk or a damaged file.
            hopeless = self.sqlite and "database is locked" not in str(failure)
            if hopeless or time.monotonic() >= give_up:
                raise failure
            self.storage.remove_session()
            time.sleep(0.5)

    def _failure(self, error: BaseException) -> Exception:
        while error.__cause__ is not None:
            error = error.__cause__
        reason = without_secrets(str(error), self._url).partition("\n")[0]
        if getattr(error, "sqlite_errorname", None) in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            return self.damaged(reason)
        return OSError(f"The database {self.shown} failed: {reason}")

    def damaged(self, reason: object) -> Damaged:
        # No other file holds the trials, and this one may hold other studies: it is left alone.
        advice = "Restore it, or search afresh in another folder or database"
        return Damaged(f"The database {self.shown}", f"{reason}. {advice}")

    def attribute(self, connection: sql.Connection, key: str) -> Any:
        """One of the study's user attributes; None if it is not set."""
        table = _TABLES["study_user_attributes"]
        own = (table.c.study_id == self.id) & (table.c.key == key)
        text = connection.scalar(sql.select(table.c.value_json).where(own))
        try:
            return None if text is None else json.loads(text)
        except ValueError as error:
            raise self.damaged(f"{key} is not JSON ({error})") from None

    def set_attribute(self, connection: sql.Connection, key: str, value: Any) -> None:
        table = _TABLES["study_user_attributes"]
        connection.execute(table.delete().where(table.c.study_id == self.id, table.c.key == key))
        row = {"study_id": self.id, "key": key, "value_json": json.dumps(value)}
        connection.execute(table.insert(), row)

    def states(self, connection: sql.Connection, first: int) -> dict[int, TrialState]:
        """The state of each trial from number `first` on."""
        query = sql.select(_TRIALS.c.number, _TRIALS.c.state)
        rows = connection.execute(
            query.where(_TRIALS.c.study_id == self.id, _TRIALS.c.number >= first)
        )
        return {row.number: row.state for row in rows}

    def trials(self) -> list[FrozenTrial]:
        try:
            return self.study.get_trials(deepcopy=False)
        except (ValueError, LookupError, TypeError) as error:
            raise self.damaged(f"a trial cannot be read ({error})") from None

    def silences(self, connection: sql.Connection) -> dict[int, float]:
        """Seconds since the last heartbeat of each running trial, by the server's clock."""
        query = sql.select(_TRIALS.c.number, _BEATS.c.heartbeat, sql.func.now()).join(_BEATS)
        rows = connection.execute(query.where(_TRIALS.c.study_id == self.id))
        return {n: (now.replace(tzinfo=None) - beat).total_seconds() for n, beat, now in rows}

    def beat(self, connection: sql.Connection, numbers: Iterable[int]) -> None:
        own = _BEATS.c.trial_id.in_(self._unfinished(connection, numbers).values())
        connection.execute(_BEATS.update().where(own).values(heartbeat=sql.func.now()))

    def write(self, connection: sql.Connection, trials: Sequence[FrozenTrial]) -> None:
        """Store `trials` under their own numbers. One that is finished already stays as it is."""
        if not trials:
            return
        known = self.states(connection, min(trial.number for trial in trials))
        if new := [trial.number for trial in trials if trial.number not in known]:
            rows = [{"study_id": self.id, "number": n, "state": TrialState.RUNNING} for n in new]
            connection.execute(_TRIALS.insert(), rows)
        ids = self._unfinished(connection, [trial.number for trial in trials])
        if not ids:
            return
        open_trials = [(ids[trial.number], trial) for trial in trials if trial.number in ids]
        connection.execute(
            _TRIALS.update().where(_TRIALS.c.trial_id == sql.bindparam("id")),
            [
                {
                    "id": trial_id,
                    "state": trial.state,
                    "datetime_start": _utc(trial.datetime_start),
                    "datetime_complete": _utc(trial.datetime_complete),
                }
                for trial_id, trial in open_trials
            ],
        )
        for name, rows_of in _DETAILS.items():
            table = _TABLES[name]
            connection.execute(table.delete().where(table.c.trial_id.in_(ids.values())))
            rows = [
                {"trial_id": trial_id, **row}
                for trial_id, trial in open_trials
                for row in rows_of(trial)
            ]
            if rows:
                connection.execute(table.insert(), rows)

    def _unfinished(self, connection: sql.Connection, numbers: Iterable[int]) -> dict[int, int]:
        query = sql.select(_TRIALS.c.number, _TRIALS.c.trial_id).where(
            _TRIALS.c.study_id == self.id,
            _TRIALS.c.number.in_(numbers),
            _TRIALS.c.state.in_([TrialState.RUNNING, TrialState.WAITING]),
        )
        return {row.number: row.trial_id for row in connection.execute(query)}


def _utc(moment: datetime | None) -> datetime | None:
    if moment is None:
        return None
    return moment.astimezone(UTC).replace(tzinfo=None)


def _params(trial: FrozenTrial) -> list[Row]:
    return [
        {
            "param_name": name,
            "param_value": distribution.to_internal_repr(trial.params[name]),
            "distribution_json": distribution_to_json(distribution),
        }
        for name, distribution in trial.distributions.items()
    ]


def _values(trial: FrozenTrial) -> list[Row]:
    finite = models.TrialValueModel.TrialValueType.FINITE
    return [{"objective": 0, "value": value, "value_type": finite} for value in trial.values or ()]


def _attributes(attributes: dict[str, Any]) -> list[Row]:
    return [{"key": key, "value_json": json.dumps(value)} for key, value in attributes.items()]


def _heartbeats(trial: FrozenTrial) -> list[Row]:
    if trial.state != TrialState.RUNNING:
        return []
    return [{}]  # the server fills in the time


# The tables that hold a trial's details, and its rows in each.
_DETAILS: dict[str, Callable[[FrozenTrial], list[Row]]] = {
    "trial_params": _params,
    "trial_values": _values,
    "trial_user_attributes": lambda trial: _attributes(trial.user_attrs),
    "trial_system_attributes": lambda trial: _attributes(trial.system_attrs),
    "trial_heartbeats": _heartbeats,
}
