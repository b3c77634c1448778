"""What the user has said about the recordings, and which columns that names."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from lit_models.data.names import SOURCE, ColumnRef, NotHere, label_rank, locate, match_names, words
from lit_models.data.units import is_unit
from lit_models.reading.patterns import NamePattern
from lit_models.signals.channels import match_channels

_MACHINE = re.compile(r"^(?:machine|unit|device|asset|设备|机组)(?: (?:id|no|number|name))?$")


@dataclass(frozen=True, kw_only=True)
class Request:
    """`label`, `aside`, `group` and `time` may name a column, or a field of the files' names."""

    pattern: NamePattern | None = None
    label: ColumnRef | None = None
    is_pattern: bool | None = None
    """As `Source.pattern`, where training has settled it."""
    task: str | None = None
    drop: Sequence[ColumnRef] = ()
    keep: Sequence[ColumnRef] = ()
    aside: Sequence[ColumnRef] = ()
    group: ColumnRef | None = None
    time: ColumnRef | None = None
    copy: Sequence[ColumnRef] = ()

    def field(self, ref: ColumnRef | None) -> str | None:
        """The field of --names that is meant, if one is."""
        if self.pattern is None or not isinstance(ref, str):
            return None
        found = match_names([ref], self.pattern.fields)
        return self.pattern.fields[found[ref]] if found else None

    def places(self, refs: Iterable[ColumnRef | None], names: Sequence[str]) -> list[int]:
        """Of those columns that a file has."""
        columns = [ref for ref in refs if ref is not None and not self.field(ref)]
        return [place for ref in columns for place in find_columns(ref, names)]

    def code_places(self, names: Sequence[str]) -> list[int]:
        """Of the columns that may hold classes, groups or conditions."""
        asked = self.places([self.label, self.group, *self.aside], names)
        named = [place for place, name in enumerate(names) if is_label(name) or names_runs(name)]
        return list(dict.fromkeys(asked + named))


def as_list(refs: ColumnRef | Iterable[ColumnRef] | None) -> list[ColumnRef]:
    if refs is None:
        return []
    return list(refs) if isinstance(refs, Iterable) and not isinstance(refs, str) else [refs]


def find_columns(ref: ColumnRef, names: Sequence[str], are_variables: bool = False) -> list[int]:
    """As `locate`, but none if there is none. A variable is also found by a part of its name."""
    with suppress(NotHere):
        return locate(ref, names)
    return list(match_channels([str(ref)], names, loosely=True).values()) if are_variables else []


def holds_units(name: str, texts: Iterable[str]) -> bool:
    """Whether a column "unit" says what the samples are measured in, and names no machine."""
    return words(name) in ("unit", "units", "单位") and any(map(is_unit, texts))


@lru_cache(maxsize=4096)
def is_label(name: str) -> bool:
    return label_rank(name) > 1


@lru_cache(maxsize=4096)
def names_runs(name: str) -> bool:
    """Whether a column is named as one that tells recordings apart: "run", "machine id"."""
    return not is_label(name) and any(kind.search(words(name)) for kind in (SOURCE, _MACHINE))
