"""A run's folder: whose it is, whether it is finished, and what may be written there."""

import json
import os
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from lit_models.tuning.settings import differences, storage_url, without_password
from lit_models.utils.files import write_json

FORMAT_VERSION = 2
_BEFORE_PLANS = 1
_RESULTS = ("results.json", "model")
_OUTPUTS = (*_RESULTS, "figures", "report.html", "report.xlsx")


def settings_before_plans(path: str | os.PathLike[str]) -> dict[str, Any] | None:
    """The settings of the folder's run, if it began before runs had a split plan."""
    try:
        stored = json.loads((Path(path) / "run.json").read_text(encoding="utf-8"))
        return stored["settings"] if stored["format_version"] == _BEFORE_PLANS else None
    except (OSError, ValueError, KeyError):
        return None  # `RunFolder` says what is wrong with it


class RunFolder:
    """Claims `path` for a run with `settings`. Refuses it if it holds anything else's results."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        settings: dict[str, Any],
        storage: str | None = None,
        study: str = "psotune",
    ) -> None:
        self.path, self.study = Path(path), study
        self.storage = storage_url(storage or self.path / "study.db")
        self.settings = settings
        # A run keeps the version that it began with, since that says how its rows were split.
        earlier = settings_before_plans(path)
        continued = earlier is not None and not differences(earlier, settings)
        if earlier is not None and not continued and (self.path / "study.db").exists():
            raise ValueError(
                f"{self.path} holds another run, begun by an earlier release. These differ: "
                f"{differences(earlier, settings)}. Choose another --out."
            )
        self.version = _BEFORE_PLANS if continued else FORMAT_VERSION
        self.budget: dict[str, Any] | None = None  # of the command that finished the run
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file. Give --out a folder.")
        held = [name for name in _OUTPUTS if (self.path / name).exists()]
        if held and not (self.path / "run.json").exists():
            raise ValueError(
                f"{self.path} holds {held[0]}, which is no run's. Choose another --out."
            )
        if any(name in held for name in _RESULTS):
            stored = self._read("run.json")
            if stored["format_version"] > FORMAT_VERSION:
                raise ValueError(f"{self.path} was made by a later release. Upgrade psosampler.")
            if changes := differences(stored["settings"], settings):
                raise ValueError(
                    f"{self.path} holds another run. These differ: {changes}. Choose another --out."
                )
            self.budget = stored["budget"] if all(name in held for name in _RESULTS) else None
        else:
            self.path.mkdir(parents=True, exist_ok=True)
            self._mark()

    def results(self) -> dict[str, Any] | None:
        """The results, if the run is finished."""
        return None if self.budget is None else self._read("results.json")

    def is_finished(self, trials: int | None, timeout: float | None) -> bool:
        """Whether the folder holds this run, with as large a budget as is asked for now."""
        results, earlier = self.results(), self.budget
        if results is None or earlier is None:
            return False
        if (trials, timeout) == (earlier["trials"], earlier.get("timeout")):
            return True
        if trials is not None:
            return bool(trials <= results["n_trials"])
        return earlier.get("timeout") is None or (timeout or float("inf")) <= earlier["timeout"]

    @contextmanager
    def working(self) -> Iterator[None]:
        """Do the run's work inside. Ask `is_finished` again there."""
        with self.interruptible():
            yield

    @contextmanager
    def finishing(self, results: dict[str, Any], budget: dict[str, Any]) -> Iterator[None]:
        """Write the model and figures inside. If that is cut short, the next run does it again."""
        self.budget = None
        self._mark()
        yield
        write_json(self.path / "results.json", {"format_version": self.version, **results})
        self.budget = budget
        self._mark()

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """On Ctrl-C, or the SIGTERM that schedulers send, say how to go on, and exit."""

        def interrupt(number: int, frame: object) -> None:
            raise KeyboardInterrupt(number)

        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                stack.callback(
                    signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, interrupt)
                )
            try:
                yield
            except KeyboardInterrupt as stop:
                lines = [
                    "Interrupted. Finished trials are stored: run the same command to continue."
                ]
                if (self.path / "model" / "model.json").exists():
                    lines.append(f"The best model so far is in {self.path / 'model'}.")
                print("", *lines, sep="\n", file=sys.stderr)
                raise SystemExit(128 + (stop.args[0] if stop.args else signal.SIGINT)) from None

    def dashboard_command(self) -> str:
        return shlex.join(["optuna-dashboard", without_password(self.storage)])

    def _mark(self) -> None:
        content = {
            "format_version": self.version,
            "settings": self.settings,
            "budget": self.budget,
        }
        write_json(self.path / "run.json", content)

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self.path / name).read_text(encoding="utf-8"))
        except ValueError as error:
            raise ValueError(f"{self.path / name} is damaged: {error}") from None
