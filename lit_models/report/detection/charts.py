"""The numbers and words of a detector's figures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lit_models.report.charts import Chart
from lit_models.report.detection.scores import DetectorScores
from lit_models.report.sampling import sample_rows

HEALTHY, FAULT, UNLABELLED = "Healthy", "Fault", "No label"
_MOST_DOTS, _STRETCHES = 4000, 400  # of a longer test, a sample and each stretch's peak are drawn
_CURVE_POINTS = 150


def over_time(ours: DetectorScores) -> Chart:
    test = ours.test
    states = np.select([test.is_healthy, test.is_fault], [HEALTHY, FAULT], UNLABELLED)
    table = pd.DataFrame({"Row": test.numbers, "State": states, "Class": test.classes})
    table = table.assign(Novelty=ours.novelty, Threshold=1.0)
    times = test.times
    if times is not None and times.dtype.kind in "iufM" and not pd.isna(times).any():
        table = table.assign(Time=times).sort_values("Time", kind="stable", ignore_index=True)
    caption = (
        "Each dot is one test row. A row above the threshold is flagged. The threshold was set "
        "on healthy rows alone, and no test row had a part in it."
    )
    if len(table) > _MOST_DOTS:
        sample = sample_rows(pd.factorize(table["State"])[0], _MOST_DOTS, seed=0)
        stretches = np.arange(len(table)) * _STRETCHES // len(table)
        peaks = table["Novelty"].groupby(stretches).idxmax().to_numpy()
        caption += (
            f" Of the {len(table):,} rows, a sample is drawn, and the highest of each of "
            f"{_STRETCHES} stretches."
        )
        table = table.iloc[np.union1d(sample, peaks)]
    if "Time" in table and table["Time"].dtype.kind == "M":
        table = table.assign(Time=table["Time"].astype(str))
    return Chart("novelty_over_time", "Novelty over time", caption, {"Novelty": table})


def trade_off(scores: Sequence[DetectorScores]) -> Chart:
    test = scores[0].test
    count = int(test.is_healthy.sum())
    # The useful thresholds are those with few false alarms, so the points are dense there.
    alarms = np.append(0, np.unique(np.geomspace(1, count, _CURVE_POINTS).round().astype(int)))
    points, own = [], []
    for model in scores:
        limits = np.append(np.sort(model.novelty[test.is_healthy])[::-1], -np.inf)[alarms]
        faulty = np.sort(model.novelty[test.is_fault])
        found = 1 - faulty.searchsorted(limits, "right") / len(faulty)
        points += [(model.name, *point) for point in zip(alarms / count, found, strict=True)]
        rates = (model.estimates[key].value for key in ("false_alarm_rate", "detection_rate"))
        own.append((model.name, *rates))
    caption = (
        "The share of faulty rows found, against the false alarms raised, as the threshold is "
        "lowered. Higher is better. Each mark is a detector at its own threshold, which "
        "--false-alarms moves."
    )
    columns = ["Model", "False alarm rate", "Detection rate"]
    tables = {"Trade-off": points, "Own thresholds": own}
    frames = {name: pd.DataFrame(rows, columns=columns) for name, rows in tables.items()}
    return Chart("trade_off", "Detection against false alarms", caption, frames)
