import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_iris, load_wine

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


def test_a_table_for_regression_is_refused(read, gases):
    diabetes = load_diabetes(as_frame=True, scaled=False).frame
    for content in (
        gases,
        diabetes,
        diabetes.to_csv(index=False, header=False),
        gases.assign(材料=list("ab") * 30, 输出=gases.H2 * gases.CH4),
    ):
        with pytest.raises(ValueError, match="does not predict quantities") as refusal:
            read(content)
        assert "--label" in str(refusal.value)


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


def test_rows_without_a_label_are_left_out_and_a_lone_class_is_pointed_at(read, gases, faults):
    table = read(gases.assign(label=["", "?", "typo", *faults[3:]]))
    np.testing.assert_array_equal(table.X, gases[2:])
    assert "2 rows with no label: 2, 3" in table.describe() and "'typo'" in table.notes[-1]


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
