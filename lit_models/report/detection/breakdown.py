"""A detector's alarms on each test recording, with their reasons, and under each condition."""

import numpy as np

from lit_models.report.breakdown import Breakdown, Line, by_condition, commonest, lines_of
from lit_models.report.detection.scores import DetectorScores

_REASONS = 2


def breakdown(ours: DetectorScores) -> Breakdown | None:
    """None unless the test rows are windows."""
    test, windows = ours.test, ours.test.windows
    if windows is None:
        return None
    states = np.select([test.is_healthy, test.is_fault], ["healthy", "fault"], "no label")

    def flagged(rows: np.ndarray) -> Line:
        return {"flagged": float((ours.novelty[rows] > 1).mean())}

    def with_reasons(rows: np.ndarray) -> Line:
        assert test.reasons is not None
        return flagged(rows) | {"reasons": commonest(test.reasons[rows], _REASONS)}

    def wrong(line: Line) -> float:
        return 1 - line["flagged"] if line["state"] == "fault" else line["flagged"]

    keys = {"recording": windows.recordings, "state": states}
    if test.is_fault.any():
        keys["class"] = test.classes
    conditions = by_condition(windows, {"state": states}, flagged)
    return Breakdown(lines_of(keys, with_reasons), conditions, wrong)
