"""Fits the default of whichever checkout is on the path. It uses only what every release has."""

import os
import pickle
import sys
import warnings
from typing import Any

import numpy as np

import lit_models


def warm_up() -> None:
    """Load what a first fit would, which is no part of any fit's time."""
    X = np.random.default_rng(0).normal(size=(30, 2))
    epochs = dict.fromkeys(["pretrain_epochs", "softmax_epochs", "finetune_epochs"], 1)
    lit_models.SDAEClassifier((4,), random_state=0, gpus=0, **epochs).fit(X, X[:, 0] > 0)


def answers(estimator: Any, tests: list[Any]) -> tuple[list[np.ndarray], Any, np.ndarray]:
    """The predictions for each of `tests`, any probabilities for the first, and their classes."""
    proba = estimator.predict_proba(tests[0]) if hasattr(estimator, "predict_proba") else None
    return [np.ravel(estimator.predict(X)) for X in tests], proba, np.asarray(estimator.classes_)


def serve() -> None:
    """Answer each pickled request on standard input, until it is closed.

    It says when it is ready and when it has fitted, so that the driver can time the fit.
    """
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing printed spoils a reply

    def reply(content: Any) -> None:
        pickle.dump(content, replies)
        replies.flush()

    warnings.simplefilter("ignore")
    warm_up()
    reply("ready")
    while sys.stdin.buffer.peek(1):
        X, y, seed, jobs = pickle.load(sys.stdin.buffer)
        estimator = lit_models.PSOSDAEClassifier(random_state=seed, n_jobs=jobs, gpus=0).fit(X, y)
        reply("fitted")
        reply(answers(estimator, pickle.load(sys.stdin.buffer)))


if __name__ == "__main__":
    serve()
