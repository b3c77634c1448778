"""A report is written of rows. That of recordings calls them windows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

_ROW = re.compile(r"\b[Rr]ow(?=s?\b)")
_WINDOW = {"row": "window", "Row": "Window"}


@dataclass(frozen=True)
class Wording:
    """Called with a sentence on a table's rows, it gives the one that suits this run."""

    pattern: re.Pattern[str] | None = None

    @classmethod
    def of_windows(cls, names: Iterable[object]) -> "Wording":
        """The user's `names` stay as they are, like a class that is called "outer row"."""
        spared = sorted({str(name) for name in names if _ROW.search(str(name))}, key=len)
        choices = [*map(re.escape, reversed(spared)), f"(?P<ours>{_ROW.pattern})"]
        return cls(re.compile("|".join(choices)))

    def __call__(self, text: str) -> str:
        if self.pattern is None:
            return text
        return self.pattern.sub(lambda found: _WINDOW.get(found["ours"], found[0]), text)


ROWS = Wording()


@dataclass(frozen=True, eq=False)
class TestedWindows:
    """Where the test rows come from, if they are windows. Each field has an entry for each."""

    recordings: np.ndarray
    conditions: pd.DataFrame
    wording: Wording
