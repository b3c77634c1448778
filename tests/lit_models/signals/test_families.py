"""A stored model names its family, so these references pin a stored format."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from lit_models.signals.bands import Bands
from lit_models.signals.families import FAMILIES, candidates
from lit_models.signals.windowing import Windowing

LENGTH = 1000


def noise(samples=LENGTH, channels=3, seed=0):
    white = np.random.default_rng(seed).normal(size=(samples, channels))
    mixed = white + 0.5 * np.roll(white, 1, axis=1)
    return 3 * signal.lfilter([1], [1, -0.5], mixed, axis=0) + 7


def features(family, x, length=None, rate=None):
    channels = tuple("abc"[: x.shape[1]])
    windowing = Windowing(channels, length or len(x), family, rate)
    return windowing.features(x, windowing.starts(len(x)))


def decibels(power):
    return 10 * np.log10(power)


def lines(x, other=None):
    """The cross-spectrum of x with another channel, or its own power, from line 1 on."""
    second = x if other is None else other
    cross = signal.csd(second, x, window="hann", nperseg=len(x), return_onesided=False)[1]
    return (cross.real if other is None else cross)[1 : len(x) // 2 + 1]


def by_band(values, edges):
    """Weighted by a triangle that falls to zero at the neighbouring bands' centres."""
    numbers = np.arange(edges[-1])
    centres = [band.mean() for band in np.split(numbers, edges[1:-1])]
    triangles = [np.interp(numbers, centres, peak) for peak in np.eye(len(centres))]
    return np.array([np.average(values[numbers], weights=weights) for weights in triangles])


def octave_edges(lines, per_octave):
    return np.unique(np.floor(lines / 2 ** (np.arange(20 * per_octave) / per_octave))).astype(int)


EQUAL = np.arange(65) * 500 // 64


def bands(x):
    return np.array([decibels(by_band(lines(channel), EQUAL)) for channel in x.T])


def tones(x):
    return signal.detrend(bands(x), type="constant")


def shape(x):
    levels = [by_band(decibels(lines(channel)), EQUAL) for channel in x.T]
    return signal.detrend(levels, type="constant")


def octaves(x):
    return [decibels(by_band(lines(channel), octave_edges(500, 24))) for channel in x.T]


def impacts(x):
    for channel in x.T:
        ripple = channel[7:-7] - np.convolve(channel, np.ones(15) / 15, "valid")
        power = stats.moment(ripple, 2, center=0)
        swells = by_band(lines(np.abs(ripple)) / power, octave_edges(123, 6))
        yield decibels([stats.moment(ripple, 4, center=0) / power**2, *swells])


def phases(x):
    edges = octave_edges(500, 1)
    for before, own in zip(x.T[:-1], x.T[1:], strict=True):
        size = np.sqrt(by_band(lines(own), edges) * by_band(lines(before), edges))
        coherency = by_band(lines(own, before), edges) / size
        yield [*coherency.real, *coherency.imag]


def statistics(x):
    for channel in x.T:
        rise = stats.linregress(np.arange(len(x)), channel).slope * (len(x) - 1)
        roughness = np.abs(np.diff(channel)).mean()
        yield [channel.mean(), rise, decibels(channel.var()), decibels(roughness**2)]


def own_spread(x):
    for i, channel in enumerate(x.T):
        fits = [stats.linregress(other, channel) for other in np.delete(x, i, axis=1).T]
        yield [decibels(channel.var() * (1 + 1e-6 - max(fit.rvalue**2 for fit in fits)))]


REFERENCES = {
    "shape": [shape],
    "tones": [tones],
    "bands": [bands],
    "impacts": [tones, impacts],
    "octaves": [octaves],
    "statistics": [statistics, own_spread],
    "all": [tones, impacts, phases, statistics, own_spread],
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_what_scipy_computes(family):
    x = noise()
    expected = np.concatenate([row for measure in REFERENCES[family] for row in measure(x)])
    np.testing.assert_allclose(features(family, x).iloc[0], expected, atol=1e-5)


def test_the_names_that_stored_models_hold_stay():
    names = [
        Windowing(("a", "b"), length, family, rate).names
        for family in REFERENCES
        for length, rate in [(4, None), (21, 0.005), (1000, None), (2048, 12e3), (65536, 51.2e3)]
    ]
    assert hashlib.sha256(repr(names).encode()).hexdigest()[:16] == "f0ab9b88e83ea198"


@pytest.mark.parametrize("family", ["tones", "bands", "octaves"])
@pytest.mark.parametrize(("rate", "unit"), [(12_000, "Hz"), (None, "cycles/sample")])
def test_the_strongest_feature_names_a_tones_channel_and_band(family, rate, unit):
    x = noise(2048, 2)
    x[:, 1] += 100 * np.sin(2 * np.pi * 0.13 * np.arange(2048))
    channel, band, said, *_ = features(family, x, rate=rate).iloc[0].idxmax().split()
    low, high = map(float, band.split("-"))
    assert (channel, said) == ("b:", unit)
    assert low < 0.13 * (rate or 1) < high < 1.1 * low


def test_a_channel_that_leads_is_called_ahead():
    angle = 2 * np.pi * 0.1 * np.arange(256)
    row = features("all", np.column_stack([np.sin(angle), np.cos(angle)]), rate=256).iloc[0]
    assert row["b: 16.5-32.5 Hz ahead of a"] == pytest.approx(1)
    assert row["b: 16.5-32.5 Hz in phase with a"] == pytest.approx(0, abs=1e-3)


@given(st.integers(4, 70) | st.integers(4, 5000), st.integers(1, 3), st.sampled_from([*FAMILIES]))
def test_any_window_gives_finite_features_with_names_of_their_own(length, channels, family):
    x = noise(3 * length, channels)
    x[:length, 0], x[length : 2 * length, -1] = 0.0, 0.1  # dead, and stuck
    table = features(family, x, length)
    assert len(table) == 3 and table.columns.is_unique
    assert np.isfinite(table.to_numpy()).all()


@given(st.integers(4, 100_000), st.sampled_from([1, 6, 24]))
def test_bands_cover_each_line_once(length, per_octave):
    for bands in Bands.equal(length), Bands.octaves(length, per_octave, length // 2):
        assert bands.edges[0] == 0 and bands.edges[-1] == length // 2
        assert (np.diff(bands.edges) > 0).all()
        np.testing.assert_allclose(bands.means(np.ones(length // 2)), 1)


@pytest.mark.parametrize("gain", [1e-200, 1e200])
def test_units_move_only_what_has_a_unit(gain):
    x = noise()
    for family in "all", "shape", "bands":
        plain, scaled = features(family, x).iloc[0], features(family, x * gain).iloc[0]
        is_level = plain.index.str.endswith("(dB)") & ~plain.index.str.contains("kurtosis")
        has_unit = plain.index.str.endswith(("mean", "trend"))
        expected = plain + is_level * 20 * np.log10(gain)
        np.testing.assert_allclose(scaled / np.where(has_unit, gain, 1), expected, atol=1e-8)


def test_an_offset_moves_only_the_mean_and_integers_do_not_overflow():
    counts = (noise() * 1500).clip(-32768, 32767).astype(np.int16)
    moved = features("all", counts + 1e12) - features("all", counts)
    expected = np.where(moved.columns.str.endswith("mean"), 1e12, 0)
    np.testing.assert_allclose(moved.iloc[0], expected, atol=1e-3)


def test_a_stuck_channel_is_far_quieter_than_any_live_one():
    x = np.column_stack([np.full(20, 1e-9), 1e-9 + 1e-13 * noise(20, 1)[:, 0]])
    row = features("statistics", x).iloc[0]
    assert row["a: spread (dB)"] == pytest.approx(-180 - 120)
    assert row["b: spread (dB)"] > row["a: spread (dB)"] + 40


@pytest.mark.parametrize("family", ["shape", "tones"])
@pytest.mark.parametrize("stuck_at", [0.0, 0.99])
def test_a_stuck_channel_has_no_shape(family, stuck_at):
    x = noise()
    x[:, 0] = stuck_at
    row = features(family, x).iloc[0]
    np.testing.assert_array_equal(row < -100, row.index.str.startswith("a:"))


def test_a_gap_takes_the_sample_before_it():
    x = noise()
    x[[0, 1, 50, 51, 52, 999], 0], x[70, 1] = np.nan, np.inf
    held = pd.DataFrame(x).replace(np.inf, np.nan).ffill().bfill().to_numpy()
    pd.testing.assert_frame_equal(features("all", x), features("all", held))


def test_a_channel_of_gaps_gives_gaps_only_in_the_features_that_name_it():
    x = noise()
    x[:, 0] = np.nan
    row = features("all", x).iloc[0]
    names_it = row.index.str.startswith("a:") | row.index.str.endswith(" a")
    np.testing.assert_array_equal(row.isna(), names_it)


def test_batches_and_overlap_do_not_change_a_windows_features(monkeypatch):
    monkeypatch.setattr("lit_models.signals.windowing._BATCH_CELLS", 500)
    x, windowing = noise(3000, 2), Windowing(("a", "b"), 64, "all")
    starts = np.array([0, 1, 2, 3, 4, 5, 60, 700, 701, 2936])
    alone = pd.concat([features("all", x[start : start + 64]) for start in starts])
    np.testing.assert_allclose(windowing.features(x, starts), alone, atol=1e-9)


def test_only_statistics_suit_a_short_window():
    assert candidates(20) == ["statistics"]
    assert candidates(2048) == list(FAMILIES)
    with pytest.raises(ValueError, match="length of 3: it needs at least 4"):
        candidates(3)
