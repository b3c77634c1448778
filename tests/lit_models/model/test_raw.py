"""A model of recordings takes the raw signal: in Python, in psotune predict and as ONNX."""

import io
import json
import re
import subprocess
import sys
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
from lit_models.reading.recordings.read import read_recordings
from lit_models.signals.windowing import Windowing

RATE, LENGTH = 1000, 64
WINDOWING = Windowing(("DE_time", "FE_time"), LENGTH, "bands", float(RATE))
TONES = {"normal": 100, "=wear": 300}
KINDS = ["classes", "quantity", "detector"]
SOURCE = {"labels": ["label"], "options": {"from_variables": True}}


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
        replace(estimator.model_, windowing=WINDOWING, source=SOURCE).save(folder / kind)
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
        ({"DE_time": WORN[:, 0], "FE_time": WORN[:, 1], "fs": [[500]]}, {}, "rate of 500 Hz"),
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


def as_text(csv):
    return pd.read_csv(io.StringIO(csv), dtype=str, keep_default_na=False)


def save_mat(path, signal, **more):
    scipy.io.savemat(path, {"X999_DE_time": signal[:, :1], "X999_FE_time": signal[:, 1:], **more})
    return path


@pytest.fixture
def predict(folders, capsys):
    """Returns the output, with every cell as text, and standard error."""

    def run(kind, path, *options, status=0):
        assert main(["predict", str(folders[kind]), str(path), *map(str, options)]) == status
        out, err = capsys.readouterr()
        assert bool(out) == (status == 0 and "--out" not in options)
        return out and as_text(out), err

    return run


@pytest.fixture
def summed(predict, tmp_path):
    """A recording's line of --summary, and its sentence."""

    def run(kind, signal):
        path, summary = save_mat(tmp_path / "new.mat", signal), tmp_path / "summary.csv"
        _, err = predict(kind, path, "--summary", summary)
        (sentence,) = [line for line in err.splitlines() if line.startswith("new.mat: ")]
        return as_text(summary.read_text("utf-8-sig")).iloc[0], sentence

    return run


def test_the_command_writes_a_line_for_each_window(predict, models, tmp_path):
    table, err = predict("classes", save_mat(tmp_path / "any name.mat", WORN, X999RPM=1750))
    assert list(table) == [
        *["prediction", "probability_=wear", "probability_normal", "row", "novelty", "unknown"],
        *["file", "first_sample", "last_sample", "seconds"],
    ]
    assert set(table["prediction"]) == {"'=wear"} and set(table["file"]) == {"any name.mat"}
    np.testing.assert_allclose(
        table["novelty"].astype(float), models["classes"].novelty(WORN), 1e-6
    )
    assert table.loc[1, ["row", "first_sample", "last_sample", "seconds"]].tolist() == [
        *["65", "65", "128", "0.064"]
    ]
    assert "any name.mat: '=wear' in 12 of 12 windows (100%); 0 unknown (0%)." in err
    assert "In no window: 10 samples." in err


@pytest.mark.parametrize("kind", KINDS)
def test_the_command_steps_as_python_does(predict, models, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "_MOST_WINDOWS", 7)
    table, _ = predict(kind, save_mat(tmp_path / "new.mat", WORN), "--step", 24)
    assert table["first_sample"].astype(int).tolist() == list(range(1, len(WORN) - 62, 24))
    expected = models[kind].novelty(WORN, step=24)
    np.testing.assert_allclose(table["novelty"].astype(float), expected, rtol=1e-5)


def test_a_text_file_s_rows_and_ids_are_those_of_each_window_s_start(predict, tmp_path):
    tags = [f"{number:04}" for number in range(len(SOUND))]
    tags[LENGTH] = "=A1"
    cells = frame(SOUND).iloc[:, ::-1].assign(tag=tags)
    (tmp_path / "=new.csv").write_text("Pump 7\n" + cells.to_csv(index=False))
    table, _ = predict("classes", tmp_path / "=new.csv", "--id", "tag")
    assert table["tag"][:3].tolist() == ["0000", "'=A1", "0128"]
    assert table["row"][:2].tolist() == ["3", "67"]
    assert set(table["file"]) == {"'=new.csv"} and set(table["prediction"]) == {"normal"}


def test_reasons_and_the_notice_name_the_channel_and_the_band(predict, models, tmp_path):
    table, err = predict("classes", save_mat(tmp_path / "new.mat", STRANGE), "--explain", 1)
    bands = table["reason_1"].str.extract(r"FE_time: ([\d.]+)-([\d.]+) Hz").astype(float)
    assert ((bands.mean(axis=1) - 437.5).abs() < 40).all()
    assert (table["value_1"].astype(float) > table["usual_1"].astype(float)).all()
    exact = models["classes"].explain(STRANGE, 1)["value_1"]
    np.testing.assert_allclose(table["value_1"].astype(float), exact, atol=0.01)
    assert table["value_1"].str.len().max() <= len("-12.345")
    assert "12 of 12 windows (100%) are unknown" in err
    assert f"  {table['reason_1'][0]!r}: usually" in err


def test_a_mostly_unknown_recording_is_no_known_class(summed):
    line, sentence = summed("classes", np.concatenate([STRANGE, SOUND[: 4 * LENGTH]]))
    assert (line["verdict"], line["unknown_share"], line["windows"]) == ("unknown", "0.75", "16")
    assert sentence.startswith("new.mat: unknown, as 12 of 16 windows (75%)")


def test_unknown_windows_have_no_vote(summed):
    signal = np.concatenate([WORN[: 5 * LENGTH], SOUND[: 3 * LENGTH], STRANGE[: 2 * LENGTH]])
    line, sentence = summed("classes", signal)
    assert (line["verdict"], line["agreement"], line["unknown_share"]) == ("'=wear", "0.5", "0.2")
    assert "'=wear' in 5 of 10 windows (50%), 'normal' in 3; 2 unknown (20%)." in sentence


def test_a_quantity_is_summed_up_by_its_mean_and_range(summed, models, monkeypatch):
    monkeypatch.setattr(windows, "_MOST_WINDOWS", 5)
    signal = recording(100, 12 * LENGTH, loudness=2.5)
    line, sentence = summed("quantity", signal)
    predicted = models["quantity"].predict(signal)
    found = line[["verdict", "mean", "lowest", "highest"]].astype(float)
    np.testing.assert_allclose(found, [*[predicted.mean()] * 2, predicted.min(), predicted.max()])
    assert f"a mean of {predicted.mean():.5g} in 12 windows" in sentence
    assert summed("quantity", STRANGE)[0]["verdict"] == "unknown"


def test_a_detector_finds_a_fault_that_begins_late(summed, models):
    assert summed("detector", SOUND)[0]["verdict"] == "healthy"
    brief = np.concatenate([SOUND, STRANGE[: 4 * LENGTH]])
    assert summed("detector", brief)[0]["verdict"] == "doubtful"
    late = np.concatenate([SOUND, STRANGE[: 8 * LENGTH]])
    line, sentence = summed("detector", late)
    assert line["verdict"] == "fault" and "windows (40%) flagged" in sentence
    assert float(line["flagged_share"]) == (models["detector"].predict(late) == -1).mean()


def test_recordings_that_cannot_be_predicted_are_named(predict, tmp_path):
    folder, summary = tmp_path / "new", tmp_path / "summary.csv"
    folder.mkdir()
    save_mat(folder / "good.mat", WORN)
    save_mat(folder / "short.mat", WORN[:63])
    save_mat(folder / "fast.mat", WORN, fs=2 * RATE)
    scipy.io.savemat(folder / "other.mat", {"X999_DE_time": WORN[:, 0], "X999_BA_time": WORN[:, 1]})
    table, err = predict("classes", folder, "--summary", summary)
    assert set(table["file"]) == {"good.mat"}
    problems = as_text(summary.read_text("utf-8-sig")).set_index("file")["problem"]
    assert problems["good.mat"] == ""
    for name, cause in {
        "short.mat": "63 samples",
        "fast.mat": "2,?000",
        "other.mat": "FE_",
    }.items():
        assert f"{name}: not predicted: {problems[name]}" in err
        assert re.search(cause, problems[name])
        assert re.search(cause, predict("classes", folder / name, status=1)[1])
    (folder / "good.mat").unlink()
    _, err = predict("classes", folder, status=1)
    assert all(name in err for name in ("short.mat", "fast.mat", "other.mat"))


def test_no_window_crosses_a_break_and_a_detector_starts_afresh(predict, models, tmp_path):
    before, after = STRANGE[: 4 * LENGTH + 10], SOUND
    times = np.concatenate([np.arange(len(before)), 9000 + np.arange(len(after))]) / RATE
    cells = frame(np.concatenate([before, after])).assign(time=times)
    cells.to_csv(tmp_path / "new.csv", index=False)
    table, err = predict("detector", tmp_path / "new.csv")
    assert table["first_sample"][3:5].tolist() == ["193", "267"]
    expected = np.concatenate([models["detector"].novelty(part) for part in (before, after)])
    np.testing.assert_allclose(table["novelty"].astype(float), expected, rtol=1e-5)
    assert "In no window: 10 samples." in err


def test_only_earlier_output_is_replaced(predict, tmp_path):
    path, out, summary = save_mat(tmp_path / "a.mat", WORN), tmp_path / "o.csv", tmp_path / "s.csv"
    for _ in range(2):
        predict("classes", path, "--out", out, "--summary", summary)
    assert len(pd.read_csv(out)) == 12 and len(pd.read_csv(summary)) == 1
    assert "holds no summaries" in predict("classes", path, "--summary", out, status=1)[1]
    both = ["--out", tmp_path / "both.csv", "--summary", tmp_path / "both.csv"]
    assert "a file each" in predict("classes", path, *both, status=1)[1]
    pd.read_csv(summary).assign(checked="yes").to_csv(summary, index=False)
    assert "would lose: 'checked'" in predict("classes", path, "--summary", summary, status=1)[1]


def test_a_step_is_positive_and_needs_a_model_of_recordings(predict, models, tmp_path, capsys):
    path = save_mat(tmp_path / "new.mat", WORN)
    assert "--step must be a whole number" in predict("classes", path, "--step", 0, status=1)[1]
    models["classes"].of_features().save(tmp_path / "table")
    assert main(["predict", str(tmp_path / "table"), str(path), "--step", "4"]) == 1
    assert "trained on a table" in capsys.readouterr().err


def test_a_wav_file_is_predicted_without_torch_or_scikit_learn(folders, tmp_path):
    scipy.io.wavfile.write(tmp_path / "new.wav", RATE, WORN.astype(np.float32))
    program = (
        "import sys; from lit_models.cli import main; assert main(sys.argv[1:]) == 0; "
        "assert not {'torch', 'sklearn'} & set(sys.modules)"
    )
    words = ["predict", folders["classes"], tmp_path / "new.wav", "--explain", "1"]
    out = subprocess.check_output([sys.executable, "-c", program, *words], text=True)
    assert as_text(out)["prediction"].tolist() == ["'=wear"] * 12


def test_a_model_of_wav_files_scales_integers_as_the_reader_did(models, tmp_path, capsys):
    counts, path = (3000 * WORN).astype(np.int16), tmp_path / "new.wav"
    scipy.io.wavfile.write(path, RATE, counts)
    model = replace(models["classes"], source=vars(read_recordings(path, needs_label=False).source))
    model.save(tmp_path / "model")
    model = load(tmp_path / "model")
    expected = models["classes"].novelty(counts / 32768)
    stack = counts[: 12 * LENGTH].reshape(12, LENGTH, 2)
    for form in (counts, counts.astype(np.int32) << 16, frame(counts), stack, counts / 32768):
        np.testing.assert_allclose(model.novelty(form), expected)
    for form in (counts.astype(float), counts.tolist()):
        with pytest.raises(ValueError, match="full scale is 1"):
            model.predict(form)
    np.save(tmp_path / "new.npy", counts)
    assert main(["predict", str(tmp_path / "model"), str(tmp_path / "new.npy")]) != 0
    assert "full scale is 1" in capsys.readouterr().err
    model.export_onnx(tmp_path / "model.onnx")
    about = onnxruntime.InferenceSession(tmp_path / "model.onnx").get_modelmeta()
    assert about.custom_metadata_map["full_scale"] == "1"


def test_only_a_model_of_variables_takes_names_with_tags(models):
    of_columns = replace(models["classes"], source={})
    other = frame(WORN).rename(columns={"FE_time": "FE_time_phase2"})
    for model, X in [(of_columns, other), (of_columns, dict(other)), (models["classes"], other)]:
        with pytest.raises(ValueError, match="lacks 1 channel"):
            model.predict(X)
