import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_wine

ROW = np.arange(60)
Y = ROW // 20 + 1
JITTER = np.cumsum(np.random.default_rng(0).random(60)).round(3)

LEAKS = {
    "n": ROW + 1,
    "序号": ROW % 20,
    "batch": Y * 1000 + ROW % 20,
    "样本序": np.cumsum(ROW % 5 + 1),
    "serial number": ROW**3 + 17,
    "position": ROW * 0.25,
    "Time (s)": JITTER,
    "stamp": 738_000 + JITTER,
    "采样": 20240101 + ROW // 3,
    "when": pd.date_range("2024-01-01", periods=60).strftime("%d/%m/%Y %H:%M"),
    "source": [f"rig{i % 4}.mat" for i in ROW],
    "样本": [f"S{i}" for i in ROW],
    "recording": [f"r{i // 10}" for i in ROW],
    "code": Y * 10,
    "meaning": np.array(["ok", "worn", "broken"])[Y - 1],
    "size": np.array([np.nan, 0.007, 0.014])[Y - 1],
    "checked": np.where(ROW == 5, 2, Y),
    "predicted": np.where(ROW % 8 == 0, 1, Y),
    "set": ["train", "test"] * 30,
    "rate": [12_000] * 60,
}


@pytest.mark.parametrize("name", LEAKS)
def test_what_gives_the_class_away_is_no_feature(read, holds, gases, y, name):
    frame = gases.assign(**{name: LEAKS[name]}, label=y)
    table = read(frame)
    holds(table, gases, y)
    assert list(table.dropped) == [name] and table.dropped[name] in table.describe()
    assert name in read(frame, keep=name).features


@pytest.mark.parametrize("name", ["n", "样本序", "recording", "code", "样本"])
def test_shuffling_the_rows_hides_no_leak(read, gases, y, name):
    frame = gases.assign(**{name: LEAKS[name]}, label=y).sample(frac=1, random_state=0)
    assert read(frame).features == list(gases)


def test_the_label_again_as_flags(read, gases, y):
    frame = gases.assign(label=y, a=(y == 1) * 1, b=(y == 2) * 1, c=(y == 3) * 1)
    assert read(frame).features == list(gases)
    kind = ROW * 7 % 12
    frame = gases.assign(failure=(kind < 2) * 1, wear=(kind == 0) * 1, heat=(kind == 1) * 1)
    assert read(frame).features == list(gases)


def test_strong_real_features_stay(read, gases, y):
    frame = gases.assign(
        sorted_by=np.sort(gases.H2),
        speed=y * 300 + ROW * 37 % 100 // 10,
        feathers=(y == 1) * 1,
        Id=gases.CH4 * 2,
        label=y,
    )
    assert read(frame).dropped == {}


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_real_data_loses_no_column(read, load):
    assert read(load(as_frame=True).frame).dropped == {}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 10**6), rows=st.integers(40, 400), top=st.sampled_from([3, 50, 10**4]))
def test_random_counts_are_not_taken_for_row_numbers(read, seed, rows, top):
    frame = pd.DataFrame(
        np.random.default_rng(seed).integers(top, size=(rows, 4)), columns=[*"abcd"]
    )
    assert read(frame.assign(label=np.arange(rows) * 3 // rows)).dropped == {}


def test_columns_dropped_and_set_aside(read, gases, y):
    frame = gases.assign(when=LEAKS["when"], rig=ROW % 4, label=y)
    table = read(frame, drop=["H2", "3-4"], aside=["rig", "when"])
    assert table.features == ["CH4", "C2H2"] and list(table.aside) == ["rig", "when"]
    assert table.aside.when.tolist() == pd.date_range("2024-01-01", periods=60).tolist()
    with pytest.raises(ValueError, match="two roles"):
        read(frame, label="label", drop="label")
    with pytest.raises(ValueError, match="no column is left"):
        read(frame, drop="1-7")
