"""An Optuna RDB, written a generation at a time. The only module that knows Optuna's tables.

Through Optuna's own calls a trial costs 43 statements, which is more than training it. Here a
generation is one transaction, so it is also never half written.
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

from lit_models.tuning.settings import storage_url, without_password

OUTAGE_SECONDS = 300  # how long a database may be away before the search gives up
_TABLES = models.BaseModel.metadata.tables
_TRIALS, _BEATS = _TABLES["trials"], _TABLES["trial_heartbeats"]
T = TypeVar("T")


class Database:
    def __init__(self, storage: str | os.PathLike[str], name: str, direction: Any) -> None:
        url = storage_url(storage)
        self.shown = without_password(url)
        self.sqlite = url.startswith("sqlite")
        try:
            if "@" in (sql.make_url(url).host or ""):
                raise ValueError
        except (sql.exc.ArgumentError, ValueError):
            # The parser's own message could quote the password.
            raise ValueError(
                f"{self.shown} is not a database URL. Write @ in a password as %40."
            ) from None
        options = {"connect_args": {"timeout": 60}} if self.sqlite else {"pool_pre_ping": True}
        # Workers that start together race to create the tables.
        for attempts_left in reversed(range(8)):
            try:
                self.storage = optuna.storages.RDBStorage(url, engine_kwargs=options)
                self.study = optuna.create_study(
                    storage=self.storage, study_name=name, direction=direction, load_if_exists=True
                )
                break
            except (ImportError, sql.exc.NoSuchModuleError) as error:
                raise ValueError(
                    f"No driver for {self.shown}. For PostgreSQL: pip install 'psycopg[binary]'"
                ) from error
            except (sql.exc.DBAPIError, optuna.exceptions.StorageInternalError) as error:
                if not attempts_left:
                    raise self._failure(error) from None
                time.sleep(0.1 + os.getpid() % 16 / 100)
        self.id = self.storage.get_study_id_from_name(name)

    def close(self) -> None:
        self.storage.remove_session()
        self.storage.engine.dispose()

    def transaction(self, action: Callable[[sql.Connection], T], patient: bool = True) -> T:
        """Run `action` while holding the study's lock, again if the server goes away."""
        studies = _TABLES["studies"]
        lock = studies.update().where(studies.c.study_id == self.id)
        give_up = time.monotonic() + OUTAGE_SECONDS * patient
        while True:
            try:
                with self.storage.engine.begin() as connection:
                    connection.execute(lock.values(study_name=studies.c.study_name))
                    return action(connection)
            except (sql.exc.DBAPIError, optuna.exceptions.StorageInternalError) as error:
                # Waiting does not mend a full disk or a damaged file.
                if time.monotonic() >= give_up or (self.sqlite and "locked" not in str(error)):
                    raise self._failure(error) from None
                self.storage.remove_session()
                time.sleep(0.5)

    def _failure(self, error: BaseException) -> OSError:
        while error.__cause__ is not None:
            error = error.__cause__
        return OSError(f"The database {self.shown} failed: {str(error).splitlines()[0]}")

    def attribute(self, connection: sql.Connection, key: str) -> Any:
        table = _TABLES["study_user_attributes"]
        own = (table.c.study_id == self.id) & (table.c.key == key)
        return json.loads(connection.scalar(sql.select(table.c.value_json).where(own)) or "null")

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
        return self.study.get_trials(deepcopy=False)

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
            if rows := [{"trial_id": i, **row} for i, t in open_trials for row in rows_of(t)]:
                connection.execute(table.insert(), rows)

    def _unfinished(self, connection: sql.Connection, numbers: Iterable[int]) -> dict[int, int]:
        query = sql.select(_TRIALS.c.number, _TRIALS.c.trial_id).where(
            _TRIALS.c.study_id == self.id,
            _TRIALS.c.number.in_(numbers),
            _TRIALS.c.state.in_([TrialState.RUNNING, TrialState.WAITING]),
        )
        return {row.number: row.trial_id for row in connection.execute(query)}


def _utc(moment: datetime | None) -> datetime | None:
    return moment and moment.astimezone(UTC).replace(tzinfo=None)


def _attributes(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value_json": json.dumps(value)} for key, value in attributes.items()]


_DETAILS: dict[str, Callable[[FrozenTrial], list[dict[str, Any]]]] = {
    "trial_params": lambda trial: [
        {
            "param_name": name,
            "param_value": distribution.to_internal_repr(trial.params[name]),
            "distribution_json": distribution_to_json(distribution),
        }
        for name, distribution in trial.distributions.items()
    ],
    "trial_values": lambda trial: [
        {"objective": 0, "value": value, "value_type": models.TrialValueModel.TrialValueType.FINITE}
        for value in trial.values or ()
    ],
    "trial_user_attributes": lambda trial: _attributes(trial.user_attrs),
    "trial_system_attributes": lambda trial: _attributes(trial.system_attrs),
    "trial_heartbeats": lambda trial: [{}] * (trial.state == TrialState.RUNNING),
}
