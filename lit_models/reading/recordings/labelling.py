"""Where the recordings' label is, and the class or the quantity of each stretch."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lit_models.data.cells import is_number
from lit_models.data.columns import Column
from lit_models.data.names import (
    CONDITION,
    PLACE,
    REMARK,
    label_rank,
    listing,
    words,
)
from lit_models.data.spellings import merge_note, respell, usual_spellings
from lit_models.reading import classes, quantities
from lit_models.reading.health import holds_healthy
from lit_models.reading.parts import class_kinds
from lit_models.reading.patterns import CLASS
from lit_models.reading.recordings.flags import are_pattern, find_flags, flag_steps
from lit_models.reading.recordings.outcomes import are_numbered, is_remaining_life, outcome_columns
from lit_models.reading.recordings.request import Request, is_label, names_runs
from lit_models.reading.recordings.takes import HEAD_SAMPLES, Steps, Take, constant

KINDS = {"folder": "folders", "file": "files", "source": "sheets or variables"}
_WEIGHED_ROWS = 20_000  # stand for all the samples when a label's spellings and values are judged


class Label(NamedTuple):
    name: str
    found: str
    is_column: bool = False
    """Or else a field of --names, or one of `KINDS`."""
    flags: tuple[str, ...] = ()
    """The columns of 0 and 1 that give it together, if several do."""
    is_pattern: bool = False

    @property
    def columns(self) -> list[str]:
        return list(self.flags or [self.name]) if self.is_column else []

    def steps(self, take: Take) -> Steps | None:
        if self.flags and set(self.flags) <= set(take.names):
            return flag_steps(take, self.flags, self.is_pattern)
        if not self.is_column:
            return constant((take.contents.called | take.contents.fields)[self.name])
        place = take.place(self.name)
        return constant("") if place is None else take.steps(place)


class Labelled(NamedTuple):
    task: str
    steps: list[tuple[np.ndarray, list[Any]]]
    """For each take, where its label changes, and to what. None is no label."""
    quantities: list[np.ndarray | None]
    notes: list[str]


def flag_label(
    takes: Sequence[Take], names: Sequence[str], found: str, is_pattern: bool | None = None
) -> Label:
    """Its name is what --label takes."""
    if is_pattern is None:
        is_pattern = are_pattern(takes, names)
    return Label(",".join(names), found, True, tuple(names), is_pattern)


def find_label(
    takes: Sequence[Take], request: Request, taken: Collection[str], known: Sequence[str] = ()
) -> Label | None:
    """`taken` are the columns that have another role, and `known` the classes of training."""
    if request.field(CLASS):
        return Label(CLASS, "by --names")
    columns = _steady_columns(takes, taken)
    if request.task == "quantity":
        return _named_column(takes, request, taken, columns)
    kinds = _name_kinds(takes, known)
    if request.pattern and kinds == ["file"] and not known:
        kinds = []  # The names are spoken for.
    flags, columns, taken = _take_flags(takes, columns, taken, may_be_pattern=not kinds)
    named = _named_column(takes, request, taken, columns)
    if named and named.name in columns:
        return named
    # A "target" that changes all the time may be a set point, if the files' names are classes.
    called = _called(takes)
    has_classes = any(known or not are_numbered(called[kind]) for kind in kinds)
    labels = [named] if named else _rivals(takes, columns, "by its contents and place", has_classes)
    labels += flags
    outcomes = [] if has_classes or request.task else outcome_columns(takes, taken)
    if lives := list(filter(is_remaining_life, outcomes)):
        # The numbered files are then machines, each of which ran until it failed.
        kinds, outcomes = [], lives
    elif labels or not kinds:
        outcomes = []  # They are channels as often.
    labels += [Label(kind, f"the names of the {KINDS[kind]}") for kind in kinds]
    labels += [Label(name, "by its name", True) for name in outcomes]
    return _only(takes, list({label.name: label for label in labels}.values()))


def detector_label(
    takes: Sequence[Take], request: Request, taken: Collection[str], healthy: str | None
) -> Label | None:
    """As `find_label`, but what is not named as a label must have a healthy class."""
    columns = _steady_columns(takes, taken)
    if request.field(CLASS):
        return Label(CLASS, "by --names")
    flags, columns, taken = _take_flags(takes, columns, taken, may_be_pattern=False)
    named = _named_column(takes, request, taken, columns)
    if named and named.name in columns:
        return named
    labels = flags + _rivals(takes, columns, "by its healthy class", has_rival=False)
    labels += [
        Label(kind, "by a healthy class among the names") for kind in class_kinds(_called(takes))
    ]
    return next((label for label in labels if holds_healthy(_values(takes, label), healthy)), None)


def read_labels(
    takes: Sequence[Take], label: Label, task: str | None, known: Sequence[str] = ()
) -> Labelled:
    """`known` are the classes of training, as which these are spelled."""
    steps = [label.steps(take) for take in takes]
    if task is None:
        column = _weighed(takes, label, steps)
        # Files are named by numbers without measuring anything.
        is_code = label.name in (CLASS, *KINDS) and not label.is_column
        is_measured = not is_code and quantities.is_measured(column)
        task = quantities.task_of(column, None) if is_measured else "classes"
    if task == "quantity":
        return _quantities(takes, label, steps)
    found = [own for own in steps if own is not None]
    if len(found) < len(steps):
        raise ValueError(
            f"the label {label.name!r} changes too often to hold a recording's classes. Choose "
            "another column with --label, or give --task quantity."
        )
    class_of, notes = _classes(_weighed(takes, label, steps), label, known)
    changes = [_merged(own.starts, [class_of[text] for text in own.values]) for own in found]
    return Labelled("classes", changes, [None] * len(takes), notes + _advice(label, class_of))


def _steady_columns(takes: Sequence[Take], taken: Collection[str]) -> list[str]:
    lively = {n for take in takes for p, n in enumerate(take.names) if p not in take.steady}
    names = dict.fromkeys(name for take in takes for name in take.names)
    return [name for name in names if name not in lively and name not in taken]


def _take_flags(
    takes: Sequence[Take], steady: list[str], taken: Collection[str], may_be_pattern: bool
) -> tuple[list[Label], list[str], set[str]]:
    """The label that flag columns give, if any, and `steady` and `taken` with those spoken for."""
    # "inner_fault" may be one of several, but "class" beside its complement is not.
    names = find_flags(takes, [name for name in steady if label_rank(name) < 3])
    label = flag_label(takes, names, "by its flags") if names else None
    if label and label.is_pattern:
        # These may as well be switches, unless they stand where a label does and none is named.
        is_at_end = takes[0].names[0] in names or takes[0].names[-1] in names
        if not (may_be_pattern and is_at_end) or sum(map(is_label, names)) == 1:
            label = None
    if label is None:
        return [], steady, set(taken)
    return [label], [name for name in steady if name not in names], {*taken, *names}


def _named_column(
    takes: Sequence[Take], request: Request, taken: Collection[str], steady: list[str]
) -> Label | None:
    names = dict.fromkeys(n for take in takes if take.contents.part.named for n in take.names)
    free = [name for name in names if name not in taken]
    is_quantity = request.task == "quantity"
    # Unless it holds codes, y is an axis or a signal.
    axes = [n for n in free if words(n) == "y" and (n not in steady or _has_axes(names))]
    named = [name for name in free if is_label(name) and name not in axes]
    if is_quantity:
        named = named or [name for name in free if is_remaining_life(name)]
    best = [name for name in named if label_rank(name) == max(map(label_rank, named))]
    return _only(takes, [Label(name, "by its name", True) for name in best])


def _has_axes(names: Collection[str]) -> bool:
    return any(words(name) == "z" for name in names)


def _rivals(takes: Sequence[Take], steady: list[str], found: str, has_rival: bool) -> list[Label]:
    """The columns that hold words or codes, although their names do not say "label"."""
    rivals = []
    for name in steady:
        label = Label(name, found, True)
        values = _values(takes, label) if _may_be_label(takes[0], name, has_rival) else set()
        is_measured = any(is_number(value) and "." in value for value in values)
        if 1 < len(values) <= classes.MAX_CLASSES and not is_measured:
            rivals.append(label)
    return rivals


def _may_be_label(take: Take, name: str, has_rival: bool) -> bool:
    """Of a steady column whose name does not say that it is the label."""
    place, contents = take.place(name), take.contents
    if place is None or contents.part.is_wav or place in contents.dates or names_runs(name):
        return False
    if contents.part.named and label_rank(name):
        return True
    if any(kind.search(words(name)) for kind in (CONDITION, PLACE, REMARK)):
        return False
    if place not in contents.numeric:
        return True
    is_at_end = place in (0, len(take.names) - 1) and len(take.names) > 1
    return is_at_end and not (contents.part.named and has_rival)


def _called(takes: Sequence[Take]) -> dict[str, list[str]]:
    parts = dict.fromkeys(take.contents for take in takes)
    return {kind: [contents.called[kind] for contents in parts] for kind in KINDS}


def _name_kinds(takes: Sequence[Take], known: Sequence[str]) -> list[str]:
    """Which of the folders', files' and sheets' names may be the classes."""
    called = _called(takes)
    kinds = class_kinds(called)
    if not known:
        return [kind for kind in kinds if kind != "source"] or kinds
    hits = {kind: sum(name in known for name in respell(called[kind], known)) for kind in KINDS}
    return [max(KINDS, key=hits.__getitem__)] if any(hits.values()) else kinds[:1]


def _values(takes: Sequence[Take], label: Label) -> set[str]:
    steps = (label.steps(take) for take in takes)
    return {value for own in steps if own for value in own.values if value}


def _only(takes: Sequence[Take], labels: list[Label]) -> Label | None:
    """The one label. Of several that divide the samples alike, the last that has words."""
    if len({_division(takes, label) for label in labels}) > 1:
        raise ValueError(
            f"several columns or names could be the label: {listing(own.name for own in labels)}. "
            "Choose one with --label, or describe the files' names with --names."
        )
    wordy = [own for own in labels[::-1] if any(map(str.isalpha, "".join(_values(takes, own))))]
    return next(iter(wordy + labels), None) if len(labels) > 1 else next(iter(labels), None)


def _division(takes: Sequence[Take], label: Label) -> tuple[tuple[int, int], ...]:
    """Each change of the label, with its values numbered as they come."""
    codes: dict[str, int] = {}
    steps = (label.steps(take) or constant("") for take in takes)
    return tuple(
        (start, codes.setdefault(value, len(codes)))
        for own in steps
        for start, value in zip(own.starts.tolist(), own.values, strict=True)
    )


def _weighed(takes: Sequence[Take], label: Label, steps: Sequence[Steps | None]) -> Column:
    """The label as a table's column, in which each value has about its share of the rows."""
    samples: Counter[str] = Counter()
    for take, own in zip(takes, steps, strict=True):
        place = take.place(label.name)
        if own is not None:
            lengths = np.diff(own.starts, append=len(take)).tolist()
            for value, length in zip(own.values, lengths, strict=True):
                samples[value] += length if label.is_column else 1
        elif place is not None and place in take.contents.numeric:
            samples.update(map(str, take.values(place, 0, HEAD_SAMPLES).tolist()))
    scale = min(1.0, _WEIGHED_ROWS / max(samples.total(), 1))
    rows = np.ceil(scale * np.array(list(samples.values()))).astype(int)
    cells = np.repeat(np.array(list(samples), object), rows)
    return Column(label.name, cells, pd.RangeIndex(1, len(cells) + 1), ".")


def _classes(
    column: Column, label: Label, known: Sequence[str]
) -> tuple[dict[str, Any], list[str]]:
    """The class that each text stands for, or None, and notes."""
    name_of: dict[str, str | None]
    if not label.is_column:
        # A name is never a gap, even if it is "none" or "NA".
        usual = usual_spellings(Counter(column.cells))
        merged = {text: name for text, name in usual.items() if text != name}
        name_of, notes = dict(usual), [merge_note(label.name, merged)] if merged else []
    else:
        cells = column.cells
        if classes.na_is_a_class(column):
            column = classes.with_classes(column, ["NA"])
        codes, names = classes.class_names(column)
        name_of = {
            cell: [*names, None][code]
            for cell, code in dict(zip(cells, codes, strict=True)).items()
        }
        notes = column.merge_notes()
    names = list(dict.fromkeys(filter(None, name_of.values())))
    if len(names) > classes.MAX_CLASSES:
        raise ValueError(
            f"{len(names):,} classes are past the limit of {classes.MAX_CLASSES:,}. If the class "
            "is a part of each file's name, say which, as in --names '{class}_{run}'."
        )
    spelled = classes.class_array([*known, *respell(names, known)])[len(known) :]
    class_of = dict(zip(names, spelled.tolist(), strict=True))
    return {text: class_of.get(name or "") for text, name in name_of.items()}, notes


def _advice(label: Label, class_of: dict[str, Any]) -> list[str]:
    """Files such as inner_1 and inner_2 are seldom meant as two classes."""
    if label.name != "file" or label.is_column:
        return []
    parted = [re.fullmatch(r"(.+)([-_ ])[^-_ ]*\d[^-_ ]*", text) for text in class_of]
    stems = {found[1] for found in parted if found}
    if not all(parted) or not 1 < len(stems) < len(class_of):
        return []
    mark = parted[0][2] if parted[0] else "_"
    return [
        f"Each file is a class of its own. For the classes {listing(sorted(stems), 3)}, "
        f"give --names '{{class}}{mark}{{condition}}'."
    ]


def _merged(starts: np.ndarray, labels: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """Without the changes that were only in the spelling."""
    kept = [i for i in range(len(labels)) if i == 0 or labels[i] != labels[i - 1]]
    return starts[kept], [labels[i] for i in kept]


def _quantities(takes: Sequence[Take], label: Label, steps: Sequence[Steps | None]) -> Labelled:
    if label.is_column:
        if any(own is None or len(own.values) > 1 for own in steps):
            columns = [_quantity_column(take, label, len(take)) for take in takes]
            return Labelled(
                "quantity", [(np.zeros(1, int), [None])] * len(takes), list(columns), []
            )
        # One number for each recording takes no memory.
        numbers = np.concatenate([_quantity_column(take, label, 1) for take in takes])
    else:
        texts = np.array([own.values[0] for own in steps if own], object)
        numbers = Column(label.name, texts, pd.RangeIndex(len(texts)), ".").numbers
        if odd := [takes[place].name for place in np.flatnonzero(np.isnan(numbers)).tolist()]:
            raise ValueError(f"the label {label.name!r} is no number in {listing(odd)}.")
    labels = [None if math.isnan(number) else number for number in numbers.tolist()]
    return Labelled(
        "quantity", [(np.zeros(1, int), [own]) for own in labels], [None] * len(takes), []
    )


def _quantity_column(take: Take, label: Label, samples: int) -> np.ndarray:
    place = take.place(label.name)
    if place is None:
        return np.full(samples, np.nan)
    if place not in take.contents.numeric:
        raise ValueError(f"the label {label.name!r} is no quantity in {take.name!r}.")
    return np.ascontiguousarray(take.values(place, 0, samples))
