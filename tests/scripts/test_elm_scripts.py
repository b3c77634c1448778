import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from scripts import elm_paper, mnist
from scripts.benchmarks import elm_numpy


def test_the_papers_experiments_in_quick_mode(tmp_path, capsys):
    elm_paper.main(["--quick", "--out", str(tmp_path)])
    results = pd.read_csv(tmp_path / "results.csv")
    assert results.groupby(["network", "model"]).size().tolist() == [2] * 8
    assert results["accuracy"].min() > 85
    assert results["sensitivity"].min() > 0
    plain = results[results["model"] == "ML-ELM"].set_index(["network", "seed"])["accuracy"]
    paired = results.join(plain.rename("plain"), on=["network", "seed"])
    assert paired["gain"].tolist() == pytest.approx(paired["accuracy"] - paired["plain"])
    assert "random search" in capsys.readouterr().out
    assert (tmp_path / "surface.png").read_bytes().startswith(b"\x89PNG")


def test_mnist_in_quick_mode(tmp_path, capsys):
    mnist.main(["--quick", "--out", str(tmp_path)])
    results = pd.read_csv(tmp_path / "results.csv")
    assert results["model"].tolist() == ["ML-ELM", "PSO-ML-ELM", "SDAE", "SAE", "MLP"]
    assert results["accuracy"].min() > 85
    assert "not run here: ML-ELM 99.03%, DBN 98.87%, DBM 99.05%" in capsys.readouterr().out
    assert (tmp_path / "filters-ML-ELM.png").read_bytes().startswith(b"\x89PNG")


def test_the_benchmarks_plain_swarm_learns():
    x, y = load_wine(return_X_y=True)
    x = (x - x.mean(0)) / x.std(0)
    settings = {"hidden_sizes": (3, 6), "C": 10.0, "autoencoder_C": (1, 1), "gain": (0.5, 1)}
    layers = elm_numpy.pso_ml_elm(x, y, n_particles=4, **settings)
    assert np.mean(elm_numpy.apply(layers, x).argmax(1) == y) > 0.9
