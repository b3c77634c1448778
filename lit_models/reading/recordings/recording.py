"""What the reader of recordings gives, and its account of them."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.cells import text_of
from lit_models.data.names import counted, listing
from lit_models.reading.places import Source
from lit_models.reading.recordings.spool import Track
from lit_models.signals.channels import hertz
from lit_models.signals.windowing import Signal

_SHOWN = 40  # recordings, classes or values in an account


class Stretch(NamedTuple):
    """Samples that follow each other without a break, with one label and one set of conditions."""

    start: int
    stop: int
    label: Any
    """A class, spelled as in a table, or a quantity. None where there is no label."""
    conditions: dict[str, str]
    """The fields of `--names` but the class, the group, and the columns that were set aside."""
    times: tuple[float, float] | None = None
    """With `--time`, those of its first and its last sample. Dates are in seconds."""


@dataclass(eq=False)
class Recording:
    name: str
    """The file's path within the folder, with its sheet or group if it holds several recordings."""
    signal: Signal
    """It reads from disk, and lasts as long as this object."""
    stretches: list[Stretch]
    digest: str
    """Of the samples, so that a copy under another name is known."""
    quantity: np.ndarray | None = None
    """Each sample's label, where a column holds a quantity. The stretches then have none."""
    rate: float | None = None
    """Its own, if its file tells."""
    row_numbers: Track | None = None
    copied: dict[str, Track] = field(default_factory=dict)

    def rows(self, samples: np.ndarray) -> np.ndarray:
        """The rows that these samples have in the file, as messages number them."""
        if self.row_numbers is None:
            return np.asarray(samples) + 1
        return self.row_numbers.take(0, samples).astype(np.int64)

    def cells(self, column: str, samples: np.ndarray) -> list[str]:
        """What one of `Recordings.copied` has at these samples, as it is written."""
        return [_written(cell) for cell in self.copied[column].take(0, samples)]


@dataclass(eq=False)
class Recordings:
    name: str
    """Of the file or folder."""
    origin: str
    """The format."""
    recordings: list[Recording]
    channels: tuple[str, ...]
    rate: float | None
    label: str
    """Empty where there is none."""
    found: str
    """How the label was recognised."""
    task: str
    source: Source
    """What a test set, or a file to predict, is read by."""
    dropped: dict[str, str] = field(default_factory=dict)
    """The columns and variables that are no channels, and why."""
    notes: list[str] = field(default_factory=list)
    group: str | None = None
    """The key of the group among the stretches' conditions."""
    refused: dict[str, str] = field(default_factory=dict)
    """The files to predict that cannot be, and why."""
    copied: list[str] = field(default_factory=list)
    """The columns that `Recording.cells` gives."""

    @property
    def classes(self) -> dict[str, int]:
        """The samples of each class. A quantity has none."""
        samples: Counter[Any] = Counter()
        for stretch in self._stretches():
            if self.task == "classes" and stretch.label is not None:
                samples[stretch.label] += stretch.stop - stretch.start
        return {str(name): samples[name] for name in sorted(samples)}

    @property
    def unlabelled(self) -> int:
        """The samples without a class, where others have one."""
        if not self.label or self.task != "classes":
            return 0
        return sum(own.stop - own.start for own in self._stretches() if own.label is None)

    @property
    def conditions(self) -> dict[str, list[str]]:
        """The values of each condition, as they come."""
        values: dict[str, dict[str, None]] = {}
        for stretch in self._stretches():
            for name, value in stretch.conditions.items():
                values.setdefault(name, {})[value] = None
        return {name: list(own) for name, own in values.items()}

    def too_short(self, window: int) -> list[str]:
        """Notes that name what holds no whole window."""
        short, broken = [], []
        for recording in self.recordings:
            lengths = [stretch.stop - stretch.start for stretch in recording.stretches]
            if len(recording.signal) < window:
                short.append(recording.name)
            elif lost := sum(length for length in lengths if length < window):
                broken.append((recording.name, lost))
        notes = []
        if short:
            notes.append(
                f"Left out {counted(len(short), 'recording')} shorter than a window of "
                f"{window:,} samples: {listing(short, _SHOWN)}."
            )
        if broken:
            notes.append(
                f"Left out {counted(sum(lost for _, lost in broken), 'sample')} in stretches "
                f"shorter than a window of {window:,}, between breaks or changes of the label: "
                f"{listing((name for name, _ in broken), _SHOWN)}."
            )
        return notes + self._short_labels(window)

    def check_window(self, window: int) -> None:
        """Refuse a window that fits nowhere."""
        longest = max(stretch.stop - stretch.start for stretch in self._stretches())
        if longest >= window:
            return
        cause = f"the longest recording has {counted(longest, 'sample')}"
        if any(len(recording.signal) > longest for recording in self.recordings):
            cause = (
                f"the longest stretch without a break or a change of the label has "
                f"{counted(longest, 'sample')}"
            )
        problem = f"{self.name}: a window takes {window:,} samples, but {cause}."
        raise ValueError(" ".join([problem, *self._short_labels(window)]))

    def summary(self, window: int | None = None) -> dict[str, Any]:
        """The account that `describe` gives, as plain values for JSON."""
        return {
            "file": f"{self.name} ({self.origin})",
            "recordings": len(self.recordings),
            "samples": sum(len(recording.signal) for recording in self.recordings),
            "lengths": {one.name: len(one.signal) for one in self.recordings},
            "channels": list(self.channels),
            "rate": self.rate,
            "window": window,
            "label": self.label,
            "task": self.task,
            "classes": self.classes,
            "unlabelled": self.unlabelled,
            "conditions": self.conditions,
            "group": self.group,
            "dropped": self.dropped,
            "notes": self.notes + (self.too_short(window) if window else []),
        }

    def describe(self, window: int | None = None) -> str:
        """How the files were read: recordings, channels, classes, and what was dropped and why."""
        label = f"{self.label!r} ({self.found})" if self.label else f"none: {self.found}"
        by_reason: dict[str, list[str]] = {}
        for name, why in self.dropped.items():
            by_reason.setdefault(why, []).append(name)
        entries = {
            "File": [f"{self.name} ({self.origin})"],
            "Recordings": self._describe_lengths(),
            "Channels": [f"{len(self.channels):,}: {listing(self.channels, 12)}"],
            "Rate": [hertz(self.rate) if self.rate else "not stated"],
            "Window": [self._describe_window(window)] if window else [],
            "Label": [label],
            self.task.capitalize(): [self._describe_labels()] if self.label else [],
            "Unlabelled": [counted(self.unlabelled, "sample")] if self.unlabelled else [],
            "Conditions": [f"{n}: {_cut_short(values)}" for n, values in self.conditions.items()],
            "Groups": self._describe_groups(),
            "Dropped": [f"{listing(names, 12)}: {why}" for why, names in by_reason.items()],
            "Notes": self.notes + (self.too_short(window) if window else []),
        }
        return "\n".join(
            f"{'' if place else title:<11} {line}"
            for title, lines in entries.items()
            for place, line in enumerate(lines)
        )

    def _stretches(self) -> list[Stretch]:
        return [stretch for recording in self.recordings for stretch in recording.stretches]

    def _short_labels(self, window: int) -> list[str]:
        """A note if only a row here and there has its class."""
        lengths = [own.stop - own.start for own in self._stretches() if own.label is not None]
        if not self.unlabelled or not lengths or max(lengths) >= window:
            return []
        return [
            "The labelled stretches are all shorter than a window: the longest has "
            f"{counted(max(lengths), 'sample')}. An empty cell of {self.label!r} is no label, so "
            "write the class in every row that it holds for."
        ]

    def _describe_groups(self) -> list[str]:
        if self.group is None:
            return []
        count = sum(map(bool, self.conditions.get(self.group, [])))
        return [f"{count:,}, by {self.group!r}"]

    def _describe_lengths(self) -> list[str]:
        by_length: dict[int, list[str]] = {}
        for recording in self.recordings:
            by_length.setdefault(len(recording.signal), []).append(recording.name)
        lengths = sorted(by_length)
        count = f"{len(self.recordings):,}"
        if len(lengths) == 1:
            return [f"{count} of {lengths[0]:,} samples: {listing(by_length[lengths[0]], 4)}"]
        middle = median_low(len(recording.signal) for recording in self.recordings)
        shown = lengths if len(lengths) <= 10 else [*lengths[:3], *lengths[-3:]]
        lines = [f"{length:,} samples: {listing(by_length[length], 4)}" for length in shown]
        if len(shown) < len(lengths):
            lines.insert(3, "...")
        return [f"{count} of {lengths[0]:,} to {lengths[-1]:,} samples, median {middle:,}", *lines]

    def _describe_window(self, window: int) -> str:
        windows = sum((stretch.stop - stretch.start) // window for stretch in self._stretches())
        seconds = f" ({window / self.rate:,.4g} s)" if self.rate else ""
        return f"{window:,} samples{seconds}; {windows:,} fit end to end"

    def _describe_labels(self) -> str:
        if self.task == "classes":
            classes = [f"{name} ({samples:,})" for name, samples in self.classes.items()]
            return f"{len(classes):,}, with their samples: {_cut_short(classes)}"
        ends = [stretch.label for stretch in self._stretches() if stretch.label is not None]
        for recording in self.recordings:
            if recording.quantity is not None:
                ends += [np.fmin.reduce(recording.quantity), np.fmax.reduce(recording.quantity)]
        return f"from {np.fmin.reduce(ends):,.10g} to {np.fmax.reduce(ends):,.10g}"


def _cut_short(texts: list[str]) -> str:
    more = f" and {len(texts) - _SHOWN:,} more" if len(texts) > _SHOWN else ""
    return ", ".join(texts[:_SHOWN]) + more


def _written(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return text_of(pd.Timestamp(cell) if isinstance(cell, np.datetime64) else cell)
