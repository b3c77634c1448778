"""The rows that a detector is scored on, in the series that they form."""

from dataclasses import dataclass

import numpy as np

from lit_models.data.copies import joint_codes
from lit_models.data.sequences import SeriesColumns, series_of, times_of
from lit_models.reading.files import naming
from lit_models.reading.samples import Samples
from lit_models.run.detection import healthy
from lit_models.run.rows import Rows


@dataclass(frozen=True)
class Log:
    """The whole file that holds the test rows, since a row's score may depend on earlier ones."""

    rows: Rows
    numbers: np.ndarray
    """Each row's number in the file."""
    series: list[np.ndarray]
    """The places of the rows of each machine or file, in the order of time."""
    healthy: list[str]
    """The classes; none if the rows' health is not known."""

    @classmethod
    def of(cls, samples: Samples, rows: Rows, names: SeriesColumns, healthy: list[str]) -> "Log":
        columns = {column.name: column for column in samples.columns + samples.aside}
        series, times = np.asarray(samples.parts), None
        if names.group in columns:
            series = joint_codes(series, columns[names.group].codes + 1)
        if names.time in columns:
            with naming(samples.name):
                times = times_of(columns[names.time])
        return cls(rows, np.asarray(samples.columns[0].rows), series_of(series, times), healthy)

    @property
    def is_healthy(self) -> np.ndarray:
        return np.isin(self.rows.y, self.healthy)

    @property
    def is_fault(self) -> np.ndarray:
        return healthy.is_fault(self.rows.y, self.healthy)

    def episodes(self) -> np.ndarray:
        """Numbers the rows so that an unbroken stretch of one fault shares a number."""
        order = np.concatenate(self.series)
        y = self.rows.y[order]
        begins = np.append(True, y[1:] != y[:-1]) | ~self.is_fault[order]
        begins[np.cumsum([len(places) for places in self.series[:-1]], dtype=int)] = True
        return np.cumsum(begins)[np.argsort(order)]
