import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lit_models.reading.recordings.clocks import follow
from lit_models.reading.recordings.read import read_recordings

N = np.arange(600)
MOMENTS = pd.Timestamp("2024-03-01 23:59:57.37") + pd.to_timedelta(N * 10, "ms")


def read(path, **options):
    return read_recordings(path, needs_label=False, **options)


def spans(found):
    return [[stretch[:2] for stretch in one.stretches] for one in found.recordings]


@pytest.mark.parametrize(
    ("name", "times", "rate"),
    [
        ("time", (N / 12_000).round(6), 12_000),
        ("Time (s)", (N / 12_000).round(4), 12_000),
        ("t", (N / 25_600).astype(np.float32), 25_600),
        ("time_ms", N, 1000),
        ("Zeit [min]", 3 * N, 1 / 180),
        ("timestamp", 1_700_000_000_000 + 20 * N, 50),
        ("timestamp", (45_362.5 + N / 480).round(8), 1 / 180),
        ("time", 45_362.5 + N / 100, 100),
        ("when", MOMENTS, 100),
        ("when", MOMENTS.strftime("%d/%m/%Y %H:%M:%S.%f"), 100),
        ("when", MOMENTS.floor("s"), 100),
        ("when", (MOMENTS - pd.Timedelta("1h")).strftime("%H:%M:%S.%f"), 100),
        ("time", N, None),
        ("sample", N + 1, None),
        ("packet", N % 256, None),
    ],
)
def test_a_clock_is_no_channel_and_gives_the_rate(save, frame, name, times, rate):
    found = read(save("a.csv", frame(600, **{name: times})))
    assert found.channels == ("a", "b")
    assert found.rate == (rate and pytest.approx(rate, rel=1e-6))
    assert spans(found) == [[(0, 600)]]


def test_a_first_column_without_a_name(save, frame):
    found = read(save("a.txt", frame(600, t=(N / 12_000).round(5)), header=False, sep="\t"))
    assert (found.channels, found.rate) == (("x2", "x3"), 12_000)
    slow = read(save("b.txt", frame(600, slow=np.sin(N / 500)), header=False))
    assert (slow.channels, slow.rate) == (("x1", "x2", "x3"), None)


def test_parquet_times_and_durations(tmp_path, frame):
    for times in (MOMENTS.tz_localize("Europe/Berlin"), MOMENTS - MOMENTS[0]):
        frame(600, at=times).to_parquet(tmp_path / "a.parquet")
        assert read(tmp_path / "a.parquet").rate == 100


def test_a_pause_or_a_restart_ends_a_stretch(save, frame):
    times = np.concatenate([N[:200], N[300:450], N[:250]]) / 1000
    path = save("a.csv", frame(600, time=times))
    found = read(path)
    assert (spans(found), found.rate) == ([[(0, 200), (200, 350), (350, 600)]], 1000)
    assert "2 breaks" in found.describe()
    assert "Left out 150 samples in stretches shorter" in found.describe(160)
    assert spans(read(path, drop="time")) == [[(0, 600)]]
    assert spans(read(save("b.csv", frame(600, sample=N % 300)))) == [[(0, 300), (300, 600)]]


def test_snapshots_that_share_a_stamp(save, frame):
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(N // 200, "h")
    found = read(save("a.csv", frame(600, timestamp=stamps)))
    assert (spans(found), found.rate) == ([[(0, 200), (200, 400), (400, 600)]], None)


def test_the_newest_row_may_come_first(save, frame):
    cells = frame(600, time=MOMENTS, label=np.where(N < 100, "good", "worn"))
    (recording,) = read_recordings(save("a.csv", cells[::-1])).recordings
    np.testing.assert_allclose(recording.signal[:], cells[["a", "b"]])
    assert [stretch[:3] for stretch in recording.stretches] == [
        (0, 100, "good"),
        (100, 600, "worn"),
    ]
    assert recording.rows(np.array([0, 599])).tolist() == [601, 2]


def test_another_rate_is_named(save, frame, like):
    paths = [save(f"{i}.csv", frame(600, time=N / hz)) for i, hz in enumerate([100, 100.2, 200])]
    with pytest.raises(ValueError, match="'1.csv' has 100.2 Hz, but '2.csv' has 200 Hz"):
        read(paths)
    with pytest.raises(ValueError, match="2.csv: it has 200 Hz, and the model was trained on 100"):
        like(read(paths[:2]), paths[2])
    assert (
        "No sample rate is stated in '3.csv'" in read([paths[0], save("3.csv", frame())]).describe()
    )


def test_stretches_have_the_times_that_order_them(save, frame):
    found = read(save("a.csv", frame(600, when=MOMENTS)), time="WHEN")
    ends = (MOMENTS[0].timestamp(), MOMENTS[-1].timestamp())
    assert found.recordings[0].stretches[0].times == pytest.approx(ends, abs=1e-3, rel=0)
    paths = [save(f"pump_{day}.csv", frame()) for day in ("2024-01-09", "2024-01-10")]
    found = read(paths, names="pump_{day}", time="day")
    first, second = (one.stretches[0] for one in found.recordings)
    assert second.times[0] - first.times[1] == 86_400
    assert found.conditions == {}


@given(st.sets(st.integers(2, 28), max_size=4), st.integers(50, 700), st.sampled_from([50, 48_000]))
def test_breaks_are_found_wherever_the_blocks_end(pauses, block, rate):
    breaks = sorted(20 * pause for pause in pauses)
    ticks = N + 7 * np.searchsorted(breaks, N, side="right")
    times = (ticks + np.random.default_rng(0).uniform(-0.2, 0.2, len(N))) / rate
    found = follow(np.split(times, range(block, len(N), block)))
    assert found.breaks == breaks
    assert found.rate == pytest.approx(rate, rel=0.005)


JITTER = np.random.default_rng(0).uniform(0, 0.001, 600)


@pytest.mark.parametrize(
    ("name", "values", "rate"),
    [
        ("ts", 1.7e9 + N / 100 + JITTER, 100),
        ("ts", (1.7e12 + N * 7.8125).astype(int), 128),
        ("X_Value", (N / 12_000).round(6), 12_000),
        ("tick", (5000 + N * 7.8125).astype(int), None),
        ("segment", 12 + N // 100, None),
        ("stamp", 1.7e9 + 600 * (N // 300) ** 2, None),
        ("time", [f"{(35_900 + n) // 600 % 60:02}:{(35_900 + n) % 600 / 10:04.1f}" for n in N], 10),
        ("time", MOMENTS.strftime("%H:%M:%S.%f"), 100),
    ],
)
def test_no_clock_or_counter_stays_a_channel(save, frame, name, values, rate):
    found = read(save("a.csv", frame(600, **{name: values})))
    assert found.channels == ("a", "b")
    assert found.rate == (rate and pytest.approx(rate, rel=1e-3))
    assert len(spans(found)[0]) == (2 if name == "stamp" else 1)


def test_a_switch_and_a_drifting_measurement_stay_channels(save, frame):
    drift = np.random.default_rng(0).normal(0.5, 1, 600).cumsum()
    found = read(save("a.csv", frame(600, valve=N // 300, heat=drift)))
    assert found.channels == ("valve", "heat", "a", "b")


@pytest.mark.parametrize("clock", ["%H:%M:%S", "%H:%M", "%I:%M %p"])
def test_a_day_in_a_column_of_its_own(save, frame, clock):
    times = pd.Timestamp("2024-01-01 22:00") + pd.to_timedelta(N + 9 * 1440 * (N >= 400), "min")
    cells = frame(600, date=times.strftime("%Y-%m-%d"), time=times.strftime(clock))
    found = read(save("a.csv", cells))
    assert (spans(found), found.rate) == ([[(0, 400), (400, 600)]], pytest.approx(1 / 60))


@pytest.mark.parametrize("columns", [["a"], ["a", "b"]])
@pytest.mark.parametrize(
    ("note", "rate"),
    [
        *[(note, 25_600) for note in ("25.6 kS/s", "25 600 Hz", "25,600 Hz", "25600 samples/s")],
        ("1 MHz", 1e6),
        *[(note, None) for note in ("10 ms", "1/256", "5 per minute", "2 mHz")],
    ],
)
def test_a_note_gives_the_rate_only_if_it_is_understood(save, frame, columns, note, rate):
    found = read(save("a.csv", f"Sample rate: {note}\n" + frame()[columns].to_csv(index=False)))
    assert (list(found.channels), found.rate) == (columns, rate)


@pytest.mark.parametrize(("times", "rate"), [(N / 100, 100), (N / 4, 4000)])
def test_times_prevail_over_a_note_unless_it_tells_their_unit(save, frame, times, rate):
    text = "fs = 4000\n" + frame(600, time=times).to_csv(index=False)
    found = read(save("a.csv", text))
    assert found.rate == rate
    assert ("instead of the stated" in found.describe()) == (rate == 100)


@pytest.mark.parametrize("period", [0.003, 7, 60, 3600, 86_400])
def test_a_round_period_gives_an_exact_rate(save, frame, period):
    assert read(save("a.csv", frame(600, **{"time (s)": N * period}))).rate == 1 / period


@pytest.mark.parametrize("values", [40 + N / 100 + JITTER, 40 + N // 100])
def test_a_rising_temperature_beside_a_clock_stays_a_channel(save, frame, values):
    found = read(save("a.csv", frame(600, time=N / 100, temperature=values)))
    assert found.channels == ("temperature", "a", "b")
