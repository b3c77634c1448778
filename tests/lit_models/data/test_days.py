"""Times of day give an order unless they show days that begin again."""

import numpy as np
import pandas as pd
import pytest

from lit_models.data.days import new_day
from lit_models.data.plan import SplitPlan


def clock(start, rows, step):
    return list(pd.date_range(start, periods=rows, freq=step).strftime("%H:%M"))


def plan(times, y=None, **options):
    X = np.random.default_rng(0).normal(size=(len(times), 2))
    y = np.arange(len(times)) % 2 if y is None else y
    return SplitPlan.find(X, y, times=times, **options)


ROW = np.arange(120)
Y = np.random.default_rng(0).integers(3, size=120)
ORDERS = {
    "newest first": ROW[::-1],
    "by class": np.argsort(Y, kind="stable"),
    "by class, newest first": np.argsort(Y, kind="stable")[::-1],
    "shuffled": np.random.default_rng(0).permutation(120),
    "swapped": np.r_[:50, 51, 50, 52:120],
    "first two swapped": np.r_[1, 0, 2:120],
    "one row late": np.r_[:20, 21:100, 20, 100:120],
    "one row early": np.r_[:20, 100, 20:100, 101:120],
}


@pytest.mark.parametrize("step", ["1min", "12min"])
@pytest.mark.parametrize("order", ORDERS)
def test_the_rows_of_one_day_are_put_in_order(order, step):
    rows = ORDERS[order]
    times = np.array(clock("00:00", 120, step))[rows]
    np.testing.assert_array_equal(plan(times, Y[rows]).position, rows)


def test_groups_and_their_classes_may_each_have_the_same_morning():
    times, y, groups = clock("08:00", 30, "1min") * 4, ROW // 30 % 2, ROW // 60
    np.testing.assert_array_equal(plan(times, y, groups=groups).position // 4, ROW % 30)
    with pytest.raises(ValueError, match="row 30,"):
        plan(times, y)


@pytest.mark.parametrize("levels", [3, 24, 86_400])
def test_shuffled_rows_show_no_days(levels):
    for seed in range(100):
        seconds = np.random.default_rng(seed).integers(levels, size=60) * 86_400 / levels
        assert new_day(seconds) is None


@pytest.mark.parametrize(
    ("times", "y", "row"),
    [
        (["23:00"] * 3 + ["07:00"] * 3, [0, 0, 0, 1, 1, 1], 3),
        (["02:00", "01:00", "00:00", "23:00", "22:00"], None, 3),
        (clock("01:00", 24, "1h"), None, 23),
        (clock("08:00", 9, "1h") * 5, None, 9),
        (clock("08:00", 60, "1min") + clock("08:30", 60, "1min"), None, 60),
        (["08:00", "20:00"] * 20, None, 2),
        (["06:00", "14:00", "22:00"] * 5, None, 3),
        ([time.replace(":", "：") for time in clock("22:00", 40, "5min")], None, 24),
        ([f"{time}+01:00" for time in clock("22:00", 40, "5min")], None, 24),
        (clock("00:00", 96, "1h"), [0] * 48 + [1] * 48, 24),
    ],
)
def test_days_that_begin_again_are_refused_at_their_first_row(times, y, row):
    with pytest.raises(ValueError, match=f"row {row},.*Give dates.*sort the rows"):
        plan(times, y)


def test_a_shuffled_night_is_refused():
    times = np.array(clock("22:00", 120, "2min"))[ORDERS["shuffled"]]
    with pytest.raises(ValueError, match="'0[01]:..' follows '2[23]:..'"):
        plan(times)


@pytest.mark.parametrize("offset", ["+01:00", "-08:00"])
def test_a_day_in_a_time_zone_is_one_day(offset):
    times = [time + offset for time in clock("00:00", 120, "12min")]
    np.testing.assert_array_equal(plan(times).position, ROW)


def test_a_quantity_that_changes_at_midnight_explains_nothing():
    with pytest.raises(ValueError, match="row 24,"):
        plan(clock("00:00", 72, "1h"), np.repeat([3.0, 2.0, 1.0], 24), task="quantity")
