"""What a run's files hold for it: the pieces that are long enough, and that are no copies."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from lit_models.data.names import listing
from lit_models.reading.recordings.read import read_recordings, recordings_like
from lit_models.reading.recordings.recording import Recording, Recordings, Stretch
from lit_models.run import conditions
from lit_models.run.data import Data
from lit_models.run.recordings.groups import Grouping, with_groups
from lit_models.run.recordings.pieces import Piece, recording_names, usable

NAMED = 20  # the most recordings that a note names


@dataclass(frozen=True, eq=False)
class Stock:
    """Of the training files, or of a test set."""

    read: Recordings
    pieces: list[Piece]
    notes: list[str]
    """On what was left out."""
    has_given_groups: bool
    """Whether the groups are the user's word, and not only found. No split parts those."""
    grouping: Grouping | None = None
    """If the groups were found in the files' names or folders."""

    @classmethod
    def of(cls, read: Recordings, window: int, has_given_groups: bool) -> "Stock":
        def piece(recording: Recording, stretch: Stretch) -> Piece:
            is_class = stretch.label is not None and read.task == "classes"
            label = str(stretch.label) if is_class else stretch.label
            source = stretch.conditions.get(read.group or "") or recording
            return Piece(recording, stretch, stretch.start, stretch.stop, window, label, source)

        read.check_window(window)
        originals, notes = _without_copies(read.recordings)
        pieces = [piece(own, stretch) for own in originals for stretch in own.stretches]
        whole = usable(pieces)
        if lost := {piece.stratum for piece in pieces} - {"", *(piece.stratum for piece in whole)}:
            notes.append(
                f"Left out, for lack of a whole window: class {listing(sorted(lost))}. "
                "A smaller --window would keep it."
            )
        return cls(read, whole, notes, has_given_groups)

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(piece.stratum for piece in self.pieces if piece.stratum))

    @property
    def sources(self) -> str:
        """What is held out whole, in words."""
        return "recordings" if self.read.group is None else f"groups of {self.read.group!r}"

    def lacks_group(self, piece: Piece) -> bool:
        return self.read.group is not None and piece.source is piece.recording

    def check_placed(self, pieces: list[Piece], data: Data) -> None:
        """Those that may train need the group and the time that the user has named."""
        lacking = {
            data.group: [piece for piece in pieces if self.lacks_group(piece)],
            data.time: [piece for piece in pieces if piece.stretch.times is None],
        }
        for column, own in lacking.items():
            if column is not None and own:
                raise ValueError(f"{column!r} has no value in {listing(recording_names(own))}.")

    def names(self) -> Iterator[object]:
        """All of the user's words that a report may show."""
        yield from (self.read.name, self.read.label, *self.read.channels)
        for recording in self.read.recordings:
            yield recording.name
            for stretch in recording.stretches:
                yield from (stretch.label, *stretch.conditions, *stretch.conditions.values())

    def digest(self) -> str:
        """Of the samples and all that is said of them, whatever the files are called."""
        total = hashlib.sha256(repr((self.read.channels, self.read.rate)).encode())
        for recording in self.read.recordings:
            total.update(json.dumps([recording.digest, recording.stretches], default=str).encode())
            if recording.quantity is not None:
                total.update(recording.quantity.data)
        return total.hexdigest()[:16]


def read_training(data: Data, **options: Any) -> Stock:
    """`options` are more keywords of `read_recordings`."""
    if data.weight is not None:
        raise ValueError("--weight is for the rows of a table. Windows all count alike.")
    assert data.window is not None
    options = data.reading | {"names": data.names} | options
    read = read_recordings(
        data.files,
        aside=conditions.columns_named(data.held_out),
        group=data.group,
        time=data.time,
        **options,
    )
    read, grouping = with_groups(read)
    return replace(Stock.of(read, data.window, data.group is not None), grouping=grouping)


def read_test(data: Data, training: Stock, labelled: bool | None = True) -> Stock:
    assert data.test is not None and data.window is not None
    like = training.read
    read = recordings_like(
        data.test,
        like.channels,
        like.rate,
        like.source,
        labelled=labelled,
        names=data.names,
        group=None if training.grouping else like.group,
        time=like.source.options.get("time", data.time),
        classes=training.classes,
        task=like.task,
        **data.test_reading,
    )
    if training.grouping is not None:
        read = training.grouping.applied(read)
    return Stock.of(read, data.window, data.group is not None)


def _without_copies(recordings: list[Recording]) -> tuple[list[Recording], list[str]]:
    """One of each set of copies: the first that has a label."""

    def labels(recording: Recording) -> list[Any]:
        return [stretch.label for stretch in recording.stretches if stretch.label is not None]

    originals: dict[str, Recording] = {}
    for recording in sorted(recordings, key=lambda recording: not labels(recording)):
        originals.setdefault(recording.digest, recording)
    kept, copies, doubted = [], [], []
    for recording in recordings:
        original = originals[recording.digest]
        if recording is original:
            kept.append(recording)
        elif labels(recording) in ([], labels(original)):
            copies.append((recording.name, original.name))
        else:
            doubted.append((recording.name, original.name))
    kinds = {"as copies": copies, "as copies with another label, of which one is wrong": doubted}
    return kept, [f"Left out {why}: {_pairs(pairs)}." for why, pairs in kinds.items() if pairs]


def _pairs(copies: list[tuple[str, str]]) -> str:
    shown = ", ".join(f"{copy!r} (of {original!r})" for copy, original in copies[:NAMED])
    return shown + (f" and {len(copies) - NAMED:,} more" if len(copies) > NAMED else "")
