import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_digits, make_classification

from lit_models.signals.suggest import looks_like_signal, suggest_window, usual_family


def white(samples=4096, channels=2):
    return np.random.default_rng(0).normal(size=(samples, channels))


def tone(cycles, samples=4096):
    return np.sin(2 * np.pi * cycles * np.arange(samples))[:, None] + 0.3 * white(samples)


def ringing(samples=4096):
    return lfilter([1], [1, -0.5, 0.9], white(samples), axis=0)


def drifting(samples=4096):
    return 50 + lfilter([1], [1, -0.999], white(samples), axis=0)


def test_tones_and_resonances_are_signals():
    damaged = ringing()
    damaged[::100], damaged[7] = np.nan, 1e3
    beside_dead = np.column_stack([ringing(), np.zeros((4096, 3))])
    counts = (100 * tone(0.1) + 30_000).astype(np.uint16)
    for sample in tone(0.1), tone(0.002), 1e-20 * ringing(), damaged, beside_dead, counts:
        assert looks_like_signal(sample)


def test_tables_and_slow_processes_are_not():
    X, y = make_classification(3000, random_state=0)
    grid = np.indices((16, 16, 16)).reshape(3, -1).T
    empty = np.full((2000, 2), np.nan)
    for table in X, X[np.argsort(y)], np.sort(X, axis=0), load_digits().data, grid, empty:
        assert not looks_like_signal(table)
    assert not looks_like_signal(drifting())
    assert not looks_like_signal(tone(0.1, 500))


@pytest.mark.parametrize(
    ("signal", "recordings", "rate", "window"),
    [
        (ringing(60_000), 9, None, 2048),
        (ringing(200_000), 9, 48_000, 8192),
        (tone(50 / 10_000, 100_000), 9, 10_000, 4096),  # many periods of the mains
        (ringing(5000), 3, None, 256),  # little signal
        (ringing(1024), 5000, None, 1024),  # each file is a window
        (drifting(60_000), 9, None, 32),
        (white(60_000), 9, 1 / 60, 32),
        (white(6), 2, None, 4),
    ],
)
def test_the_window_follows_the_signal_and_its_amount(signal, recordings, rate, window):
    assert suggest_window([signal] * recordings, rate) == window


@pytest.mark.parametrize(("stubs", "whole"), [(1, 20), (1, 2), (3, 3)])
def test_a_stub_does_not_shorten_the_window(stubs, whole):
    assert suggest_window([ringing(100)] * stubs + [ringing(60_000)] * whole, None) == 2048


@pytest.mark.parametrize(
    ("signal", "length", "family"),
    [
        (ringing(), 256, "bands"),
        (np.column_stack([ringing(), np.ones(4096)]), 256, "bands"),
        (ringing(), 20, "statistics"),
        (drifting() - 50, 256, "statistics"),
        (white() + 50, 256, "statistics"),
        (ringing() + 50, 256, "all"),
    ],
)
def test_a_detector_watches_the_mean_where_there_is_one(signal, length, family):
    assert usual_family([signal], length) == family
