"""`read_recordings`: from the training files to their recordings."""

from typing import Any

import numpy as np

from lit_models.data.bookkeeping import EVEN_STEPS
from lit_models.data.names import ColumnRef, listing, unique_names
from lit_models.reading.classes import NO_FAULTS, SEVERAL_FILES
from lit_models.reading.folders import Paths, open_files
from lit_models.reading.grid import Options, prefixed
from lit_models.reading.labels import on_rivals
from lit_models.reading.patterns import CLASS, NamePattern
from lit_models.reading.places import Source
from lit_models.reading.recordings import assembly
from lit_models.reading.recordings import channels as matching
from lit_models.reading.recordings.assembly import Roles
from lit_models.reading.recordings.clocks import Timing, clock_columns, timing
from lit_models.reading.recordings.following import recordings_like as recordings_like
from lit_models.reading.recordings.labelling import Label, detector_label, find_label
from lit_models.reading.recordings.outcomes import is_remaining_life, outcome_columns
from lit_models.reading.recordings.recording import Recordings
from lit_models.reading.recordings.request import Request, as_list, is_label
from lit_models.reading.recordings.scanning import Scanner, named_files
from lit_models.reading.recordings.takes import Take
from lit_models.reading.roles import held_label
from lit_models.reading.samples import Columns
from lit_models.signals.channels import hertz
from lit_models.tasks import TASKS

_NO_LABEL = {True: "every sample is taken as healthy", False: "see the notes"}


def read_recordings(
    paths: Paths,
    *,
    names: str | None = None,
    label: ColumnRef | None = None,
    task: str | None = None,
    drop: Columns = (),
    keep: Columns = (),
    aside: Columns = (),
    group: ColumnRef | None = None,
    time: ColumnRef | None = None,
    needs_label: bool | None = True,
    healthy: str | None = None,
    **format_options: Any,
) -> Recordings:
    """Read raw signals from a file, several files or a folder.

    Args:
        names: The pattern of the files' names, such as "{class}_{load}".
        aside: Columns that are conditions, and no channels.
        group: What tells a long table's recordings apart, or names each file's machine.
        time: What orders the stretches.
        needs_label: False for a detector, whose `healthy` class the user may have named. With
            None, as for `inspect`, what keeps a classifier from training is only noted.

    `label`, `aside`, `group` and `time` take a column or a field of `names`. The other arguments
    are those of `lit_models.read_table`.
    """
    if task is not None and task not in TASKS:
        raise ValueError(f"The task is one of {listing(TASKS)}, not {task!r}.")
    request = Request(
        pattern=None if names is None else NamePattern(names),
        label=label,
        task=task,
        drop=as_list(drop),
        keep=as_list(keep),
        aside=as_list(aside),
        group=group,
        time=time,
    )
    options = Options(**format_options)
    with open_files(paths) as files:
        named, notes = named_files(files, request.pattern)
        scanner, takes = Scanner(request, options), []
        for file in named:
            with prefixed(file.name if len(named) > 1 else ""):
                takes += scanner.scan(file)
        read = _for_training(files.name, takes, request, options, needs_label, healthy)
    read.notes[:0] = notes
    return read


def _for_training(
    name: str,
    takes: list[Take],
    request: Request,
    options: Options,
    needs_label: bool | None,
    healthy: str | None,
) -> Recordings:
    notes = matching.share_variable_names(takes)
    matching.share_spellings(takes)
    roles = Roles(takes, request, strict=True)
    spared = [*roles.keep, *roles.drop, *(roles.label.columns if roles.label else [])]
    for take in takes:
        with prefixed(take.name if len(takes) > 1 else ""):
            matching.check_turns(take, spared)
    clocks = clock_columns(takes, spared)
    if len(clocks) == len(takes[0].names) == 1:
        clocks = {}  # A lone column is the signal, even if it is a sawtooth.
    timings = [
        timing(t, {p: clocks[n] for p, n in enumerate(t.names) if n in clocks}) for t in takes
    ]

    dropped = roles.reasons() | clocks
    taken = {*dropped, *roles.keep}
    is_for_detector = needs_label is False
    if is_for_detector:
        label = roles.label or detector_label(takes, request, taken, healthy)
    else:
        spoken_for = {*roles.reasons(), *roles.keep, *_no_labels(clocks, request)}
        label = roles.label or find_label(takes, request, spoken_for)
        if label and not roles.label and not request.field(CLASS):
            notes += _on_outcomes(takes, label, spoken_for)
    _check_conditions(roles, label)
    labelled = assembly.labelled_as(takes, label, "classes" if is_for_detector else request.task)
    stretches = assembly.stretches_of(takes, timings, roles, label, labelled)

    label_column = label.columns if label else []
    dropped = {name: why for name, why in dropped.items() if name not in label_column}
    cuts = [np.array([stretch.start for stretch in own]) for own in stretches]
    dropped |= matching.no_channels(takes, cuts, {*taken, *label_column}, watch=is_for_detector)
    channels, places = matching.usual_channels(takes, {*dropped, *label_column})
    if not channels:
        reasons = "".join(f" {name!r}: {why}." for name, why in list(dropped.items())[:8])
        raise ValueError(f"no column is left as a channel.{reasons} --keep overrides a drop.")
    rate = matching.usual_rate([take.name for take in takes], [own.rate for own in timings])

    units: dict[str, str] = {}
    recordings = []
    for i, take in enumerate(takes):
        with prefixed(take.name if len(takes) > 1 else ""):
            factors = matching.unit_factors(take, places[i], units, channels)
        quantity = labelled.quantities[i]
        recordings.append(
            assembly.recording_of(take, places[i], factors, stretches[i], quantity, timings[i].rate)
        )
    notes += assembly.reading_notes(takes, places, channels, timings) + labelled.notes
    if any(own.breaks for own in timings):
        notes.append("If a column of times or row numbers misleads, leave it out with --drop.")
    notes += _without_rate(takes, timings, rate)
    first = next(take for take in takes if set(channels) <= set(take.names))
    read = Recordings(
        name,
        assembly.origin_of(takes),
        recordings,
        tuple(channels),
        rate,
        label.name if label else "",
        label.found if label else _NO_LABEL[is_for_detector],
        labelled.task,
        _source(first, label, roles, options, _noted(takes, timings) | {"units": units}),
        dropped | first.contents.part.dropped,
        notes,
        roles.group.name if roles.group else None,
    )
    if not is_for_detector and (objection := _objection(read, request)):
        if needs_label:
            raise ValueError(objection)
        read.notes.append(f"Not yet ready to train on: {objection}")
    return read


def _no_labels(clocks: dict[str, str], request: Request) -> list[str]:
    """Of the `clocks`. A quantity to predict may rise or fall as evenly as they do."""

    def is_quantity(name: str) -> bool:
        return is_remaining_life(name) or (request.task == "quantity" and is_label(name))

    return [name for name, kind in clocks.items() if kind != EVEN_STEPS or not is_quantity(name)]


def _on_outcomes(takes: list[Take], label: Label, taken: set[str]) -> list[str]:
    """Beside a label's own column, a "wear" or an "output" is most likely a channel."""
    outcomes = outcome_columns(takes, {*taken, *label.columns})
    return on_rivals([name for name in outcomes if is_remaining_life(name) or not label.is_column])


def _check_conditions(roles: Roles, label: Label | None) -> None:
    """None may be the label, or the column that would have been if it were not set aside."""
    is_settled = roles.label is not None or (label is not None and is_label(label.name))
    for own in roles.aside:
        if (label and own.name == label.name) or (is_label(own.name) and not is_settled):
            raise held_label(own.name)


def _objection(read: Recordings, request: Request) -> str | None:
    """Why neither classes nor a quantity can be learned."""
    if not read.label and request.task == "quantity":
        return "name the column, or the field of --names, to predict with --label."
    if not read.label and request.pattern:
        return (
            f"--names {request.pattern.text!r} has no {{{CLASS}}}, and no column or folder gives "
            f"the class. Add it, or name a field or a column with --label. {NO_FAULTS}"
        )
    if not read.label:
        return f"no column holds classes. Name one with --label. {SEVERAL_FILES} {NO_FAULTS}"
    if read.task == "classes" and len(read.classes) < 2:
        held = f"a single class, {listing(read.classes)}" if read.classes else "no class"
        return (
            f"the label {read.label!r} holds {held}, and a classifier needs two. "
            f"{NO_FAULTS} {SEVERAL_FILES}"
        )
    return None


def _without_rate(takes: list[Take], timings: list[Timing], rate: float | None) -> list[str]:
    silent = [take.name for take, own in zip(takes, timings, strict=True) if own.rate is None]
    if rate is None or not silent:
        return []
    return [f"No sample rate is stated in {listing(silent)}: it is taken to be {hertz(rate)}."]


def _noted(takes: list[Take], timings: list[Timing]) -> dict[str, Any]:
    """What the files say of the samples' scale and times, and of the channels' names."""
    parts = [take.contents.part for take in takes]
    noted: dict[str, Any] = {"from_variables": any(part.has_variables for part in parts)}
    noted["clock"] = next((list(own.clock) for own in timings if own.clock), None)
    if any(part.is_wav for part in parts):
        noted["wav"] = "pcm" if all(part.is_pcm for part in parts) else "float"
    return noted


def _source(
    take: Take, label: Label | None, roles: Roles, options: Options, noted: dict[str, Any]
) -> Source:
    part = take.contents.part
    name = label.name if label else "label"
    added = [] if label and label.is_column and name in take.names else [name]
    if added and name in take.names:
        name = added[0] = unique_names([*take.names, name])[-1]
    lasting = options.lasting(part.encoding)
    for key, role in (("group", roles.group), ("time", roles.time)):
        if role and role.is_column:
            lasting[key] = role.name
    lasting |= {key: value for key, value in (noted | {"drop": roles.drop}).items() if value}
    pattern = label is not None and label.is_pattern
    return Source(
        [name], take.names + added, part.named, options=lasting, added=added, pattern=pattern
    )
