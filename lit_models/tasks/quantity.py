"""The task of predicting a number for each row, with an interval."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lit_models.tasks.losses import Loss, SquaredError
from lit_models.tasks.scoring import Scoring

COVERAGE = 0.9  # of the prediction interval
_MOST_STRATA, _STRATUM_ROWS = 10, 20  # a stratum must have rows for the test and for five folds
_BY_CHANCE = 0.1  # of a small test set, as many rows may lie outside the training range by chance
_TREND_ROWS = 100  # fewer residuals cannot show how the error follows the prediction
_LEAST_SPREAD = 0.2  # of the mean error: a fitted line must not narrow the interval to nothing


@dataclass(frozen=True, eq=False)
class Quantity:
    """Targets and outputs are standardised: (value - `center`) / `scale`.

    The interval is the prediction plus or minus a margin. That runs in a straight line between
    `margins` as the prediction goes from one of `knots` to the other, and is level beyond them.
    """

    center: float
    scale: float
    knots: tuple[float, float] = (0.0, 1.0)
    margins: tuple[float, float] = (0.0, 0.0)

    name: ClassVar[str] = "quantity"
    loss: ClassVar[Loss] = SquaredError
    default_scoring: ClassVar[str] = "rmse"
    outputs: ClassVar[int] = 1

    @classmethod
    def fit(cls, y: np.ndarray, weights: np.ndarray | None = None) -> tuple[Quantity, np.ndarray]:
        """The task, and the targets of the labels `y`."""
        values = numbers(y)
        # Sorted, so that the order of the rows cannot change a last digit.
        order = np.argsort(values)
        ordered, weights = values[order], None if weights is None else weights[order]
        span = float(ordered[-1] - ordered[0])
        if not span:
            return cls(float(ordered[0]), 0.0), np.zeros(len(values))
        center = float(np.average(ordered, weights=weights))
        # Dividing by the range first keeps the squares of huge or tiny units finite.
        variance = np.average(((ordered - center) / span) ** 2, weights=weights)
        task = cls(center, span * math.sqrt(variance))
        return task, task.targets(values)

    def targets(self, y: Any) -> np.ndarray:
        return (numbers(y) - self.center) / (self.scale or 1.0)

    @staticmethod
    def strata(y: np.ndarray) -> np.ndarray:
        """A number for each row, such that a split should hold its share of each number."""
        count = int(np.clip(len(y) // _STRATUM_ROWS, 1, _MOST_STRATA))
        ranks = pd.Series(numbers(y)).rank().to_numpy()  # equal values share a stratum
        return pd.factorize(((ranks - 0.5) * count / len(y)).astype(int), sort=True)[0]

    @staticmethod
    def output(raw: np.ndarray) -> np.ndarray:
        """From a network's last layer to what an ensemble averages."""
        return raw

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return self.labels(outputs[:, 0])

    def interval(self, predictions: np.ndarray) -> np.ndarray:
        """(rows, 2): the low and the high end."""
        margin = np.interp(predictions, self.knots, self.margins)
        return np.column_stack([predictions - margin, predictions + margin])

    @staticmethod
    def score(y: Any, predictions: np.ndarray) -> float:
        """R², as scikit-learn's regressors give it."""
        from sklearn.metrics import r2_score  # predicting needs no scikit-learn

        return float(r2_score(np.asarray(y).ravel(), predictions))

    def scorings(self) -> dict[str, Scoring]:
        def rmse(y: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
            return self.scale * math.sqrt(weights @ (outputs[:, 0] - y) ** 2)

        def mae(y: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
            return self.scale * weights @ np.abs(outputs[:, 0] - y)

        return {
            "rmse": Scoring("minimize", rmse),
            "mae": Scoring("minimize", mae),
            "r2": Scoring("maximize", _r2),
        }

    def labels(self, targets: np.ndarray) -> np.ndarray:
        return self.center + self.scale * targets

    def with_interval(
        self, targets: np.ndarray, outputs: np.ndarray, weights: np.ndarray, units: np.ndarray
    ) -> Quantity:
        """With the interval that held-out `outputs` call for. The `weights` sum to 1, and rows
        that share a number in `units` may err together.

        This is conformal prediction with locally weighted residuals (Lei et al. 2018, section 5.2).
        """
        predicted, errors = outputs[:, 0], np.abs(outputs[:, 0] - targets)
        mean = np.average(errors, weights=weights)
        if not mean:
            return self
        knots, spreads = np.array([predicted.min(), predicted.max()]), np.array([mean, mean])
        if knots[0] == knots[1]:
            knots[1] += 1
        elif len(errors) >= _TREND_ROWS:
            line = np.polynomial.Polynomial.fit(predicted, errors, 1, w=np.sqrt(weights))
            spreads = line(knots).clip(_LEAST_SPREAD * mean)
        ratios = errors / np.interp(predicted, knots, spreads)
        usual = np.quantile(ratios, COVERAGE, weights=weights, method="inverted_cdf")
        level = min(1.0, COVERAGE * (1 + 1 / _effective_count(ratios > usual, weights, units)))
        factor = np.quantile(ratios, level, weights=weights, method="inverted_cdf")
        low, high = self.labels(knots).tolist()
        narrow, wide = (self.scale * factor * spreads).tolist()
        return replace(
            self, knots=(low, high) if low < high else self.knots, margins=(narrow, wide)
        )


def numbers(y: Any) -> np.ndarray:
    """Labels as finite float64."""
    labels = np.asarray(y).ravel()
    if labels.dtype.kind in "Mmc":
        raise ValueError(f"A quantity must be real numbers, but the labels are {labels.dtype}.")
    values = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := ~np.isfinite(values)).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"A quantity must be finite numbers, but the label of row {row + 1} is "
            f"{str(labels[row])!r}."
        )
    return values


def _effective_count(missed: np.ndarray, weights: np.ndarray, units: np.ndarray) -> float:
    """The independent rows that would show the share of misses as precisely as these do."""
    share = weights @ missed
    variance = np.square(np.bincount(units, weights * (missed - share))).sum()
    return min(len(missed), share * (1 - share) / variance) if variance else len(missed)


def share_beyond(trained: np.ndarray, tested: np.ndarray) -> float:
    """The share of `tested` outside the range of `trained`; 0 where chance would explain it."""
    share = float(np.mean((tested < trained.min()) | (tested > trained.max())))
    return share if share > _BY_CHANCE else 0.0


def _r2(y: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
    variance = weights @ (y - weights @ y) ** 2
    return 1 - weights @ (outputs[:, 0] - y) ** 2 / (variance or 1.0)
