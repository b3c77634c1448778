"""The runs on recordings. They are those on tables, but for what they say of their windows."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from lit_models.model import Model
from lit_models.report.sampling import sample_rows
from lit_models.report.wording import TestedWindows
from lit_models.run.base import Account, BaseRun
from lit_models.run.contents import MODEL, SCORED_MODEL
from lit_models.run.data import Data
from lit_models.run.detection.run import DetectionRun
from lit_models.run.options import RunOptions
from lit_models.run.recordings import detecting
from lit_models.run.recordings.parts import Windowed, part
from lit_models.run.recordings.stock import read_training
from lit_models.run.run import Run
from lit_models.signals.windowing import Windowing

# The choice of the family has done the most. Windows of one recording are so alike that a longer
# search would tell its trials apart by little but chance.
_TRIALS = 16
# The folds of a spectrum's shape often score perfectly, and so cannot choose. Whitening and ramps
# then win by their confidence, but lean on details that change with the load.
_SCALINGS_OF_SHAPE = ["standard", "quantile"]
_EXPLAINED, _FEWEST_EXPLAINED = 300, 3  # flagged windows: in all, and of each recording's class


class _OnWindows(BaseRun):
    windowed: Windowed

    @property
    def _windowing(self) -> Windowing:
        return self.windowed.windowing

    @property
    def _row_counts(self) -> tuple[int, int]:
        trained = len(self.windowed.train)
        if not self.folder.delivery.refit:
            return trained, trained  # those of a refit would have to be computed to be counted
        return trained, len(self.windowed.every_row()[0].y)

    @cached_property
    def _tested_windows(self) -> TestedWindows:
        test = self.windowed.test
        return TestedWindows(test.recordings(), test.conditions(), self.windowed.wording)

    def _refit_cautions(self) -> list[str]:
        """The number of windows is bounded, so it does not show what a refit has added."""
        if not self.folder.delivery.refit:
            return []
        return [
            f"Every score and figure describes the model in {SCORED_MODEL}/, which saw no test "
            f"sample. The delivered model, in {MODEL}/, was then refitted on "
            f"{self._row_counts[1]:,} windows, from the test's side too, and "
            "has no score of its own."
        ]

    def _with_windows(self, account: Account) -> Account:
        windowed, results = self.windowed, account.results
        windowing, wording = windowed.windowing, windowed.wording
        results["notes"] = list(dict.fromkeys(map(wording, results["notes"])))
        results["summary"] = wording(results["summary"])
        results["windows"] = {
            "length": windowing.length,
            "family": windowing.family,
            "channels": list(windowing.channels),
            "rate": windowing.rate,
            "train": windowed.train.summary(),
            "test": windowed.test.summary(),
        }
        return account


class RecordingRun(_OnWindows, Run):
    """A search for a model of the classes or the quantity of windows."""

    @classmethod
    def from_files(cls, data: Data, options: RunOptions) -> Self:
        stock = read_training(data)
        settings = options.settings.for_task(stock.read.task)
        parts, windowed = part(data, stock, settings.seed)
        run = cls.from_parts(parts, windowed.identity, options)
        assert isinstance(run, cls)
        run.windowed, run.say = windowed, lambda text: options.say(windowed.wording(text))
        return run

    def estimator(self, **changes: Any) -> Any:
        estimator = super().estimator(**changes)
        if estimator.n_trials is None and estimator.timeout is None:
            estimator.set_params(n_trials=_TRIALS)
        if self._windowing.family == "shape" and self.parts.plan.task == "classes":
            estimator.set_params(space={"scaling": _SCALINGS_OF_SHAPE})
        return estimator

    def score(self, name: str, model: Any, note: str = "") -> Any:
        return replace(super().score(name, model, note), windows=self._tested_windows)

    def _cautions(self, estimator: Any, ours: Any) -> list[str]:
        return self.windowed.cautions + super()._cautions(estimator, ours)

    def _account(self, fitted: Any) -> Account:
        return self._with_windows(super()._account(fitted))


class RecordingDetectionRun(_OnWindows, DetectionRun):
    # Training windows overlap or are sampled, so they follow each other unlike those to predict.
    _lags = 0

    @classmethod
    def from_files(cls, data: Data, options: RunOptions) -> Self:
        parts, windowed = detecting.part(data, options.delivery.healthy, options.settings.seed)
        run = cls.from_parts(parts, windowed.identity, options)
        run.windowed, run.say = windowed, lambda text: options.say(windowed.wording(text))
        return run

    def _cautions(self, fitted: Any, ours: Any) -> list[str]:
        return self.windowed.cautions + super()._cautions(fitted, ours)

    def _tested(self, model: Model) -> Any:
        windows, reasons = self._tested_windows, self._reasons(model)
        return replace(super()._tested(model), windows=windows, reasons=reasons)

    def _account(self, fitted: Any) -> Account:
        return self._with_windows(super()._account(fitted))

    def _reasons(self, model: Model) -> np.ndarray:
        """The channel and the feature behind the alarm, for some of each recording's alarms."""
        X, owners = self.parts.log.rows.X, self.windowed.test.owners
        reasons = np.full(len(X), None)
        flagged = np.flatnonzero(model.novelty(X) > 1)
        if len(flagged):
            rows = flagged[sample_rows(owners[flagged], _EXPLAINED, self.seed, _FEWEST_EXPLAINED)]
            reasons[rows] = model.explain(X.iloc[rows], 1)["reason_1"]
        return reasons
