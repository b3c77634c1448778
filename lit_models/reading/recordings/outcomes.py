"""Columns that are named as quantities to predict, and names that only number their files."""

import re
from collections.abc import Collection, Sequence

from lit_models.data.names import MEASURED, QUANTITY, REMAINING_LIFE, name_key, words
from lit_models.reading.recordings.request import is_label
from lit_models.reading.recordings.takes import Take


def is_remaining_life(name: str) -> bool:
    return bool(REMAINING_LIFE.search(words(name)))


def outcome_columns(takes: Sequence[Take], taken: Collection[str]) -> list[str]:
    """The columns of numbers with a name such as "RUL", "wear" or "output"."""
    parts = [own for own in dict.fromkeys(take.contents for take in takes) if own.part.named]
    names = dict.fromkeys(own.names[place] for own in parts for place in own.numeric)
    kinds = (QUANTITY, REMAINING_LIFE, MEASURED)
    return [n for n in names if n not in taken and any(kind.search(words(n)) for kind in kinds)]


def are_numbered(names: Collection[str]) -> bool:
    """Whether they differ only by a number, as machines do more often than classes, unless the
    rest says otherwise, as in "class0"."""
    stems = {re.sub(r"\d+", "", name_key(name)) for name in names}
    return len(stems) == 1 and not all(is_label(re.sub(r"\d+", " ", name)) for name in names)
