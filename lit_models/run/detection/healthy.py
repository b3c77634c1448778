"""Which rows are healthy, and which of their columns a detector should watch."""

from typing import Any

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


def in_training(samples: Samples, named: str | None) -> list[str]:
    """The healthy classes of the training file. Without a label, that is all its rows."""
    if not samples.label or named == UNLABELLED:
        if UNLABELLED not in samples.levels:
            raise ValueError(f"--healthy is empty, but no row's {samples.label!r} is.")
        return [UNLABELLED]
    sizes = _sizes(samples)
    blank = sizes.pop(UNLABELLED, 0)
    if named is None and blank > max(sizes.values()) and not any(map(says_healthy, sizes)):
        raise ValueError(
            f"The label {samples.label!r} is empty in {counted(blank, 'row')}. If those are the "
            f'healthy ones, give --healthy "", or else name one of {listing(sizes)}.'
        )
    return _healthy(sizes, named)


def in_test(test: Samples, trained: Samples, classes: list[str], named: str | None) -> list[str]:
    """The healthy classes of a test set, which need not have a row of them. No label gives none.

    `classes` are those of the training file.
    """
    if not test.label:
        return []
    sizes = _sizes(test)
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
    if len(places) < _FEWEST_ROWS:
        raise ValueError(
            f"{samples.name} has {counted(len(places), 'healthy row')}, and a detector needs "
            f"at least {_FEWEST_ROWS}."
        )
    return places


def is_fault(y: np.ndarray, healthy: list[str]) -> np.ndarray:
    return ~np.isin(y, [*healthy, UNLABELLED])


def describe(samples: Samples, healthy: list[str]) -> str:
    """Which rows were taken as healthy."""
    if not samples.label:
        return f"{samples.name} has no label, so all its rows were taken as healthy."
    rows = counted(int(np.isin(samples.y, healthy).sum()), "row")
    if healthy == [UNLABELLED]:
        what = "The rows with no class were"
    elif len(healthy) == 1:
        what = f"The class {listing(healthy)} was"
    else:
        what = f"The classes {listing(healthy)} were"
    text = f"{what} taken as healthy: {rows} of {samples.name} (see --healthy)."
    if others := [n for n in samples.levels.tolist() if says_healthy(n) and n not in healthy]:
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
    classes = in_training(samples, named)
    places = rows_of(samples, classes)
    makeup = Makeup.find(Data(files=path), samples.take(places))
    table = fit_table(samples, makeup.sound, same_column(makeup.groups, samples))
    marks.check(table.X.iloc[places], table.X[is_fault(table.y, classes)], samples)
    table.notes += [describe(samples, classes), *makeup.notes]
    return table


def _sizes(samples: Samples) -> dict[str, int]:
    return dict(zip(samples.levels.tolist(), np.bincount(samples.codes).tolist(), strict=True))


def _healthy(sizes: dict[str, int], named: str | None) -> list[str]:
    classes, counts = list(sizes), list(sizes.values())
    if named is None:
        called_so = list(filter(says_healthy, classes))
        return called_so or [classes[healthy_class(classes, counts)]]
    places = {healthy_class(classes, counts, name) for name in named_classes(named, classes)}
    return [classes[place] for place in sorted(places)]


def _is_self_evident(name: str) -> bool:
    return name == "0" or says_healthy(name)
