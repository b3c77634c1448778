"""A frame's times are held against those that the reader found in training."""

import json

import numpy as np
import pandas as pd
import pytest

from lit_models.model.raw import raw_windows
from lit_models.model.windows import seconds_before
from lit_models.reading.recordings.read import read_recordings
from lit_models.signals.windowing import Windowing

TICKS = np.arange(300)
CLOCKS = {
    "time": lambda seconds: pd.Timestamp("2024-03-01") + pd.to_timedelta(seconds, "s"),
    "date": lambda seconds: CLOCKS["time"](seconds).strftime("%d.%m.%Y %H:%M:%S"),
    "time (ms)": lambda seconds: 1000 * seconds,
}


@pytest.mark.parametrize("name", CLOCKS)
def test_falling_times_and_another_rate_are_refused(tmp_path, name):
    rng = np.random.default_rng(0)

    def log(seconds):
        return pd.DataFrame({name: CLOCKS[name](seconds), "flow": rng.normal(size=len(seconds))})

    log(60 * TICKS).to_csv(tmp_path / "a.csv", index=False)
    read = read_recordings(tmp_path / "a.csv", needs_label=False)
    windowing = Windowing(read.channels, 20, "statistics", read.rate)
    reading = json.loads(json.dumps(read.source.options))

    def starts(frame):
        return np.array(raw_windows(frame, windowing, None, reading)[1])

    np.testing.assert_array_equal(
        seconds_before(starts(log(60 * TICKS)), read.rate), 60 * TICKS[::20]
    )
    jittery = 60 * TICKS + rng.integers(-3, 4, len(TICKS))
    gappy = 60 * np.cumsum(1 + (TICKS % 20 == 0) + 500 * (TICKS == 70))
    for frame in (log(jittery), log(gappy), log(10 * TICKS)[["flow"]]):
        assert len(starts(frame)) == 15
    with pytest.raises(ValueError, match="fall, and a signal runs forwards"):
        starts(log(60 * TICKS)[::-1])
    for frame in (log(10 * TICKS), log(10 * TICKS).set_index(name)):
        with pytest.raises(ValueError, match="a sample every 10 s, but training had"):
            starts(frame)
