"""What a report says of the novelty of a classifier or a regressor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lit_models.model import Model
from lit_models.report.measures import Estimate, share_of
from lit_models.report.text import percent


@dataclass(frozen=True)
class NoveltyScores:
    unknown: Estimate  # the share of the test rows
    false_alarms: float

    def sentence(self) -> str:
        share = self.unknown
        text = (
            f"The model calls {percent(share.value)} of the test rows unknown "
            f"({percent(share.low)} to {percent(share.high)}). Its threshold allows for "
            f"{100 * self.false_alarms:g}%."
        )
        if share.low > self.false_alarms:
            text += " So the test rows differ from the training rows more than chance explains."
        return text

    def to_dict(self) -> dict[str, Any]:
        return {"false_alarms": self.false_alarms, "share": self.unknown.to_dict()}

    def sheets(self) -> dict[str, pd.DataFrame]:
        columns = ["Share of test rows called unknown", "Low", "High", "Allowed"]
        return {"Unknown": pd.DataFrame([(*self.unknown, self.false_alarms)], columns=columns)}


def score_novelty(model: Model, X_test: Any, groups: np.ndarray) -> NoveltyScores | None:
    """None for a model that has no novelty. `groups` number the test rows' observations."""
    if model.known is None:
        return None
    return NoveltyScores(share_of(model.novelty(X_test) > 1, groups), model.known.false_alarms)
