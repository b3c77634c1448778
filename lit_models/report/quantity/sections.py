"""The tables, charts and cautions of a report on a quantity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lit_models.model import Model
from lit_models.report.charts import Chart
from lit_models.report.quantity.charts import coverage, predicted, residuals
from lit_models.report.quantity.scores import QuantityScores
from lit_models.report.text import number, percent, printable
from lit_models.tasks.quantity import COVERAGE, numbers, share_beyond

_LARGEST_ERRORS = 5


@dataclass(frozen=True)
class QuantitySections:
    scores: Sequence[QuantityScores]

    template = "quantity.html"

    @property
    def classes(self) -> list[str]:
        return []

    def check(self, model: Model) -> None:
        """Any scores of a quantity will do."""

    def text(self) -> list[str]:
        return ["\n".join(filter(None, map(_on_coverage, self.scores)))]

    def charts(self) -> list[Chart]:
        ours = self.scores[0]
        shown = [predicted(ours), residuals(ours)]
        if ours.interval is not None:
            shown.append(coverage(ours, ours.interval))
        return shown

    def model_charts(self, model: Model, X: pd.DataFrame, seed: int) -> list[Chart]:
        return []

    def sheets(self, y_train: ArrayLike) -> dict[str, pd.DataFrame]:
        table = [
            (model.name, *model.interval_coverage, model.interval_width)
            for model in self.scores
            if model.interval_coverage
        ]
        columns = ["Model", "Coverage", "Low", "High", "Mean width"]
        return {"Interval": pd.DataFrame(table, columns=columns)} if table else {}

    def cautions(self, y_train: ArrayLike) -> list[str]:
        ours, trained = self.scores[0], numbers(y_train)
        cautions = []
        if beyond := share_beyond(trained, ours.truth):
            cautions.append(
                "The true value is outside the range of the training rows in "
                f"{beyond:.0%} of the test rows. Models are seldom good beyond that range."
            )
        if "mae" in ours.tested:
            cautions.append(
                "A few large errors make up much of the RMSE, so models are compared on MAE too."
            )
        return cautions

    def page(self, y_train: ArrayLike) -> dict[str, Any]:
        ours, trained = self.scores[0], numbers(y_train)
        low, high = _apart(trained.min(), trained.max())
        rows = np.argsort(-np.abs(ours.residuals), kind="stable")[:_LARGEST_ERRORS]
        largest = [
            (row + 1, *_apart(ours.truth[row], ours.predictions[row]), number(ours.residuals[row]))
            for row in rows.tolist()
        ]
        return {
            "subject": f"a quantity from {low} to {high}",
            "largest": largest,
            "coverage": _on_coverage(ours),
        }


def _on_coverage(scores: QuantityScores) -> str:
    share, width = scores.interval_coverage, scores.interval_width
    if share is None or width is None:
        return ""
    return (
        f"The {COVERAGE:.0%} interval of {printable(scores.name)} covers {percent(share.value)} "
        f"of the test rows ({percent(share.low)} to {percent(share.high)}). "
        f"Its mean width is {number(width)}."
    )


def _apart(one: float, other: float) -> tuple[str, str]:
    """Both, with digits enough to show how they differ."""
    digits = 4
    if one != other:
        shared = math.log10(max(abs(one), abs(other)) / abs(one - other))
        digits = int(np.clip(shared + 3, 4, 15))
    return number(one, digits), number(other, digits)
