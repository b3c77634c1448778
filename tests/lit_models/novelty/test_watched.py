"""Counters, dates, identifiers, bad-value codes and slow sensors in training rows."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.signal import lfilter

from lit_models import SDAEDetector, load
from lit_models.novelty.codes import find_codes
from lit_models.novelty.straying import straying
from lit_models.novelty.watched import Watched
from lit_models.report.detection.baselines import fit_baselines

ROWS = 1200
STEPS = np.arange(ROWS)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr("lit_models.novelty.distances._STEPS", 40)


def wander(rng, rows, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows + 1000))[1000:]


def pump(rows=ROWS, seed=0, memory=0.9):
    rng = np.random.default_rng(seed)
    load, heat = wander(rng, rows, memory), wander(rng, rows, memory)
    clean = {"flow": 20 + load, "pressure": 18 + load + heat / 2, "temp": 30 + heat, "amps": load}
    return pd.DataFrame(clean) + 0.1 * rng.normal(size=(rows, 4))


def flagged(detector, X):
    return np.mean(detector.predict(X) == -1)


def ignored(X, groups=None, times=None):
    """The columns that no distance reads."""
    watched = Watched.find(X, groups, times, None)
    drifting = [watched.schema.measurements[place] for place in watched.drifting]
    return watched.schema.ignored + drifting


def some(rows, share, seed=0):
    return np.random.default_rng(seed).random(rows) < share


COUNTERS = {
    "row number": STEPS,
    "run hours": (1000 + STEPS / 12).round(3),
    "whole hours": 1000 + STEPS // 12,
    "totaliser": pump().flow.cumsum().round(1),
    "seconds since 1970": 1.77e9 + 300 * STEPS,
    "rests": np.cumsum(STEPS // 60 % 3 > 0),
    "starts": np.cumsum(some(ROWS, 0.02)),
    "reset once": (STEPS + 500) % 1000,
    "resets at odd times": np.concatenate([np.arange(n) for n in (100, 500, 200, 150, 250)]),
    "counts down": 5000 - STEPS,
    "gaps": np.where(some(ROWS, 0.1), np.nan, STEPS),
    "codes": np.where(some(ROWS, 0.03), -9999, STEPS),
}


@pytest.mark.parametrize("times", [None, STEPS])
@pytest.mark.parametrize("values", COUNTERS.values(), ids=COUNTERS)
def test_a_counter_is_found_without_a_name(values, times):
    assert ignored(pump().assign(c=values), times=times) == ["c"]


@pytest.mark.parametrize("kind", ["row number", "whole hours", "totaliser"])
def test_regular_steps_show_a_counter_among_independent_rows(kind):
    assert ignored(pump(memory=0).assign(c=COUNTERS[kind])) == ["c"]


def test_times_show_a_counter_in_shuffled_rows():
    X = pump().assign(c=COUNTERS["totaliser"]).sample(frac=1, random_state=0)
    assert ignored(X, times=X.index) == ["c"]


@pytest.mark.parametrize("apart", [0, 3000])
@pytest.mark.parametrize("in_turn", [False, True])
@pytest.mark.parametrize("as_groups", [False, True])
def test_each_machine_may_have_its_own_counter(apart, in_turn, as_groups):
    machines = [
        pump(300, n).assign(c=apart * (n * 3 % 4) + np.arange(300), tag=f"P{n}") for n in range(4)
    ]
    X = pd.concat(machines).sort_index(kind="stable") if in_turn else pd.concat(machines)
    groups = X.pop("tag") if as_groups else None
    assert ignored(X, groups) == ["c"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("decimals", [0, 1, 6])
@pytest.mark.parametrize("kind", ["normal", "even", "skewed", "from a series"])
def test_a_measurement_that_the_table_is_sorted_by_stays(kind, decimals, seed):
    rng = np.random.default_rng(seed)
    X = pump(seed=seed, memory=0.9 * (kind == "from a series"))
    keys = {"even": rng.uniform(0, 40, ROWS), "skewed": rng.lognormal(2, 1, ROWS)}
    X["key"] = np.round(keys.get(kind, 3 * X.flow), decimals)
    assert ignored(X.sort_values("key", kind="stable", ascending=bool(seed))) == []


def test_settings_and_what_goes_round_stay():
    X = pump().assign(hour=STEPS // 4 % 24, setpoint=STEPS // 300, level=100 - STEPS % 200 / 2)
    X["wear"] = np.concatenate([np.arange(n) for n in [70, 50, 40, 40] * 6])
    assert ignored(X) == ignored(X, times=STEPS) == []


def test_a_counter_raises_no_alarms_however_the_model_is_run(tmp_path):
    X = pump(2000).assign(run_hours=np.arange(2000) / 12)
    detector, new = SDAEDetector(random_state=0).fit(X[:1400]), X[1400:]
    assert "counters" in detector.notes_[-1] and "'run_hours'" in detector.notes_[-1]
    assert flagged(detector, new) < 0.04 and flagged(detector, new.assign(temp=new.temp + 2)) > 0.9
    detector.save(tmp_path / "model")
    detector.export_onnx(tmp_path / "model.onnx")
    novelty = detector.novelty(new)
    without = new.drop(columns="run_hours")
    np.testing.assert_array_equal(load(tmp_path / "model").novelty(without), novelty)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (exported,) = session.run(["novelty"], {"features": new.to_numpy(np.float32)})
    np.testing.assert_allclose(exported, novelty, atol=5e-3)


LATER = np.arange(1500)
SAWTOOTH = np.concatenate([np.arange(n) for n in (150, 260, 180, 200, 210, 240, 260)])
SENSORS = {
    "filter_dp": ((0.5 + 0.002 * SAWTOOTH).round(2), 2),
    "cleaned_twice": ((0.5 + 0.002 * (LATER % 450)).round(2), 3),
    "oil_level": (90 - SAWTOOTH / 10, 0),
    "total_pressure": (np.select([LATER < 300, LATER < 700], [4, 4.5], 5), 8),
    "wear_mm": (np.random.default_rng(0).gamma(2, 1e-4, 1500).cumsum(), 5),
    "cycle_time": (10 + LATER / 1000, 0),
}


@pytest.mark.parametrize("name", SENSORS)
def test_a_sensor_that_looks_like_a_counter_shows_a_gross_fault(name):
    values, fault = SENSORS[name]
    X = pump(1500).assign(**{name: values})
    detector, new = SDAEDetector(random_state=0).fit(X[:1000]), X[1000:]
    faulty = new.assign(**{name: fault})
    assert flagged(detector, new) < 0.05 and flagged(detector, faulty) == 1
    assert set(detector.explain(faulty[:20], 1).reason_1) == {name}
    assert bool(detector.cautions_) == (name in ("wear_mm", "cycle_time"))


@pytest.mark.parametrize("name", ["cycle_time", "total_power", "particle_count", "kwh", "hours"])
def test_no_name_makes_a_counter_of_what_the_rows_are_sorted_by(name):
    X = pump(memory=0).assign(**{name: np.random.default_rng(0).uniform(10, 20, ROWS)})
    assert ignored(X.sort_values(name)) == []


@pytest.mark.parametrize("name", ["run_hours", "total_m3", "Energy kWh", "row number", "time"])
def test_a_named_counter_has_no_limit(name):
    assert Watched.find(pump().assign(**{name: STEPS}), None, None, None).schema.ignored == [name]


def test_kept_columns_are_learned_as_they_are():
    X = pump().assign(hours=STEPS, wear=STEPS / 7, c=np.where(some(ROWS, 0.1), -999, 5))
    detector = SDAEDetector(keep=["hours", "wear", "c"], random_state=0).fit(X)
    assert not detector.cautions_ and flagged(detector, X) < 0.05
    assert flagged(detector, X.assign(hours=4000)) == flagged(detector, X.assign(wear=600)) == 1
    with pytest.raises(ValueError, match="keep names no column of X: 'huors'"):
        SDAEDetector(keep="huors").fit(X)


def test_a_table_of_counters_alone_is_refused():
    with pytest.raises(ValueError, match="No column is left to watch.*counters"):
        SDAEDetector().fit(pd.DataFrame({"hours": STEPS / 12}))


STAMPS = pd.date_range("2026-03-01", periods=ROWS, freq="5min")
KEYS = {
    "datetime64": (STAMPS, "times="),
    "with a zone": (STAMPS.tz_localize("UTC"), "times="),
    "text dates": (STAMPS.astype(str), "times="),
    "identifiers": ([f"S-{n:05}" for n in STEPS], "identifiers"),
}


@pytest.mark.parametrize(("values", "hint"), KEYS.values(), ids=KEYS)
def test_dates_and_identifiers_do_not_hide_a_series(values, hint):
    X = pump()
    X.insert(0, "key", values)
    detector, new = SDAEDetector(random_state=0).fit(X[:900]), X[900:]
    assert detector.lags_ == 7 and hint in detector.notes_[-1] and "'key'" in detector.notes_[-1]
    assert flagged(detector, new) < 0.05 and flagged(detector, new.assign(temp=30.0)) > 0.9
    assert "key" not in set(detector.explain(new.assign(temp=40.0)[:20], 1).reason_1)


def test_dates_show_a_series_that_was_shuffled():
    X = pump().assign(when=STAMPS.astype(str), c=STEPS / 7).sample(frac=1, random_state=0)
    watched = Watched.find(X, None, None, None)
    assert watched.plan.reach and ignored(X) == ["when", "c"]
    np.testing.assert_array_equal(watched.plan.position, X.index)


@pytest.mark.parametrize(
    ("code", "share"), [(-9999, 0.004), (-999, 0.08), (32767, 0.03), (-3.4e38, 0.03), (0, 0.05)]
)
def test_a_bad_value_code_does_not_blind_it(code, share):
    X, new = pump(), pump(400, 1)
    X.loc[some(ROWS, share), "pressure"] = code
    detector = SDAEDetector(random_state=0).fit(X)
    rows = (X.pressure == code).sum()
    assert f"{code:g} in 'pressure' ({rows} rows)" in detector.notes_[-1]
    assert flagged(detector, new) < 0.05
    mahalanobis = fit_baselines(X.to_numpy(), 4, detector.folds_, 0.01)[1]
    assert (mahalanobis(new.assign(pressure=new.pressure - 2).to_numpy()) > 1).mean() > 0.95
    for pressure in (new.pressure - 2, new.pressure + 2, code):
        assert flagged(detector, new.assign(pressure=pressure)) > 0.95


def test_codes_may_be_several_and_last_and_fill_whole_rows():
    values = pump().to_numpy(copy=True)
    values[100:160] = -9999
    values[::50, 1], values[7::50, 1] = -999.9, 9999
    expected = {(column, -9999) for column in range(4)} | {(1, -999.9), (1, 9999)}
    codes = find_codes(values)
    assert set(zip(codes.columns, codes.values, strict=True)) == expected


def test_codes_in_most_rows_leave_enough_to_learn_from():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 400, 60))
    X[rng.random(X.shape) < 0.08] = -999
    detector = SDAEDetector(random_state=0).fit(X)
    assert flagged(detector, new) < 0.05 and "and 50 more" in detector.notes_[-1]
    new[:, 0] -= 15
    assert flagged(detector, new) > 0.95


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("mode", ["stopped", "one pump off", "around 999"])
def test_an_operating_mode_is_no_code(mode, shuffled):
    X = pump()
    if mode == "stopped":
        X.loc[500:515, ["flow", "pressure"]] = 0
    elif mode == "one pump off":
        X.loc[500:560, "flow"] = 0
    else:
        X.loc[500:560, "flow"] = (X.flow + 979).round()
    assert not find_codes((X.sample(frac=1, random_state=0) if shuffled else X).to_numpy())


def test_nines_may_be_a_state_of_the_plant():
    X, lasting = pump(), STEPS % 500 > 430
    for usual in (900, np.where(STEPS % 200 < 100, 900, 920), 300 + 30 * X.amps):
        assert not find_codes(X.assign(c=np.where(lasting, 999, usual)).to_numpy())
    X["valve"] = np.where(lasting, 99.9, X.amps / 2 + 10)
    assert list(find_codes(X.to_numpy()).values) == [99.9]
    assert not find_codes(X.assign(temp=X.temp + 30 * lasting).to_numpy())
    X.loc[lasting] = 9999
    assert len(find_codes(X.to_numpy())) == 5


def test_text_may_show_that_a_zero_is_a_state():
    X, off = pump(), STEPS % 30 < 3
    X["pump"] = np.where(off, "off", "on")
    X.loc[off, "flow"] = 0
    assert not Watched.find(X, None, None, None).codes
    assert Watched.find(X.assign(pump=np.roll(X.pump, 9)), None, None, None).codes
    assert Watched.find(X.replace({"flow": {0: -9999}}), None, None, None).codes


@pytest.mark.parametrize(("code", "share"), [(-9999, 0.006), (-999.9, 0.06), (32767, 0.03)])
def test_a_common_code_is_known_to_a_classifier_and_does_not_blind_it(
    code, share, fit_novelty, tmp_path
):
    X = pump(2000, memory=0)
    X.loc[some(2000, share), "pressure"] = code
    fit_novelty(X[:1500], X.temp[:1500] > 30).save(tmp_path / "model")
    model, new = load(tmp_path / "model"), X[1500:]
    novelty = model.novelty(new)
    assert np.mean(novelty > 1) < 0.03
    sound = new[new.pressure != code]
    for change in (-10, 10):
        assert (model.novelty(sound.assign(pressure=sound.pressure + change)) > 1).mean() > 0.99
    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (exported,) = session.run(["novelty"], {"features": new.to_numpy(np.float32)})
    np.testing.assert_allclose(exported, novelty, atol=5e-3)


def test_only_a_slow_sensor_that_no_other_explains_may_stray():
    rng = np.random.default_rng(0)
    alone, shared = wander(rng, ROWS, 0.995), wander(rng, ROWS, 0.995)
    X = pump().assign(a=shared, b=shared + 0.05 * rng.normal(size=ROWS), ambient=alone)
    shares = straying(X.to_numpy(), 7)
    assert not shares[:-1].any() and shares[-1] > 2


def test_a_slow_sensor_may_pass_its_range_a_little():
    ambient = np.round(20 + 1.5 * wander(np.random.default_rng(0), ROWS, 0.995))
    detector, new = SDAEDetector(random_state=0).fit(pump().assign(ambient=ambient)), pump(500, 1)
    assert flagged(detector, new.assign(ambient=ambient.max() + 1)) < 0.1
    assert flagged(detector, new.assign(ambient=ambient.max() + 12)) == 1


def test_modes_in_blocks_that_no_column_names_do_not_lift_the_threshold():
    levels = np.random.default_rng(0).normal(0, 15, (4, 4))[STEPS // 300]
    detector, new = SDAEDetector(random_state=0).fit(pump() + levels), pump(seed=1) + levels
    assert detector.lags_ == 7 and flagged(detector, new) < 0.05
    assert flagged(detector, new.assign(amps=new.amps + 4)) > 0.9
