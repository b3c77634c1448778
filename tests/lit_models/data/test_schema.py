"""One schema serves the estimator, a loaded model, the command and ONNX."""

import io

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from lit_models import MLELMClassifier, load, read_table
from lit_models.cli import main
from lit_models.data.schema import Schema

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 3)).round(3), columns=["a", "b", "c"])
Y = np.where(X["a"] > X["b"], "up", "down")


def fitted(X, y=Y, **options):
    return MLELMClassifier((8, 40), random_state=0, **options).fit(X, y)


@pytest.mark.parametrize("names", [["a", "b", "c"], [0, 1, 2], [900, 902, 904], [2, 0, 1]])
def test_columns_are_matched_by_name_whatever_its_type(names, tmp_path):
    frame = X.set_axis(names, axis=1)
    estimator = fitted(frame)
    estimator.save(tmp_path)
    expected = estimator.predict_proba(frame)
    for model in (estimator, load(tmp_path)):
        for order in ([2, 0, 1], [1, 2, 0]):
            np.testing.assert_array_equal(model.predict_proba(frame.iloc[:, order]), expected)
    np.testing.assert_array_equal(load(tmp_path).predict_proba(X.to_numpy()), expected)
    with pytest.raises(ValueError, match="missing"):
        estimator.predict(frame.set_axis([names[1], names[0], 77], axis=1))


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_libraries_frames_are_matched_by_name(library):
    module = pytest.importorskip(library)
    convert = module.from_pandas if library == "polars" else module.Table.from_pandas
    frame = X.assign(site=["n", "s"] * 100)
    estimator, expected = fitted(convert(frame)), fitted(frame).predict_proba(frame)
    for model in (estimator, estimator.model_):
        np.testing.assert_array_equal(model.predict_proba(convert(frame.iloc[:, ::-1])), expected)


@pytest.mark.parametrize("mark", ["?", "-", "n/a", " ", "sensor off"])
def test_a_stray_mark_in_a_frame_is_a_gap(mark):
    gaps = X.assign(a=X["a"].mask(X.index % 20 == 0))
    marked = X.assign(a=X["a"].astype(object).mask(X.index % 20 == 0, mark))
    expected = fitted(gaps).predict_proba(gaps)
    np.testing.assert_array_equal(fitted(marked).predict_proba(marked), expected)
    np.testing.assert_array_equal(fitted(gaps).predict_proba(marked), expected)


def test_words_in_place_of_a_measurement_are_refused():
    with pytest.raises(ValueError, match="'a' held numbers in training"):
        fitted(X).predict(X.assign(a="high"))


@pytest.mark.parametrize("empty", [np.nan, None])
def test_a_column_that_was_empty_in_training_is_ignored(empty):
    model = fitted(X.assign(spare=empty))
    expected = model.predict_proba(X.assign(spare=empty))
    for later in (X.assign(spare="text"), X.assign(spare=np.inf), X):
        np.testing.assert_array_equal(model.predict_proba(later), expected)


@pytest.mark.parametrize(
    ("counts", "categories"),
    [
        ({"AA": 30, "Aa": 50, "aa": 20}, ["AA", "Aa", "aa"]),
        ({"Co": 40, "CO": 30, "Fe": 30}, ["CO", "Co", "Fe"]),
        ({"AaBb": 40, "AABB": 30}, ["AABB", "AaBb"]),
        ({"CO": 60, "Co": 1, "Fe": 30}, ["CO", "Fe"]),
        ({"North": 40, "north ": 30, "NORTH": 20}, ["North"]),
        ({"OK": 40, "ok": 30, "NG": 20}, ["NG", "OK"]),
    ],
)
def test_slips_of_case_are_merged_and_codes_are_kept(counts, categories):
    frame = pd.DataFrame({"kind": np.repeat(list(counts), list(counts.values()))})
    schema = Schema.fit(frame)
    assert schema.categories == {"kind": categories}
    assert (schema.encode(frame).sum(axis=1) == 1).all()


def test_onnx_knows_the_spellings(tmp_path):
    frame = X.assign(site=np.where(Y == "up", "North", "south"))
    frame.loc[:9, "site"] = "nOrth"
    model = fitted(frame)
    model.export_onnx(tmp_path / "m.onnx")
    new = frame[:5].assign(site=["nOrth", "NORTH", "South", "west", ""])
    feed = {"features": X[:5].to_numpy(np.float32), "text": new[["site"]].to_numpy(object)}
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["probabilities"], feed)[0]
    np.testing.assert_allclose(found, model.predict_proba(new), atol=1e-4)


@pytest.mark.parametrize("scaling", ["standard", "quantile", "steps", "whiten"])
def test_onnx_widens_its_input_only_for_a_column_that_needs_it(scaling, tmp_path, capsys):
    for offset, kind, dtype in [(1000, "float", "f4"), (400_000_000.3, "double", "f8")]:
        frame = X.assign(a=X["a"] + offset)
        model = fitted(frame, scaling=scaling)
        model.save(tmp_path)
        assert main(["export", str(tmp_path), "--onnx", str(tmp_path / "m.onnx")]) == 0
        assert ("float32 cannot hold 'a'" in capsys.readouterr().err) == (kind == "double")
        session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
        assert session.get_inputs()[0].type == f"tensor({kind})"
        found = session.run(["probabilities"], {"features": frame.to_numpy(dtype)})[0]
        np.testing.assert_allclose(found, model.predict_proba(frame), atol=5e-3)


def test_onnx_widens_for_a_fine_column_whose_sensor_is_sometimes_off(tmp_path):
    model = fitted(X.assign(a=(X["a"] + 400_000_000.3).mask(X.index % 4 == 0, 0)))
    with pytest.warns(UserWarning, match="float64"):
        model.export_onnx(tmp_path / "m.onnx")


def written(unit, factor=1):
    return X.assign(a=[f"{(500 + 100 * value) * factor:.6g} {unit}".strip() for value in X["a"]])


def test_another_unit_is_converted_or_refused(tmp_path, capsys):
    estimator = fitted(written("g"))
    estimator.save(tmp_path)
    expected = estimator.predict_proba(written("g"))
    mixed = pd.concat([written("kg", 1e-3)[:50], written("")[50:]])

    def command(frame):
        frame.to_csv(tmp_path / "new.csv", index=False)
        return main(["predict", str(tmp_path), str(tmp_path / "new.csv")]), *capsys.readouterr()

    for frame in (written("kg", 1e-3), written(""), mixed):
        np.testing.assert_allclose(load(tmp_path).predict_proba(frame), expected, atol=1e-6)
        printed = pd.read_csv(io.StringIO(command(frame)[1]))
        np.testing.assert_allclose(printed.iloc[:, 1:3], expected, atol=1e-6)
    status, _, err = command(written("lb"))
    assert status == 1 and "lb" in err and " g" in err
    with pytest.raises(ValueError, match="'a' is in kg, but in training it had no unit"):
        fitted(X).predict(written("kg"))


@pytest.mark.parametrize(("unit", "other", "factor"), [("m/s", "mm/s", 1e3), ("kPa", "MPa", 1e-3)])
def test_a_prefix_is_converted(unit, other, factor):
    schema = Schema.fit(written(unit))
    np.testing.assert_allclose(schema.encode(written(other, factor)), schema.encode(written(unit)))


def test_a_table_keeps_its_units_on_the_way_to_an_estimator(saved):
    grams = read_table(saved(written("g").assign(label=Y)))
    kilograms = read_table(saved(written("kg", 1e-3).assign(label=Y)))
    model = fitted(grams.X[:150], grams.y[:150])
    assert model.score(written("kg", 1e-3), Y) == model.score(grams.X, Y) > 0.9
    with pytest.raises(ValueError, match="read in kg, but training had g"):
        model.predict(kilograms.X)


def test_a_columns_decimal_mark_is_kept():
    schema = Schema.fit(pd.DataFrame({"a": [f"{value},5" for value in range(20)]}))
    assert schema.encode(pd.DataFrame({"a": ["1,234", "1.234"]})).tolist() == [[1.234], [1234]]
