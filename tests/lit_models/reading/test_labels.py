import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine

CODES = np.arange(60) * 7 % 3


@pytest.mark.parametrize(
    "name", ["class", "Label", "FaultType", "fault_id", "故障类型", "标签", "y"]
)
def test_a_name_finds_the_label_among_other_codes(read, gases, y, name):
    frame = gases.assign(load=CODES)
    frame.insert(2, name, y)
    table = read(frame)
    assert (table.label, table.y.tolist(), table.features[-1]) == (name, list(y), "load")


@pytest.mark.parametrize("load", [load_iris, load_wine])
@pytest.mark.parametrize("first", [False, True])
def test_contents_find_the_label_of_real_data(read, holds, load, first):
    X, y = load(return_X_y=True)
    frame = pd.DataFrame(np.c_[y, X] if first else np.c_[X, y]).sample(frac=1, random_state=0)
    holds(read(frame.to_csv(index=False, header=False)), X[frame.index], y[frame.index])


def test_rivals_are_listed_and_the_option_decides(read, gases, y):
    frame = pd.concat([pd.Series(CODES, name="a"), gases.assign(b=y)], axis=1)
    with pytest.raises(ValueError, match="'a' .*'b' .*--label"):
        read(frame)
    assert [read(frame, label=label).label for label in ("A", "7", 1, -1)] == ["a", "b", "a", "b"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["ok"] * 60, "a single class, 'ok'"),
        ([""] * 60, "has no values"),
        ([name if i == 0 else "" for name in "abc" for i in range(20)], "only 3 of 60 rows"),
        ([f"c{i}" for i in range(60)], "too many classes"),
    ],
)
def test_an_unfit_label_is_not_replaced_by_another_column(read, gases, labels, message):
    with pytest.raises(ValueError, match=message):
        read(gases.assign(label=labels, load=CODES))


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["1.0", "2.0e0", "-1"], [1, 2, -1]),
        (["007", "014", "021"], ["007", "014", "021"]),
        (["1.1", "1.10", "1.2"], ["1.1", "1.10", "1.2"]),
        (["7.0e-03", "0.014", "0"], ["0.007", "0.014", "0"]),
        (["1", "2", "other"], ["1", "2", "other"]),
        (["None", "-", "=A1"], ["None", "-", "=A1"]),
        (["0HP", "1HP", "2HP"], ["0HP", "1HP", "2HP"]),
        (["Worn", "worn ", "new"], ["Worn", "Worn", "new"]),
    ],
)
def test_names_of_classes(read, gases, written, classes):
    assert read(gases.assign(label=written * 20)).y.tolist() == classes * 20


def test_rows_without_a_label_stand_apart_and_a_lone_class_is_pointed_at(read, gases, faults):
    table = read(gases.assign(label=["", "?", "typo", *faults[3:]]))
    np.testing.assert_array_equal(table.X, gases[2:])
    assert "2 more rows: 2, 3" in table.describe() and "'typo'" in table.notes[-1]


def test_one_hot_columns(read, holds, gases, y, faults):
    frame = pd.concat([gases, pd.get_dummies(faults, dtype=int)], axis=1)
    holds(read(frame), gases, faults)
    holds(read(frame, label="6-8"), gases, faults)
    holds(read(pd.DataFrame(np.c_[gases, np.eye(3)[y - 1]]).to_csv(header=False)), gases, y)
    with pytest.raises(ValueError, match="not one-hot in row 2"):
        read(frame, label="5-8")


@pytest.mark.parametrize("name", ["label", "z"])
def test_a_class_that_is_very_rare_in_a_long_file(read, name):
    rare = (np.arange(40_000) >= 39_997).astype(int)
    values = np.random.default_rng(0).random(40_000).round(3)
    table = read(pd.DataFrame({"a": values, "alarm": rare * 5, name: rare}))
    assert (table.features, table.classes) == (["a"], {"0": 39_997, "1": 3})


def offered(read, content):
    with pytest.raises(ValueError, match="--label") as question:
        read(content)
    return re.findall(r"'([^']+)' \(\d+ values\)", str(question.value))


WORDS, FLAG = ["vane", "gear", "screw", "gear"] * 15, [0, 1, 1, 0, 1] * 12


@pytest.mark.parametrize(
    ("first", "inside", "last", "label"),
    [
        (None, FLAG, CODES, "last"),
        (None, WORDS, ["ok", "worn"] * 30, "last"),
        (CODES, FLAG, WORDS, "last"),
        (WORDS, CODES, None, "first"),
        (CODES, FLAG, None, "first"),
        (None, WORDS, None, None),
        (None, WORDS, CODES, None),
        (WORDS, None, CODES, None),
        (FLAG, None, CODES, None),
        (CODES, WORDS, ["ok", "worn"] * 30, None),
    ],
)
def test_contents_and_place_decide_or_all_candidates_are_offered(
    read, gases, first, inside, last, label
):
    given = {"first": first, "inside": inside, "last": last}
    given = {name: cells for name, cells in given.items() if cells is not None}
    frame = gases.assign(**given).filter(["first", "H2", "CH4", "inside", "C2H6", "last"])
    if label:
        assert read(frame).label == label
    else:
        assert sorted(offered(read, frame)) == sorted(given)


def test_a_prediction_is_neither_passed_over_nor_taken_for_the_label(read, gases, y):
    assert offered(read, gases.assign(oil=CODES, predicted=y)) == ["predicted", "oil"]
    assert read(gases.assign(predicted=y)).label == "predicted"


def test_every_form_in_a_question_is_accepted(read, gases, y):
    text = pd.DataFrame(np.c_[FLAG, gases, np.eye(3)[y - 1]]).to_csv(index=False, header=False)
    assert offered(read, text) == ["x1", "x7..x9"]
    assert read(text, label="x7..x9").y.tolist() == list(y)


def test_a_pattern_of_flags_is_the_class(read, holds, gases, y):
    patterns = np.array(["000", "011", "110"])[y - 1]
    frame = pd.concat([pd.DataFrame(map(list, patterns), columns=list("EFG")), gases], axis=1)
    assert "E..G" in offered(read, frame)
    holds(read(frame, label="E..G"), gases, patterns)
    table = read(frame, label="G,E", drop="F")
    assert (table.label, table.classes) == ("G,E", {"00": 20, "01": 20, "10": 20})


def test_a_flag_beside_the_last_one_is_not_made_part_of_the_label(read, gases):
    frame = gases.assign(valve_status=FLAG, q=[0, 1] * 30)
    assert offered(read, frame) == ["valve_status", "q", "valve_status..q"]


def test_na_is_a_class_only_among_codes(read, gases):
    assert read(gases.assign(label=["EU", "AS", "NA"] * 20)).classes["NA"] == 20
    assert len(read(gases.assign(label=["new", "worn", "NA"] * 20)).y) == 40
    assert len(read(gases.assign(label=["OK", "NG"] * 29 + ["NA"] * 2)).y) == 58


def test_the_file_of_one_class(read, gases):
    with pytest.raises(ValueError, match="single class.*folder"):
        read(gases.assign(y=3).to_csv(index=False, header=False))
    with pytest.raises(ValueError, match="--label"):
        read(gases.assign(valve=FLAG, y=3).to_csv(index=False, header=False))


@pytest.mark.parametrize("name", ["kfold", "subject", "Batch No", "year", "rpm", "sex"])
def test_a_condition_in_the_last_column_is_taken_only_without_a_rival(read, gases, y, name):
    frame = gases.assign(**{name: CODES})
    assert read(frame).label == name
    frame.insert(2, "bearing", y)
    assert offered(read, frame) == [name, "bearing"]


@pytest.mark.parametrize("last", ["grade", "State", "salary"])
@pytest.mark.parametrize("outcome", ["Survived", "is_fraud", "default"])
def test_an_outcome_is_a_rival_wherever_it_stands(read, gases, outcome, last):
    frame = gases.assign(**{last: WORDS})
    frame.insert(2, outcome, FLAG)
    assert offered(read, frame) == [outcome, last]


def test_with_a_header_the_place_is_weak_evidence(read, gases, y):
    assert offered(read, gases.assign(bearing=y, rig=CODES)) == ["rig", "bearing"]
    assert read(gases.assign(load=CODES, bearing=y)).label == "bearing"
    frame = gases.assign(sold=FLAG, z=gases.H2).join(pd.get_dummies(WORDS, dtype=int))
    assert offered(read, frame) == ["gear..vane", "sold"]


def test_class_inside_a_table_may_be_a_feature(read, gases, y):
    frame = gases.assign(Class=y, pleased=FLAG)
    assert offered(read, frame) == ["Class", "pleased"]
    assert read(frame.assign(pleased=y > 1)).label == "Class"
    first = frame[["Class", *gases, "pleased"]]
    assert read(first).label == "Class" and "'pleased'" in read(first).notes[0]
    head = "".join(f"@attribute {name} real\n" for name in gases)
    head = f"@relation r\n@attribute Class {{1,2,3}}\n{head}@attribute survived {{0,1}}\n@data\n"
    assert offered(read, head + first.to_csv(index=False, header=False)) == ["Class", "survived"]


def test_weak_rivals_are_named_in_a_note(read, gases, y, faults):
    ratings = np.random.default_rng(0).integers(1, 6, (60, 4))
    for columns, label, rival in [
        ([faults, *ratings.T], "x1", "x5"),
        ([FLAG, gases.H2, gases.CH4, CODES * 1.0865], "x1", "x4"),
        ([gases.H2, WORDS, faults, gases.CH4, FLAG], "x5", "x3"),
    ]:
        table = read(pd.DataFrame(dict(enumerate(columns))).to_csv(index=False, header=False))
        assert table.label == label and f"'{rival}' (see --label)" in table.notes[0]


def test_a_last_column_of_sites_does_not_unseat_the_class(read, gases, y):
    table = read(gases.assign(**{"class": y}, site=["north", "south"] * 30))
    assert table.label == "class" and table.features[-1] == "site"
