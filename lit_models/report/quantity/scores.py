"""One regressor's scores on held-out rows, with 95% confidence intervals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from lit_models.report.measures import BaseScores, Doubt, Estimate, Measure, group_codes, share_of
from lit_models.report.quantity.intervals import ratio
from lit_models.report.text import number, percent
from lit_models.tasks.quantity import COVERAGE, numbers

_HEAVY_TAILS = 1.5  # RMSE over MAE, which is 1.25 for normal errors
_POWERS = {"rmse": 2, "mae": 1}


def _error_interval(estimate: Estimate) -> str:
    return f"{number(estimate.low, 3)} to {number(estimate.high, 3)}"


def _r2(value: float) -> str:
    """Only a perfect fit reads 1.000."""
    if not value > -10:
        return number(value, 3)
    digits = next((d for d in range(3, 7) if value == 1 or round(value, d) < 1), 7)
    return f"{value:.{digits}f}"


def _r2_interval(estimate: Estimate) -> str:
    return f"{_r2(estimate.low)} to {_r2(estimate.high)}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QuantityScores(BaseScores):
    """What `score_quantity` returns. R² is NaN where all the true values are equal."""

    rmse: Estimate
    mae: Estimate
    r2: Estimate
    interval: np.ndarray | None  # (rows, 2)
    interval_coverage: Estimate | None  # the share of true values that the interval holds
    interval_width: float | None  # its mean

    TASK = "quantity"
    MEASURES: ClassVar[dict[str, Measure]] = {
        "rmse": Measure(
            "RMSE",
            "RMSE",
            "The root mean squared error, in the label's own unit. Large errors count most.",
            number,
            _error_interval,
            higher_is_better=False,
        ),
        "mae": Measure(
            "MAE",
            "MAE",
            "The mean absolute error: how far off a prediction is on average.",
            number,
            _error_interval,
            higher_is_better=False,
        ),
        "r2": Measure(
            "R²",
            "R²",
            "The share of variance explained: 1 is perfect, and always answering the mean is 0.",
            _r2,
            _r2_interval,
        ),
    }
    ROW_MEASURES = ("rmse", "mae")
    SECOND_VIEW = "With less weight on the largest errors"

    @property
    def residuals(self) -> np.ndarray:
        return self.truth - self.predictions

    @property
    def labels(self) -> np.ndarray:
        return self.truth

    @property
    def strata(self) -> np.ndarray:
        return np.zeros(len(self.truth), int)

    @property
    def tested(self) -> tuple[str, ...]:
        return self.ROW_MEASURES if self.rmse.value > _HEAVY_TAILS * self.mae.value else ("rmse",)

    @property
    def probed(self) -> str:
        return "rmse"

    @cached_property
    def _unit(self) -> float:
        return _largest(np.concatenate([self.truth, self.predictions]))

    def merits(self, measure: str, rows: np.ndarray, predictions: ArrayLike) -> np.ndarray:
        """Minus the squared or the absolute error."""
        errors = np.abs(np.ravel(predictions) - self.truth[rows]) / self._unit
        return -(errors ** _POWERS[measure])

    def weights(self, measure: str, rows: np.ndarray) -> np.ndarray:
        return np.full(len(rows), 1 / len(rows))

    def from_merit(self, measure: str, merit: Any) -> Any:
        return self._unit * np.maximum(-merit, 0) ** (1 / _POWERS[measure])

    def doubt(self, name: str) -> Doubt | None:
        if math.isnan(self.r2.value):
            return Doubt(
                "The test rows hold only one value, so these scores say nothing of others."
            )
        spread = self.from_merit(
            "rmse", self.merits("rmse", self.all_rows, self.truth.mean()).mean()
        )
        errors = f"its RMSE is {number(self.rmse.value)}, and the mean's is {number(spread)}."
        if self.r2.high < 0:
            return Doubt(
                f"{name} is clearly worse than the test rows' own mean: {errors} They may follow "
                "another rule than the training rows. Has the process changed?"
            )
        if self.r2.low <= 0:
            return Doubt(f"{name} is not clearly better than the test rows' own mean: {errors}")
        return None

    def remarks(self, name: str) -> list[str]:
        coverage = self.interval_coverage
        if coverage is None or coverage.high >= COVERAGE:
            return []
        return [
            f"The {COVERAGE:.0%} interval of {name} is too narrow: it covers only "
            f"{percent(coverage.value)} of the test rows, which is clearly less than it should."
        ]

    def to_dict(self) -> dict[str, Any]:
        """Without an interval, its coverage and width are None."""
        coverage = self.interval_coverage
        return {
            **super().to_dict(),
            "interval_coverage": coverage.to_dict() if coverage else None,
            "interval_width": self.interval_width,
        }


def score_quantity(
    name: str,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    interval: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    note: str = "",
    predict: Callable[[Any], Any] | None = None,
) -> QuantityScores:
    """Score one model's predictions of a quantity for the test rows.

    Args:
        name: What tables and the verdict call the model.
        y_true: The true values.
        y_pred: The predicted values.
        interval: (rows, 2): the low and high ends of each row's 90% prediction interval.
        groups: Each row's group. Rows of one group do not count as independent evidence.
        note: How the model was set up.
        predict: From a data frame to values. It gives the model a line in the noise figure.
    """
    group = group_codes(groups, np.size(y_true), np.size(y_pred))
    truth, predictions = numbers(y_true), np.ravel(np.asarray(y_pred, dtype=float))
    if not np.isfinite(predictions).all():
        raise ValueError(f"Some predictions of {name} are missing or infinite.")

    ends, coverage, width = None, None, None
    if interval is not None:
        ends = _checked_interval(interval, len(truth))
        coverage = share_of(covered(truth, ends), group)
        width = float(np.mean(ends[:, 1] - ends[:, 0]))

    unit = _largest(truth - predictions)
    errors, rows = np.abs(truth - predictions) / unit, np.ones(len(truth))
    return QuantityScores(
        name=name,
        note=note,
        truth=truth,
        predictions=predictions,
        groups=group,
        predict=predict,
        rmse=Estimate(*(unit * math.sqrt(x) for x in ratio(errors**2, rows, group, power=2))),
        mae=Estimate(*(unit * x for x in ratio(errors, rows, group, power=1))),
        r2=_explained(truth, predictions, group),
        interval=ends,
        interval_coverage=coverage,
        interval_width=width,
    )


def covered(truth: np.ndarray, interval: np.ndarray) -> np.ndarray:
    return (interval[:, 0] <= truth) & (truth <= interval[:, 1])


def _explained(truth: np.ndarray, predictions: np.ndarray, groups: np.ndarray) -> Estimate:
    unit = np.ptp(truth)
    if unit == 0:
        return Estimate(math.nan, math.nan, math.nan)
    errors, deviations = (truth - predictions) / unit, (truth - truth.mean()) / unit
    unexplained = ratio(errors**2, deviations**2, groups, power=2)
    return Estimate(1 - unexplained.value, 1 - unexplained.high, 1 - unexplained.low)


def _checked_interval(interval: ArrayLike, rows: int) -> np.ndarray:
    ends = np.asarray(interval, dtype=float)
    if ends.shape != (rows, 2):
        raise ValueError(f"The interval has shape {ends.shape}, not {(rows, 2)}.")
    if not np.isfinite(ends).all() or (ends[:, 0] > ends[:, 1]).any():
        raise ValueError("Each row of the interval must be two finite numbers, the lower first.")
    return ends


def _largest(values: np.ndarray) -> float:
    """Dividing by this first keeps the squares of huge or tiny units finite."""
    return float(np.abs(values).max()) or 1.0
