"""Whether summed probabilities give the count of rare classes, and what a miss cost saves.

The tables are made up, with 1% to 5% faults, or those in --data-dir that have a rare class.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score, f1_score, log_loss
from sklearn.model_selection import train_test_split

from lit_models import MLELMClassifier, PSOSDAEClassifier, SDAEClassifier
from lit_models.tasks import Classes
from lit_models.tasks.decision import Decision

MISS_COST = 20
RARE = 0.25  # of the largest class
TRAINING_ROWS, TEST_ROWS = 3_000, 30_000  # of a made-up table
SINGLE = {
    "single": lambda seed: SDAEClassifier(random_state=seed),
    "uncalibrated": lambda seed: SDAEClassifier(calibrate=False, random_state=seed),
    "elm": lambda seed: MLELMClassifier(random_state=seed),
    "boosting": lambda seed: HistGradientBoostingClassifier(random_state=seed),
}


def splits(data_dir: Path | None, seed: int) -> Iterator[tuple[str, list[Any]]]:
    for percent in (1, 2, 5):
        X, y = make_classification(
            TRAINING_ROWS + TEST_ROWS,
            n_features=15,
            n_informative=6,
            weights=[1 - percent / 100],
            flip_y=0,
            random_state=100 * seed + percent,
        )
        split = train_test_split(X, y, train_size=TRAINING_ROWS, stratify=y, random_state=seed)
        yield f"made-{percent}", split
    paths = [*data_dir.glob("*.csv"), *data_dir.glob("classes/*.csv")] if data_dir else []
    for path in sorted(paths):
        X = pd.read_csv(path)
        y, _ = pd.factorize(X.pop("class"), sort=True)
        if np.bincount(y).min() <= RARE * np.bincount(y).max():
            X = pd.get_dummies(X, dtype=float)
            X_train, X_test, *labels = train_test_split(
                X, y, test_size=0.3, stratify=y, random_state=seed
            )
            # scikit-learn's boosting refuses a column that is empty in its training rows.
            filled = X_train.notna().any()
            yield path.stem, [X_train.loc[:, filled], X_test.loc[:, filled], *labels]


def measure(model: Any, X_train: Any, X_test: Any, y_train: Any, y_test: Any) -> dict[str, float]:
    began = sum(os.times()[:4])
    model.fit(X_train, y_train)
    seconds = sum(os.times()[:4]) - began
    proba, predicted = model.predict_proba(X_test), model.predict(X_test)
    counts = np.bincount(y_test)
    rare = counts <= RARE * counts.max()
    # The largest class is healthy. A miss cost changes nothing but the decision, so one fit serves.
    cautious = Decision(healthy=int(counts.argmax()), miss_cost=MISS_COST)
    costs: Any = cautious.costs(len(counts))
    ratio = proba.sum(axis=0)[rare].sum() / counts[rare].sum()
    return {
        "sum / count": ratio,
        "count error": abs(ratio - 1),
        "by class": np.abs(proba.sum(axis=0) / counts - 1)[rare].mean(),
        "log loss": log_loss(y_test, proba),
        "accuracy": np.mean(predicted == y_test),
        "balanced": balanced_accuracy_score(y_test, predicted),
        "macro F1": f1_score(y_test, predicted, average="macro"),
        "default cost": costs[y_test, predicted].mean(),
        f"cost at {MISS_COST}": costs[y_test, cautious.choose(proba)].mean(),
        "CPU seconds": seconds,
    }


def main(args: argparse.Namespace) -> None:
    def build(name: str, seed: int) -> Any:
        if name in SINGLE:
            return SINGLE[name](seed)
        budget = {"n_trials": args.trials, "ensemble": args.ensemble, "n_jobs": args.jobs}
        return PSOSDAEClassifier(scoring=name, random_state=seed, **budget)

    rows = []
    for seed in args.seeds:
        for table, split in splits(args.data_dir, seed):
            for name in args.models if table in (args.sets or [table]) else ():
                result = measure(build(name, seed), *split)
                print(name, table, seed, pd.Series(result).round(3).to_dict(), flush=True)
                kind = "made up" if table.startswith("made-") else "real"
                rows.append({"tables": kind, "model": name, **result})
    print(pd.DataFrame(rows).groupby(["tables", "model"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    models = [*Classes.scorings(), *SINGLE]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument(
        "--models", nargs="+", default=models, choices=models, help="a scoring names a search"
    )
    parser.add_argument("--sets", nargs="+", help="the tables' names (default: all)")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--trials", type=int, help="of a search (default: its own)")
    parser.add_argument("--ensemble", type=int, help="of a search (default: its own)")
    parser.add_argument("--jobs", type=int, default=joblib.cpu_count(), help="cores to use")
    main(parser.parse_args())
