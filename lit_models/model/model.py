"""A fitted model: preprocessing, and one network or a weighted ensemble."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from lit_models.model.network import forward
from lit_models.model.parts import ModelParts
from lit_models.model.store import read, write
from lit_models.tasks import Classes, Healthy, Quantity


class Model(ModelParts):
    """`X` is a data frame, whose columns are matched by name, or an array in training order."""

    @property
    def classes_(self) -> np.ndarray:
        if not isinstance(self.task, Classes):
            raise AttributeError("This model predicts a quantity, so it has no classes.")
        return self.task.classes

    def predict(self, X: Any) -> np.ndarray:
        if isinstance(self.task, Healthy):
            return self.task.predictions(self.novelty(X))
        return self.task.predictions(self._outputs(X))

    def novelty(self, X: Any) -> np.ndarray:
        """For each row, how strange it is. Above 1 is unknown."""
        if self.known is None:
            raise ValueError("This model was saved before models had a novelty. Train it again.")
        return self.known(self.schema.encode(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """One column for each of `classes_`."""
        if not isinstance(self.task, Classes):
            raise ValueError("This model predicts a quantity: use predict or predict_interval.")
        return self._outputs(X)

    def predict_interval(self, X: Any) -> np.ndarray:
        """(rows, 2): the ends of the interval that holds the true value in 90% of the rows."""
        if not isinstance(self.task, Quantity):
            raise ValueError("This model predicts classes: use predict or predict_proba.")
        return self.task.interval(self.predict(X))

    def transform(self, X: Any) -> np.ndarray:
        """The learned features: the last hidden layer of the first network."""
        first = self.networks[0]
        inputs = (first.scaler.transform(block, np.float64) for block in self._blocks(X))
        return np.concatenate([forward(first.layers[:-1], x) for x in inputs])

    def score(self, X: Any, y: Any) -> float:
        """Accuracy for classes, and R² for a quantity."""
        assert not isinstance(self.task, Healthy)
        return self.task.score(y, self.predict(X))

    def save(self, folder: str | os.PathLike[str]) -> None:
        write(self, folder)

    def export_onnx(self, path: str | os.PathLike[str]) -> None:
        from lit_models.model.export import export  # needs the onnx extra

        export(self, path)

    def __repr__(self) -> str:
        what = f"{self.task.outputs} classes" if isinstance(self.task, Classes) else "a quantity"
        return f"Model({len(self.features)} features, {what}, {len(self.networks)} networks)"

    def _outputs(self, X: Any) -> np.ndarray:
        return np.concatenate([self._average(block) for block in self._blocks(X)])

    def _blocks(self, X: Any) -> Iterator[np.ndarray]:
        # The outer blocks bound the memory; the inner ones keep a layer's output in cache.
        frame = self.schema.select(X)
        widest = max(max(layer.weight.shape) for n in self.networks for layer in n.layers)
        step = max(1024, (1 << 18) // widest)
        for start in range(0, max(len(frame), 1), 16 * step):
            matrix = self.schema.encode(frame.iloc[start : start + 16 * step])
            yield from np.split(matrix, range(step, len(matrix), step))

    def _average(self, block: np.ndarray) -> np.ndarray:
        assert not isinstance(self.task, Healthy)
        # Double precision makes a row's answer independent of the rows beside it.
        scalers = {id(network.scaler): network.scaler for network in self.networks}
        inputs = {key: scaler.transform(block, np.float64) for key, scaler in scalers.items()}
        total = np.zeros((len(block), self.task.outputs))
        for network in self.networks:
            raw = forward(network.layers, inputs[id(network.scaler)])
            total += network.share * self.task.output(raw)
        return total / sum(network.share for network in self.networks)


def load(folder: str | os.PathLike[str]) -> Model:
    """Open a saved model, or the model of a run's folder. No code in it is ever run."""
    return Model(**vars(read(folder)))
