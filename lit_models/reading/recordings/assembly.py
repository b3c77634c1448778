"""From takes to recordings: the columns that the user has named, the stretches, and the notes."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from lit_models.data.cells import is_time_of_day
from lit_models.data.days import DAY
from lit_models.data.names import ColumnRef, NotHere, counted, listing
from lit_models.data.remarks import Remarks
from lit_models.reading.patterns import CLASS
from lit_models.reading.recordings.clocks import Timing
from lit_models.reading.recordings.dates import order_of
from lit_models.reading.recordings.days import Clocked, check_days
from lit_models.reading.recordings.labelling import KINDS, Label, Labelled, flag_label, read_labels
from lit_models.reading.recordings.recording import Recording, Stretch
from lit_models.reading.recordings.request import Request, find_columns
from lit_models.reading.recordings.spool import BLOCK_CELLS, SpooledSignal
from lit_models.reading.recordings.takes import Steps, Take, constant
from lit_models.signals.channels import hertz

_CHECKED_TIMES = 1000  # of each take, which is enough to see a midnight
_NOTED_FILES = 5  # whose own notes are shown


class Roles:
    """The columns, fields and names that a request refers to, as the takes call them.

    A later file need not have them. A training file must, if it is `strict`.
    """

    def __init__(self, takes: Sequence[Take], request: Request, strict: bool) -> None:
        self._takes, self._request, self._strict = takes, request, strict
        self.drop, self.keep = self._columns(request.drop), self._columns(request.keep)
        self.label = self._label(request.label)
        self.time = self._one(request.time)
        self.aside = [own for ref in request.aside if (own := self._one(ref))]
        self.group = self._one(request.group)
        if request.group is None:
            found = [t.names[t.contents.group] for t in takes if t.contents.group is not None]
            self.group = Label(found[0], "", True) if found else None
        if both := set(self.keep) & {*self.drop, *(self.label.columns if self.label else [])}:
            raise ValueError(f"column {listing(both)} was given two roles that exclude each other.")

    def reasons(self) -> dict[str, str]:
        """Why the columns that have a role, the label's apart, are no channels."""
        roles = [(self.group, "names the recordings"), (self.time, "gives the order")]
        roles += [(own, "a condition") for own in self.aside]
        reasons = {own.name: why for own, why in roles if own and own.is_column}
        reasons |= dict.fromkeys(self.drop, "as asked")
        return {name: why for name, why in reasons.items() if name not in self.keep}

    def _label(self, ref: ColumnRef | None) -> Label | None:
        if ref is not None and self._request.task != "quantity" and len(self._find(ref)) > 1:
            return flag_label(self._takes, self._find(ref), "as asked", self._request.is_pattern)
        return self._one(ref, "as asked")

    def _one(self, ref: ColumnRef | None, found: str = "") -> Label | None:
        if ref is None:
            return None
        if field := self._request.field(ref):
            return Label(field, "by --names")
        if ref in KINDS and not self._find(ref):
            return Label(str(ref), f"the names of the {KINDS[str(ref)]}")
        names = self._columns([ref])
        if len(names) > 1:
            raise ValueError(f"{ref!r} is several columns, where recordings take one.")
        return Label(names[0], found, True) if names else None

    def _columns(self, refs: Iterable[ColumnRef]) -> list[str]:
        names = []
        for ref in refs:
            found = self._find(ref)
            if not found and "," in str(ref):
                found = self._columns(piece.strip() for piece in str(ref).split(","))
            elif not found and self._strict and not self._is_no_column(ref):
                fields = self._request.pattern.fields if self._request.pattern else []
                there = listing([*self._takes[0].names, *fields], 30)
                raise NotHere(f"there is no column {ref!r}. Give one of: {there}.")
            names += found
        return names

    def _find(self, ref: ColumnRef) -> list[str]:
        """By the first take that has it."""
        kinds = {(tuple(t.names), t.contents.part.has_variables): None for t in self._takes}
        for names, are_variables in kinds:
            if places := find_columns(ref, names, are_variables):
                return [names[place] for place in places]
        return []

    def _is_no_column(self, ref: ColumnRef) -> bool:
        """Whether it is a scalar or the like, which is dropped anyway."""
        others = (list(take.contents.part.dropped) for take in self._takes)
        return ref in self._request.drop and any(find_columns(ref, n, True) for n in others if n)


def labelled_as(
    takes: Sequence[Take], label: Label | None, task: str | None, known: Sequence[str] = ()
) -> Labelled:
    if label is not None:
        return read_labels(takes, label, task, known)
    return Labelled(
        task or "classes", [(np.zeros(1, int), [None])] * len(takes), [None] * len(takes), []
    )


def stretches_of(
    takes: Sequence[Take],
    timings: Sequence[Timing],
    roles: Roles,
    label: Label | None,
    labelled: Labelled,
) -> list[list[Stretch]]:
    """Each take's."""
    result, order = [], _order(takes, roles.time)
    each = zip(takes, timings, labelled.steps, labelled.quantities, strict=True)
    for take, timing, (changes, labels), quantity in each:
        conditions = _conditions(take, roles, label)
        cuts = [changes, np.array(timing.breaks, int), *(own.starts for own in conditions.values())]
        starts = np.unique(np.concatenate(cuts))
        stops = np.append(starts[1:], len(take))
        values = {name: steps.at(starts) for name, steps in conditions.items()}
        places = np.searchsorted(changes, starts, side="right") - 1
        may_lack = np.array([labels[place] is None for place in places], bool)
        may_lack &= label is not None and quantity is None
        times = _times(take, roles.time, order, starts, stops, may_lack)
        result.append(
            [
                Stretch(
                    start, stop, labels[places[i]], {n: v[i] for n, v in values.items()}, times[i]
                )
                for i, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True))
            ]
        )
    if roles.time is not None:
        clocked = (_clocked(*pair, roles, order) for pair in zip(takes, result, strict=True))
        check_days(list(filter(None, clocked)), roles.time.name)
    return result


def _conditions(take: Take, roles: Roles, label: Label | None) -> dict[str, Steps]:
    spoken_for = {own.name for own in (label, roles.time) if own}
    if label is None or label.is_column:
        spoken_for.add(CLASS)
    fields = take.contents.fields
    conditions = {name: constant(fields[name]) for name in fields if name not in spoken_for}
    for own in filter(None, [*roles.aside, roles.group]):
        place = take.place(own.name) if own.is_column else None
        if own.is_column and place is None:
            continue
        if place is not None and place == take.contents.group:
            conditions[own.name] = constant(take.group)
        elif own.name == "file" and not own.is_column:
            conditions[own.name] = constant(take.contents.called["path"])
        elif (place is None or place in take.steady) and (steps := own.steps(take)):
            conditions[own.name] = steps
        else:
            raise ValueError(
                f"in {take.name!r}, column {own.name!r} changes too often to be a condition."
            )
    return conditions


def _has_numbers(take: Take, time: Label) -> bool:
    place = take.place(time.name) if time.is_column else None
    return place in take.contents.numeric or place in take.contents.dates


def _clocked(
    take: Take, stretches: list[Stretch], roles: Roles, order: dict[str, float]
) -> Clocked | None:
    """None unless the take has times of day without dates."""
    assert roles.time is not None
    place = take.place(roles.time.name) if roles.time.is_column else None
    if _has_numbers(take, roles.time):
        may_lack_dates = place in take.contents.dates
    else:
        may_lack_dates = any(map(is_time_of_day, order))
    if not may_lack_dates:
        return None
    samples = np.unique(np.linspace(0, len(take) - 1, _CHECKED_TIMES).astype(int))
    times = _times_at(take, roles.time, order, samples)
    is_of_day = (times >= 0) & (times < DAY)
    if not is_of_day.any():
        return None
    starts = [stretch.start for stretch in stretches]
    owners = [stretches[i] for i in np.searchsorted(starts, samples[is_of_day], side="right") - 1]
    group = roles.group.name if roles.group else ""
    sources = [(own.label, own.conditions.get(group)) for own in owners]
    return Clocked(take.name, times[is_of_day], sources)


def _order(takes: Sequence[Take], time: Label | None) -> dict[str, float]:
    """A number for each time that is given as text."""
    if time is None:
        return {}
    steps = [time.steps(take) for take in takes if not _has_numbers(take, time)]
    texts = [text for own in steps if own for text in own.values if text]
    return order_of(time.name, texts) if texts else {}


def _times(
    take: Take,
    time: Label | None,
    order: dict[str, float],
    starts: np.ndarray,
    stops: np.ndarray,
    may_lack: np.ndarray,
) -> list[tuple[float, float] | None]:
    """`may_lack` marks the stretches without a label, which a run can do without."""
    place = take.place(time.name) if time and time.is_column else None
    if time is None or (time.is_column and place is None):
        return [None] * len(starts)
    ends = np.concatenate([starts, stops - 1])
    times = _times_at(take, time, order, ends)
    if (lacking := np.isnan(times) & ~np.tile(may_lack, 2)).any():
        row = take.rows.take(0, ends[lacking][:1])[0]
        raise ValueError(f"in {take.name!r}, row {row} has no time in column {time.name!r}.")
    spans = zip(times[: len(starts)].tolist(), times[len(starts) :].tolist(), strict=True)
    return [None if np.isnan(span).any() else span for span in spans]


def _times_at(take: Take, time: Label, order: dict[str, float], samples: np.ndarray) -> np.ndarray:
    place = take.place(time.name) if time.is_column else None
    if place is not None and _has_numbers(take, time):
        return take.at(place, samples)
    texts = (time.steps(take) or constant("")).at(samples)
    return np.array([order.get(text, np.nan) for text in texts])


def recording_of(
    take: Take,
    places: Sequence[int],
    factors: Sequence[float],
    stretches: list[Stretch],
    quantity: np.ndarray | None,
    rate: float | None,
) -> Recording:
    """`places` are those of its channels."""
    signal = SpooledSignal(take.numbers, [take.contents.numeric[p] for p in places], factors)
    digest, step = hashlib.sha256(), max(1, BLOCK_CELLS // len(places))
    for start in range(0, len(signal), step):
        digest.update(np.ascontiguousarray(signal[start : start + step].T).data)
    return Recording(take.name, signal, stretches, digest.hexdigest(), quantity, rate, take.rows)


def reading_notes(
    takes: Sequence[Take],
    places: Sequence[Sequence[int]],
    channels: Sequence[str],
    timings: Sequence[Timing],
) -> list[str]:
    """What was skipped, missing or out of order, in a few lines however many the files."""
    remarks, files_by_note = Remarks(), dict[str, list[str]]()
    gappy = []
    for contents, own in {
        take.contents: own for take, own in zip(takes, places, strict=True)
    }.items():
        path = contents.called["path"]
        for note in contents.part.notes():
            files_by_note.setdefault(note, []).append(path)
        if _add_remarks(remarks, contents.remarks, [contents.part.names[p] for p in own], channels):
            gappy.append(path)
    is_alone = len({take.contents for take in takes}) == 1
    notes = [
        note if is_alone else f"{listing(paths, 3)}: {note}"
        for note, paths in files_by_note.items()
    ]
    if len(notes) > _NOTED_FILES:
        notes[_NOTED_FILES:] = [f"And {len(notes) - _NOTED_FILES:,} more such notes."]
    notes += remarks.notes()
    if gappy and not is_alone:
        notes.append(f"The missing cells are in {listing(gappy)}.")
    if turned := [take.name for take in takes if take.rows.backwards]:
        notes.append(f"Read from the last row up, since the newest is first: {listing(turned)}.")
    rates = {t.name: (own.rate, own.overridden) for t, own in zip(takes, timings, strict=True)}
    if odd := {name: (used, stated) for name, (used, stated) in rates.items() if used and stated}:
        used, stated = next(iter(odd.values()))
        notes.append(
            f"The times give a rate of {hertz(used)}, which is used instead of the stated "
            f"{hertz(stated)}: {listing(odd)}."
        )
    breaks = Counter({t.name: len(own.breaks) for t, own in zip(takes, timings, strict=True)})
    if breaks.total():
        notes.append(
            f"No window crosses the {counted(breaks.total(), 'break')} in the times or row numbers "
            f"of {listing(+breaks)}."
        )
    return notes


def _add_remarks(
    total: Remarks, own: Remarks, names: Sequence[str], channels: Sequence[str]
) -> bool:
    """Whether the channels, which `own` calls by `names`, have gaps."""
    if not own.gaps:
        return False
    for name, channel in zip(names, channels, strict=True):
        total.gaps[channel] += own.gaps[name]
        total.infinite[channel] += own.infinite[name]
        total.unreadable[channel] += own.unreadable[name]
        if name in own.examples:
            total.examples.setdefault(channel, own.examples[name])
    return any(own.gaps[name] for name in names)


def origin_of(takes: Sequence[Take]) -> str:
    origins = list(dict.fromkeys(take.contents.part.origin for take in takes))
    return origins[0] if len(origins) == 1 else f"several formats; the first: {origins[0]}"
