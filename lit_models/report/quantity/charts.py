"""The numbers and words of the figures for a quantity."""

import numpy as np
import pandas as pd

from lit_models.report.charts import Chart
from lit_models.report.measures import share_of
from lit_models.report.quantity.scores import QuantityScores, covered
from lit_models.report.sampling import sample_rows
from lit_models.tasks.quantity import COVERAGE

SHOWN_ROWS = 2_000  # more dots would only hide each other
_MOST_BANDS, _BAND_ROWS = 8, 30


def predicted(scores: QuantityScores) -> Chart:
    rows, remark = _shown_rows(scores)
    table = pd.DataFrame(
        {"Test row": rows + 1, "True": scores.truth[rows], "Predicted": scores.predictions[rows]}
    )
    caption = (
        "Each dot is a test row. The nearer the diagonal, the better; dots above it were predicted "
        f"too high.{remark}"
    )
    return Chart("predicted", "Predicted against true", caption, {"Predicted": table})


def residuals(scores: QuantityScores) -> Chart:
    rows, remark = _shown_rows(scores)
    guess = scores.predictions[rows]
    table = pd.DataFrame(
        {"Test row": rows + 1, "Predicted": guess, "Residual": scores.residuals[rows]}
    )
    caption = (
        "The true value less the predicted one. A level band around zero is healthy. A curve means "
        "a pattern that the model has missed, and a funnel that it is surer of some values."
    )
    if scores.interval is not None:
        table["Interval low"] = scores.interval[rows, 0] - guess
        table["Interval high"] = scores.interval[rows, 1] - guess
        caption += f" The shading is the {COVERAGE:.0%} interval."
    return Chart("residuals", "Residuals", caption + remark, {"Residuals": table})


def coverage(scores: QuantityScores, interval: np.ndarray) -> Chart:
    """The interval's coverage in bands of equally many rows, by their predicted value."""
    hits, widths = covered(scores.truth, interval), interval[:, 1] - interval[:, 0]
    count = int(np.clip(len(hits) // _BAND_ROWS, 1, _MOST_BANDS))
    ranks = pd.Series(scores.predictions).rank().to_numpy()  # equal predictions share a band
    bands = ((ranks - 0.5) * count / len(hits)).astype(int)
    results = []
    for band in np.unique(bands):
        rows = np.flatnonzero(bands == band)
        lowest, median, highest = np.quantile(scores.predictions[rows], [0, 0.5, 1])
        share = share_of(hits[rows], scores.groups[rows])
        results.append((lowest, median, highest, len(rows), *share, widths[rows].mean()))
    columns = ["From", "Predicted", "To", "Test rows", "Coverage", "Low", "High", "Mean width"]
    caption = (
        f"How often the {COVERAGE:.0%} interval holds the true value, in bands of test rows from "
        "the lowest predictions to the highest, with 95% confidence intervals. An orange band is "
        "clearly covered less often than it should be."
    )
    tables = {"Coverage": pd.DataFrame(results, columns=columns)}
    return Chart("coverage", f"Coverage of the {COVERAGE:.0%} interval", caption, tables)


def _shown_rows(scores: QuantityScores) -> tuple[np.ndarray, str]:
    rows, total = sample_rows(scores.strata, SHOWN_ROWS, seed=0), len(scores.truth)
    if len(rows) == total:
        return rows, ""
    return rows, f" From a sample of {len(rows):,} of the {total:,} test rows."
