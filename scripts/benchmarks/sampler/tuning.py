"""Real tuning tasks on data that ship with scikit-learn. The loss is a validation score."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from lightgbm import Dataset, train
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler
from sklearn.svm import SVC

from lit_models import SDAEClassifier
from scripts.benchmarks.sampler.synthetic import Problem

SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "rows": Normalizer}


def svm(trial, x, x_held, y, y_held):
    scaler = SCALERS[trial.suggest_categorical("scaler", list(SCALERS))]().fit(x)
    options = {"kernel": trial.suggest_categorical("kernel", ["rbf", "poly", "sigmoid"])}
    options["C"] = trial.suggest_float("C", 1e-3, 1e3, log=True)
    options["gamma"] = trial.suggest_float("gamma", 1e-5, 10, log=True)
    if options["kernel"] != "rbf":
        options["coef0"] = trial.suggest_float("coef0", -1, 1)
    if options["kernel"] == "poly":
        options["degree"] = trial.suggest_int("degree", 1, 5)
    model = SVC(**options).fit(scaler.transform(x), y % 2)
    return np.mean(model.predict(scaler.transform(x_held)) != y_held % 2)


def boosting(trial, x, x_held, y, y_held):
    options = {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 1, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 2, 32, log=True),
        "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 1, 100, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.05, 1),
        "bagging_fraction": trial.suggest_float("bagging_fraction", 0.3, 1),
        "lambda_l1": trial.suggest_float("lambda_l1", 1e-4, 10, log=True),
        "lambda_l2": trial.suggest_float("lambda_l2", 1e-4, 100, log=True),
        "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
    }
    fixed = {"objective": "binary", "bagging_freq": 1, "num_threads": 1, "verbose": -1}
    model = train(options | fixed, Dataset(x, y % 2), num_boost_round=30)
    return log_loss(y_held % 2, model.predict(x_held, num_threads=1))


def sdae(trial, x, x_held, y, y_held):
    model = SDAEClassifier(
        (trial.suggest_int("n1", 8, 64), trial.suggest_int("n2", 4, 32)),
        lr=trial.suggest_float("lr", 1e-3, 0.3, log=True),
        noise=trial.suggest_float("noise", 0, 0.5),
        finetune_noise=trial.suggest_float("finetune_noise", 0.01, 1.5, log=True),
        dropout=trial.suggest_float("dropout", 0, 0.5),
        weight_decay=trial.suggest_float("weight_decay", 1e-3, 3, log=True),
        scaling=trial.suggest_categorical("scaling", ["standard", "minmax", "whiten"]),
        pretrain_epochs=4,
        softmax_epochs=2,
        finetune_epochs=20,
        batch_size=None,
        calibrate=False,
        false_alarms=None,
        random_state=0,
    )
    return np.square(model.fit(x, y).predict_proba(x_held) - np.eye(10)[y_held]).sum(1).mean()


def tasks(instance: int) -> Iterator[Problem]:
    """Digits, with 300 rows to train on. The SVM and the trees tell odd from even."""
    x, y = load_digits(return_X_y=True)
    split = train_test_split(x, y, train_size=300, test_size=600, stratify=y, random_state=instance)
    for task in (svm, boosting, sdae):

        def evaluate(trial, rng, task=task):
            loss = float(task(trial, *split))
            return loss, loss

        yield Problem(task.__name__, task.__name__, evaluate)
