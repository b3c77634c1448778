"""Recordings that follow training's: a test set, or files to predict."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from lit_models.data.names import ColumnRef, listing, locate
from lit_models.reading.folders import Paths, open_files
from lit_models.reading.grid import Options, prefixed
from lit_models.reading.patterns import NamePattern
from lit_models.reading.places import Source
from lit_models.reading.recordings import assembly
from lit_models.reading.recordings.assembly import Roles
from lit_models.reading.recordings.channels import check_turns, model_channels, some, unit_factors
from lit_models.reading.recordings.clocks import Timing, clock_kinds, timing
from lit_models.reading.recordings.labelling import Label, detector_label, find_label
from lit_models.reading.recordings.recording import Recordings
from lit_models.reading.recordings.request import Request, as_list
from lit_models.reading.recordings.scanning import NamedFile, Scanner, named_files
from lit_models.reading.recordings.takes import Take
from lit_models.reading.samples import Columns
from lit_models.signals.channels import hertz, same_rate
from lit_models.signals.full_scale import CHECKED_SAMPLES, check_full_scale


class _Match(NamedTuple):
    """Where a take has the model's channels."""

    take: Take
    places: list[int]
    factors: list[float]
    timing: Timing
    extra: list[str]
    """Its other channels."""


def recordings_like(
    paths: Paths,
    channels: Sequence[str],
    rate: float | None,
    source: Source,
    *,
    labelled: bool | None,
    names: str | None = None,
    aside: Columns = (),
    group: ColumnRef | None = None,
    time: ColumnRef | None = None,
    classes: Sequence[str] = (),
    task: str = "classes",
    copy: Sequence[str] = (),
    lenient: bool = False,
    **format_options: Any,
) -> Recordings:
    """Read the channels of training, whatever these files suggest.

    Args:
        labelled: Whether the label is needed. With None it is read if there is one.
        aside, group, time: As in training, but the files need not have them.
        classes: Training's, as which these are spelled.
        copy: Columns for `Recording.cells`.
        lenient: A file that does not fit is listed as `refused`, unless all are.
    """
    request = Request(
        pattern=None if names is None else NamePattern(names),
        label=None if labelled is False else source.labels[0],
        is_pattern=source.pattern,
        task=task,
        aside=as_list(aside),
        group=group or source.options.get("group"),
        time=time or (None if labelled is False else source.options.get("time")),
        copy=copy,
    )
    given = {name: value for name, value in format_options.items() if value is not None}
    with open_files(paths) as files:
        named, notes = named_files(files, request.pattern)
        matches, refused = _Matcher(request, given, channels, rate, source).folder(named, lenient)
        takes, timings = [m.take for m in matches], [m.timing for m in matches]
        roles = Roles(takes, request, strict=False)
        label = (
            None if labelled is False else _label(matches, request, roles, classes, bool(labelled))
        )
        if label is None and labelled:
            raise ValueError(f"a test set needs its label, and {source.labels[0]!r} is missing.")
        labels = assembly.labelled_as(takes, label, task, classes)
        stretches = assembly.stretches_of(takes, timings, roles, label, labels)
        copied = [takes[0].names[place] for place in locate(copy, takes[0].names)]
        recordings = []
        for match, own, quantity in zip(matches, stretches, labels.quantities, strict=True):
            take = match.take
            recording = assembly.recording_of(
                take, match.places, match.factors, own, quantity, match.timing.rate
            )
            tracks = [take.copied[place] for place in locate(copy, take.names)]
            recordings.append(replace(recording, copied=dict(zip(copied, tracks, strict=True))))
        used = {*roles.reasons(), *source.columns, *copied, *([label.name] if label else [])}
        extra = dict.fromkeys(n for match in matches for n in match.extra if n not in used)
        notes += assembly.reading_notes(takes, [m.places for m in matches], channels, timings)
        notes += _guesses(matches, channels)
        if extra:
            notes.append(f"Not among the model's channels, so not used: {listing(extra)}.")
        read = Recordings(
            files.name,
            assembly.origin_of(takes),
            recordings,
            tuple(channels),
            rate,
            label.name if label else "",
            "as in training",
            task,
            source,
            dict.fromkeys(extra, "not a channel in training"),
            notes + labels.notes,
            roles.group.name if roles.group else None,
            refused,
            copied,
        )
        if labelled and classes:
            read.notes += _new_classes(list(read.classes), classes)
    return read


class _Matcher:
    def __init__(
        self,
        request: Request,
        given: dict[str, Any],
        channels: Sequence[str],
        rate: float | None,
        source: Source,
    ) -> None:
        self._request, self._channels, self._rate, self._source = request, channels, rate, source
        known = {field.name for field in fields(Options)}
        usual = {name: value for name, value in source.options.items() if name in known}
        # The options that training needed are tried first, and then only those given now.
        attempts = [usual | given, given] if usual else [given]
        self._scanners = [Scanner(request, Options(**own), channels) for own in attempts]

    def folder(self, files: list[NamedFile], lenient: bool) -> tuple[list[_Match], dict[str, str]]:
        matches, refused = [], {}
        for file in files:
            try:
                matches += self._file(file)
            except ValueError as error:
                if len(files) == 1:
                    raise
                refused[file.name] = str(error)
        if refused and not (lenient and matches):
            raise ValueError(
                some([f"{name}: {why.rstrip('.')}" for name, why in refused.items()]) + "."
            )
        return matches, refused

    def _file(self, file: NamedFile) -> list[_Match]:
        *first, last = self._scanners
        for scanner in first:
            with suppress(ValueError):
                return [self._match(take) for take in scanner.scan(file)]
        return [self._match(take) for take in last.scan(file)]

    def _match(self, take: Take) -> _Match:
        with prefixed(take.contents.part.title):
            locate(self._request.copy, take.names)
            places = model_channels(take, self._channels, self._source)
            units = dict(self._source.options.get("units", {}))
            factors = unit_factors(take, places, units, self._channels)
            labels = self._request.places(self._source.labels, take.names)
            kinds = clock_kinds(take, [*places, *labels])
            ignored = self._source.options.get("drop", ())
            check_turns(take, [*ignored, *(take.names[place] for place in [*places, *labels])])
            if self._source.options.get("wav") == "pcm":
                check_full_scale(np.array([take.values(p, 0, CHECKED_SAMPLES) for p in places]))
            own = timing(
                take, {p: kind for p, kind in kinds.items() if take.names[p] not in ignored}
            )
            if own.rate and self._rate and not same_rate(own.rate, self._rate):
                raise ValueError(
                    f"it has {hertz(own.rate)}, and the model was trained on {hertz(self._rate)}. "
                    "Resample it to that rate."
                )
        used = {*places, *kinds, *labels}
        extra = [take.names[place] for place in take.contents.numeric if place not in used]
        return _Match(take, places, factors, own, extra)


def _label(
    matches: list[_Match], request: Request, roles: Roles, classes: Sequence[str], is_needed: bool
) -> Label | None:
    """Training may have had a file for each class where the test set has a folder, or a column."""
    takes, first = [match.take for match in matches], matches[0]
    channels = [first.take.names[place] for place in first.places]
    usual = roles.label
    is_name = usual is not None and not (usual.is_column or request.field(usual.name))
    if usual and not is_name and usual.name not in channels:
        return usual
    taken = {*channels, *roles.reasons()}
    if not is_needed and not is_name:
        return detector_label(takes, request, taken, next(iter(classes), None)) or detector_label(
            takes, request, taken, None
        )
    return find_label(takes, request, taken, classes) or (usual if is_name and is_needed else None)


def _guesses(matches: list[_Match], channels: Sequence[str]) -> list[str]:
    """Channels that were found by their order, or by a part of their names."""
    for take, places, *_ in matches:
        pairs = [(take.names[place], name) for place, name in zip(places, channels, strict=True)]
        other = [f"{own!r} as {name!r}" for own, name in pairs if own.casefold() != name.casefold()]
        if other:
            more = ", and so on" if len(other) > 3 else ""
            return [f"In {take.name!r}, read {', '.join(other[:3])}{more}."]
    return []


def _new_classes(found: list[str], classes: Sequence[str]) -> list[str]:
    new = [name for name in found if name not in classes]
    if len(new) == len(found):
        raise ValueError(
            f"its classes ({listing(found) or 'none'}) are not those of training "
            f"({listing(classes)})."
        )
    return [f"Not in training, so never predicted: {listing(new)}."] if new else []
