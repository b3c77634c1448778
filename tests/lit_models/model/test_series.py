"""A detector with lags judges each row after its own machine's earlier rows, however they come."""

import io
import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from lit_models import SDAEDetector, load
from lit_models.cli import main
from lit_models.data.frames import columns_of
from lit_models.data.sequences import SeriesColumns, find_time, in_sequence
from lit_models.model import blocks
from lit_models.model.novelty import HealthyRows
from lit_models.reading import grid, logs
from lit_models.run.detection.run import DetectionRun

SENSORS = ["flow", "pressure", "speed", "vibration"]
MIXING = np.random.default_rng(0).normal(size=(2, 4))


def fleet(machines, rows, seed):
    """Machine by machine, hour by hour."""
    rng = np.random.default_rng(seed)
    states = lfilter([0.5], [1, -0.85], rng.normal(size=(machines, rows, 2)), axis=1)
    values = states.reshape(-1, 2) @ MIXING + 0.2 * rng.normal(size=(machines * rows, 4))
    log = pd.DataFrame(values.round(4), columns=SENSORS)
    log["machine"] = np.repeat([f"P{number}" for number in range(machines)], rows)
    log["time"] = np.tile(pd.date_range("2026-02-09", periods=rows, freq="h"), machines)
    return log


LOG = fleet(4, 120, 1)
IS_STUCK = (LOG["machine"] == "P1") & (LOG.index % 120 >= 20)
LOG.loc[IS_STUCK, "speed"] = 0.1
ORDERS = {
    "stacked": LOG,
    "interleaved": LOG.sort_values("time", kind="stable"),
    "newest first": LOG.sort_values("time", kind="stable")[::-1],
    "shuffled": LOG.sample(frac=1, random_state=0),
    "one row late": LOG.iloc[np.r_[:400, 401:480, 400]],
}
# The clocks go back after the 25th, which is where a chunk of four machines' rows ends.
AUTUMN = pd.date_range("2024-10-26 22:50", periods=120, freq="10min", tz="Europe/Berlin")


@pytest.fixture(scope="module")
def detector():
    log = fleet(4, 250, 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lit_models.sdae.recipes._ROWS_SEEN", 40_000)
        groups, times = log["machine"].to_numpy(), log["time"].to_numpy()
        return SDAEDetector(random_state=0).fit(log[SENSORS], groups=groups, times=times)


@pytest.fixture(scope="module")
def folder(detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    replace(detector.model_, series=SeriesColumns("machine", "time")).save(folder)
    return folder


@pytest.fixture
def predict(folder, tmp_path, capsys, monkeypatch):
    """In chunks of 100 rows and blocks of 40. Returns the output and standard error."""
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(blocks, "_MOST_ROWS", 40)

    def run(log, *options, status=0, **writing):
        log.to_csv(tmp_path / "log.csv", index=False, **writing)
        assert main(["predict", str(folder), str(tmp_path / "log.csv"), *options]) == status
        out, err = capsys.readouterr()
        return out and pd.read_csv(io.StringIO(out)).set_axis(log.index), err

    return run


def one_by_one(model, log):
    """The reference: a call of its own for each machine's rows, with no blank rows or blocks."""
    novelty = pd.Series(np.nan, log.index)
    for _, rows in log.sort_values("time", kind="stable").groupby("machine"):
        novelty[rows.index] = model.known(rows[SENSORS].to_numpy())
    return novelty


@pytest.mark.parametrize("order", ORDERS)
def test_the_order_of_a_file_changes_no_answer(order, folder, predict):
    log, model = ORDERS[order], load(folder)
    found, err = predict(log, "--explain", "1", "--id", "machine")
    np.testing.assert_allclose(found["novelty"], one_by_one(model, log), rtol=1e-5)
    np.testing.assert_allclose(model.novelty(log), found["novelty"], rtol=1e-5)
    assert (model.predict(log) == -1).tolist() == (found["unknown"] == 1).tolist()
    assert found["row"].tolist() == list(range(2, len(log) + 2))
    assert found["machine"].tolist() == log["machine"].tolist()

    found = found.sort_index()
    assert found["unknown"][IS_STUCK].mean() > 0.9 and found["unknown"][~IS_STUCK].mean() < 0.05
    assert (found["reason_1"][IS_STUCK] == "speed").mean() > 0.9
    alone = pd.concat(model.explain(rows, 1) for _, rows in LOG.groupby("machine"))
    assert found["reason_1"].tolist() == alone["reason_1"].tolist()
    pd.testing.assert_frame_equal(model.explain(log, 1), alone.loc[log.index])
    assert "'speed': usually" in err and "now 0.1 throughout" in err
    assert ("judged in the order of 'time'" in err) == (order not in ("stacked", "interleaved"))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 5), min_size=1, max_size=80), st.integers(1, 30))
def test_any_interleaving_in_any_tables(detector, machines, step):
    model = detector.model_
    log = LOG[130 : 130 + len(machines)].assign(machine=machines)
    sequence, novelty = model.sequence(), np.empty(len(log))
    for start in range(0, len(log), step):
        table = log[start : start + step]
        for block in sequence.blocks(table, table["machine"]):
            novelty[start + block.span] = block.novelty(model.known)
    np.testing.assert_allclose(novelty, one_by_one(model, log), rtol=1e-5)


@pytest.mark.parametrize(
    "write",
    [
        lambda times: times.dt.strftime("%d/%m/%Y %H:%M"),
        lambda times: times.dt.strftime("%m/%d/%Y %I:%M %p"),
        lambda times: times.dt.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
        lambda times: (times - times.min()).dt.total_seconds() / 7,
        lambda times: "hour " + (times.rank(method="dense")).astype(int).astype(str),
        lambda times: times.dt.strftime("%Y day %j, %H h"),
    ],
)
def test_times_in_any_form(write, folder, predict):
    for order in ("interleaved", "newest first"):
        log = ORDERS[order]
        found, err = predict(log.assign(time=write(log["time"])))
        np.testing.assert_allclose(found["novelty"], one_by_one(load(folder), log), rtol=1e-5)
        assert ("judged in the order" in err) == (order == "newest first")


def with_odd(times, odd):
    return times.where(np.arange(len(times)) % 24 != 5, odd)


@pytest.mark.parametrize(
    "times",
    [
        AUTUMN.strftime("%Y-%m-%d %H:%M"),
        AUTUMN.strftime("%d.%m.%Y %H:%M"),
        (AUTUMN + pd.Timedelta("20min")).tz_localize(None),
        LOG["time"][:120].dt.strftime("%H:%M"),
        with_odd(AUTUMN.astype(str), "0000-00-00 00:00:00"),
        with_odd(AUTUMN.astype(str), "2024-10-26 24:00:00"),
        with_odd("hour " + pd.RangeIndex(120).astype(str), "error"),
    ],
)
def test_a_file_that_is_in_order_stays_so(times, folder, predict, monkeypatch):
    monkeypatch.setattr(logs, "MOST_SORTED_CELLS", 0)
    log, model = ORDERS["interleaved"], load(folder)
    written = log.assign(time=np.repeat(np.asarray(times), 4))
    np.testing.assert_allclose(predict(written)[0]["novelty"], one_by_one(model, log), rtol=1e-5)
    np.testing.assert_allclose(model.novelty(written), one_by_one(model, log), rtol=1e-5)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 9), min_size=1, max_size=7), st.integers(1, 4))
def test_chunks_and_the_whole_file_agree_on_what_runs_backwards(ticks, step):
    times = pd.Timestamp("2024-10-27") + pd.to_timedelta(ticks, "min") * 10
    (column,) = columns_of(pd.DataFrame({"time": times.strftime("%Y-%m-%d %H:%M")}))
    places = np.arange(len(ticks))
    chunks = [(None, column.take(places[at : at + step])) for at in places[::step]]
    steps = [(max(ticks[:at]), ticks[at - 1], ticks[at]) for at in places[1:]]
    is_kept = all(now >= last or (last == top and last - now < 6) for top, last, now in steps)
    assert (logs.first_backwards(chunks) is None) == is_kept
    wanted = places if is_kept else np.argsort(ticks, kind="stable")
    assert in_sequence(np.zeros_like(places), times).tolist() == wanted.tolist()


def test_a_refusal_of_times_names_the_column_the_row_and_the_cause(folder, predict):
    log = LOG[:120].assign(time=AUTUMN.strftime("%Y-%m-%d %H:%M %Z"))
    out, err = predict(log, status=1)
    assert not out and "row 2, column 'time': '2024-10-26 22:50 CEST'" in err and "zones" in err
    log["time"] = AUTUMN.astype(str).where(log.index < 100, AUTUMN.strftime("2024-13-45 %H:%M"))
    assert "row 102, column 'time': '2024-13-45" in predict(log, status=1)[1]
    with pytest.raises(ValueError, match="row 100, column 'time': '2024-13-45"):
        load(folder).novelty(log)


def test_gaps_in_machines_and_times(folder, predict):
    log = ORDERS["interleaved"]
    gappy = log.assign(
        time=log["time"].mask(log.index % 9 == 0),
        machine=log["machine"].mask(log["machine"] == "P1"),
    )
    for table in (gappy, gappy.assign(time=np.nan)):
        wanted = one_by_one(load(folder), log)
        np.testing.assert_allclose(predict(table)[0]["novelty"], wanted, rtol=1e-5)
        np.testing.assert_allclose(load(folder).novelty(table), wanted, rtol=1e-5)
    times = [3, np.nan, 2, 1, np.nan, 1]
    assert in_sequence(np.array([0, 0, 0, 0, 1, 0]), times).tolist() == [3, 5, 2, 0, 1, 4]


def test_what_cannot_be_put_in_order_is_refused_before_any_output(predict, monkeypatch):
    out, err = predict(LOG.assign(time=np.resize(["early", "late"], len(LOG))), status=1)
    assert not out and "in column 'time', times such as 'early' have no clear order" in err
    monkeypatch.setattr(logs, "MOST_SORTED_CELLS", 1000)
    out, err = predict(ORDERS["one row late"], status=1)
    assert not out and "'time' runs backwards in row 481" in err and "oldest first" in err
    assert len(predict(ORDERS["interleaved"])[0]) == len(LOG)


def test_a_table_without_the_columns_is_one_sequence_and_says_so(folder, predict):
    model, log = load(folder), ORDERS["interleaved"]
    found, err = predict(log[SENSORS])
    np.testing.assert_allclose(found["novelty"], model.known(log[SENSORS].to_numpy()), rtol=1e-5)
    said = "There is no column 'machine' or 'time', so the rows are taken as one sequence"
    assert said in err
    with pytest.warns(UserWarning, match=said):
        np.testing.assert_allclose(model.novelty(log[SENSORS]), found["novelty"], rtol=1e-5)
    found, err = predict(log.drop(columns="time"))
    np.testing.assert_allclose(found["novelty"], one_by_one(model, log), rtol=1e-5)
    assert "There is no column 'time', so the rows are taken in the order given." in err


def test_python_takes_machines_and_times_as_arguments_or_as_the_index(detector, folder):
    log = ORDERS["shuffled"]
    wanted = one_by_one(detector.model_, log)
    given = {"groups": log["machine"].tolist(), "times": log["time"]}
    np.testing.assert_allclose(detector.novelty(log[SENSORS], **given), wanted, rtol=1e-5)
    indexed = log.set_index(["machine", "time"])
    np.testing.assert_allclose(load(folder).novelty(indexed), wanted, rtol=1e-5)
    reasons = detector.explain(log[SENSORS], 1, **given)
    pd.testing.assert_frame_equal(reasons, load(folder).explain(log, 1))
    assert load(folder).novelty(log[:0]).shape == (0,)
    with pytest.raises(ValueError, match="groups must hold one value for each of the 480 rows"):
        detector.novelty(log[SENSORS], groups=["P0"])


def test_thousands_of_machines_share_their_calls_and_their_memory(detector, monkeypatch):
    model, log = detector.model_, fleet(2000, 10, 2).sort_values("time", kind="stable")
    measured, measure = [], HealthyRows.measure
    monkeypatch.setattr(
        HealthyRows,
        "measure",
        lambda self, rows: measured.append(len(rows)) or measure(self, rows),
    )
    model.novelty(log, groups=log["machine"])
    assert len(measured) < 10 and sum(measured) < 1.01 * len(log)

    sequence, kept = model.sequence(), []
    tracemalloc.start()
    for _ in range(3):
        assert sum(map(len, sequence.blocks(log, log["machine"]))) == len(log)
        kept.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert kept[2] < 1.2 * kept[0] < 3_000_000


@pytest.mark.parametrize("options", [["--group", "machine", "--time", "time"], []])
def test_predict_gives_the_answers_of_the_report(options, short_training, tmp_path, monkeypatch):
    reported = []
    monkeypatch.setattr(DetectionRun, "_draw", lambda self, scores, *_: reported.append(scores[0]))
    monkeypatch.chdir(tmp_path)
    train = fleet(4, 250, 0).sort_values("time", kind="stable")
    train[SENSORS] += 3 * (train.index.to_numpy()[:, None] // 250)
    train.to_csv("train.csv", index=False)
    test = ORDERS["shuffled"].assign(
        status=np.where(IS_STUCK, "stuck", "normal")[ORDERS["shuffled"].index]
    )
    test[SENSORS] += 3 * (test.index.to_numpy()[:, None] // 120)
    test.assign(time=test["time"] + pd.Timedelta(days=30)).to_csv("test.csv", index=False)
    assert (
        main(["fit", "train.csv", "--detect", "--test", "test.csv", "--out", "run", *options]) == 0
    )
    stored = json.loads((tmp_path / "run/model/model.json").read_text())
    assert stored["series"] == {"group": "machine", "time": "time"}

    assert main(["predict", "run", "test.csv", "--out", "out.csv"]) == 0
    found = pd.read_csv("out.csv").set_axis(test.index)
    np.testing.assert_allclose(found["novelty"], reported[0].novelty, rtol=1e-5)
    assert found["unknown"][IS_STUCK].mean() > 0.9


def test_only_dates_that_order_the_rows_are_found_as_their_time():
    def found(log, **columns):
        machines = pd.factorize(log["machine"])[0]
        column = find_time(columns_of(pd.DataFrame(columns)), machines)
        return column and column.name

    for log in ORDERS.values():
        day, hour = log["time"].dt.strftime("%Y-%m-%d"), log["time"].dt.strftime("%H:%M")
        assert found(log, day=day, hour=hour, stamp=log["time"].astype(str)) == "stamp"
    serviced = np.resize(["2025-03-01", "2024-01-01", "2025-01-01"], len(LOG))
    hour = LOG["time"].dt.strftime("%H:%M")
    assert found(LOG, serviced=serviced, hour=hour) is None
    assert found(LOG, serviced=np.where(LOG.index % 120 < 50, "2024-01-05", "2024-06-07")) is None
    assert found(LOG, local=np.tile(AUTUMN.strftime("%Y-%m-%d %H:%M"), 4)) == "local"


@pytest.mark.parametrize("how", ["given", "found"])
def test_a_detector_fitted_in_python_remembers_its_columns(how, short_training, tmp_path):
    log, new = fleet(4, 250, 0), ORDERS["shuffled"]
    if how == "given":
        fitted = SDAEDetector(random_state=0)
        fitted.fit(log[SENSORS], groups=log["machine"], times=log["time"])
    else:
        log[SENSORS] += 3 * (log.index.to_numpy()[:, None] // 250)
        fitted = SDAEDetector(lags=7, random_state=0).fit(log)
    fitted.save(tmp_path)
    assert load(tmp_path).series == SeriesColumns("machine", "time")
    alone = [fitted.novelty(rows) for _, rows in LOG.groupby("machine")]
    wanted = np.concatenate(alone)[new.index]
    np.testing.assert_allclose(load(tmp_path).novelty(new), wanted, rtol=1e-5)
    given = {"groups": new["machine"], "times": new["time"]}
    unnamed = new.assign(time=0)
    np.testing.assert_allclose(fitted.decision_function(unnamed, **given), 1 - wanted, atol=1e-4)
    assert (fitted.predict(unnamed, **given) == -1).tolist() == (wanted > 1).tolist()
