"""The split of recordings, checked on the samples that each window covers."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from lit_models.reading.places import Source
from lit_models.reading.recordings.recording import Recording, Recordings, Stretch
from lit_models.run.data import Data
from lit_models.run.recordings import split, tables
from lit_models.run.recordings.stock import Stock
from lit_models.run.recordings.units import Units, observations
from lit_models.run.recordings.windows import ENOUGH, Windows
from lit_models.tuning.validation import choose_folds

WINDOW = 10


def recording(name, *stretches, digest=None, began=None, **conditions):
    """Each stretch is a label and its samples. A sample lasts a second from `began`."""
    made, start = [], 0
    for label, samples in stretches:
        times = None if began is None else (began + start, began + start + samples - 1)
        made.append(Stretch(start, start + samples, label, conditions, times))
        start += samples
    signal = np.broadcast_to(0.0, (start, 1))
    return Recording(name=name, signal=signal, stretches=made, digest=digest or name)


def stock_of(recordings, task="classes", group=None, found=None):
    read = Recordings(
        name="folder",
        origin="made up",
        recordings=recordings,
        channels=("x",),
        rate=None,
        label="class",
        found="",
        task=task,
        source=Source(["class"]),
        group=group or found,
    )
    return Stock.of(read, WINDOW, has_given_groups=group is not None)


class Parted(NamedTuple):
    stock: Stock
    sides: split.Sides
    train: Windows
    test: Windows
    plan: object
    folds: list
    evidence: np.ndarray


def parted(recordings, task="classes", seed=0, found=None, **options):
    stock = stock_of(recordings, task, options.get("group"), found)
    labelled = [piece for piece in stock.pieces if piece.is_labelled]
    sides = split.hold_out(stock, labelled, Data(files=[], window=WINDOW, **options), seed)
    units = Units.for_folds(stock, sides.train, tables.condition_names(labelled, sides.conditions))
    train = Windows.of(units.pieces, 10_000, overlap=4)
    y = train.quantities() if task == "quantity" else labels(train)
    plan = units.plan(train.owners, y, task)
    folds, _ = choose_folds(y, None, plan, seed)
    pieces, numbers = observations(sides.train, sides.test)
    test = Windows.of(pieces, 10_000)
    return Parted(stock, sides, train, test, plan, folds, numbers[test.owners])


def labels(windows):
    return windows.each([piece.stratum for piece in windows.pieces]).astype(str)


def samples(windows):
    """Each (recording, sample) that the windows cover."""
    pairs = zip(windows.recordings(), windows.starts, strict=True)
    return {(name, start + offset) for name, start in pairs for offset in range(WINDOW)}


def names(windows):
    return set(windows.recordings())


def test_a_class_with_several_recordings_gives_whole_ones_and_a_lone_one_its_end():
    many = [recording(f"{c}{i}", (c, 200)) for c in "ab" for i in range(3)]
    found = parted([*many, recording("lone", ("c", 400))])
    assert names(found.train) & names(found.test) == {"lone"}
    assert sorted(name[0] for name in names(found.test)) == ["a", "b", "l"]
    trained, tested = (
        [at for name, at in samples(side) if name == "lone"] for side in (found.train, found.test)
    )
    assert 260 < max(trained) < 270 and (min(tested), max(tested)) == (280, 399)
    (caution,) = tables.cautions(found.sides)
    assert "of class 'c' come" in caution and "another machine" in caution
    # Each whole recording is one observation, and the stretch is a few.
    tested = found.test.recordings()
    counts = {name[0]: len(set(found.evidence[tested == name])) for name in set(tested)}
    assert counts["a"] == counts["b"] == 1 < counts["l"] < 12


def test_whole_recordings_need_no_caution():
    found = parted([recording(f"{c}{i}", (c, 50)) for c in "ab" for i in range(4)])
    assert tables.cautions(found.sides) == []
    for train, held in found.folds:
        assert not names(found.train.take(train)) & names(found.train.take(held))


def test_one_file_whose_label_changes_is_tested_on_its_last_episodes():
    found = parted([recording("log", *[("a", 100), ("b", 60)] * 3)])
    assert samples(found.test) == {("log", at) for at in range(320, 480)}
    assert 310 < max(at for _, at in samples(found.train)) < 320


def test_a_class_that_shares_its_recordings_with_lone_faults_is_tested_too():
    runs = [recording(f"run{i}", ("ok", 100), (f"fault{i}", 200)) for i in range(3)]
    found = parted([*runs, recording("plain", ("ok", 100))])
    assert set(labels(found.test)) == set(labels(found.train))
    assert names(found.test.take(labels(found.test) == "ok")) == {"plain"}
    assert set(labels(parted(runs).test)) == {"ok", "fault0", "fault1", "fault2"}


def test_folds_go_across_conditions_and_each_has_every_class():
    grid = [
        recording(f"{c}{load}{take}", (c, 100), take=str(take), load=str(load))
        for c in "ab"
        for load in range(4)
        for take in range(2)
    ]
    found = parted([*grid, recording("lone", ("c", 300), take="0", load="0")], held_out=["load=3"])
    assert set(found.test.conditions()["load"]) == {"3"}
    assert len(set(found.evidence)) == 4 and len(found.folds) == 3
    loads, y = found.train.conditions()["load"].to_numpy(), labels(found.train)
    for train, held in found.folds:
        (load,) = set(loads[held][y[held] != "c"])
        assert load not in {"3", *loads[train][y[train] != "c"]}
        assert set(y[held]) == set(y[train]) == {"a", "b", "c"}


def test_groups_stay_whole_even_where_a_class_has_only_one():
    fleet = [recording(f"{c}{i}", (c, 100), unit=f"m{i // 2}") for c in "ab" for i in range(8)]
    found = parted([*fleet, recording("lone", ("c", 300), unit="m9")], group="unit")
    trained, tested = (set(side.conditions()["unit"]) for side in (found.train, found.test))
    assert not trained & tested and "m9" in trained
    with pytest.raises(ValueError, match="no class has two groups of 'unit'"):
        parted([recording(c, (c, 100), unit=c) for c in "ab"], group="unit")


def test_groups_that_were_only_found_give_way_where_a_class_has_one():
    lone = parted([recording(c, (c, 100), unit=c) for c in "ab"], found="unit")
    assert names(lone.train) == names(lone.test) and tables.cautions(lone.sides)
    grid = [recording(c + n, (c, 100), unit=c, load=n) for c in "ab" for n in "01"]
    held = parted(grid, found="unit", held_out=["load=1"])
    assert (
        len(set(held.evidence)) == 2 and "values of 'unit' that also train" in held.sides.notes[0]
    )
    with pytest.raises(ValueError, match="are of groups of 'unit' that train"):
        parted(grid, group="unit", held_out=["load=1"])


@pytest.mark.parametrize("apart", [0, 150, 1000])
def test_by_time_training_ends_before_the_test_and_no_recording_serves_both(apart):
    began = {f"{c}{i}": i * apart for c in "ab" for i in range(6)}
    found = parted([recording(n, (n[0], 200), began=at) for n, at in began.items()], time="t")

    def times(windows):
        return [began[name] + at for name, at in samples(windows)]

    assert max(times(found.train)) < min(times(found.test))
    assert not names(found.train) & names(found.test)
    assert set(labels(found.train)) == set(labels(found.test)) == {"a", "b"}
    assert found.plan.forward == (apart > 0)
    if apart == 1000:
        for train, held in found.folds:
            assert max(times(found.train.take(train))) < min(times(found.train.take(held)))


def test_by_time_a_lone_recording_is_cut():
    found = parted([recording("log", *[("a", 50), ("b", 50)] * 10, began=0)], time="t")
    assert samples(found.test) == {("log", at) for at in range(700, 1000)}
    with pytest.raises(ValueError, match="same time"):
        parted([recording(c, (c, 10), began=0) for c in "ab"], time="t")


def test_copies_are_named_and_never_stand_on_both_sides():
    own = [recording(f"{c}{i}", (c, 100)) for c in "ab" for i in range(2)]
    copies = [recording("again", ("a", 100), digest="a0"), recording("b?", ("b", 100), digest="a1")]
    stock = stock_of(own + copies)
    assert {piece.recording for piece in stock.pieces} == set(own)
    assert "'again' (of 'a0')" in stock.notes[0]
    assert "another label" in stock.notes[1] and "'b?' (of 'a1')" in stock.notes[1]

    offered = stock_of([copies[0], recording("new", ("b", 100))]).pieces
    sides = split.with_test_set(stock, stock.pieces, offered)
    assert [piece.recording.name for piece in sides.test] == ["new"]
    assert "copies" in sides.notes[0] and "'again'" in sides.notes[0]
    with pytest.raises(ValueError, match="would measure nothing"):
        split.with_test_set(stock, stock.pieces, offered[:1])


def test_windows_without_a_label_keep_clear_of_the_test():
    def allowed(found):
        spare = [piece for piece in found.stock.pieces if not piece.is_labelled]
        return samples(Windows.of(found.sides.clear_of_test(spare), 10_000))

    log = recording("log", (None, 50), ("a", 100), ("b", 100), (None, 50))
    free = recording("free", (None, 30))
    expected = {("log", at) for at in range(50)} | {("free", at) for at in range(30)}
    assert allowed(parted([log, free])) == expected

    grid = [
        recording(f"{c}{load}", (c, 100), load=str(load)) for c in ("a", "b", None) for load in "01"
    ]
    found = parted([*grid, free], held_out=["load=1"])  # "free" has no load, and may have that one
    assert {name for name, _ in allowed(found)} == {"None0"}

    dated = [
        recording(f"{c}{i}", (c, 100), began=200 * i) for c in ("a", "b", None) for i in range(3)
    ]
    found = parted(dated, time="t")
    start = min(at for _, at in samples(found.test))
    assert start < 50 and max(allowed(found)) == ("None2", start - 1)


def test_recordings_of_a_quantity_are_held_out_whole():
    found = parted([recording(f"r{i}", (float(i), 100)) for i in range(10)], task="quantity")
    assert len(names(found.test)) == 3 and not names(found.test) & names(found.train)


def test_overlap_follows_the_amount_of_signal():
    def windows(samples, most=20_000):
        stock = stock_of([recording("a", ("a", samples)), recording("b", ("b", 200))])
        return Windows.of(stock.pieces, most, overlap=5)

    assert [windows(n).step for n in (1_000, 4_000, 100_000)] == [2, 4, 10]
    assert len(windows(4_000)) <= ENOUGH and windows(100_000).describe("training") == []
    huge = windows(10**12, most=1000)  # no list of its windows would fit in memory
    assert len(huge) <= 1250 and (labels(huge) == "b").sum() == 20
    assert np.histogram(huge.starts[labels(huge) == "a"], 10, (0, 10**12))[0].min() >= 99
    assert "Not all of the signal was used" in huge.describe("training")[0]


def test_too_few_windows_are_refused():
    with pytest.raises(ValueError, match="no class has two windows"):
        parted([recording(c, (c, 19)) for c in "ab"])
    with pytest.raises(ValueError, match="single training window"):
        parted([recording(c, (c, 29)) for c in "ab"])


STRETCHES = st.lists(
    st.tuples(st.sampled_from(["a", "b", "c", None]), st.integers(5, 150)), min_size=1, max_size=4
)
OPTIONS = [{}, {"time": "t"}, {"group": "load"}, {"held_out": ["load=0"]}]


@settings(max_examples=60)
@given(
    st.lists(st.tuples(STRETCHES, st.integers(0, 2), st.integers(0, 500)), min_size=1, max_size=8),
    st.sampled_from(OPTIONS),
    st.integers(0, 9),
)
def test_no_sample_serves_two_sides_of_any_split(files, options, seed):
    recordings = [
        recording(f"r{i}", *stretches, began=began if "time" in options else None, load=str(load))
        for i, (stretches, load, began) in enumerate(files)
    ]
    assume(any(label and size >= WINDOW for own, _, _ in files for label, size in own))
    try:
        found = parted(recordings, seed=seed, **options)
    except ValueError as refusal:
        assert "window" in str(refusal) or "--hold-out" in str(refusal) or "group" in str(refusal)
        return
    spare = found.sides.clear_of_test([p for p in found.stock.pieces if not p.is_labelled])
    sides = [found.train, found.test, *([Windows.of(spare, 10_000, 4)] if spare else [])]
    for one, other in combinations(sides, 2):
        assert not samples(one) & samples(other)
    assert len(samples(found.test)) == WINDOW * len(found.test)
    for train, held in found.folds:
        assert not samples(found.train.take(train)) & samples(found.train.take(held))
    for windows in (found.train, found.test):
        truth = {
            (own.name, at): stretch.label
            for own in recordings
            for stretch in own.stretches
            for at in range(stretch.start, stretch.stop)
        }
        for label in set(labels(windows)):
            covered = samples(windows.take(labels(windows) == label))
            assert {truth[sample] for sample in covered} == {label}
    if not options:
        assert set(labels(found.train)) == set(found.stock.classes)
