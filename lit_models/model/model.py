"""A fitted model: preprocessing, one network or a weighted ensemble, and a novelty."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lit_models.data.frames import to_pandas
from lit_models.data.names import counted, match_names
from lit_models.model.blocks import Assessment, Block, RowSequence, table_order
from lit_models.model.network import forward, mean_output
from lit_models.model.parts import ModelParts
from lit_models.model.raw import raw_windows
from lit_models.model.reasons import Reasons
from lit_models.model.store import read, write
from lit_models.model.windows import seconds_before, window_tables
from lit_models.signals.windowing import Windowing
from lit_models.tasks import Classes, Healthy, Quantity, Task

_METHODS = {
    Classes.name: "This model predicts classes: use predict or predict_proba.",
    Quantity.name: "This model predicts a quantity: use predict or predict_interval.",
    Healthy.name: "This model is a detector, trained on healthy rows: use predict or novelty.",
}
_NO_WINDOWS = "This model was trained on a table, not on windows of a signal."


class Model(ModelParts):
    """`X` is a data frame, whose columns are matched by name, or an array in training order.

    A detector that looks at earlier rows takes each machine's rows in the order of time. `groups`
    and `times` give each row's machine and time; without them, the columns of `X` that `series`
    names do. Answers are in the order of `X`.

    For a model of recordings, which has a `windowing`, `X` is one raw signal: (samples, channels),
    a frame or a mapping of channels, or a stack (windows, length, channels). There is an answer for
    each window. They lie end to end, or begin `step` samples apart; `positions` tells where.
    """

    @property
    def classes_(self) -> np.ndarray:
        if not isinstance(self.task, Classes):
            raise AttributeError(f"There are no classes. {_METHODS[self.task.name]}")
        return self.task.classes

    @property
    def lags(self) -> int:
        """The earlier rows on which a row's answer depends."""
        return 0 if self.known is None else self.known.lags

    def predict(
        self, X: Any, *, groups: Any = None, times: Any = None, step: int | None = None
    ) -> np.ndarray:
        """A class or a quantity for each row. From a detector, 1 is healthy and -1 a fault."""
        if isinstance(self.task, Healthy):
            return self.task.predictions(self.novelty(X, groups=groups, times=times, step=step))
        outputs = (self._outputs(self.task, block) for block in self._blocks(X, step))
        return np.concatenate([self.task.predictions(part) for part in outputs])

    def novelty(
        self, X: Any, *, groups: Any = None, times: Any = None, step: int | None = None
    ) -> np.ndarray:
        """For each row, how strange it is. Above 1 is unknown."""
        if self.known is None:
            raise ValueError(
                "This model has no novelty: it was saved by release 0.2.0 or earlier, or fitted "
                "with false_alarms=None. Train it again."
            )
        blocks = self._blocks(X, step, groups, times)
        spans, parts = zip(*((b.span, b.novelty(self.known)) for b in blocks), strict=True)
        return np.concatenate(parts)[table_order(spans)]

    def explain(
        self, X: Any, n: int = 3, *, groups: Any = None, times: Any = None, step: int | None = None
    ) -> pd.DataFrame:
        """Each row's `n` most responsible columns, with their values and their usual values.

        They are for the prediction, or for the novelty where the row is unknown or the model is
        a detector. The columns are reason_1, value_1, usual_1, reason_2 and so on.
        """
        reasons, blocks = Reasons(self, n), self._blocks(X, step, groups, times)
        spans, tables = zip(*((b.span, reasons.of(self.assess(b))) for b in blocks), strict=True)
        return pd.concat(tables).iloc[table_order(spans)]

    def predict_proba(self, X: Any, *, step: int | None = None) -> np.ndarray:
        """One column for each of `classes_`."""
        if not isinstance(self.task, Classes):
            raise ValueError(_METHODS[self.task.name])
        return np.concatenate([self._outputs(self.task, block) for block in self._blocks(X, step)])

    def predict_interval(self, X: Any, *, step: int | None = None) -> np.ndarray:
        """(rows, 2): the ends of the interval that holds the true value in 90% of the rows."""
        if not isinstance(self.task, Quantity):
            raise ValueError(_METHODS[self.task.name])
        return self.task.interval(self.predict(X, step=step))

    def transform(self, X: Any, *, step: int | None = None) -> np.ndarray:
        """The learned features: the last hidden layer of the first network."""
        if isinstance(self.task, Healthy):
            raise ValueError(_METHODS[self.task.name])
        first = self.networks[0]
        inputs = (
            first.scaler.transform(block.matrix, np.float64) for block in self._blocks(X, step)
        )
        return np.concatenate([forward(first.layers[:-1], x) for x in inputs])

    def score(self, X: Any, y: Any, *, step: int | None = None) -> float:
        """Accuracy for classes, and R² for a quantity. A signal's windows may share one `y`."""
        if isinstance(self.task, Healthy):
            raise ValueError(_METHODS[self.task.name])
        predicted = self.predict(X, step=step)
        if self.windowing is not None and np.ndim(y) == 0:
            y = np.full(len(predicted), y)
        return self.task.score(y, predicted)

    def positions(self, X: Any, *, step: int | None = None) -> pd.DataFrame:
        """Each window is `X[start:stop]`. Where the rate is known, it begins at `seconds`."""
        if self.windowing is None:
            raise ValueError(_NO_WINDOWS)
        _, starts = raw_windows(X, self.windowing, step, self.reading)
        table = pd.DataFrame({"start": np.arange(starts.start, starts.stop, starts.step)})
        table["stop"] = table["start"] + self.windowing.length
        if self.windowing.rate is not None:
            table["seconds"] = seconds_before(table["start"].to_numpy(), self.windowing.rate)
        return table

    def save(self, folder: str | os.PathLike[str]) -> None:
        write(self, folder)

    def export_onnx(self, path: str | os.PathLike[str]) -> None:
        from lit_models.model.export import export  # needs the onnx extra

        export(self, path)

    def of_features(self) -> "Model":
        """The same model without its windowing: it takes a table of the windows' features."""
        return replace(self, windowing=None)

    def sequence(self) -> RowSequence:
        """For rows that come in several tables, and are encoded once for all that is asked."""
        return RowSequence(self.schema, self.lags)

    def assess(self, block: Block) -> Assessment:
        """All that the model computes for a block of a `sequence`."""
        outputs = None if isinstance(self.task, Healthy) else self._outputs(self.task, block)
        novelty = None if self.known is None else block.novelty(self.known)
        return Assessment(block, outputs, novelty)

    def __repr__(self) -> str:
        features = counted(len(self.features), "feature")
        if self.windowing is not None:
            channels = counted(len(self.windowing.channels), "channel")
            features = f"{channels} in windows of {self.windowing.length}, {features}"
        if isinstance(self.task, Healthy):
            return f"Model({features}, a detector)"
        what = f"{self.task.outputs} classes" if isinstance(self.task, Classes) else "a quantity"
        return f"Model({features}, {what}, {counted(len(self.networks), 'network')})"

    def _outputs(self, task: Task, block: Block) -> np.ndarray:
        return mean_output(self.networks, task.output, block.matrix)

    def _blocks(
        self, X: Any, step: int | None, groups: Any = None, times: Any = None
    ) -> Iterator[Block]:
        if self.windowing is not None:
            if groups is not None or times is not None:
                raise ValueError(
                    "A signal is one recording in the order of time, so it takes no groups or "
                    "times. Give each recording a call of its own."
                )
            return self._window_blocks(self.windowing, X, step)
        if step is not None:
            raise ValueError(f"{_NO_WINDOWS} So it takes no step.")
        if self.lags:
            X = to_pandas(X) if hasattr(X, "to_pandas") else X
            groups = _for_each_row(X, "groups", groups, self.series.group)
            times = _for_each_row(X, "times", times, self.series.time)
            wanted = ((self.series.group, groups), (self.series.time, times))
            missing = [name for name, values in wanted if name is not None and values is None]
            # Those that the reader added name each row's file or sheet, and one table is one file.
            if missing := [name for name in missing if name not in self.source.get("added", ())]:
                advice = "If they are not, give groups= or times=."
                warnings.warn(f"{self.series.notice(missing)} {advice}", stacklevel=3)
        return self.sequence().blocks(X, groups, times, is_last=True)

    def _window_blocks(self, windowing: Windowing, X: Any, step: int | None) -> Iterator[Block]:
        signal, starts = raw_windows(X, windowing, step, self.reading)
        sequence = self.sequence()
        for _, features, series in window_tables(windowing, signal, starts):
            for block in sequence.blocks(features, series):
                yield replace(block, span=features.index[0] + block.span)


def _for_each_row(X: Any, argument: str, given: Any, name: str | None) -> Any:
    """The values that were `given`, or else the column or index of that `name`, if `X` has one."""
    if given is not None:
        if np.shape(given) != (len(X),):
            raise ValueError(f"{argument} must hold one value for each of the {len(X)} rows.")
        return given
    if name is None or not isinstance(X, pd.DataFrame):
        return None
    if found := match_names([name], [str(column) for column in X.columns]):
        return X.iloc[:, found[name]]
    return X.index.get_level_values(name) if name in X.index.names else None


def load(folder: str | os.PathLike[str]) -> Model:
    """Open a saved model, or the model of a run's folder. No code in it is ever run."""
    return Model(**vars(read(folder)))
