"""What every kind of run does alike: it scores a model, may refit it, and writes the folder."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from lit_models.model import Model
from lit_models.run.contents import MODEL, SCORED_MODEL, Budget
from lit_models.run.folder import Folder
from lit_models.signals.windowing import Windowing
from lit_models.table import Table


class Account(NamedTuple):
    """All that is said of a scored model."""

    results: dict[str, Any]
    draw: Callable[[], None]


def say_how_parted(tables: list[Table], notes: list[str], say: Callable[[str], None]) -> None:
    for table in tables:
        say(table.describe())
    say("\n".join(notes))


class BaseRun(ABC):
    """Claims a folder. `results()` then does whatever is left to do.

    What the methods call `fitted` is an estimator that has seen the training rows alone, or
    something that stands in for one.
    """

    folder: Folder
    say: Callable[[str], None]

    def results(self) -> dict[str, Any]:
        """What results.json holds."""
        if not self.is_finished():
            with self.folder.working():
                # Another command may have finished the run before this one got the folder.
                if not self.is_finished():
                    self._finish()
        return self.folder.results() or {}

    @abstractmethod
    def is_finished(self) -> bool:
        """Whether the folder holds all that is asked for now."""

    @abstractmethod
    def finished_notice(self) -> str:
        """For a command that finds nothing left to do."""

    def places(self) -> dict[str, str]:
        """Where the user finds what the run has made."""
        return {"Report": str(self.folder.path / "report.html")}

    @property
    @abstractmethod
    def _table(self) -> Table | None:
        """The training file, if there is one."""

    @property
    def _windowing(self) -> Windowing | None:
        """For recordings: how the rows were made from the signal."""
        return None

    @property
    @abstractmethod
    def _row_counts(self) -> tuple[int, int]:
        """The rows that the scored model trains on, and those of a refitted one."""

    @abstractmethod
    def _finish(self) -> None:
        """Call `_deliver` or `_rebuild`, as the folder needs."""

    @abstractmethod
    def _account(self, fitted: Any) -> Account:
        """Score it on the test rows."""

    @abstractmethod
    def _refit(self, fitted: Any) -> Model:
        """The same model, trained on every row that it can learn from. `fitted` keeps its own."""

    def _deliver(self, fitted: Any, budget: Budget) -> None:
        models = {MODEL: fitted.model_}
        if self.folder.delivery.refit:
            self.say(f"Training the delivered model on {self._row_counts[1]:,} rows.")
            models = {SCORED_MODEL: fitted.model_, MODEL: self._refit(fitted)}
        account = self._account(fitted)
        with self.folder.finishing(account.results | self._which_model(), budget):
            for name, model in models.items():
                self._save(model, name)
            account.draw()

    def _rebuild(self, stored: Any, budget: Budget) -> None:
        """`stored` holds the folder's `scored_model`, and never a refitted one."""
        self.say("Rebuilding the report of the stored model.")
        account = self._account(stored)
        with self.folder.reporting(account.results | self._which_model(), budget):
            account.draw()

    def _save(self, model: Model, name: str) -> None:
        if (table := self._table) is not None:
            model = replace(model, label=table.label or None, source=asdict(table.source))
        replace(model, windowing=self._windowing).save(self.folder.path / name)

    def _which_model(self) -> dict[str, Any]:
        refit, (scored_rows, all_rows) = self.folder.delivery.refit, self._row_counts
        return {
            "refit": refit,
            "scored_model": SCORED_MODEL if refit else MODEL,
            "delivered_rows": all_rows if refit else scored_rows,
        }

    def _refit_cautions(self) -> list[str]:
        if not self.folder.delivery.refit:
            return []
        scored_rows, all_rows = self._row_counts
        if all_rows == scored_rows:
            return [
                f"--refit had no test row to add, so the models in {MODEL}/ and {SCORED_MODEL}/ "
                f"trained on the same {scored_rows:,} rows."
            ]
        return [
            f"Every score and figure describes the model in {SCORED_MODEL}/, which trained on "
            f"{scored_rows:,} rows and saw no test row. The delivered model, in {MODEL}/, was then "
            f"refitted on {all_rows:,} rows, test rows among them, and has no score of its own."
        ]
