"""The field of --names, or the subfolders, that name the machines which recordings come from."""

import re
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd

from lit_models.data import names
from lit_models.data.groups import FEWEST_NAMED, can_be_held_out, misses
from lit_models.data.selection import restates
from lit_models.reading.files import split_folders
from lit_models.reading.recordings.recording import Recording, Recordings, Stretch

SUBFOLDER = "subfolder"  # the condition that holds a recording's folder
_FEWEST_MACHINES = 3  # of two, one would have to train alone
# These count the takes of each class, so the same number in two classes means nothing.
_TAKES = re.compile(r"\b(?:run|rec|recording|trial|file)\b")


class Grouping(NamedTuple):
    name: str
    depth: int = 0
    """For subfolders: how many of a path's folders name the group."""
    skipped: frozenset[str] = frozenset()
    """Folders such as train and test, which do not count."""

    def value(self, recording: Recording, stretch: Stretch) -> str:
        """Empty where there is none."""
        if self.depth:
            folders = _folders(recording, self.skipped)
            return "/".join(folders[: self.depth]) if len(folders) >= self.depth else ""
        return stretch.conditions.get(self.name, "")

    def applied(self, read: Recordings) -> Recordings:
        def marked(recording: Recording) -> Recording:
            folder = {self.name: self.value(recording, recording.stretches[0])}
            own = [s._replace(conditions=s.conditions | folder) for s in recording.stretches]
            return replace(recording, stretches=own)

        recordings = list(map(marked, read.recordings)) if self.depth else read.recordings
        return replace(read, recordings=recordings, group=self.name)


def with_groups(read: Recordings) -> tuple[Recordings, Grouping | None]:
    """With the groups that the names or folders give, unless it has some."""
    read = replace(read, notes=[*read.notes, *_on_split_folders(read)])
    grouping = find_grouping(read) if read.group is None else None
    return (read if grouping is None else grouping.applied(read)), grouping


def find_grouping(read: Recordings) -> Grouping | None:
    """Values that each lie within one class would give it away, whatever they are called. Others
    are groups if they are named so, and keep the former whole."""
    rows = [
        (recording, stretch) for recording in read.recordings for stretch in recording.stretches
    ]
    labels = pd.factorize(pd.Series([stretch.label for _, stretch in rows], dtype=object))[0]
    recordings = pd.Series([id(recording) for recording, _ in rows])
    pure, named = [], []
    for grouping in [*map(Grouping, read.conditions), *_subfolders(read, rows)]:
        values = np.array([grouping.value(*row) for row in rows], object)
        codes, is_known = _codes(values), values != ""
        if not (recordings[is_known].groupby(codes[is_known]).nunique() > 1).any():
            continue  # the recordings are held out whole anyway
        own, classes = _codes(values[is_known]), labels[is_known]
        strata = classes + 1 if read.task == "classes" else np.zeros_like(classes)
        if _is_pure(own, classes, read.task):
            pure.append((grouping, codes))
        elif _is_named(grouping, set(values[is_known]), can_be_held_out(own, strata)):
            named.append((grouping, codes))
    if pure:
        largest = min(pure, key=lambda pair: pair[1].max())
        named = [largest, *(pair for pair in named if not misses(largest[1], pair[1]))]
    return min(named, key=lambda pair: pair[1].max())[0] if named else None


def _subfolders(read: Recordings, rows: list[tuple[Recording, Stretch]]) -> list[Grouping]:
    """Each level of folders that is no field of --names, which would say better what it is."""
    fields = [_codes([Grouping(name).value(*row) for row in rows]) for name in read.conditions]
    skipped = _split_folders(read)
    paths = [_folders(recording, skipped) for recording, _ in rows]
    levels = []
    for depth in range(1, max(map(len, paths)) + 1):
        own = _codes(["".join(path[depth - 1 : depth]) for path in paths])
        if not any(restates(own, field) for field in fields):
            levels.append(Grouping(SUBFOLDER, depth, skipped))
    return levels


def _folders(recording: Recording, skipped: frozenset[str]) -> list[str]:
    return [folder for folder in PurePath(recording.name).parent.parts if folder not in skipped]


def _split_folders(read: Recordings) -> frozenset[str]:
    return frozenset(split_folders([PurePath(recording.name) for recording in read.recordings]))


def _on_split_folders(read: Recordings) -> list[str]:
    """Unless a field of --names holds them, by which the user can hold one out."""
    folders = _split_folders(read)
    fields = (own.stretches[0].conditions.values() for own in read.recordings)
    if len(folders) < 2 or any(map(folders.intersection, fields)):
        return []
    return [
        f"The folders {names.listing(sorted(folders))} are read as one. To keep their split, "
        "give only the training files, and the others with --test."
    ]


def _codes(values: list[str] | np.ndarray) -> np.ndarray:
    return pd.factorize(np.array(values, object))[0]


def _is_pure(codes: np.ndarray, labels: np.ndarray, task: str) -> bool:
    known = labels >= 0
    classes = len(np.unique(labels[known]))
    if classes < 2 or misses(codes[known], labels[known]):
        return False
    # One value for each class is only the class again. Specimens may each have their own quantity.
    return len(np.unique(codes[known])) > (classes if task == "classes" else 2)


def _is_named(grouping: Grouping, values: set[str], has_spare: bool) -> bool:
    """As a machine; or, with a few more values, as a batch or a subject, or by being folders.

    Without a spare one in most classes, machines are still groups, so that the score is doubted.
    """
    if grouping.depth:
        called = {names.words(re.sub(r"\d", " ", value)) for value in values}
    else:
        called = {names.words(grouping.name)}
    if all(map(names.MACHINE.search, called)):
        return len(values) >= _FEWEST_MACHINES or (len(values) > 1 and not has_spare)
    is_source = all(names.SOURCE.search(words) and not _TAKES.search(words) for words in called)
    return (is_source or grouping.depth > 0) and has_spare and len(values) >= FEWEST_NAMED
