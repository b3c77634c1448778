"""What unlabelled rows add to a few labels, beside scikit-learn's LabelSpreading.

Each split keeps 30% of the rows for the test. Of the others, a few of each class keep their labels
and the rest are the unlabelled rows.
"""

import argparse
import os
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import train_test_split
from sklearn.semi_supervised import LabelSpreading

from lit_models import PSOSDAEClassifier
from lit_models.data.preprocess import Preprocessor
from scripts.datasets import load

SPREADING_ROWS = 3_000  # as many unlabelled rows as the estimator takes
# An RBF kernel's gamma is in units of one over the number of features.
GRID = {
    f"spreading {kernel} {value} {alpha}": {"kernel": kernel, name: value, "alpha": alpha}
    for kernel, name, values in [("knn", "n_neighbors", (7, 20)), ("rbf", "gamma", (5, 20))]
    for value in values
    for alpha in (0.2, 0.9)
}
DEFAULT = "spreading default"  # scikit-learn's
CHOSEN = "spreading rbf 20 0.9"  # the most accurate of the grid on the tables of the design
MODELS = ["without", "with", DEFAULT, CHOSEN]
MEASURES = ["accuracy", "balanced accuracy", "log loss", "CPU seconds"]


def table(name: str, data_dir: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    if data_dir and (path := data_dir / "classes" / f"{name}.csv").exists():
        X = pd.read_csv(path)
        y = X.pop("class")
    else:
        X, y = load(name, data_dir)
    return pd.DataFrame(X), pd.factorize(np.asarray(y), sort=True)[0]


def split(y: np.ndarray, labels: int, in_proportion: bool, seed: int) -> list[np.ndarray]:
    """The labelled rows, the unlabelled ones, and those of the test."""
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    shares = np.bincount(y) / len(y)
    counts = np.full(len(shares), labels)
    if in_proportion:
        counts = np.round(labels * len(shares) * shares).astype(int).clip(2)
    labelled = np.concatenate([train[y[train] == c][:count] for c, count in enumerate(counts)])
    is_labelled = np.isin(train, labelled)
    return [train[is_labelled], train[~is_labelled], test]


def probabilities(
    model: str, X: pd.DataFrame, y: np.ndarray, parts: list[np.ndarray], options: dict[str, Any]
) -> np.ndarray:
    """For the test rows."""
    labelled, unlabelled, test = parts
    if model in ("with", "without"):
        more = X.iloc[unlabelled] if model == "with" else None
        fitted = PSOSDAEClassifier(**options).fit(X.iloc[labelled], y[labelled], unlabelled=more)
        return fitted.predict_proba(X.iloc[test])
    rows = np.concatenate([labelled, unlabelled[:SPREADING_ROWS]])
    scale = Preprocessor.fit(X.iloc[rows]).transform
    x, x_test = (scale(X.iloc[part]).astype(float) for part in (rows, test))
    known = np.where(np.isin(rows, labelled), y[rows], -1)
    setting = {} if model == DEFAULT else dict(GRID[model])
    if "gamma" in setting:
        setting["gamma"] /= x.shape[1]
    with warnings.catch_warnings(action="ignore"):  # of rows that no label reaches
        answers = LabelSpreading(**setting).fit(x, known).predict_proba(x_test)
    return np.nan_to_num(answers, nan=1 / answers.shape[1])


def scores(y: np.ndarray, answers: np.ndarray) -> dict[str, float]:
    named = answers.argmax(axis=1)
    return {
        "accuracy": 100 * np.mean(named == y),
        "balanced accuracy": 100 * balanced_accuracy_score(y, named),
        "log loss": log_loss(y, answers),
    }


def report(results: pd.DataFrame) -> None:
    for measure in MEASURES:
        by_table = results.pivot_table(measure, "table", "model", sort=False)
        if {"with", "without"} <= set(by_table):
            by_table["change"] = by_table["with"] - by_table["without"]
        by_table.loc["mean"] = by_table.mean()
        print(f"\n{measure}\n{by_table.round(2).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=["wine", "breast_cancer", "digits"])
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--models", nargs="+", choices=[*MODELS[:3], *GRID], default=MODELS)
    parser.add_argument("--labels", type=int, default=5, help="of each class")
    parser.add_argument("--in-proportion", action="store_true", help="so many on average")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--cache", type=Path, help="a CSV file of scores; its fits are skipped")
    args = parser.parse_args()
    protocol = f"labels={args.labels} in_proportion={args.in_proportion} trials={args.trials}"
    cached = pd.read_csv(args.cache) if args.cache and args.cache.exists() else pd.DataFrame()
    known = {
        (row["protocol"], row["seed"], row["table"], row["model"]): row
        for row in cached.to_dict("records")
    }
    tables = {name: table(name, args.data_dir) for name in args.tables}
    wanted = list(product([protocol], range(args.seeds), tables, args.models))
    for key in wanted:
        if key in known:
            continue
        _, seed, name, model = key
        X, y = tables[name]
        parts = split(y, args.labels, args.in_proportion, seed)
        options = {"n_trials": args.trials, "n_jobs": args.jobs, "random_state": seed}
        began = sum(os.times()[:4])
        answers = probabilities(model, X, y, parts, options)
        seconds = sum(os.times()[:4]) - began
        row = {"protocol": protocol, "seed": seed, "table": name, "model": model}
        known[key] = row | scores(y[parts[2]], answers) | {"CPU seconds": seconds}
        if args.cache:
            pd.DataFrame(known.values()).to_csv(args.cache, index=False)
    report(pd.DataFrame([known[key] for key in wanted]))


if __name__ == "__main__":
    main()
