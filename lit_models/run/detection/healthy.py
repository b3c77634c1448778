"""Which rows are healthy, and which of their columns a detector should watch."""

from typing import Any, NamedTuple

import numpy as np

from lit_models import table as tables
from lit_models.data.bookkeeping import CONSTANT, is_worth_watching
from lit_models.data.columns import Column
from lit_models.data.names import counted, listing
from lit_models.reading.detecting import UNLABELLED, read_training
from lit_models.reading.health import named_classes
from lit_models.reading.samples import Paths, Samples
from lit_models.run.data import Data, same_column
from lit_models.run.detection import marks
from lit_models.run.detection.kinds import Makeup
from lit_models.table import Table
from lit_models.tasks.decision import healthy_class, says_healthy

_FEWEST_ROWS = 5  # some to test on, some for the threshold, and two to show a spread


class Labels(NamedTuple):
    """The classes of a file's rows, or of some recordings' windows."""

    name: str
    """Of the file or folder."""
    label: str
    sizes: dict[str, int]

    @classmethod
    def of(cls, samples: Samples) -> "Labels":
        sizes = zip(samples.levels.tolist(), np.bincount(samples.codes).tolist(), strict=True)
        return cls(samples.name, samples.label, dict(sizes))


def in_training(labels: Labels, named: str | None) -> list[str]:
    """The healthy classes of the training file. Without a label, that is all its rows."""
    if not labels.label or named == UNLABELLED:
        if UNLABELLED not in labels.sizes:
            raise ValueError(f"--healthy is empty, but no row's {labels.label!r} is.")
        return [UNLABELLED]
    sizes = dict(labels.sizes)
    blank = sizes.pop(UNLABELLED, 0)
    if named is None and blank > max(sizes.values()) and not any(map(says_healthy, sizes)):
        raise ValueError(
            f"The label {labels.label!r} is empty in {counted(blank, 'row')}. If those are the "
            f'healthy ones, give --healthy "", or else name one of {listing(sizes)}.'
        )
    return _healthy(sizes, named)


def in_test(test: Labels, trained: Labels, classes: list[str], named: str | None) -> list[str]:
    """The healthy classes of a test set, which need not have a row of them. No label gives none.

    `classes` are those of the training file.
    """
    if not test.label:
        return []
    sizes = dict(test.sizes)
    if trained.label:
        if named is None:
            classes = classes + [n for n in sizes if says_healthy(n) and n not in classes]
        if sizes.keys().isdisjoint(classes) and any(map(_is_self_evident, sizes)):
            raise ValueError(
                f"The test set's classes ({listing(sizes)}) seem to call the healthy one "
                f"otherwise than the training file does ({listing(classes)}). Rename it."
            )
        return classes
    if named == UNLABELLED:
        return [UNLABELLED]
    if named is not None and _is_self_evident(named) and not any(map(_is_self_evident, sizes)):
        return [named]  # no misspelling, but a test set of faults alone
    sizes.pop(UNLABELLED, None)
    if named is None and len(sizes) == 1 and not any(map(_is_self_evident, sizes)):
        raise ValueError(
            f"The test set has only the class {listing(sizes)}. Give --healthy with that name if "
            "it is healthy, or --healthy normal if it is a fault."
        )
    return _healthy(sizes, named)


def rows_of(samples: Samples, healthy: list[str]) -> np.ndarray:
    places = np.flatnonzero(np.isin(samples.y, healthy))
    check_enough(samples.name, len(places), "row")
    return places


def check_enough(name: str, count: int, noun: str) -> None:
    if count < _FEWEST_ROWS:
        raise ValueError(
            f"{name} has {counted(count, f'healthy {noun}')}, and a detector needs "
            f"at least {_FEWEST_ROWS}."
        )


def is_fault(y: np.ndarray, healthy: list[str]) -> np.ndarray:
    return ~np.isin(y, [*healthy, UNLABELLED])


def describe(labels: Labels, healthy: list[str]) -> str:
    """Which rows were taken as healthy."""
    if not labels.label:
        return f"{labels.name} has no label, so all its rows were taken as healthy."
    rows = counted(sum(labels.sizes.get(name, 0) for name in healthy), "row")
    if healthy == [UNLABELLED]:
        what = "The rows with no class were"
    elif len(healthy) == 1:
        what = f"The class {listing(healthy)} was"
    else:
        what = f"The classes {listing(healthy)} were"
    text = f"{what} taken as healthy: {rows} of {labels.name} (see --healthy)."
    if others := [n for n in labels.sizes if says_healthy(n) and n not in healthy]:
        text += f" Scored as faults, despite the name: {listing(others)}. --healthy takes a,b too."
    return text


def fit_table(samples: Samples, training: Samples, groups: Column | None) -> Table:
    """All of `samples`, with the columns that the healthy rows in `training` speak for."""
    constant = [c for c in training.columns if training.useless.get(c.name) == CONSTANT]
    spared = {*samples.keep, samples.label, *(c.name for c in constant if is_worth_watching(c))}
    useless = {name: why for name, why in training.useless.items() if name not in spared}
    return tables.without(samples, training, useless, groups)


def read_table(path: Paths, named: str | None, **options: Any) -> Table:
    """As `lit_models.read_table`, with the columns that all the healthy rows speak for."""
    samples = read_training(path, healthy=named, **options)
    classes = in_training(Labels.of(samples), named)
    places = rows_of(samples, classes)
    makeup = Makeup.find(Data(files=path), samples.take(places))
    table = fit_table(samples, makeup.sound, same_column(makeup.groups, samples))
    marks.check(table.X.iloc[places], table.X[is_fault(table.y, classes)], samples)
    table.notes += [describe(Labels.of(samples), classes), *makeup.notes]
    return table


def _healthy(sizes: dict[str, int], named: str | None) -> list[str]:
    classes, counts = list(sizes), list(sizes.values())
    if named is None:
        called_so = list(filter(says_healthy, classes))
        return called_so or [classes[healthy_class(classes, counts)]]
    places = {healthy_class(classes, counts, name) for name in named_classes(named, classes)}
    return [classes[place] for place in sorted(places)]


def _is_self_evident(name: str) -> bool:
    return name == "0" or says_healthy(name)
