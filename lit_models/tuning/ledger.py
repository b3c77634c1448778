"""The study as one worker sees it: which trials are its to run, and what became of them.

The sampler works on a copy in memory. Asking holds the database's lock, so workers that share a
study form one swarm and never propose the same point.
"""

import copy
import hashlib
import os
import socket
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple

import optuna
import psutil
from optuna.trial import FrozenTrial, TrialState

from lit_models.tuning.database import Database
from lit_models.tuning.problem import Params, Space
from lit_models.tuning.settings import differences

FORMAT_VERSION = 2
HEARTBEAT_SECONDS = 5.0
GRACE_SECONDS = 30.0  # without a heartbeat, before a worker on another machine counts as dead
_SETTINGS, _SECONDS, _OWNER = "psotune:settings", "psotune:seconds", "psotune:worker"


class Result(NamedTuple):
    state: TrialState
    value: float | None
    notes: dict[str, Any]


class Ledger:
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
        self.settings = {"format_version": FORMAT_VERSION, **settings}
        self.held: list[FrozenTrial] = []
        self.began = self.last_beat = began
        self.me = [_host(), os.getpid(), psutil.Process().create_time(), uuid.uuid4().hex[:8]]
        self._copy([])
        with _silent():
            self.database = None if storage is None else Database(storage, name, direction)
        if self.database:
            try:
                self.database.transaction(self._adopt)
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

    def ask(
        self, space: Space, size: int, total: float, starts: Sequence[Params]
    ) -> list[FrozenTrial] | None:
        """Up to `size` trials: abandoned ones if there are any, else new ones, `starts` first.

        Empty while other workers finish the last of `total` trials, and None once they have.
        """

        def claim(connection: Any) -> list[FrozenTrial] | None:
            claimed, busy = self._abandoned(connection) if self.database else ([], False)
            self.exact = False  # until the transaction is through
            if not self.trials:
                for params in starts[: int(min(size, total))]:
                    self.study.enqueue_trial(params)
            if not claimed:
                queued = sum(trial.state == TrialState.WAITING for trial in self.trials)
                count = int(min(size, max(total - len(self.trials), 0) + queued))
                numbers = [self.study.ask(space).number for _ in range(count)]
                trials = self.trials
                claimed = [trials[number] for number in numbers]
            self.held = claimed[:size]
            self._write(connection, TrialState.RUNNING, {_OWNER: self.me})
            return self.held if self.held or busy else None

        trials = self.database.transaction(claim) if self.database else claim(None)
        self.exact, self.last_beat = True, time.monotonic()
        return trials

    def tell(self, results: Sequence[Result]) -> None:
        """FinalTraining the trials of the last `ask`."""
        for trial, result in zip(self.held, results, strict=True):
            for key, value in result.notes.items():
                self.memory.set_trial_user_attr(trial._trial_id, key, value)
            self.study.tell(trial.number, result.value, result.state)
        trials = self.trials
        self.held = [trials[trial.number] for trial in self.held]
        if self.database:
            self.database.transaction(self._write)
        self.held = []

    def beat(self) -> None:
        """Show other workers that this one lives. Call it often."""
        database = self.database
        if database and time.monotonic() - self.last_beat > HEARTBEAT_SECONDS:
            self.last_beat = time.monotonic()
            numbers = [trial.number for trial in self.held]
            with suppress(OSError):  # training goes on while a server restarts
                database.transaction(lambda c: database.beat(c, numbers), patient=False)

    def close(self) -> None:
        """Put unfinished trials back in the queue: an interrupted trial is not a failed one."""
        for trial in self.held:
            if not self.trials[trial.number].state.is_finished():
                self.memory.set_trial_state_values(trial._trial_id, TrialState.WAITING)
        if self.database:
            with suppress(OSError):  # then the next run takes them over
                if self.held and self.exact:
                    self.database.transaction(
                        lambda c: self._write(c, TrialState.WAITING), patient=False
                    )
            self.database.close()

    def _write(
        self,
        connection: Any,
        unfinished: TrialState | None = None,
        marks: dict[str, Any] | None = None,
    ) -> None:
        if not self.database or not self.held:
            return
        stored = [copy.copy(trial) for trial in self.held]
        for trial in stored:
            trial.system_attrs = {k: v for k, v in trial.system_attrs.items() if k != _OWNER}
            trial.system_attrs |= marks or {}
            if unfinished is not None and not trial.state.is_finished():
                trial.state = unfinished
        self.database.write(connection, stored)
        self.database.set_attribute(connection, _SECONDS, round(self.seconds, 3))

    def _adopt(self, connection: Any) -> None:
        assert self.database
        stored = self.database.attribute(connection, _SETTINGS)
        where = f"The study {self.name!r} in {self.database.shown}"
        if stored is None and self.database.states(connection, 0):
            raise ValueError(f"{where} was made by another program. Choose another study name.")
        if stored is None:
            self.database.set_attribute(connection, _SETTINGS, self.settings)
        elif stored["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{where} was made by a later release. Upgrade psosampler.")
        elif changes := differences(stored, self._as_of(stored)):
            raise ValueError(
                f"{where} cannot be continued, because these differ: {changes}. "
                "Use another folder, database or study name."
            )
        else:
            self.settings = stored
            self.study.set_user_attr(_SETTINGS, stored)
        self.began -= self.database.attribute(connection, _SECONDS) or 0.0

    def _as_of(self, stored: dict[str, Any]) -> dict[str, Any]:
        """An earlier version had other default ranges, and its studies keep them."""
        if stored["format_version"] == FORMAT_VERSION:
            return self.settings
        space = {name: d for name, d in stored["space"].items() if name not in self.chosen}
        space |= {name: d for name, d in self.settings["space"].items() if name in self.chosen}
        return self.settings | {"format_version": stored["format_version"], "space": space}

    def _abandoned(self, connection: Any) -> tuple[list[FrozenTrial], bool]:
        """Catch up with the database. Returns the trials that nobody is running, and whether
        other workers are running any."""
        assert self.database
        trials = self.trials
        first = next((t.number for t in trials if not t.state.is_finished()), len(trials))
        if self.exact and first == len(trials) and not self.database.states(connection, first):
            return [], False
        stored = self.database.trials()
        if not self.exact or [t.state for t in stored] != [t.state for t in trials]:
            self._copy(stored)
        silences, trials = self.database.silences(connection), self.trials
        abandoned, busy = [], False
        for trial in stored:
            owner = trial.system_attrs.get(_OWNER)
            if trial.state == TrialState.RUNNING and owner:
                silent = silences.get(trial.number, 0) > GRACE_SECONDS
                if silent or owner == self.me or _dead(*owner[:3]):
                    abandoned.append(trials[trial.number])
                else:
                    busy = True
            elif trial.state == TrialState.WAITING and trial.params:
                abandoned.append(trials[trial.number])
        return abandoned, busy

    def _copy(self, trials: Sequence[FrozenTrial]) -> None:
        self.memory = optuna.storages.InMemoryStorage()
        with _silent():
            self.study = optuna.create_study(
                storage=self.memory,
                study_name=self.name,
                direction=self.direction,
                sampler=self.sampler,
            )
        self.study.set_user_attr(_SETTINGS, self.settings)
        for trial in trials:
            if trial.state == TrialState.WAITING and trial.params:
                trial = copy.copy(trial)
                trial.state = TrialState.RUNNING  # or `study.ask` would hand it out afresh
                trial.datetime_start = trial.datetime_start or datetime.now()
            self.study.add_trial(trial)
        self.exact = True


def stored_settings(storage: str | os.PathLike[str], name: str, direction: Any) -> dict[str, Any]:
    """The settings that a study began with; empty for a new study."""
    with _silent(), closing(Database(storage, name, direction)) as database:
        return database.transaction(lambda c: database.attribute(c, _SETTINGS)) or {}


def _host() -> str:
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:12]


def _dead(host: str, pid: int, born: float) -> bool:
    if host != _host():
        return False
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - born) > 2 or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


@contextmanager
def _silent() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
