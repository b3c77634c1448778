"""The parts of a report that depend on its task."""

from collections.abc import Sequence
from typing import Any, Protocol

import pandas as pd
from numpy.typing import ArrayLike

from lit_models.model import Model
from lit_models.report.charts import Chart
from lit_models.report.class_sections import ClassSections
from lit_models.report.measures import BaseScores
from lit_models.report.quantity.sections import QuantitySections


class Sections(Protocol):
    """Made from the scores of all the models, with ours first."""

    template: str  # extends report.html

    @property
    def classes(self) -> list[str]:
        """The names that the figures must be able to draw."""

    def check(self, model: Model) -> None:
        """Raise if the first scores cannot be those of `model`."""

    def text(self) -> list[str]:
        """Paragraphs that follow the plain-text table of scores."""

    def charts(self) -> list[Chart]:
        """Those that need only the scores."""

    def model_charts(self, model: Model, X: pd.DataFrame, seed: int) -> list[Chart]:
        """Those that need the model and the test rows."""

    def sheets(self, y_train: ArrayLike) -> dict[str, pd.DataFrame]:
        """Tables for the workbook, beside those of the charts."""

    def cautions(self, y_train: ArrayLike) -> list[str]:
        """What limits the trust that the scores deserve."""

    def page(self, y_train: ArrayLike) -> dict[str, Any]:
        """The variables of `template`, and the page's `subject`."""


_BY_TASK: dict[str, Any] = {"classes": ClassSections, "quantity": QuantitySections}


def sections(scores: Sequence[BaseScores]) -> Sections:
    if len({model.TASK for model in scores}) > 1:
        raise ValueError("Scores of classes and of a quantity cannot be compared.")
    return _BY_TASK[scores[0].TASK](scores)
