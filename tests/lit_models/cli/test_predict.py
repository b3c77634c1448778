"""What predict adds to a prediction: the row, its novelty, its id, its reasons and a notice."""

import csv
import datetime
import io
import json
import re
import tracemalloc
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from lit_models import SDAEClassifier, SDAEDetector, SDAERegressor, load, read_table
from lit_models.cli import main
from lit_models.cli.csv_text import Field, as_cells, lines
from lit_models.model import blocks
from lit_models.model.shift import too_many
from lit_models.reading import grid
from lit_models.tasks.decision import Decision

OLD = Path(__file__).parents[2] / "fixtures/v3"
KINDS = ["classes", "quantity", "detector"]


def plant(rows, seed):
    """The flow follows the pressure."""
    rng = np.random.default_rng(seed)
    pressure = rng.normal(8, 1, rows)
    columns = {
        "pressure": pressure,
        "flow": 3 * pressure + rng.normal(0, 0.2, rows),
        "温度": rng.normal(60, 3, rows),
        "noise": rng.normal(size=rows),
        "oil": rng.choice(["mineral", "synthetic"], rows, p=[0.7, 0.3]),
    }
    return pd.DataFrame(columns).round(3)


NEW = plant(300, 1)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, X = tmp_path_factory.mktemp("models"), plant(600, 0)
    y = np.where(X["温度"] + 2 * X["noise"] > 63, "wear", "normal")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lit_models.sdae.recipes._ROWS_SEEN", 40_000)
        model = SDAEClassifier(random_state=0).fit(X, y).model_
        SDAERegressor(random_state=0).fit(X, X["温度"] + X["flow"]).save(folder / "quantity")
        SDAEDetector(lags=3, random_state=0).fit(X).model_.save(folder / "detector")
    X.assign(id=range(600), fault=y).to_csv(folder / "train.csv", index=False)
    task = replace(model.task, decision=Decision(healthy=0, miss_cost=20.0))
    source = asdict(read_table(folder / "train.csv").source)
    replace(model, task=task, source=source).save(folder / "classes")
    return {kind: folder / kind for kind in KINDS} | {"old": OLD / "sdae"}


@pytest.fixture
def predict(models, saved, capsys):
    """Returns the output, with every cell as text, and standard error."""

    def run(kind, content, *options, status=0):
        path = content if isinstance(content, Path) else saved(content)
        assert main(["predict", str(models[kind]), str(path), *options]) == status
        out, err = capsys.readouterr()
        assert bool(out) == (status == 0 and "--out" not in options)
        return out and pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False), err

    return run


@pytest.mark.parametrize(
    ("kind", "first"),
    [
        ("classes", ["prediction", "probability_normal", "probability_wear"]),
        ("quantity", ["prediction", "low", "high"]),
        ("detector", ["prediction"]),
    ],
)
def test_the_command_python_and_onnx_agree(kind, first, models, predict, tmp_path):
    X, model = NEW.assign(noise=NEW["noise"].mask(NEW.index % 50 == 0, 9)), load(models[kind])
    found, err = predict(kind, X)
    assert list(found) == [*first, "row", "novelty", "unknown"] and not err
    novelty, predicted = model.novelty(X), model.predict(X)
    np.testing.assert_allclose(found["novelty"].astype(float), novelty, rtol=1e-6)
    assert found["unknown"].tolist() == np.where(novelty > 1, "1", "0").tolist()
    assert (novelty[::50] > 1).all() and np.mean(novelty > 1) < 0.1
    expected = {"prediction": predicted}
    if kind == "classes":
        probabilities = model.predict_proba(X)
        expected = {"probabilities": probabilities} | expected
        assert (found["prediction"] == "wear").tolist() == list(probabilities[:, 1] > 1 / 21)
        assert (predicted != model.classes_[probabilities.argmax(axis=1)]).any()
    elif kind == "quantity":
        expected["low"], expected["high"] = model.predict_interval(X).T
        np.testing.assert_allclose(found[first].astype(float).T, list(expected.values()))
    else:
        assert found["prediction"].tolist() == np.where(predicted < 0, "fault", "healthy").tolist()

    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    feed = {"features": X.iloc[:, :4].to_numpy(np.float32), "text": X[["oil"]].to_numpy(object)}
    expected |= {"novelty": novelty, "unknown": novelty > 1}
    assert [output.name for output in session.get_outputs()] == list(expected)
    for exported, wanted in zip(session.run(None, feed), expected.values(), strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(exported, wanted, rtol=1e-3, atol=1e-4)
        else:
            assert exported.tolist() == wanted.tolist()
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert (about["false_alarms"], about["lags"]) == (0.01, model.known.lags)
    assert about.get("healthy") == ("normal" if kind == "classes" else None)


def test_onnx_widens_its_input_for_a_column_that_only_the_novelty_reads(tmp_path, short_training):
    X = NEW.iloc[:, :4].assign(flow=NEW["flow"] + 4e8)
    model = SDAEDetector(random_state=0).fit(X).model_
    with pytest.warns(UserWarning, match="cannot hold 'flow'.$"):
        model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (found,) = session.run(["novelty"], {"features": X.to_numpy()})
    np.testing.assert_allclose(found, model.novelty(X), rtol=1e-3)


def test_a_detector_remembers_across_chunks_but_not_across_files(
    models, predict, saved, tmp_path, monkeypatch
):
    model = load(models["detector"])
    X = NEW.assign(noise=NEW["noise"] + 2)
    whole = model.known(model.schema.encode(X))
    reasons = model.explain(X[95:105], 1)["reason_1"][3:]
    assert not np.allclose(model.novelty(X[150:]), whole[150:])
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 1)  # 100 rows
    monkeypatch.setattr(blocks, "_MOST_ROWS", 33)  # which end in a block of one
    np.testing.assert_allclose(model.novelty(X), whole, rtol=1e-5)
    found, _ = predict("detector", X, "--explain", "1")
    np.testing.assert_allclose(found["novelty"].astype(float), whole, rtol=1e-5)
    assert found["reason_1"][98:105].tolist() == reasons.tolist()

    (tmp_path / "days").mkdir()
    saved(X[:150], "days/day2.csv")
    assert set(predict("detector", tmp_path / "days")[0]["file"]) == {"day2.csv"}
    saved(X[150:], "days/day10.csv")
    found, _ = predict("detector", tmp_path / "days")
    apart = np.concatenate([whole[:150], model.novelty(X[150:])])
    np.testing.assert_allclose(found["novelty"].astype(float), apart, rtol=1e-5)
    places = found[["file", "row"]].iloc[[149, 150]].to_numpy().tolist()
    assert places == [["day2.csv", "151"], ["day10.csv", "2"]]


def test_a_detector_says_what_it_cannot_do(models):
    model = load(models["detector"])
    assert repr(model) == "Model(5 features, a detector)" and not hasattr(model, "classes_")
    for method in (model.predict_proba, model.predict_interval, model.transform):
        with pytest.raises(ValueError, match="is a detector"):
            method(NEW)
    with pytest.raises(ValueError, match="is a detector"):
        model.score(NEW, np.ones(300))


def test_row_is_the_row_of_the_source(predict, tmp_path):
    names, *rows = NEW[:30].assign(id=range(30)).to_csv(index=False).splitlines()
    text = ["Pump 7", "", names, *rows[:9], "", names, *rows[9:], "Mean,1,2,3,,"]
    found, _ = predict("classes", "\n".join(text), "--id", "id", "--id", "pressure")
    assert [text[int(number) - 1] for number in found["row"]] == rows
    plain, _ = predict("classes", "\n".join(text))
    pd.testing.assert_frame_equal(found.drop(columns=["id", "pressure"]), plain)
    NEW[:3].to_excel(tmp_path / "new.xlsx", index=False, startrow=4)
    assert predict("classes", tmp_path / "new.xlsx")[0]["row"].tolist() == ["6", "7", "8"]


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "0", "1.10", "1e5", "12345678901234567890123"],
        ["NA", "", 'a,"b"', "two\nlines", "01/02/2024  3:04 "],
    ],
)
def test_an_id_is_copied_as_it_is_written(ids, predict, tmp_path):
    X = NEW[:5].assign(tag=ids)
    X.to_excel(tmp_path / "new.xlsx", index=False)
    X.to_parquet(tmp_path / "new.parquet")
    german = X.to_csv(index=False, sep=";", decimal=",")
    for content in (X, german, tmp_path / "new.xlsx", tmp_path / "new.parquet"):
        assert predict("classes", content, "--id", "TAG")[0]["tag"].tolist() == ids


def test_ids_that_are_numbers_or_dates_keep_their_digits(predict, tmp_path):
    serial = pd.array([2**62 + 1, None, 5], "Int64")
    X = NEW[:3].assign(serial=serial, day=datetime.date(2024, 2, 1), row=[1e17, 2.5, 3])
    X.to_parquet(tmp_path / "new.parquet")
    options = ["--id", "serial", "--id", "day", "--id", "row"]
    found, _ = predict("classes", tmp_path / "new.parquet", *options)
    assert found["serial"].tolist() == [str(2**62 + 1), "", "5"]
    assert found["source_row"].tolist() == [str(10**17), "2.5", "3"]
    assert (set(found["day"]), found["row"].tolist()) == ({"2024-02-01"}, ["1", "2", "3"])


def test_an_id_may_be_a_feature_or_have_no_header(predict):
    plain, _ = predict("classes", NEW[:9])
    text = NEW[:9].to_csv(index=False, sep=";", decimal=",", float_format="%.4f")
    found, _ = predict("classes", text, "--id", "flow")
    assert found.pop("flow").tolist() == [row.split(";")[1] for row in text.splitlines()[1:]]
    pd.testing.assert_frame_equal(found, plain)
    bare = NEW[:9].assign(id=[f"0{i}" for i in range(9)]).to_csv(index=False, header=False)
    for column in ("id", "6"):
        assert predict("classes", bare, "--id", column)[0]["id"][8] == "08"


def test_an_id_of_a_matrix_is_given_by_position(saved, tmp_path, capsys, short_training):
    X = NEW.iloc[:, :4].to_numpy()
    SDAEClassifier(random_state=0).fit(X, X[:, 0] > 8).save(tmp_path / "model")
    np.save(tmp_path / "new.npy", X[:9].astype(np.float32))
    scipy.io.savemat(tmp_path / "new.mat", {"X": X[:9]})
    for name in ("new.npy", "new.mat"):
        assert main(["predict", str(tmp_path / "model"), str(tmp_path / name), "--id", "2"]) == 0
        assert pd.read_csv(io.StringIO(capsys.readouterr().out))["x2"].tolist() == list(X[:9, 1])


def test_an_absent_id_is_refused_before_any_row(predict, saved, tmp_path):
    assert "no column 'tag'" in predict("classes", NEW, "--id", "tag", status=1)[1]
    assert "several columns" in predict("classes", NEW, "--id", "1-2", status=1)[1]
    (tmp_path / "days").mkdir()
    saved(NEW.assign(tag=1), "days/a.csv"), saved(NEW, "days/b.csv")
    assert "b.csv: there is no" in predict("classes", tmp_path / "days", "--id", "tag", status=1)[1]


def test_no_copied_cell_is_a_formula(predict):
    X = NEW[:3].assign(**{"=id": ["=1+1", "-5", "@A1"]}, oil="+cmd")
    found, err = predict("classes", X, "--id", "=id", "--explain", "5")
    assert found["'=id"].tolist() == ["'=1+1", "-5", "'@A1"] and "formulas" in err
    assert (found.filter(like="value") == "'+cmd").sum(axis=1).tolist() == [1, 1, 1]


@given(st.lists(st.text("a1-+=@,;\"\n\r\t %'", max_size=4), min_size=1))
def test_any_text_reads_back_but_for_an_apostrophe(texts):
    text = "".join(lines([Field("a", as_cells(texts)), Field("b", as_cells(texts))]))
    for given_text, (cell, _) in zip(texts, csv.reader(io.StringIO(text, "")), strict=True):
        assert cell in (given_text, f"'{given_text}")
        assert not re.match(r"\s*([=@]|[-+].*[a=@(])", cell)


@pytest.mark.parametrize("kind", KINDS)
def test_the_reasons_are_those_of_python(kind, models, predict):
    found, _ = predict(kind, NEW[:20], "--explain", "2")
    expected = load(models[kind]).explain(NEW[:20], 2)
    assert list(found)[-7:] == ["unknown", *expected]
    as_text = expected.map(lambda cell: str(cell).removesuffix(".0"))
    assert found[list(expected)].to_numpy().tolist() == as_text.to_numpy().tolist()
    assert "at least 1" in predict(kind, NEW, "--explain", "0", status=1)[1]


@pytest.mark.parametrize("kind", [*KINDS, "old"])
def test_earlier_predictions_are_replaced(kind, predict, tmp_path):
    content = OLD / "data.csv" if kind == "old" else NEW[:5]
    for options in ([], ["--id", "1"], []):
        predict(kind, content, "--out", str(tmp_path / "out.csv"), *options)
    (tmp_path / "out.csv").write_text("prediction,row,remark\n")
    _, err = predict(kind, content, "--out", str(tmp_path / "out.csv"), status=1)
    assert "holds no predictions" in err


@pytest.mark.parametrize("name", ["checked_by", "fault", ""])
def test_predictions_with_a_column_of_their_user_are_kept(name, predict, tmp_path):
    out, X = tmp_path / "out.csv", NEW[:5].assign(tag="a")
    for options in (["--explain", "2"], ["--id", "tag"], ["--id", "tag"]):
        predict("classes", X, "--out", str(out), *options)
    pd.read_csv(out).assign(**{name: "Li"}).to_csv(out, index=False)
    annotated = out.read_bytes()
    _, err = predict("classes", X, "--out", str(out), "--id", "tag", status=1)
    assert f"would lose: {name!r}." in err and out.read_bytes() == annotated


def test_an_old_model_has_ids_but_no_novelty(models, predict):
    plain, _ = predict("old", OLD / "data.csv")
    found, _ = predict("old", OLD / "data.csv", "--id", "site")
    assert list(found) == [*plain, "row", "site"]
    assert "Train it again" in predict("old", OLD / "data.csv", "--explain", "1", status=1)[1]
    with pytest.raises(ValueError, match="no novelty"):
        load(models["old"]).novelty(pd.read_csv(OLD / "data.csv"))


@pytest.mark.parametrize("kind", ["classes", "detector"])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"温度": NEW["温度"] * 1.8 + 32}, r"'温度': usually (59|60)\S* \(5.*\), now 1[34]\d\."),
        ({"温度": 0}, "'温度': .*, now 0 throughout"),
        ({"温度": np.nan}, "'温度': .*, now empty"),
        ({"oil": "castor"}, "'oil': usually 'mineral', now 'castor'"),
        ({"flow": 24}, "'flow': .*, now 24 throughout"),
        ({"pressure": NEW["pressure"] + 6, "flow": NEW["flow"] + 18}, "'flow': .*, now 4"),
        ({"noise": NEW["noise"] + 9 * (NEW.index > 230)}, r"'noise': .*, now [89]\."),
    ],
)
def test_the_columns_that_moved_are_named(kind, change, said, predict):
    found, err = predict(kind, NEW.assign(**change))
    assert f"{(found['unknown'] == '1').sum()} of 300 rows" in err and re.search(said, err)
    # Of two columns that no longer agree, either may be the one at fault.
    suspects = {"pressure", *change} if "flow" in change else set(change)
    assert set(re.findall(r"^  '(.*?)'", err, re.M)) <= suspects


def test_a_few_unknown_rows_are_no_shift(predict):
    assert not predict("classes", NEW[:5].assign(noise=50))[1]
    assert not too_many(25_000, 1_000_000, 0.01) and too_many(60_000, 1_000_000, 0.01)


@given(st.integers(1, 5000), st.floats(1e-4, 0.5))
def test_chance_seldom_gives_too_many(rows, allowed):
    alarms = [too_many(unknown, rows, allowed) for unknown in range(rows + 1)]
    assert binom.pmf(np.flatnonzero(alarms), rows, min(1, 1.9 * allowed)).sum() < 1e-3


def test_memory_does_not_grow_with_unknown_rows(predict, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 12_000)
    monkeypatch.setattr("lit_models.model.reasons.repair._PROBE_CELLS", 3000)
    peaks = []
    for copies in (14, 70):
        path = saved(pd.concat([NEW] * copies).assign(noise=50, id="a"))
        tracemalloc.start()
        _, err = predict("detector", path, "--id", "id", "--out", str(tmp_path / "out.csv"))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert "21,000 of 21,000 rows" in err and peaks[1] < 1.3 * peaks[0]
