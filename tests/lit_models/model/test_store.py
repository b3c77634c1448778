"""A model folder whose parts are damaged, or do not fit together, is refused by name."""

import hashlib
import json
import shutil
from dataclasses import asdict, fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from lit_models import SDAEClassifier, SDAEDetector, load
from lit_models.cli import main
from lit_models.data.scaling import SCALINGS, Scaler
from lit_models.data.schema import Schema
from lit_models.model import Dense, Model, Network
from lit_models.reading.grid import Options
from lit_models.reading.places import Source
from lit_models.signals.windowing import Windowing
from lit_models.tasks import Classes, Quantity

FIXTURES = Path(__file__).parents[2] / "fixtures"
WRONG_VALUES = [None, "x", -1, 2.5, [], {}, [[]], ["x"], {"x": 1}]


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FIXTURES / "v3/sdae/model", tmp_path / "model"))


def describe(folder, change):
    description = json.loads((folder / "model.json").read_text("utf-8"))
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


def replace_weights(folder, arrays):
    """Under a right checksum."""
    content = safetensors.numpy.save(arrays)
    weights = f"weights-{hashlib.sha256(content).hexdigest()[:12]}.safetensors"
    (folder / weights).write_bytes(content)
    describe(folder, lambda description: description.update(weights=weights))


def places(value, path=()):
    """The path to every value in a JSON document."""
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def with_value(document, path, value):
    if not path:
        return value
    changed = document.copy()
    changed[path[0]] = with_value(document[path[0]], path[1:], value)
    return changed


def small_model(task, scaling="standard", pca=None):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=60), "b": rng.normal(size=60), "c": ["u", "v"] * 30})
    schema = Schema.fit(X)
    scaler = Scaler.fit(schema.encode(X), 2, scaling, pca, y=(X["a"] > 0).to_numpy(int))
    inputs = scaler.transform(schema.encode(X)).shape[1]
    layer = Dense(rng.normal(size=(inputs, task.outputs)), np.zeros(task.outputs), "linear")
    return Model(schema, [Network(scaler, [layer])], task), X


@pytest.mark.parametrize(("run", "name"), [("v3", "model.json"), ("v1", "columns.json")])
def test_any_wrong_value_is_named_or_harmless(run, name, tmp_path):
    folder = shutil.copytree(FIXTURES / run / "sdae/model", tmp_path / "model")
    document, refused = json.loads((folder / name).read_text("utf-8")), 0
    for path in places(document):
        for value in WRONG_VALUES:
            (folder / name).write_text(json.dumps(with_value(document, path, value)))
            try:
                model = load(folder)
            except ValueError as error:
                assert f"{name} is damaged" in str(error), (path, value)
                refused += 1
            else:
                row = {f: ["u" if f in model.text_features else 1.0] for f in model.features}
                assert model.predict_proba(pd.DataFrame(row)).sum() == pytest.approx(1)
                assert not model.source or Source(**model.source).labels
    assert refused > 80


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda d: d["classes"].pop(), "3 outputs, but the task has 2"),
        (lambda d: d.update(classes=["ok", "ok", "wear"]), "listed twice"),
        (lambda d: d.update(classes_dtype="<U2"), "not of type"),
        (lambda d: d.update(quantity={"center": 0, "scale": 1}), "the task has 1"),
        (lambda d: d["columns"]["features"].append("more"), "fill has shape"),
        (lambda d: d["columns"]["categories"]["site"].pop(), "fill has shape"),
        (lambda d: d["columns"].update(gaps=[2]), "gaps"),
        (lambda d: d["networks"][0]["activations"].pop(), "does not describe"),
        (lambda d: d["networks"][0].update(share=0), "share"),
        (lambda d: d.update(weights="../data.csv"), "weights"),
    ],
)
def test_every_command_refuses_a_model_whose_parts_disagree(change, reason, folder, capsys):
    describe(folder, change)
    onnx = folder / "model.onnx"
    assert main(["export", str(folder), "--onnx", str(onnx)]) == 1
    assert main(["predict", str(folder), str(FIXTURES / "v3/data.csv")]) == 1
    out, err = capsys.readouterr()
    assert err.count("model.json is damaged") == 2 and reason in err
    assert not out and not onnx.exists()


@pytest.mark.parametrize("pca", [None, 2])
@pytest.mark.parametrize("scaling", SCALINGS)
def test_a_cut_in_any_array_is_found_even_under_a_right_checksum(scaling, pca, tmp_path):
    model, X = small_model(Classes(np.array([3, 5])), scaling, pca)
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict_proba(X), model.predict_proba(X))
    arrays = safetensors.numpy.load_file(next(tmp_path.glob("weights-*")))
    for name, array in arrays.items():
        # One row is the worst case, since it broadcasts.
        replace_weights(tmp_path, arrays | {name: array[:1]})
        with pytest.raises(ValueError, match="is damaged"):
            load(tmp_path)


@pytest.mark.parametrize("estimator", [SDAEClassifier, SDAEDetector])
def test_damage_to_a_decision_a_novelty_or_usual_values_is_named(
    estimator, messy, tmp_path, short_training
):
    X, y = messy
    estimator(random_state=0).fit(X, y).model_.save(tmp_path)
    document = json.loads((tmp_path / "model.json").read_text("utf-8"))
    for path in places(document):
        for value in WRONG_VALUES if path[:1] in [("decision",), ("novelty",), ("usual",)] else ():
            (tmp_path / "model.json").write_text(json.dumps(with_value(document, path, value)))
            try:
                model = load(tmp_path)
            except ValueError as error:
                assert "model.json is damaged" in str(error), (path, value)
            else:
                assert (model.novelty(X[:2]) >= 0).all(), (path, value)
                assert 0 < model.known.false_alarms < 1, (path, value)
                assert len(model.explain(X[:2], 1)) == len(model.predict(X[:2])) == 2

    arrays = safetensors.numpy.load_file(tmp_path / document["weights"])
    for name, array in arrays.items():
        others = {other: kept for other, kept in arrays.items() if other != name}
        cut = others | {name: array[:1]}
        for changed in [others, cut] if len(array) > 1 else [others]:
            (tmp_path / "model.json").write_text(json.dumps(document))
            replace_weights(tmp_path, changed)
            with pytest.raises(ValueError, match="is damaged"):
                load(tmp_path)
                pytest.fail(name)


def test_missing_weights_are_named(folder):
    (weights,) = folder.glob("weights-*")
    weights.unlink()
    with pytest.raises(ValueError, match=f"{weights.name} is damaged: it is missing"):
        load(folder)


@pytest.mark.parametrize(
    "task",
    [
        Quantity(2.0, 3.0, (0.0, 1.0), (0.5, 0.7)),
        Classes(np.array([False, True])),
        Classes(np.array([0.1, 2], np.float32)),
        Classes(np.array(["a", "b"], object)),
        Classes(np.array([b"a", b"b"])),
        Classes(np.array(["2024-01-01", "2024-01-02"], "M8[ns]")),
    ],
)
def test_every_kind_of_label_passes(task, tmp_path):
    model, X = small_model(task)
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict(X), model.predict(X), strict=True)


def test_nothing_that_the_reader_remembers_is_lost(tmp_path):
    given = Options(sheet=["a", 2], variables="X", separator=";", decimal=",", stack=True)
    assert len(fields(Options)) == 9, "a new option may need a place in store._Options"
    source = asdict(Source(["y"], ["a", "y"], options=given.lasting("gbk"), order="F"))
    replace(small_model(Classes(np.array([0, 1])))[0], source=source).save(tmp_path)
    assert load(tmp_path).source == source


@pytest.fixture
def windowed(tmp_path):
    """A saved model of two channels' statistics."""
    windowing = Windowing(("a", "b"), 16, "statistics", 100.0)
    signal = np.random.default_rng(0).normal(size=(640, 2))
    X = windowing.features(signal, windowing.starts(len(signal)))
    schema = Schema.fit(X)
    layer = Dense(np.ones((X.shape[1], 2)), np.zeros(2), "linear")
    network = Network(Scaler.fit(schema.encode(X), X.shape[1], "standard", None), [layer])
    model = Model(schema, [network], Classes(np.array([0, 1])), windowing=windowing)
    model.save(tmp_path)
    return model


def test_only_a_model_of_recordings_stores_a_windowing(windowed, tmp_path):
    assert load(tmp_path).windowing == windowed.windowing
    windowed.of_features().save(tmp_path)
    assert "windowing" not in json.loads((tmp_path / "model.json").read_text("utf-8"))
    assert load(tmp_path).windowing is None


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"family": "wavelets"}, "unknown family, 'wavelets'"),
        ({"length": 0}, "length of 0"),
        ({"length": "long"}, "windowing.length"),
        ({"rate": -1}, "rate of -1"),
        ({"channels": ["a", "a"]}, "listed twice"),
        ({"channels": ["a"]}, "do not give the feature 'b: "),
    ],
)
def test_a_damaged_windowing_is_named(windowed, tmp_path, change, reason):
    describe(tmp_path, lambda description: description["windowing"].update(change))
    with pytest.raises(ValueError, match=f"model.json is damaged.*{reason}"):
        load(tmp_path)
