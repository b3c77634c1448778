"""Whether a column's name or values say which rows are healthy."""

from collections.abc import Collection

from lit_models.data import names
from lit_models.data.columns import Column
from lit_models.data.spellings import respell, spelling_of
from lit_models.reading.candidates import is_flag
from lit_models.tasks.decision import says_healthy

_ANSWERS = ({"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}, {"是", "否"}, {"-1", "1"})


def named_classes(named: str, values: Collection[str]) -> list[str]:
    """The classes of --healthy, as `values` spell them. A class may have a comma in its name."""
    whole = respell([spelling_of(named)], values)
    if whole[0] in values:
        return whole
    return respell([spelling_of(part) for part in named.split(",")], values)


def holds_healthy(values: Collection[str], named: str | None) -> bool:
    if named is None:
        return any(map(says_healthy, values))
    return any(name in values for name in named_classes(named, values))


def may_be_verdict(column: Column, is_last: bool) -> bool:
    """Whether a column of yes and no may tell the faults, which would then be learned as healthy.

    No list holds all the names of faults, so a last column may unless it names a switch.
    """
    if len(column.counts) != 2:
        return False
    if not is_flag(column) and {word.casefold() for word in column.spellings[1]} not in _ANSWERS:
        return False
    if names.VERDICT.search(column.words):
        return True
    return is_last and not names.is_equipment(column.name)
