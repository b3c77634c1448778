"""Which samples train and which test. It is decided before there are any windows."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from lit_models.data.names import counted, listing
from lit_models.data.plan import SplitPlan
from lit_models.run import conditions, held_out
from lit_models.run.data import Data
from lit_models.run.recordings import excerpts
from lit_models.run.recordings.pieces import (
    Piece,
    count_windows,
    cut,
    gathered,
    recording_names,
    usable,
)
from lit_models.run.recordings.stock import NAMED, Stock

_AFFORDS_GAP = 8  # a piece with so many windows gives up its last, which the test's first resembles
_NEAR_SHARE = 0.5  # a cut moves to the end of a stretch if the test changes by less than this share
_TIMES_OF_A_PIECE = 100  # that are looked at, to find where the test begins


@dataclass(frozen=True, eq=False)
class Sides:
    train: list[Piece]
    test: list[Piece]
    how: str
    """What the test is, as the end of a sentence."""
    notes: list[str] = field(default_factory=list)
    barred: frozenset[int] = frozenset()
    """The `id` of each stretch that is or may be of a held-out condition."""
    conditions: dict[str, list[str]] = field(default_factory=dict)
    """Those that are held out."""

    def clear_of_test(self, pieces: Sequence[Piece]) -> list[Piece]:
        """What training may see of other pieces: none of a recording, group or condition that is
        held out, nothing later than the test's start, and none that holds test samples."""
        held = {piece.source for piece in self.test} - {piece.source for piece in self.train}
        digests = {piece.recording.digest: piece.recording for piece in self.test}
        tested = gathered(self.test, lambda piece: piece.recording)
        starts = {recording: min(p.start for p in own) for recording, own in tested.items()}
        times = [piece.time(piece.start) for piece in self.test if piece.stretch.times]
        moment = min(times, default=None)
        clear = []
        for piece in pieces:
            is_copy = digests.get(piece.recording.digest, piece.recording) is not piece.recording
            if is_copy or piece.source in held or id(piece.stretch) in self.barred:
                continue
            piece = piece.before(starts.get(piece.recording, piece.stop))
            if moment is not None and piece.stretch.times:
                piece = piece.before(piece.sample_at(moment))
            clear.append(piece)
        clear = usable(clear)
        _, holders = excerpts.repeated(self.test, clear)
        return [piece for piece in clear if piece not in holders]

    def without_excerpts(self) -> "Sides":
        """Less the test pieces whose samples train as a part of another recording."""
        seen, _ = excerpts.repeated(self.test, self.train)
        if not seen:
            return self
        test = [piece for piece in self.test if piece not in seen]
        if not test:
            raise ValueError(
                "All test recordings share samples with recordings that train, so they would "
                "measure nothing. Give whole recordings, and not excerpts that overlap."
            )
        names = listing(recording_names(piece for piece in self.test if piece in seen), NAMED)
        note = f"Left out of the test, since they share samples with others that train: {names}."
        return replace(self, test=test, notes=[*self.notes, note])


def hold_out(stock: Stock, pieces: list[Piece], data: Data, seed: int) -> Sides:
    """Part `pieces`, which are those of `stock` that training could learn from."""
    if data.held_out:
        needs_classes = stock.read.task == "classes"
        return by_condition(stock, pieces, pieces, data.held_out, needs_classes)
    part = _by_source if data.time is None else _by_time
    return part(stock, pieces, data.test_size, seed).without_excerpts()


def with_test_set(stock: Stock, train: list[Piece], offered: list[Piece]) -> Sides:
    test, notes = _unseen(stock, train, offered)
    return Sides(train, test, "the recordings of the test set", notes).without_excerpts()


def by_condition(
    stock: Stock,
    trainable: list[Piece],
    testable: list[Piece],
    texts: Sequence[str],
    needs_classes: bool = False,
) -> Sides:
    """`texts` are those of --hold-out. A classifier `needs_classes` that the two sides share."""
    names = dict.fromkeys(name for piece in stock.pieces for name in piece.stretch.conditions)
    values = {
        name: [piece.stretch.conditions.get(name) for piece in stock.pieces] for name in names
    }
    held = conditions.match(texts, values)
    marked = {id(stock.pieces[place].stretch) for place in np.flatnonzero(held.rows)}
    unknown = [stock.pieces[place] for place in np.flatnonzero(held.unknown)]
    barred = frozenset(marked | {id(piece.stretch) for piece in unknown})
    train = [piece for piece in trainable if id(piece.stretch) not in barred]
    offered = [piece for piece in testable if id(piece.stretch) in marked]
    if not train:
        raise ValueError(f"Nothing is left to train on without the windows {held.describe()}.")
    if not offered:
        raise ValueError(f"The windows {held.describe()} have no label, so nothing can be scored.")
    if needs_classes:
        trained, tested = (np.array([piece.stratum for piece in own]) for own in (train, offered))
        held_out.check_classes(trained, tested, held, "windows")
    test, notes = _unseen(stock, train, offered)
    if unknown:
        notes.append(
            f"On neither side, for lack of a value of {listing(held.values)}: "
            f"{counted(count_windows(unknown), 'window')} of "
            f"{listing(recording_names(unknown), NAMED)}."
        )
    how = f"those {held.describe()}"
    return Sides(_with_gaps(train, test), test, how, notes, barred, held.values).without_excerpts()


def _unseen(
    stock: Stock, train: list[Piece], offered: list[Piece]
) -> tuple[list[Piece], list[str]]:
    """The test pieces whose samples and groups are new to training, and notes on the others."""
    recordings = {piece.recording.digest: piece.recording for piece in train}
    groups = {piece.source for piece in train} if stock.read.group else set()
    shared = groups & {piece.source for piece in offered}

    def objection(piece: Piece) -> str:
        if recordings.get(piece.recording.digest, piece.recording) is not piece.recording:
            return "are copies of recordings that train"
        if stock.has_given_groups and piece.source in shared:
            return f"are of {stock.sources} that train"
        return ""

    seen = gathered(offered, objection)
    test = seen.pop("", [])
    if seen and not test:
        raise ValueError(f"All test recordings {' or '.join(seen)}, so they would measure nothing.")
    ends = [piece.time(piece.stop - 1) for piece in train if piece.stretch.times]
    starts = [piece.time(piece.start) for piece in test if piece.stretch.times]
    if ends and starts and min(starts) < max(ends):
        raise ValueError(
            "The test begins before the training recordings end, and --time never trains on a "
            "sample later than a test sample. Leave out --time, or those recordings."
        )
    notes = [
        f"Left out of the test, since they {why}: {listing(recording_names(own), NAMED)}."
        for why, own in seen.items()
    ]
    if unplaced := [piece for piece in test if stock.lacks_group(piece)]:
        notes.append(
            f"There is no {stock.read.group!r} for {listing(recording_names(unplaced))} of the "
            "test, which may come from groups that train. If so, the score is flattered."
        )
    if shared and not stock.has_given_groups:
        notes.append(
            f"The test has values of {stock.read.group!r} that also train. If they name the same "
            "machines, it does not show how the model does on new ones: --group leaves them out."
        )
    return test, notes


def _by_source(stock: Stock, pieces: list[Piece], share: float, seed: int) -> Sides:
    """Whole recordings or groups. A class that can spare no recording gives a later stretch."""
    held = _held_sources(pieces, stock.read.task, share, seed)
    test = [piece for piece in pieces if piece.source in held]
    tested = {piece.stratum for piece in test}
    train, later = [], []
    rest = (piece for piece in pieces if piece.source not in held)
    for (_, stratum), own in gathered(rest, lambda piece: (piece.source, piece.stratum)).items():
        if stratum in tested or stock.has_given_groups:
            train += own
        else:
            early, late = cut(own, _training_windows(own, share))
            train += early
            later += late
    if not test and not later:
        lack = f"two {stock.sources}" if stock.has_given_groups else "two windows"
        advice = "Leave out --group" if stock.has_given_groups else "Give a smaller --window"
        raise ValueError(f"Nothing can be held out for the test: no class has {lack}. {advice}.")
    hows = [f"whole {stock.sources}"] if test else []
    if later:
        whose = "each class that can spare no whole recording" if test else "each recording"
        hows.append(f"a later stretch of {whose}")
    return Sides(_with_gaps(train, later), test + later, ", and ".join(hows))


def _held_sources(pieces: list[Piece], task: str, share: float, seed: int) -> set[Hashable]:
    """About `share` of each class's recordings or groups, and never a class's last."""
    pairs = gathered(pieces, lambda piece: (piece.source, piece.stratum))
    sources = [source for source, _ in pairs]
    units = pd.factorize(pd.Series(sources, dtype=object))[0]
    y: Sequence[object]
    if task == "quantity":
        y = [_typical_quantity(own) for own in pairs.values()]
    else:
        y = [stratum for _, stratum in pairs]
    _, rows = SplitPlan(units, task=task).holdout(y, share, seed)
    held = {sources[row] for row in rows}

    # The plan draws a recording for its rarest class alone, so another may still lack a test.
    classes: dict[Hashable, set[str]] = {}
    for source, stratum in pairs:
        classes.setdefault(source, set()).add(stratum)
    training = Counter(stratum for source, stratum in pairs if source not in held)
    tested = {stratum for source, stratum in pairs if source in held}
    for source, own in reversed(classes.items()):
        if not own <= tested and all(training[stratum] > 1 for stratum in own):
            held.add(source)
            training.subtract(own)
            tested |= own
    return held


def _typical_quantity(pieces: list[Piece]) -> float:
    """By which recordings are drawn from all of a quantity's range."""
    piece = pieces[0]
    if piece.recording.quantity is None:
        return float(piece.label)
    values = piece.recording.quantity[piece.start : piece.stop]
    return float(np.nan_to_num(pd.Series(values[:: 1 + len(values) // 1000]).mean()))


def _training_windows(pieces: list[Piece], share: float) -> int:
    """Of one class in one recording. An episode is kept whole if the share nearly allows it."""
    ends = np.cumsum([piece.windows for piece in pieces])
    total = int(ends[-1])
    tested = min(max(round(total * share), 1), total - 1)
    nearest = int(ends[np.argmin(np.abs(total - ends - tested))])
    return nearest if abs(total - nearest - tested) <= _NEAR_SHARE * tested else total - tested


def _by_time(stock: Stock, pieces: list[Piece], share: float, seed: int) -> Sides:
    """Training ends where the test begins. A recording or group that spans that moment serves one
    side, unless it is a recording that its class cannot do without."""
    moment = _start_of_test(pieces, share)
    early = usable(piece.before(piece.sample_at(moment)) for piece in pieces)
    late = usable(piece.after(piece.sample_at(moment)) for piece in pieces)
    before, after = (
        {source: count_windows(own) for source, own in gathered(side, lambda p: p.source).items()}
        for side in (early, late)
    )
    sizes = Counter(stratum for _, stratum in {(piece.source, piece.stratum) for piece in pieces})
    by_rarest: dict[str, list[Hashable]] = {}
    for source, own in gathered(pieces, lambda piece: piece.source).items():
        rarest = min((piece.stratum for piece in own), key=lambda name: (sizes[name], name))
        by_rarest.setdefault(rarest, []).append(source)

    rng = np.random.default_rng(seed)
    held, shared = set(after) - set(before), set()
    for stratum, sources in by_rarest.items():
        spanning = [source for source in sources if source in before and source in after]
        if sizes[stratum] == 1 and not stock.has_given_groups:
            shared.update(spanning)
            continue
        spanning = [spanning[place] for place in rng.permutation(len(spanning))]
        spanning.sort(key=lambda source: before[source] / after[source])
        wanted = max(round(share * len(sources)), 1) - len(held.intersection(sources))
        spare = sum(source in before for source in sources) - 1
        held.update(spanning[: max(min(wanted, spare), 0)])
    train = [piece for piece in early if piece.source not in held]
    test = [piece for piece in late if piece.source in held or piece.source in shared]
    if not train or not test:
        raise ValueError(
            f"Nothing can be held out by time: of the {stock.sources}, one must have early windows "
            "and another late ones."
        )
    how = "the latest ones"
    if not shared:
        how += f", from {stock.sources} that do not train"
    notes = []
    if unused := count_windows(early + late) - count_windows(train + test):
        notes.append(
            f"On neither side, since their {stock.sources} span the start of the test: "
            f"{counted(unused, 'window')}."
        )
    return Sides(_with_gaps(train, test), test, how, notes)


def _start_of_test(pieces: list[Piece], share: float) -> float:
    """The time from which about `share` of the windows lie."""
    times, weights = [], []
    for piece in pieces:
        count = min(piece.windows, _TIMES_OF_A_PIECE)
        numbers = np.arange(count) * piece.windows // count
        times.append(piece.time(piece.start + numbers * piece.window))
        weights.append(np.full(count, piece.windows / count))
    windows = pd.Series(np.concatenate(weights)).groupby(np.concatenate(times)).sum()
    if len(windows) < 2:
        raise ValueError("Nothing can be held out by time: all windows have the same time.")
    earlier = (windows.cumsum().shift() / windows.sum()).iloc[1:]
    return float((earlier - (1 - share)).abs().idxmin())


def _with_gaps(train: list[Piece], test: list[Piece]) -> list[Piece]:
    """The training pieces, which stop a window before a test piece that continues them."""
    starts = {(piece.recording, piece.start, piece.stratum) for piece in test}
    return [
        piece.before(piece.stop - piece.window)
        if (piece.recording, piece.stop, piece.stratum) in starts and piece.windows >= _AFFORDS_GAP
        else piece
        for piece in train
    ]
