"""ML-ELM and PSO-ML-ELM beside straightforward NumPy versions, in one run.

python -m scripts.benchmarks.elm swarm|mnist|defaults [--data-dir DIR]
"""

import argparse
import time
from functools import partial

import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from lit_models import MLELMClassifier, PSOMLELMClassifier
from lit_models.data.preprocess import Preprocessor
from lit_models.estimators.elm import TunedMLELMClassifier
from scripts import elm_paper, mnist
from scripts.benchmarks import elm_numpy
from scripts.datasets import TRAIN_ROWS, load


def timed(action):
    """The result, and the wall and CPU seconds."""
    began = np.array([time.perf_counter(), time.process_time()])
    result = action()
    return result, np.array([time.perf_counter(), time.process_time()]) - began


def show(name, accuracy, seconds, plain):
    wall, cpu = plain / seconds
    times = f"{seconds[0]:6.1f} s ({wall:4.1f}x), CPU {seconds[1]:6.1f} s ({cpu:4.1f}x)"
    print(f"{name:44} {100 * accuracy:6.2f}%  {times}", flush=True)


def swarm(args):
    """Both run 20 particles for 10 iterations a layer, on all the rows and with the same C."""
    PSOMLELMClassifier((4,), n_iterations=1).fit(*load("iris"))  # loads what a first fit needs
    for name in args.sets or ("segment", "satimage"):
        X_train, X_test, y_train, y_test = elm_paper.split(name, args.data_dir, 0)
        scale = Preprocessor.fit(X_train, "quantile").transform
        x, test = (scale(X).astype(np.float64) for X in (X_train, X_test))
        classes, y = np.unique(y_train, return_inverse=True)
        for sizes in (elm_paper.NARROW, elm_paper.WIDE[name]):
            settings = {"hidden_sizes": sizes, "C": 100.0, "autoencoder_C": [1.0] * 3}
            settings["gain"] = [0.5, 0.5, 1.0]
            layers, plain = timed(partial(elm_numpy.pso_ml_elm, x, y, **settings))
            predicted = classes[elm_numpy.apply(layers, test).argmax(1)]
            show(f"{name} {sizes}, NumPy", np.mean(predicted == y_test), plain, plain)
            model = PSOMLELMClassifier(**settings, random_state=0)
            _, seconds = timed(partial(model.fit, X_train, y_train))
            show(f"{name} {sizes}, lit_models", model.score(X_test, y_test), seconds, plain)


def wide_mnist(args):
    X, y = load("mnist", args.data_dir)
    X, n = mnist.standardise(X), TRAIN_ROWS["mnist"]
    settings = {"hidden_sizes": (700, 700, 5000), "C": 100.0, "gain": (0.5, 1.0, 0.7)}

    def ridges(rows):  # the same ridge for each row
        return [C * mnist.ELM["autoencoder_rows"] / rows for C in (4e-5, 1.0, 1e-2)]

    layers, plain = timed(
        lambda: elm_numpy.ml_elm(X[:n].astype(float), y[:n], autoencoder_C=ridges(n), **settings)
    )
    show("NumPy", np.mean(elm_numpy.apply(layers, X[n:]).argmax(1) == y[n:]), plain, plain)
    for rows in (20_000, n):
        own = {"autoencoder_C": ridges(rows), "autoencoder_rows": rows}
        model, seconds = timed(partial(mnist.fit_elm, X[:n], y[:n], **settings, **own))
        accuracy = np.mean(mnist.predict_elm(model, X[n:]) == y[n:])
        show(f"lit_models, autoencoders on {rows:,} rows", accuracy, seconds, plain)


def defaults(args):
    """The estimators as they come. "million" is a synthetic table of 20 features."""
    for name in args.sets or ("sonar", "vehicle", "steel_plates", "letter", "million"):
        if name == "million":
            X, y = make_classification(1_020_000, n_informative=10, n_classes=4, random_state=0)
            X_test, X_train, y_test, y_train = X[:20_000], X[20_000:], y[:20_000], y[20_000:]
        else:
            X_train, X_test, y_train, y_test = elm_paper.split(name, args.data_dir, 0)
        for kind in (MLELMClassifier, TunedMLELMClassifier):
            model, (wall, _) = timed(partial(kind(random_state=0).fit, X_train, y_train))
            p = model.predict_proba(X_test)
            print(
                f"{name:13} {kind.__name__:21} accuracy {model.score(X_test, y_test):.1%}, "
                f"confidence {p.max(1).mean():.1%}, loss {log_loss(y_test, p):.3f}, {wall:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    parts = {"swarm": swarm, "mnist": wide_mnist, "defaults": defaults}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--data-dir")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
