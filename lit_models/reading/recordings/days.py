"""Whether recordings with times of day, and no dates, are those of one day."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.days import DAY, new_day

_ADVICE = (
    "and without dates the order of the days is unknown. Give dates with the times, or leave out "
    "--time."
)


class Clocked(NamedTuple):
    """Some samples of a take, from its first to its last."""

    name: str
    seconds: np.ndarray
    sources: list[tuple[Any, str | None]]
    """The label and the group of each."""


def check_days(takes: Sequence[Clocked], column: str) -> None:
    """The order of the files says nothing, since they may be named by class."""
    spans: dict[Any, list[tuple[float, float, str]]] = {}
    for take in takes:
        codes, sources = pd.factorize(pd.Series(take.sources, dtype=object))
        if new_day(take.seconds, [codes]) is not None:
            raise ValueError(f"in {take.name!r}, the times of {column!r} begin again, {_ADVICE}")
        for code, source in enumerate(sources):
            own = take.seconds[codes == code]
            spans.setdefault(source, []).append((own.min(), own.max(), take.name))

    # One machine in one state is not recorded twice at once.
    for alike in spans.values():
        for (_, end, name), (start, _, other) in pairwise(sorted(alike)):
            if start < end:
                raise ValueError(
                    f"{name!r} and {other!r} have the same times of day in {column!r}, {_ADVICE} "
                    "If they are of machines that ran together, give --group."
                )

    # A pause of over half a day is rather the day between a morning and the evening before it.
    latest = None
    for start, end, name in sorted(span for alike in spans.values() for span in alike):
        if latest is not None and start - latest[0] > DAY / 2:
            raise ValueError(
                f"a midnight may lie between the times of {column!r} in {name!r} and in "
                f"{latest[1]!r}, {_ADVICE}"
            )
        latest = max(latest or (end, name), (end, name))
