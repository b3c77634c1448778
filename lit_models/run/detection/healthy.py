"""Which rows are healthy, and which of their columns a detector should watch."""

from typing import Any

import numpy as np

from lit_models import table as tables
from lit_models.data.bookkeeping import CONSTANT, is_worth_watching
from lit_models.data.columns import Column
from lit_models.data.names import counted, listing
from lit_models.reading.detecting import UNLABELLED, read_training
from lit_models.reading.samples import Paths, Samples
from lit_models.run.data import same_column
from lit_models.table import Table
from lit_models.tasks.decision import healthy_class, says_healthy

_FEWEST_ROWS = 5  # some to test on, some for the threshold, and two to show a spread


def in_training(samples: Samples, named: str | None) -> str:
    """The healthy class of the training file. Without a label, that is all its rows."""
    if not samples.label or named == UNLABELLED:
        if UNLABELLED not in samples.levels:
            raise ValueError(f"--healthy is empty, but no row's {samples.label!r} is.")
        return UNLABELLED
    sizes = _sizes(samples)
    blank = sizes.pop(UNLABELLED, 0)
    if named is None and blank > max(sizes.values()) and not any(map(says_healthy, sizes)):
        raise ValueError(
            f"The label {samples.label!r} is empty in {counted(blank, 'row')}. If those are the "
            f'healthy ones, give --healthy "", or else name one of {listing(sizes)}.'
        )
    return _healthy(sizes, named)


def in_test(test: Samples, trained: Samples, trained_class: str, named: str | None) -> str | None:
    """The healthy class of a test set, which need not have a row of it. None without a label."""
    if not test.label:
        return None
    sizes = _sizes(test)
    if trained.label:
        if trained_class not in sizes and any(map(_is_self_evident, sizes)):
            raise ValueError(
                f"The test set's classes ({listing(sizes)}) seem to call the healthy one "
                f"otherwise than the training file does ({trained_class!r}). Rename it."
            )
        return trained_class
    if named == UNLABELLED:
        return UNLABELLED
    if named is not None and _is_self_evident(named) and not any(map(_is_self_evident, sizes)):
        return named  # no misspelling, but a test set of faults alone
    sizes.pop(UNLABELLED, None)
    if named is None and len(sizes) == 1 and not any(map(_is_self_evident, sizes)):
        raise ValueError(
            f"The test set has only the class {listing(sizes)}. Give --healthy with that name if "
            "it is healthy, or --healthy normal if it is a fault."
        )
    return _healthy(sizes, named)


def rows_of(samples: Samples, healthy: str) -> np.ndarray:
    places = np.flatnonzero(samples.y == healthy)
    if len(places) < _FEWEST_ROWS:
        raise ValueError(
            f"{samples.name} has {counted(len(places), 'healthy row')}, and a detector needs "
            f"at least {_FEWEST_ROWS}."
        )
    return places


def describe(samples: Samples, healthy: str) -> str:
    """Which rows were taken as healthy."""
    if not samples.label:
        return f"{samples.name} has no label, so all its rows were taken as healthy."
    rows = counted(int((samples.y == healthy).sum()), "row")
    what = "The rows with no class were" if healthy == UNLABELLED else f"The class {healthy!r} was"
    return f"{what} taken as healthy: {rows} of {samples.name} (see --healthy)."


def fit_table(samples: Samples, training: Samples, groups: Column | None) -> Table:
    """All of `samples`, with the columns that the healthy rows in `training` speak for."""
    constant = [c for c in training.columns if training.useless.get(c.name) == CONSTANT]
    spared = {*samples.keep, samples.label, *(c.name for c in constant if is_worth_watching(c))}
    useless = {name: why for name, why in training.useless.items() if name not in spared}
    return tables.without(samples, training, useless, groups)


def read_table(path: Paths, named: str | None, **options: Any) -> Table:
    """As `lit_models.read_table`, with the columns that all the healthy rows speak for."""
    samples = read_training(path, healthy=named, **options)
    name = in_training(samples, named)
    training = samples.take(rows_of(samples, name))
    groups = same_column(tables.group_column(training), samples)
    table = fit_table(samples, training, groups)
    table.notes.append(describe(samples, name))
    return table


def _sizes(samples: Samples) -> dict[str, int]:
    return dict(zip(samples.levels.tolist(), np.bincount(samples.codes).tolist(), strict=True))


def _healthy(sizes: dict[str, int], named: str | None) -> str:
    return list(sizes)[healthy_class(list(sizes), list(sizes.values()), named)]


def _is_self_evident(name: str) -> bool:
    return name == "0" or says_healthy(name)
