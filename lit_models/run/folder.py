"""A run's folder: whose it is, whether it is finished, and what may be written there."""

import os
import shlex
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import msgspec

from lit_models.run import contents
from lit_models.run.contents import FORMAT_VERSION, USUAL_DELIVERY, Budget, Delivery, Record, Search
from lit_models.tuning.settings import database_name, differences, shown, sqlite_url, storage_url
from lit_models.utils.files import Damaged, write_json

_BEFORE_PLANS = 1
_OUTPUTS = (*contents.ACCOUNTS, contents.MODEL, contents.SCORED_MODEL, "figures")
_LOCK = ".psotune.lock"
DATABASE = "study.db"


def began_before_plans(record: Record | None) -> bool:
    """Whether a folder's run began before runs had a split plan."""
    return record is not None and record.format_version == _BEFORE_PLANS


class Folder:
    """The folder `path`, for a run with `settings`. Refused if it holds anything else's results.

    Nothing is written outside `working`, so a finished run may lie in a read-only folder.
    """

    _record: Record
    _model_damage: Damaged | None  # these two, of a run that was finished
    _report_damage: Damaged | None
    _study: dict[str, str] | None = None
    _how_to_go_on = "Run the same command to go on."

    def __init__(
        self,
        path: str | os.PathLike[str],
        settings: dict[str, Any],
        say: Callable[[str], None] = lambda text: None,
        delivery: Delivery = USUAL_DELIVERY,
    ) -> None:
        self.path, self.settings, self._say = Path(path), settings, say
        self.delivery = delivery
        self._read()

    @property
    def budget(self) -> Budget | None:
        """That of the command that finished the run."""
        return self._record.budget

    @property
    def scored_model(self) -> Path:
        """The stored model that has seen no test row."""
        return self.path / self._record.scored_model

    def has_model(self) -> bool:
        """Whether the stored model is whole, has been scored, and was made as is asked for now."""
        return self._is_delivered and self.delivery.is_met_by(self._record.delivery)

    def results(self) -> dict[str, Any] | None:
        """The results, if a command has brought the run to its end and they are whole."""
        if not self._is_delivered or self._report_damage:
            return None
        return contents.read_results(self.path)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Have the folder to oneself. Take stock again inside: another may have had it."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._interruptible(), self._locked():
            self._read()
            if self._model_damage:
                self._say(f"{self._model_damage} Training a new model.")
            elif self._report_damage:
                self._check_report_can_be_rebuilt()
                self._say(str(self._report_damage))
            elif self.budget is None:
                self._write_record()
            yield

    @contextmanager
    def finishing(self, results: dict[str, Any], budget: Budget) -> Iterator[None]:
        """Write the models and figures inside. If that is cut short, the next run does it again.

        The earlier scores go first, so that they never stand beside another model than theirs.
        """
        record = self._record
        if self._model_damage:
            record.search = None
        record.replacing = True
        self._write_record()
        contents.remove_accounts(self.path, record)
        with self.reporting(results, budget):
            yield
            if not self.delivery.refit:
                contents.remove_model(self.path / contents.SCORED_MODEL)
            record.delivery, record.replacing = self.delivery.completed(), False

    @contextmanager
    def reporting(self, results: dict[str, Any], budget: Budget) -> Iterator[None]:
        """Write the figures of the stored model inside."""
        record, before = self._record, contents.report_files(self.path)
        yield
        write_json(self.path / "results.json", {"format_version": record.format_version, **results})
        after = contents.report_files(self.path)
        record.report = sorted(name for name in after if after[name] != before.get(name))
        self._remember(results, budget)
        self._model_damage = self._report_damage = None
        self._write_record()

    @property
    def _is_delivered(self) -> bool:
        return self.budget is not None and not self._record.replacing and not self._model_damage

    def _remember(self, results: dict[str, Any], budget: Budget) -> None:
        """Keep in the record what a later command needs, and the model does not hold."""
        self._record.budget = budget

    def _check_report(self) -> None:
        contents.check_report(self.path, self._record)

    def _check_report_can_be_rebuilt(self) -> None:
        """Raise if what is damaged cannot be made again from the stored model."""

    def _read(self) -> None:
        """Take stock of the folder, and refuse it unless it is free or this run's."""
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file. Give --out a folder.")
        # In this order, because a command at work writes run.json before any output.
        outputs = [name for name in _OUTPUTS if (self.path / name).exists()]
        stored = contents.read_record(self.path)
        self._model_damage = self._report_damage = None
        self._record = Record(
            format_version=FORMAT_VERSION, settings=self.settings, study=self._study, budget=None
        )
        if stored is None:
            if outputs:
                raise ValueError(
                    f"{self.path} holds {outputs[0]}, which is no run's. Choose another --out."
                )
            return
        study = self._study or {}
        recorded = stored.settings | (stored.study or study)
        if changes := differences(recorded, self.settings | study):
            self._refuse_if_taken(stored, changes, bool(outputs))
            return
        # A run keeps the version that it began with, since that says how its rows were split.
        self._record = msgspec.structs.replace(stored, study=self._study)
        if stored.budget is not None or stored.search is not None:
            self._check_outputs()

    def _check_outputs(self) -> None:
        record = self._record
        try:
            contents.check_models(self.path, record)
        except Damaged as damage:
            self._model_damage = damage
        if record.budget is None or record.replacing:
            return
        try:
            self._check_report()
        except Damaged as damage:
            self._report_damage = damage

    def _refuse_if_taken(self, stored: Record, changes: str, has_outputs: bool) -> None:
        """Another run that has left nothing behind gives way."""
        if stored.format_version == _BEFORE_PLANS and (self.path / DATABASE).exists():
            other = "another run, begun by an earlier release"
        elif has_outputs:
            other = "another run"
        else:
            return
        raise ValueError(
            f"{self.path} holds {other}. These differ: {changes}. Choose another --out."
        )

    def _write_record(self) -> None:
        write_json(self.path / "run.json", msgspec.to_builtins(self._record))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # The system frees the lock of a killed process, and filelock closes it in forked workers.
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            self._say(
                f"Another command is working in {self.path}. Waiting for it. "
                "To work beside it, choose another --out."
            )
            lock.acquire()
        try:
            yield
        finally:
            # While it is still held: filelock starts again if it has locked a file that is gone.
            with suppress(OSError):  # Windows cannot delete an open file
                (self.path / _LOCK).unlink()
            lock.release()

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """On Ctrl-C, or the SIGTERM that schedulers send, say how to go on, and exit."""

        def interrupt(number: int, frame: object) -> None:
            raise KeyboardInterrupt(number)

        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                earlier_handler = signal.signal(signal.SIGTERM, interrupt)
                stack.callback(signal.signal, signal.SIGTERM, earlier_handler)
            try:
                yield
            except KeyboardInterrupt as stop:
                self._say(f"\nInterrupted. {self._how_to_go_on}")
                if (self.path / "model" / "model.json").exists():
                    self._say(f"The best model so far is in {self.path / 'model'}.")
                number = stop.args[0] if stop.args else signal.SIGINT
                raise SystemExit(128 + number) from None


class RunFolder(Folder):
    """The folder of a search, which a larger budget may take further."""

    _how_to_go_on = "Finished trials are stored: run the same command to continue."

    def __init__(
        self,
        path: str | os.PathLike[str],
        settings: dict[str, Any],
        storage: str | None = None,
        study: str = "psotune",
        say: Callable[[str], None] = lambda text: None,
        delivery: Delivery = USUAL_DELIVERY,
    ) -> None:
        self._own_storage = sqlite_url(Path(path, DATABASE))
        self.storage = storage_url(storage) if storage else self._own_storage
        database = database_name(self.storage) if storage else DATABASE
        self._study = {"study": study, "database": database}
        super().__init__(path, settings, say, delivery)

    @property
    def search(self) -> Search | None:
        """The search that made the stored model, if that is sound and has been scored."""
        return None if self._model_damage else self._record.search

    @property
    def was_ever_finished(self) -> bool:
        record = self._record
        begun = record.search or record.budget or record.replacing
        return bool(begun) or (self.path / "results.json").exists()

    @property
    def shown_storage(self) -> str:
        # The folder's own URL has no secret, and parsing it would load SQLAlchemy.
        return self.storage if self.storage == self._own_storage else shown(self.storage)

    def dashboard_command(self) -> str:
        return shlex.join(["optuna-dashboard", self.shown_storage])

    def is_finished(self, trials: int | None, timeout: float | None) -> bool:
        """Whether the folder holds this run, whole, with as large a budget as is asked for now."""
        has_search = self.has_search_for(Budget(trials, timeout))
        return has_search and self.has_model() and not self._report_damage

    def has_search_for(self, budget: Budget) -> bool:
        """Whether the stored search has had all that `budget` could give it."""
        search, earlier = self.search, self.budget
        if search is None or earlier is None:
            return False
        if search.n_trials == 0:  # the time ran out before anything was tuned
            return False
        if budget == earlier:
            return True
        if search.hurried and budget.has_more_time_than(earlier):
            return False
        if budget.trials is not None:
            return budget.trials <= search.n_trials
        return not budget.has_more_time_than(earlier)

    def is_improved_by(self, search: Search, budget: Budget) -> bool:
        """Whether the model of `search` has had more trials than the stored one, or more time."""
        stored = self.search
        if stored is None or search.n_trials > stored.n_trials:
            return True
        if not stored.hurried:
            return False
        return not search.hurried or self.budget is None or budget.has_more_time_than(self.budget)

    def _remember(self, results: dict[str, Any], budget: Budget) -> None:
        search, earlier = msgspec.convert(results, Search), self.budget
        if earlier is not None and self.has_search_for(budget):
            # The search was kept, and so is what it has had. But a hurried model must give way
            # to any command that has more time than this one.
            budget = Budget(earlier.trials, budget.timeout if search.hurried else earlier.timeout)
        self._record.search, self._record.budget = search, budget

    def _check_report(self) -> None:
        search = contents.read_search(self.path)
        if self._record.search is None:  # earlier releases have it in results.json alone
            self._record.search = search
        super()._check_report()

    def _check_report_can_be_rebuilt(self) -> None:
        if self.search is None:
            raise ValueError(
                f"{self._report_damage} It alone says which trials the model came from. "
                f"Restore it, or move {self.path / 'model'} away to train a new model."
            )
