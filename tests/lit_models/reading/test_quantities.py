"""A quantity as the label, and the tables that must not be taken for one."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from sklearn.datasets import load_diabetes

from lit_models import read_table
from lit_models.reading.matching import read_like, stream_chunks

WEAR = np.random.default_rng(1).uniform(1, 9, 60).round(2)
KINDS = ["vane", "gear", "screw"] * 20


def text(frame, **options):
    return frame.to_csv(index=False, **options)


@pytest.mark.parametrize("name", ["target", "y", "class", "price", "Tool wear (mm)", "RUL", "输出"])
def test_a_continuous_last_column_whose_name_says_so_is_a_quantity(read, holds, gases, name):
    table = read(gases.assign(**{name: WEAR}))
    holds(table, gases, WEAR)
    assert (table.task, table.classes, table.summary()["task"]) == ("quantity", {}, "quantity")
    assert f"Quantity  from {WEAR.min()} to {WEAR.max()}" in table.describe()


def test_without_such_a_name_either_option_says_what_to_predict(read, holds, gases):
    frame = gases.assign(z=WEAR)
    with pytest.raises(ValueError, match="--label.*--task quantity"):
        read(frame)
    holds(read(frame, label="z"), gases, WEAR)
    holds(read(frame.assign(id=range(60)), task="quantity"), gases, WEAR)
    holds(read(text(frame, header=False), task="quantity"), gases, WEAR)


def test_diabetes_is_a_quantity_although_its_label_is_whole(read):
    frame = load_diabetes(as_frame=True, scaled=False).frame
    table = read(frame)
    assert (table.task, table.y.tolist()) == ("quantity", frame["target"].tolist())
    with pytest.raises(ValueError, match="--label"):
        read(text(frame, header=False))


@pytest.mark.parametrize("last", ["z", "wear", "price", "output", "RUL", "anomaly", "target"])
@pytest.mark.parametrize("name", ["class", "fault", "bearing type", "pump"])
def test_classes_are_never_passed_over_in_silence(read, gases, name, last):
    frame = pd.concat([pd.Series(KINDS, name=name), gases.assign(**{last: WEAR})], axis=1)
    try:
        table = read(frame)
    except ValueError as question:
        assert repr(name) in str(question) and last in ("price", "output", "RUL", "anomaly")
        assert name not in ("class", "fault")
    else:
        assert table.label == name or (last == "target" and repr(name) in table.notes[0])


def test_a_y_inside_the_table_does_not_unseat_the_classes_at_its_end(read, gases):
    with pytest.raises(ValueError, match="could be the label: 'Y'.*'pump'"):
        read(gases.assign(Y=WEAR, pump=KINDS))


def test_classes_in_a_later_sheet_or_in_a_row_go_before_a_quantity(tmp_path, read, gases, y):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        gases.assign(target=WEAR).to_excel(book, sheet_name="a", index=False)
        gases.assign(target=y).to_excel(book, sheet_name="b", index=False)
    assert (read_table(path).task, read_table(path, task="quantity").task) == (
        "classes",
        "quantity",
    )
    wide = text(pd.DataFrame(np.c_[gases, y].T), header=False)
    assert read(wide, label=-1).y.tolist() == list(y)


def test_a_quantity_does_not_show_which_way_a_matrix_lies(tmp_path, holds, gases):
    scipy.io.savemat(path := tmp_path / "data.mat", {"data": np.c_[gases, WEAR].T})
    with pytest.raises(ValueError, match="--transpose"):
        read_table(path, task="quantity")
    holds(read_table(path, task="quantity", transpose=True), gases, WEAR)


def test_whole_numbers_are_classes_until_the_task_says_otherwise(read):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=400), "target": rng.poisson(9, 400)})
    table = read(frame)
    assert table.task == "classes" and "--task quantity" in table.notes[-1]
    assert "--task" not in read(frame, task="classes").describe()
    assert read(frame, task="quantity").y.tolist() == frame["target"].tolist()
    assert not read(frame.assign(target=np.arange(400) % 10)).notes


def test_sparse_codes_under_a_name_for_classes_are_asked_about(read, gases):
    frame = gases.assign(fault=100 + 7 * (np.arange(60) * 11 % 25))
    with pytest.raises(ValueError, match="--task classes or --task quantity"):
        read(frame)
    assert len(read(frame, task="classes").classes) == 25
    assert read(frame, task="quantity").task == "quantity"


def test_remaining_life_is_neither_a_clock_nor_second_to_the_machine(read):
    left = np.tile(np.arange(40)[::-1], 6)
    frame = pd.DataFrame({"unit": np.arange(240) // 40 + 1, "s": np.sin(range(240)), "RUL": left})
    table = read(frame)
    assert (table.task, table.y.tolist(), table.features) == ("quantity", list(left), ["s"])
    assert table.groups.tolist() == list(frame["unit"] - 1)
    assert read(frame.rename(columns={"RUL": "z"}), task="quantity").label == "z"


@pytest.mark.parametrize(
    ("cells", "task", "message"),
    [
        (KINDS, "quantity", "is no quantity"),
        ([1.5] * 60, "quantity", "is no quantity"),
        (WEAR, "classes", "is continuous.*--task quantity"),
        (WEAR, "number", "one of 'classes', 'quantity'"),
    ],
)
def test_a_label_that_cannot_serve_the_task_is_refused(read, gases, cells, task, message):
    with pytest.raises(ValueError, match=message):
        read(gases.assign(z=cells), label="z", task=task)


def test_units_commas_gaps_and_words_are_read_as_in_any_column(read, holds, saved, gases):
    cells = [f"{value} mm".replace(".", ",") for value in WEAR]
    cells[:3] = "", "broken", "2000 um"
    table = read(text(gases.assign(wear=cells), sep=";", decimal=","))
    np.testing.assert_allclose(table.y, [2, *WEAR[3:]])
    assert table.unit == "mm" and "'broken'" in table.notes[0] and "2 rows" in table.notes[1]

    def as_test_set(unit):
        path = saved(gases.assign(wear=[f"{value} {unit}" for value in WEAR]), "test.csv")
        return read_like(path, table.expected())

    np.testing.assert_allclose(as_test_set("m").y, 1000 * WEAR)
    with pytest.raises(ValueError, match="'wear' is in mm.*kg"):
        as_test_set("kg")


def test_a_file_without_names_is_not_shifted_into_the_quantity(read, saved, gases):
    frame = gases.assign(target=WEAR)
    expected = read(frame).expected()

    def streamed(content):
        return next(stream_chunks(saved(content, "new.csv"), expected, print)).X

    for fitting in (frame, gases, frame.assign(target=0)):
        np.testing.assert_array_equal(streamed(text(fitting, header=False)), gases)
    for shifted in (gases.to_csv(header=False), text(gases.assign(z=1e3 * WEAR), header=False)):
        with pytest.raises(ValueError, match="does not hold the quantity"):
            streamed(shifted)


@pytest.mark.parametrize("name", ["fault_code", "class", "diagnosis"])
def test_fractions_that_repeat_under_a_name_for_classes_are_asked_about(read, gases, name):
    codes = [f"{1 + row % 6}.{1 + row // 6 % 4}" for row in range(60)]
    with pytest.raises(ValueError, match="--task classes or --task quantity"):
        read(gases.assign(**{name: codes}))
    assert len(read(gases.assign(**{name: codes}), task="classes").classes) == 24


def test_a_y_inside_the_table_does_not_unseat_sparse_codes_or_files(tmp_path, read, gases):
    frame = gases.assign(Y=WEAR, Zr=WEAR[::-1])
    with pytest.raises(ValueError, match="could be the label: 'Y'.*'Type'"):
        read(frame.assign(Type=np.resize([1, 2, 3, 5, 6, 7, 10], 60)))
    (folder := tmp_path / "rocks").mkdir()
    frame[:30].to_csv(folder / "basalt.csv", index=False)
    frame[30:].to_csv(folder / "tuff.csv", index=False)
    with pytest.raises(ValueError, match="could be the label: 'Y'.*'file'"):
        read_table(folder)
    assert read_table(folder, drop="Zr").label == "Y"


@pytest.mark.parametrize("name", ["plant", "site", "subject"])
def test_a_first_column_of_sites_rivals_a_last_one_that_may_be_a_feature(read, gases, name):
    frame = pd.concat([pd.Series(KINDS, name=name), gases], axis=1)
    with pytest.raises(ValueError, match=f"could be the label: 'signal strength'.*'{name}'"):
        read(frame.assign(**{"signal strength": WEAR}))


def test_wear_that_rises_within_each_machine_needs_no_question(read):
    machine, cycle = np.repeat([1, 2, 3, 4], 30), np.tile(np.arange(30), 4)
    frame = pd.DataFrame({"machine": machine, "cycle": cycle, "s": np.sin(range(120))})
    assert read(frame.assign(wear=machine * (1 + cycle**1.5 / 99))).label == "wear"


def test_a_label_that_was_set_aside_is_named(read, gases):
    with pytest.raises(ValueError, match="'wear' looks like the label.*weights"):
        read(gases.assign(wear=WEAR), aside="wear")


def test_a_limit_in_the_label_is_noted(read, gases):
    table = read(gases.assign(target=["<2" if value < 2 else value for value in WEAR]))
    assert table.y.min() == 2 and "read as the limit itself" in table.notes[0]
