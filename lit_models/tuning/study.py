"""The study as one worker sees it: which trials are its to run, and what became of them.

The sampler works on a copy in memory. Asking holds the database's lock, so workers that share a
study form one swarm and never propose the same point.
"""

import copy
import hashlib
import logging
import os
import socket
import time
import uuid
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, closing, suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
import optuna
import psutil
from optuna.distributions import json_to_distribution
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import Connection

from lit_models.training.quiet import ignore_logs
from lit_models.tuning.database import Database, NoStudy
from lit_models.tuning.grids import has_run_out, space_for
from lit_models.tuning.problem import Params, Space
from lit_models.tuning.samplers import Reseeder, StoppableStudy
from lit_models.tuning.settings import differences
from lit_models.tuning.trials import OWNER, read_trials
from lit_models.utils.files import Damaged, checked, format_version

FORMAT_VERSION = 2
HEARTBEAT_SECONDS = 5.0
GRACE_SECONDS = 30.0  # without a heartbeat, before a worker on another machine counts as dead
_START_TOLERANCE = 2.0  # seconds by which two readings of one process's start may differ
_SETTINGS, _SECONDS = "psotune:settings", "psotune:seconds"
_SAMPLER_STATE = "psotune:sampler"  # what a sampler keeps with the study, such as QMC's count
_EDITION = "format_version", "ranges"  # the settings that tell which default ranges a study has


class Result(NamedTuple):
    state: TrialState
    value: float | None
    notes: dict[str, Any]


class _StoredSettings(msgspec.Struct):
    """Those that are read back. The others are only compared."""

    space: dict[str, str]
    folds: str


class SharedStudy:
    def __init__(
        self,
        storage: str | os.PathLike[str] | None,
        name: str,
        direction: Any,
        sampler: optuna.samplers.BaseSampler,
        settings: dict[str, Any],
        began: float,
        chosen: Collection[str] = (),
    ) -> None:
        """`chosen` names the ranges that the user gave. `settings` ends up as the study's own."""
        self.chosen = chosen
        self.name, self.direction, self.sampler = name, direction, sampler
        self.reseeder = Reseeder(sampler)
        self.settings = {"format_version": FORMAT_VERSION, **settings}
        self.claimed: list[FrozenTrial] = []
        self.stopped = False  # by the sampler
        self.began = self.last_heartbeat = began
        self.owner = [_host(), os.getpid(), psutil.Process().create_time(), uuid.uuid4().hex[:8]]
        self._copy_to_memory([], {})
        with _silent():
            self.database = None if storage is None else Database(storage, name, direction)
        if self.database:
            try:
                self.database.transaction(self._join)
            except BaseException:
                self.database.close()
                raise

    @property
    def seconds(self) -> float:
        """The time spent searching, earlier runs included."""
        return time.monotonic() - self.began

    @property
    def trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False)

    def for_user(self) -> optuna.Study:
        """The copy in memory, as an ordinary study."""
        return optuna.load_study(study_name=self.name, storage=self.memory, sampler=self.sampler)

    def ask(
        self, space: Space, size: int, total: float, starts: Sequence[Params]
    ) -> list[FrozenTrial] | None:
        """Up to `size` trials: unfinished ones if there are any, else new ones, `starts` first.

        Empty while other workers finish the last of `total` trials. None once they have, or once
        the sampler has nothing left to propose.
        """

        def claim(connection: Connection | None) -> list[FrozenTrial] | None:
            unclaimed, others_busy = self._unclaimed(connection)
            self.synchronised = False  # until the transaction is through
            self.claimed = unclaimed[:size] or self._propose(space, size, total, starts)
            if self.database and connection and self.claimed:
                self._write(connection, TrialState.RUNNING)
                if state := self._sampler_state():
                    self.database.set_attribute(connection, _SAMPLER_STATE, state)
            return self.claimed if self.claimed or others_busy else None

        trials = self.database.transaction(claim) if self.database else claim(None)
        self.synchronised, self.last_heartbeat = True, time.monotonic()
        return trials

    def tell(self, results: Sequence[Result | None]) -> None:
        """Finish the trials of the last `ask`. One without a result goes back in the queue."""
        for trial, result in zip(self.claimed, results, strict=True):
            if result is not None:
                for key, value in result.notes.items():
                    self.memory.set_trial_user_attr(trial._trial_id, key, value)
                self.study.tell(trial.number, result.value, result.state)
        self.stopped |= self.study.stopped
        trials = self.trials
        self.claimed = [trials[trial.number] for trial in self.claimed]
        if self.database:
            self.database.transaction(self._release)
        self.claimed = []

    def heartbeat(self) -> None:
        """Show other workers that this one lives. Call it often."""
        database = self.database
        if database and time.monotonic() - self.last_heartbeat > HEARTBEAT_SECONDS:
            self.last_heartbeat = time.monotonic()
            numbers = [trial.number for trial in self.claimed]
            with suppress(OSError):  # training goes on while a server restarts
                database.transaction(lambda c: database.beat(c, numbers), patient=False)

    def close(self) -> None:
        """Put unfinished trials back in the queue: an interrupted trial is not a failed one."""
        for trial in self.trials:
            if trial.state == TrialState.RUNNING:
                self.memory.set_trial_state_values(trial._trial_id, TrialState.WAITING)
        if self.database:
            with closing(self.database), suppress(OSError):  # then the next run takes them over
                if self.claimed and self.synchronised:
                    self.database.transaction(self._release, patient=False)

    def _propose(
        self, space: Space, size: int, total: float, starts: Sequence[Params]
    ) -> list[FrozenTrial]:
        if self.stopped:
            return []
        for params in starts[len(self.trials) : int(min(len(self.trials) + size, total))]:
            self.study.enqueue_trial(params)
        queued = sum(trial.state == TrialState.WAITING for trial in self.trials)
        started = len(self.trials) - queued
        count = int(min(size, max(total - started, queued)))
        numbers = []
        with _silent():  # a grid that has run out warns of the repeat, which is dropped here
            for place in range(started, started + count):
                self.reseeder.reseed(place)
                number = self.study.ask(space_for(self.sampler, space)).number
                if has_run_out(self.sampler, self.trials):
                    self._copy_to_memory(self.trials[:-1], self._sampler_state())
                    break
                numbers.append(number)
        trials = self.trials
        return [trials[number] for number in numbers]

    def _release(self, connection: Connection) -> None:
        self._write(connection, TrialState.WAITING)

    def _write(self, connection: Connection, unfinished: TrialState) -> None:
        """Store the claimed trials, those that are not finished in the state `unfinished`."""
        assert self.database
        stored = [copy.copy(trial) for trial in self.claimed]
        for trial in stored:
            if not trial.state.is_finished():
                trial.state = unfinished
            trial.system_attrs = {k: v for k, v in trial.system_attrs.items() if k != OWNER}
            if trial.state == TrialState.RUNNING:
                trial.system_attrs[OWNER] = self.owner
        self.database.write(connection, stored)
        self.database.set_attribute(connection, _SECONDS, round(self.seconds, 3))

    def _join(self, connection: Connection) -> None:
        """Begin the stored study, or continue it if it has the same settings."""
        assert self.database
        stored = _read_settings(self.database, connection, self.name)
        where = _where(self.database, self.name)
        if stored is None and self.database.states(connection, 0):
            raise ValueError(f"{where} was made by another program. Choose another study name.")
        if stored is None:
            self.database.set_attribute(connection, _SETTINGS, self.settings)
        elif changes := differences(stored, self._as_of(stored)):
            raise ValueError(
                f"{where} cannot be continued, because these differ: {changes}. "
                "Use another folder, database or study name."
            )
        else:
            self.settings = stored
        self._catch_up(connection, read_trials(self.database, self.settings["space"]))
        self.began -= checked(self.database.attribute(connection, _SECONDS) or 0.0, float, where)

    def _as_of(self, stored: dict[str, Any]) -> dict[str, Any]:
        """An earlier edition had other default ranges, and its studies keep them."""
        edition = {key: stored.get(key) for key in _EDITION if key in self.settings}
        if all(self.settings[key] == value for key, value in edition.items()):
            return self.settings
        space = {name: d for name, d in stored["space"].items() if name not in self.chosen}
        space |= {name: d for name, d in self.settings["space"].items() if name in self.chosen}
        return self.settings | edition | {"space": space}

    def _unclaimed(self, connection: Connection | None) -> tuple[list[FrozenTrial], bool]:
        """Catch up with the database. Returns the unfinished trials that nobody is running, and
        whether other workers are running any."""
        trials = self.trials
        if self.database is None or connection is None:
            return [trial for trial in trials if trial.state == TrialState.RUNNING], False
        all_finished = all(trial.state.is_finished() for trial in trials)
        if self.synchronised and all_finished and not self.database.states(connection, len(trials)):
            return [], False
        stored = read_trials(self.database, self.settings["space"])
        if not self.synchronised or [t.state for t in stored] != [t.state for t in trials]:
            self._catch_up(connection, stored)
        silences, trials = self.database.silences(connection), self.trials
        unclaimed, others_busy = [], False
        for trial in stored:
            owner = trial.system_attrs.get(OWNER)
            if trial.state == TrialState.RUNNING and owner:
                silent = silences.get(trial.number, 0) > GRACE_SECONDS
                if silent or owner == self.owner or _is_dead(*owner[:3]):
                    unclaimed.append(trials[trial.number])
                else:
                    others_busy = True
            elif trial.state == TrialState.WAITING and trial.params:
                unclaimed.append(trials[trial.number])
        return unclaimed, others_busy

    def _catch_up(self, connection: Connection, stored: Sequence[FrozenTrial]) -> None:
        assert self.database
        state = self.database.attribute(connection, _SAMPLER_STATE) or {}
        where = _where(self.database, self.name)
        self._copy_to_memory(stored, checked(state, dict[str, Any], where))

    def _sampler_state(self) -> dict[str, Any]:
        return self.memory.get_study_system_attrs(self.memory.get_study_id_from_name(self.name))

    def _copy_to_memory(self, trials: Sequence[FrozenTrial], sampler_state: dict[str, Any]) -> None:
        memory = optuna.storages.InMemoryStorage()
        with _silent():
            optuna.create_study(storage=memory, study_name=self.name, direction=self.direction)
        study_id = memory.get_study_id_from_name(self.name)
        memory.set_study_user_attr(study_id, _SETTINGS, self.settings)
        for key, value in sampler_state.items():
            memory.set_study_system_attr(study_id, key, value)
        for trial in trials:
            if trial.state == TrialState.WAITING and trial.params:
                trial = copy.copy(trial)
                trial.state = TrialState.RUNNING  # or `study.ask` would hand it out afresh
                trial.datetime_start = trial.datetime_start or datetime.now()
            # Not `add_trial`, which refuses the values outside a range that a grid may hold.
            memory.create_new_trial(study_id, template_trial=trial)
        self.memory, self.study = memory, StoppableStudy(self.name, memory, self.sampler)
        self.synchronised = True


def stored_settings(storage: str | os.PathLike[str], name: str, direction: Any) -> dict[str, Any]:
    """The settings that a study began with; empty for a new study."""
    with _silent(), closing(Database(storage, name, direction)) as database:
        return database.transaction(lambda c: _read_settings(database, c, name)) or {}


def finished_trials(storage: str | os.PathLike[str], name: str) -> tuple[list[FrozenTrial], str]:
    """A stored study's finished trials, and its direction. A missing study has none."""
    try:
        with _silent(), closing(Database(storage, name, direction=None)) as database:
            trials = [trial for trial in read_trials(database) if trial.state.is_finished()]
            return trials, database.study.direction.name.lower()
    except NoStudy:
        return [], "minimize"


def _read_settings(database: Database, connection: Connection, name: str) -> dict[str, Any] | None:
    stored = database.attribute(connection, _SETTINGS)
    if stored is None:
        return None
    where = _where(database, name)
    format_version(stored, FORMAT_VERSION, where)
    for parameter, distribution in checked(stored, _StoredSettings, where).space.items():
        try:
            json_to_distribution(distribution)
        except (ValueError, LookupError, TypeError):
            raise Damaged(where, f"the range of {parameter} cannot be read") from None
    return stored


def _where(database: Database, name: str) -> str:
    return f"The study {name!r} in {database.shown}"


def _host() -> str:
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:12]


def _is_dead(host: str, pid: int, started: float) -> bool:
    if host != _host():
        return False
    try:
        process = psutil.Process(pid)
        pid_reused = abs(process.create_time() - started) > _START_TOLERANCE
        return pid_reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def _silent() -> AbstractContextManager[None]:
    names = list(logging.root.manager.loggerDict)
    return ignore_logs([name for name in names if name.startswith("optuna.")])
