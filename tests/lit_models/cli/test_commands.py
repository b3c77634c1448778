import io
import json
import subprocess
import sys
import tracemalloc
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

from lit_models import read_table
from lit_models.cli import main
from lit_models.data.preprocess import Preprocessor
from lit_models.model import Dense, Model, Network
from lit_models.reading import grid
from lit_models.tasks import Classes

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)).round(3), columns=["峰值", "b", "c"])
CLASSES = ["内圈", "normal", 'worn, "badly"']


def linear_model(classes):
    """Predicts the class of the largest standardised feature."""
    fitted = Preprocessor.fit(X)
    network = Network(fitted.scaler, [Dense(np.eye(3), np.zeros(3), "linear")])
    return Model(fitted.schema, [network], Classes(np.array(classes)), "fault")


def expected_probabilities():
    odds = np.exp((X - X.mean()) / X.std(ddof=0)).to_numpy()
    return odds / odds.sum(axis=1, keepdims=True)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds data.csv and its model."""
    monkeypatch.chdir(tmp_path)
    X.assign(id=range(60), fault=CLASSES * 20).to_csv("data.csv", index=False, encoding="gbk")
    replace(linear_model(CLASSES), source=asdict(read_table("data.csv").source)).save("run/model")
    return lambda command: (main(command.split()), *capsys.readouterr())


def test_inspect(run):
    status, out, err = run("inspect data.csv --json")
    account = json.loads(out)
    assert (status, err, account["rows"], account["label"]) == (0, "", 60, "fault")
    assert (account["features"], account["classes"]) == (list(X), dict.fromkeys(CLASSES, 20))
    out = run("inspect data.csv --label 5 --drop b --drop c --keep id --encoding gbk")[1]
    assert "2: '峰值', 'id'" in out and "'b', 'c': as asked" in out and "内圈 (20)" in out


def test_predict(run):
    status, out, err = run("predict run data.csv")
    result = pd.read_csv(io.StringIO(out))
    assert (status, err) == (0, "")
    assert list(result) == ["prediction", *(f"probability_{name}" for name in CLASSES)]
    assert result.prediction.tolist() == [CLASSES[i] for i in expected_probabilities().argmax(1)]
    np.testing.assert_allclose(result.iloc[:, 1:], expected_probabilities(), atol=1e-7)

    X.iloc[:, ::-1].to_excel("new.xlsx")
    X.assign(id=0, fault="?").to_csv("bare.txt", sep="\t", index=False, header=False)
    assert run("predict run/model new.xlsx")[1] == run("predict run bare.txt")[1] == out


def test_predict_writes_no_formulas(run):
    linear_model(["=1+1", "-1", "@SUM(A1)"]).save("risky")
    _, out, err = run("predict risky data.csv")
    assert set(pd.read_csv(io.StringIO(out)).prediction) == {"'=1+1", "-1", "'@SUM(A1)"}
    assert "formulas" in err


def test_predict_replaces_only_earlier_predictions(run, tmp_path):
    before = (tmp_path / "data.csv").read_bytes()
    assert run("predict run data.csv --out data.csv")[0] == 1
    assert (tmp_path / "data.csv").read_bytes() == before
    assert [run("predict run data.csv --out new.csv")[0] for _ in range(2)] == [0, 0]
    assert run("predict run none.csv --out new.csv")[0] == 1
    assert (tmp_path / "new.csv").read_text("utf-8") == "\ufeff" + run("predict run data.csv")[1]


def test_predict_needs_no_more_memory_for_more_rows(run, monkeypatch):
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 3000)
    peaks = []
    for copies in (100, 100, 500):
        pd.concat([X] * copies).to_csv("long.csv", index=False)
        tracemalloc.start()
        run("predict run long.csv --out new.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(pd.read_csv("new.csv")) == 30_000 and peaks[2] < 1.5 * peaks[1]


def test_export(run):
    onnxruntime = pytest.importorskip("onnxruntime")
    assert run("export run --onnx model.onnx")[0] == 0
    session = onnxruntime.InferenceSession("model.onnx")
    (found,) = session.run(["probabilities"], {"features": X.to_numpy(np.float32)})
    np.testing.assert_allclose(found, expected_probabilities(), atol=1e-6)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect none.csv", "none.csv: No such file"),
        ("inspect run", "run: "),
        ("inspect data.csv --label b --task classes", "continuous"),
        ("inspect data.csv --label nothing", "no column 'nothing'"),
        ("inspect data.csv --header 999", "header"),
        ("predict none data.csv", "holds no model"),
        ("predict run run/model/model.json", "model.json"),
        ("predict run data.csv --out none/new.csv", "no folder none"),
        ("predict run data.csv --out new.XLSX", "--out new.csv"),
        ("export run --onnx data.csv", "no .onnx file"),
        ("export run --onnx run", "folder"),
    ],
)
def test_a_refusal_is_one_line(run, command, message):
    status, out, err = run(command)
    assert (status, out, err.count("\n")) == (1, "", 1) and message in err


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "lit_models.model.export", raising=False)
    status, _, err = run("export run --onnx model.onnx")
    assert status == 1 and "pip install" in err


def test_usage(run):
    assert [run(command)[0] for command in ("", "inspect", "--help", "fit --help")] == [2, 2, 0, 0]


def test_only_fit_loads_torch(run):
    script = """
import sys
from lit_models.cli import main
assert main(["--help"]) == 0 and "pandas" not in sys.modules
assert main(["inspect", "data.csv"]) == main(["predict", "run", "data.csv"]) == 0
assert not {"torch", "pytorch_lightning", "sklearn", "optuna"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert done.returncode == 0, done.stderr


def test_a_reader_may_stop_early(run):
    pd.concat([X] * 200).to_csv("long.csv", index=False)
    command = [sys.executable, "-m", "lit_models.cli", "predict", "run", "long.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().decode().startswith("prediction,probability_内圈")
        process.stdout.close()
        assert process.stderr.read() == b""
