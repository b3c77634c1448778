"""Rare categories, gaps, counters and lots in the novelty of a classifier or a regressor."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from lit_models import load
from lit_models.tasks import Classes, Quantity

ROWS, LEARNED = 2400, 1400


def plant(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.3).astype(int)
    X = pd.DataFrame(rng.normal(50, 2, (rows, 6)) + 3 * y[:, None], columns=list("abcdef"))
    return X.assign(site=rng.choice(["north", "south"], rows)), y


def unknown(model, X):
    return (model.novelty(X) > 1).mean()


@pytest.mark.parametrize("kind", [Classes, Quantity])
def test_what_is_rare_in_a_large_table_is_known(kind, fit_novelty):
    def with_rare_things(X):
        X = X.assign(purge=0.0)
        X.loc[:47, "site"] = np.repeat(list("DEFGHI"), 8)
        X.loc[48:55, "purge"] = 1.0
        return X

    X, y = plant(60_000)
    order = np.random.default_rng(0).permutation(len(y))
    model = fit_novelty(with_rare_things(X).iloc[order], y[order], kind)
    assert unknown(model, with_rare_things(X)[:56]) < 0.05
    fresh = with_rare_things(plant(3000, 1)[0])
    assert unknown(model, fresh[:56]) < 0.2
    assert 0.003 < unknown(model, fresh[56:]) < 0.02
    assert unknown(model, fresh.assign(site="new")) == 1


@pytest.mark.parametrize(
    ("rows", "cells", "was", "now"),
    [
        (1400, 1, {"a": np.nan}, {"a": np.nan}),
        (150, 1, {"a": np.nan}, {"a": np.nan}),
        (1400, 5, dict.fromkeys("abcd", np.nan), {"d": np.nan}),
        (1400, 7, {"a": -9999.0}, {"a": -9999.0}),
        (1400, 7, {"a": -9999.0}, {"a": 0.0}),
        (600, 2, {"a": -9999.0}, {"a": 0.0}),
        (1400, 1, {"site": None}, {"site": "west"}),
    ],
)
@pytest.mark.parametrize("kind", [Classes, Quantity])
def test_a_few_bad_cells_in_training_hide_no_failed_sensor(
    rows, cells, was, now, kind, fit_novelty
):
    X, y = plant(rows)
    for name, value in was.items():
        X.loc[5 + 50 * np.arange(cells), name] = value
    model, fresh = fit_novelty(X, y, kind), plant(1000, 1)[0]
    assert unknown(model, fresh.assign(**now)) == 1
    assert unknown(model, fresh) < 0.04


def test_a_gap_that_marks_a_rare_class_is_known(fit_novelty):
    X, y = plant(4000)
    X.loc[::200, "a"], y[::200] = np.nan, 2
    assert unknown(fit_novelty(X, y), X[::200]) < 0.2


def test_a_gap_that_was_common_early_on_is_known(fit_novelty):
    X, y = plant()
    X.loc[:500, "a"] = np.nan
    assert unknown(fit_novelty(X, y, times=np.arange(ROWS)), X[:500]) < 0.05


def test_a_first_blank_is_allowed_where_first_gaps_are_common(fit_novelty):
    X, y = plant(300)
    for row, name in enumerate("abcde"):
        X.loc[50 * row, name] = np.nan
    model = fit_novelty(X, y)
    assert not model.known.limits(model.schema.encode(X[1:50].assign(site=None))).any()


STEPS = np.random.default_rng(1).uniform(0.5, 1, ROWS)
MACHINES = np.arange(ROWS) % 3
LOTS = 2400 + np.arange(ROWS) // 50
PASSING = {
    "hours": {"run_hours": 1000 + STEPS.cumsum()},
    "a counter with no telling name": {"x7": STEPS.cumsum()},
    "a counter for each machine": {
        "machine": [f"M{n}" for n in MACHINES],
        "energy_kwh": 100 * MACHINES + pd.Series(STEPS).groupby(MACHINES).cumsum(),
    },
    "lots": {"x7": [f"L{n}" for n in LOTS]},
    "lots of two lines": {"x7": [f"L{n}-{row % 2}" for row, n in enumerate(LOTS)]},
    "numbered lots in no order": {"lot": np.random.default_rng(0).permutation(5000)[LOTS] + LOTS},
}


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("columns", PASSING)
def test_counters_and_lots_may_go_on(columns, timed, fit_novelty):
    X, y = plant()
    X = X.assign(**PASSING[columns])
    rows = np.random.default_rng(0).permutation(LEARNED) if timed else np.arange(LEARNED)
    model = fit_novelty(X.iloc[rows], y[rows], times=rows if timed else None)
    later = X[LEARNED:]
    assert unknown(model, later) < 0.03
    assert unknown(model, later.assign(a=0.0)) == unknown(model, later.assign(site="west")) == 1


def test_a_drifting_measurement_keeps_a_loose_limit(fit_novelty):
    X, y = plant()
    X = X.assign(wear_mm=STEPS.cumsum() / 5000)
    model, later = fit_novelty(X[:LEARNED], y[:LEARNED]), X[LEARNED:]
    assert unknown(model, later) < 0.03
    assert unknown(model, later.assign(wear_mm=5.0)) == 1


def test_a_sorted_table_keeps_its_guards(fit_novelty):
    X, _ = plant(600)
    kinds = np.arange(600) // 50
    model = fit_novelty(X.assign(part=[f"p{n}" for n in kinds]), kinds)
    assert unknown(model, X.assign(part="new")) == 1

    speed = np.linspace(100, 200, 600)
    model = fit_novelty(X.assign(speed=speed), speed + X["a"], Quantity)
    assert unknown(model, X.assign(speed=900.0)) == 1


def test_a_counter_goes_on_in_a_saved_model_and_in_onnx(fit_novelty, tmp_path):
    X, y = plant()
    X = X.drop(columns="site").assign(run_hours=STEPS.cumsum())
    fit_novelty(X[:LEARNED], y[:LEARNED]).save(tmp_path)
    model, later = load(tmp_path), X[-50:].copy()
    later.iloc[0, -1] = np.nan
    expected = model.novelty(later)
    assert expected[0] > 1 and np.median(expected) < 1

    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (novelty,) = session.run(["novelty"], {"features": later.to_numpy(np.float32)})
    np.testing.assert_allclose(novelty, expected, rtol=1e-4)
