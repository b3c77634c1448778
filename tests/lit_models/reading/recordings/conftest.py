import numpy as np
import pandas as pd
import pytest
import scipy.io

from lit_models.reading.recordings.read import recordings_like


@pytest.fixture
def wave():
    """A tone in noise, (samples, channels), which differs from call to call."""
    rng = np.random.default_rng(0)

    def make(samples=400, channels=2):
        tone = np.sin(np.arange(samples)[:, None] * rng.uniform(0.5, 2, channels))
        return (0.5 * tone + 0.05 * rng.normal(size=(samples, channels))).round(5)

    return make


@pytest.fixture
def frame(wave):
    """Channels a and b, after the columns that are given."""

    def make(samples=400, **columns):
        return pd.DataFrame(columns | dict(zip("ab", wave(samples).T, strict=True)))

    return make


@pytest.fixture
def save(tmp_path):
    """Write a frame, text or Matlab's variables under a name, which may have folders."""

    def write(name, content, **style):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            scipy.io.savemat(path, content)
        elif isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        else:
            pd.DataFrame(content).to_csv(path, index=False, **style)
        return path

    return write


@pytest.fixture
def like():
    def read(training, path, labelled=False, **options):
        model = training.channels, training.rate, training.source
        known = {"classes": list(training.classes), "task": training.task}
        return recordings_like(path, *model, labelled=labelled, **known, **options)

    return read
