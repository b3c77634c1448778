"""Our model's score on each test recording, and under each condition."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.report.measures import BaseScores
from lit_models.report.scores import Scores
from lit_models.report.text import align, number, percent, printable, shorten
from lit_models.report.wording import TestedWindows

Line = dict[str, Any]

_MOST_VALUES = 50  # of a condition; one with more only numbers the recordings
_LINES_OF_TEXT, _LINES_OF_PAGE = 12, 60  # of a longer table, the worst are shown
_WIDEST_CELL = 60
_SHARES = ("accuracy", "flagged")
_HEADINGS = {"rmse": "RMSE", "predicted": "Named most often", "reasons": "Commonest reasons"}


class Shown(NamedTuple):
    title: str
    cells: list[list[str]]
    """The first line has the headings."""


@dataclass(frozen=True)
class Breakdown:
    recordings: list[Line]
    conditions: list[Line]
    badness: Callable[[Line], float]

    def to_dict(self) -> dict[str, Any]:
        return {"test_recordings": self.recordings, "test_conditions": self.conditions}

    def sheets(self) -> dict[str, pd.DataFrame]:
        tables = {"Recordings": self.recordings, "Conditions": self.conditions}
        return {
            name: pd.DataFrame(lines).rename(columns=_heading)
            for name, lines in tables.items()
            if lines
        }

    def page(self) -> list[Shown]:
        return list(self._shown(_LINES_OF_PAGE))

    def text(self) -> list[str]:
        """Paragraphs for the summary."""
        paragraphs = []
        for title, cells in self._shown(_LINES_OF_TEXT):
            paragraphs += [title, align([[shorten(c, _WIDEST_CELL) for c in ln] for ln in cells])]
        return paragraphs

    def _shown(self, most: int) -> Iterator[Shown]:
        for what, lines in (("recording", self.recordings), ("condition", self.conditions)):
            title = f"Each test {what}"
            if len(lines) > most:
                title += f": the worst {most} of {len(lines):,} (report.xlsx has all)"
                lines = sorted(lines, key=self.badness, reverse=True)[:most]
            if lines:
                cells = [[_cell(key, value) for key, value in line.items()] for line in lines]
                yield Shown(title, [list(map(_heading, lines[0])), *cells])


def breakdown(ours: BaseScores) -> Breakdown | None:
    """None unless the test rows are windows."""
    if ours.windows is None:
        return None
    if isinstance(ours, Scores):
        return _of_classes(ours, ours.windows)
    return _of_quantity(ours, ours.windows)


def _of_classes(ours: Scores, windows: TestedWindows) -> Breakdown:
    def accuracy(rows: np.ndarray) -> Line:
        return {"accuracy": float(ours.right[rows].mean())}

    def with_prediction(rows: np.ndarray) -> Line:
        return accuracy(rows) | {"predicted": commonest(ours.predictions[rows], 1)}

    recordings = lines_of({"recording": windows.recordings, "class": ours.labels}, with_prediction)
    return Breakdown(recordings, by_condition(windows, {}, accuracy), lambda ln: -ln["accuracy"])


def _of_quantity(ours: BaseScores, windows: TestedWindows) -> Breakdown:
    def errors(rows: np.ndarray) -> Line:
        merit = ours.merits("rmse", rows, ours.predictions[rows]).mean()
        return {
            "mean_label": float(ours.truth[rows].mean()),
            "mean_prediction": float(ours.predictions[rows].mean()),
            "rmse": float(ours.from_merit("rmse", merit)),
        }

    recordings = lines_of({"recording": windows.recordings}, errors)
    return Breakdown(recordings, by_condition(windows, {}, errors), lambda line: line["rmse"])


def by_condition(
    windows: TestedWindows, keys: dict[str, np.ndarray], score: Callable[[np.ndarray], Line]
) -> list[Line]:
    return [
        {"condition": name, **line}
        for name, values in windows.conditions.items()
        if values.nunique() <= _MOST_VALUES
        for line in lines_of({"value": values.fillna("").to_numpy(), **keys}, score)
    ]


def lines_of(keys: dict[str, np.ndarray], score: Callable[[np.ndarray], Line]) -> list[Line]:
    """A line for each combination of the `keys`, in the order in which they first occur."""
    table = pd.DataFrame(keys).astype(str)
    return [
        {**dict(zip(keys, values, strict=True)), "windows": len(own), **score(own.index.to_numpy())}
        for values, own in table.groupby(list(keys), sort=False)
    ]


def commonest(names: np.ndarray, count: int) -> str:
    counts = pd.Series(names).dropna().astype(str).value_counts(sort=False)
    return "; ".join(counts.sort_values(ascending=False, kind="stable").index[:count])


def _heading(key: str) -> str:
    return _HEADINGS.get(key, key.replace("_", " ").capitalize())


def _cell(key: str, value: Any) -> str:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, int):
        return f"{value:,}"
    return percent(value) if key in _SHARES else number(value)
