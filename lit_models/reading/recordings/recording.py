"""What the reader of recordings gives."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lit_models.reading.places import Source
from lit_models.signals.windowing import Signal


class Stretch(NamedTuple):
    """Samples that follow each other without a break, with one label and one set of conditions."""

    start: int
    stop: int
    label: Any
    """A class, spelled as in a table, or a quantity. None where there is no label."""
    conditions: dict[str, str]
    """The fields of `--names` but the class, and the columns that were set aside."""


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
