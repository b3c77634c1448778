"""A model of recordings takes the raw signal: in Python, in psotune predict and as ONNX."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.io
import scipy.io.wavfile
from hypothesis import given
from hypothesis import strategies as st

from lit_models import SDAEClassifier, SDAEDetector, SDAERegressor, load
from lit_models.cli import main
from lit_models.model import windows
from lit_models.signals.windowing import Windowing

RATE, LENGTH = 1000, 64
WINDOWING = Windowing(("DE_time", "FE_time"), LENGTH, "bands", float(RATE))
TONES = {"normal": 100, "=wear": 300}
KINDS = ["classes", "quantity", "detector"]


def recording(tone, samples, seed=0, loudness=4.0):
    """Noise, and in the first channel a tone of so many hertz."""
    signal = np.random.default_rng(seed).normal(size=(samples, 2))
    signal[:, 0] += loudness * np.sin(2 * np.pi * tone * np.arange(samples) / RATE)
    return signal


def features(signal, step=LENGTH, windowing=WINDOWING):
    """Window by window, as a reference for what is computed in batches."""
    starts = range(0, len(signal) - LENGTH + 1, step)
    rows = [windowing.features(signal[s : s + LENGTH], np.array([0])) for s in starts]
    return pd.concat(rows, ignore_index=True)


def frame(signal):
    return pd.DataFrame(signal, columns=WINDOWING.channels)


WORN = recording(TONES["=wear"], 12 * LENGTH + 10, seed=1)
SOUND = recording(TONES["normal"], 12 * LENGTH, seed=2)
STRANGE = SOUND + 30 * np.sin(2 * np.pi * 437.5 * np.arange(len(SOUND)) / RATE)[:, None] * [0, 1]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    def table(tone, count, loudness=4.0):
        signal = recording(tone, count * LENGTH, int(100 * loudness) + tone, loudness)
        return WINDOWING.features(signal, WINDOWING.starts(len(signal)))

    X = pd.concat([table(tone, 150) for tone in TONES.values()], ignore_index=True)
    loudness = np.linspace(1, 4, 30)
    louder = pd.concat([table(100, 10, each) for each in loudness], ignore_index=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lit_models.sdae.recipes._ROWS_SEEN", 20_000)
        fitted = {
            "classes": SDAEClassifier(random_state=0).fit(X, np.repeat(list(TONES), 150)),
            # A run may leave features out.
            "quantity": SDAERegressor(random_state=0).fit(louder.iloc[:, 2:], loudness.repeat(10)),
            "detector": SDAEDetector(lags=3, random_state=0).fit(table(100, 400)),
        }
    folder = tmp_path_factory.mktemp("models")
    for kind, estimator in fitted.items():
        replace(estimator.model_, windowing=WINDOWING).save(folder / kind)
    return {kind: folder / kind for kind in KINDS}


@pytest.fixture(scope="module")
def models(folders):
    return {kind: load(folder) for kind, folder in folders.items()}


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        *[(kind, method) for kind in KINDS for method in ("predict", "novelty", "explain")],
        ("classes", "predict_proba"),
        ("classes", "transform"),
        ("quantity", "predict_interval"),
    ],
)
def test_a_signal_gets_the_answers_of_its_windows_features(models, kind, method, monkeypatch):
    monkeypatch.setattr(windows, "_MOST_WINDOWS", 5)
    answers = getattr(models[kind], method)(WORN)
    expected = getattr(models[kind].of_features(), method)(features(WORN))
    assert len(answers) == 12
    pd.testing.assert_frame_equal(pd.DataFrame(answers), pd.DataFrame(expected))


def test_every_form_of_a_signal_gives_the_same(models, tmp_path):
    scipy.io.savemat(
        tmp_path / "new.mat",
        {"X999_FE_time": WORN[:, 1:], "X999_DE_time": WORN[:, 0], "X999RPM": 1750},
    )
    forms = [
        WORN.tolist(),
        pd.DataFrame(WORN),
        frame(WORN).iloc[:, ::-1].assign(remark="none").rename(columns=str.upper),
        frame(WORN).astype("Float64"),
        {"FE_time": WORN[:, 1], "DE_time": list(WORN[:, 0])},
        scipy.io.loadmat(tmp_path / "new.mat"),
        WORN[: 12 * LENGTH].reshape(12, LENGTH, 2),
    ]
    expected = models["classes"].novelty(WORN)
    for form in forms:
        np.testing.assert_allclose(models["classes"].novelty(form), expected)


def test_one_channel_may_be_a_vector_and_of_whole_numbers(short_training):
    windowing = Windowing(("x1",), 16, "statistics")
    signal = (np.random.default_rng(0).normal(size=1600) * np.repeat([100, 9000], 800)).astype("i2")
    X = windowing.features(signal[:, None].astype(float), windowing.starts(1600))
    fitted = SDAEClassifier(false_alarms=None, random_state=0).fit(X, np.repeat([0, 1], 50))
    model = replace(fitted.model_, windowing=windowing)
    named = [pd.Series(signal), pd.DataFrame({"mic": signal}), {"mic": signal[None], "gain": 2}]
    for form in [signal, signal[:, None], signal.reshape(100, 16), *named]:
        np.testing.assert_allclose(model.predict_proba(form), fitted.predict_proba(X), atol=1e-6)
    assert list(model.positions(signal)) == ["start", "stop"]


def test_a_masked_sample_is_a_gap(models):
    gaps = WORN.copy()
    gaps[70, 0] = np.nan
    masked = np.ma.masked_equal(np.nan_to_num(gaps, nan=-9999), -9999)
    np.testing.assert_allclose(models["classes"].novelty(masked), models["classes"].novelty(gaps))


@given(step=st.integers(20, 200), samples=st.integers(LENGTH, 300))
def test_each_answer_belongs_to_the_window_at_its_position(models, step, samples):
    model, signal = models["quantity"], WORN[:samples]
    places = model.positions(signal, step=step)
    assert places["start"].tolist() == list(range(0, samples - LENGTH + 1, step))
    np.testing.assert_allclose(places["seconds"], places["start"] / RATE)
    stack = np.stack([signal[start:stop] for start, stop, _ in places.itertuples(index=False)])
    np.testing.assert_allclose(model.predict(signal, step=step), model.predict(stack))


def test_a_detector_s_lags_never_overlap_their_window(models, monkeypatch):
    monkeypatch.setattr(windows, "_MOST_WINDOWS", 7)
    dense = models["detector"].novelty(WORN, step=LENGTH // 4)
    for phase in range(4):
        apart = models["detector"].novelty(WORN[phase * LENGTH // 4 :])
        np.testing.assert_allclose(dense[phase::4], apart, rtol=1e-5)


def test_a_signal_is_scored_against_one_label_or_one_for_each_window(models):
    assert models["classes"].score(WORN, "=wear") == 1
    assert models["classes"].score(WORN, ["=wear"] * 9 + ["normal"] * 3) == 0.75


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (WORN[:63], {}, "63 samples, fewer than the model's window of 64"),
        (WORN.T, {}, r"transposed: give X.T"),
        (np.zeros((3, 2, LENGTH)), {}, r"transposed: give X.transpose"),
        (np.zeros((3, 50, 2)), {}, r"\(windows, 64, 2\).*Got \(3, 50, 2\)"),
        (WORN[:, 0], {}, r"\(samples, 2\).*'DE_time', 'FE_time'"),
        (np.zeros((99, 3)), {}, r"Got \(99, 3\)"),
        (frame(WORN).set_axis(["DE_time", "BA_time"], axis=1), {}, "lacks 1 channel.*'FE_time'"),
        ({"DE_time": WORN[:, 0], "FE_time": WORN[1:, 1]}, {}, "differ in length"),
        ({"DE_time": WORN, "FE_time": WORN}, {}, "must be a vector"),
        (frame(WORN).assign(FE_time="off"), {}, "'FE_time' must hold real numbers"),
        (WORN * 1j, {}, "must hold real numbers"),
        (features(WORN), {}, "table of features"),
        (features(WORN).to_numpy(), {}, "table of features"),
        (WORN, {"step": 0}, "step must be a whole number"),
        (np.zeros((3, LENGTH, 2)), {"step": 8}, "takes no step"),
        (WORN, {"groups": np.zeros(len(WORN))}, "takes no groups"),
    ],
)
def test_what_is_not_the_model_s_signal_is_refused(models, X, options, message):
    with pytest.raises(ValueError, match=message):
        models["classes"].novelty(X, **options)


def test_a_model_of_a_table_has_no_windows(models):
    model = models["classes"].of_features()
    with pytest.raises(ValueError, match="takes no step"):
        model.predict(features(WORN), step=2)
    with pytest.raises(ValueError, match="trained on a table"):
        model.positions(features(WORN))


def test_a_mapped_signal_is_never_held_whole(models, tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "_MOST_WINDOWS", 128)
    np.save(tmp_path / "long.npy", np.tile(SOUND, (400, 1)).astype(np.float32))
    signal = np.load(tmp_path / "long.npy", mmap_mode="r")
    tracemalloc.start()
    predicted = models["quantity"].predict(signal)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(predicted) == 4800 and peak < signal.nbytes


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("offset", [0, 1e7])
def test_onnx_agrees_from_the_raw_signal(models, folders, kind, offset, tmp_path):
    assert main(["export", str(folders[kind]), "--onnx", str(tmp_path / "model.onnx")]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert (about["channels"], about["window"], about["rate"]) == (["DE_time", "FE_time"], 64, 1000)

    model, signal = models[kind], np.concatenate([SOUND, STRANGE, WORN]) + offset
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, {"signal": signal}), strict=True))
    np.testing.assert_allclose(outputs["novelty"], model.novelty(signal), rtol=1e-3)
    assert outputs["unknown"][12:24].all() and not outputs["unknown"][:12].all()
    if kind == "quantity":
        np.testing.assert_allclose(outputs["prediction"], model.predict(signal), atol=1e-3)
        np.testing.assert_allclose(outputs["low"], model.predict_interval(signal)[:, 0], atol=1e-3)
    else:
        assert outputs["prediction"].tolist() == model.predict(signal).tolist()
    if kind == "classes":
        np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(signal), atol=1e-4)
