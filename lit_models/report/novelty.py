"""What a report says of the novelty of a classifier or a regressor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lit_models.model import Model
from lit_models.model.shift import ShiftWatch
from lit_models.report.measures import Estimate, share_of
from lit_models.report.text import percent
from lit_models.report.unknown import LeftOut


@dataclass(frozen=True)
class NoveltyScores:
    unknown: Estimate  # the share of the test rows
    false_alarms: float
    left_out: LeftOut | None
    moved: list[str]  # on the columns behind far too many unknown rows

    def sentence(self) -> str:
        share = self.unknown
        text = (
            f"The model calls {percent(share.value)} of the test rows unknown "
            f"({percent(share.low)} to {percent(share.high)}). Its threshold allows for "
            f"{100 * self.false_alarms:g}%."
        )
        if share.low > self.false_alarms:
            text += " So the test rows differ from the training rows more than chance explains."
        return " ".join([text, *map(str.strip, self.moved)])

    def to_dict(self) -> dict[str, Any]:
        return {
            "false_alarms": self.false_alarms,
            "share": self.unknown.to_dict(),
            "left_out": [] if self.left_out is None else self.left_out.to_list(),
        }

    def sheets(self) -> dict[str, pd.DataFrame]:
        columns = ["Share of test rows called unknown", "Low", "High", "Allowed"]
        sheets = {"Unknown": pd.DataFrame([(*self.unknown, self.false_alarms)], columns=columns)}
        return sheets if self.left_out is None else sheets | self.left_out.sheets()


def score_novelty(
    model: Model, X_test: Any, groups: np.ndarray, left_out: LeftOut | None = None
) -> NoveltyScores | None:
    """None for a model that has no novelty. `groups` number the test rows' observations."""
    if model.known is None or model.usual is None:
        return None
    watch, novelty = ShiftWatch(model.known, model.schema, model.usual), []
    for block in model.sequence().blocks(X_test):
        novelty.append(block.novelty(model.known))
        watch.add(block, novelty[-1])
    unknown = share_of(np.concatenate(novelty) > 1, groups)
    moved = watch.notices()[1:]  # the first gives the share again
    return NoveltyScores(unknown, model.known.false_alarms, left_out, moved)
