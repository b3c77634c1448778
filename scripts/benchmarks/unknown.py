"""Unknown rows: each class is left out of training in turn, and must be told from the others.

The peers are the mean distance to three nearest neighbours on standardised inputs, and the
network's confidence. Every estimator has the same novelty, so the quickest one is fitted.
`--cost` times the novelty beside a default fit and its predictions. `--rare` shows how often a
scattered fault with few training rows is unknown, and whether it hides a new fault.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from lit_models import PSOSDAEClassifier, SDAEClassifier
from lit_models.data.plan import SplitPlan
from lit_models.estimators.rows import TrainingRows
from lit_models.novelty.known import fit_known
from lit_models.tasks import Classes
from scripts.benchmarks.measure import synthetic
from scripts.datasets import NAMES, load

SETS = ["cwru_time", "steel_plates", "segment", "vehicle", "satimage"]


def table(name: str, data_dir: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    if name in NAMES:
        X, y = load(name, data_dir)
        return pd.DataFrame(X).rename(columns=str), y
    X = pd.read_csv(f"{data_dir}/{name}.csv")
    y = X.pop("class").to_numpy(str)
    return X, y


def neighbours(X_train: pd.DataFrame, X_test: pd.DataFrame) -> np.ndarray:
    encode = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    scale = make_pipeline(encode, StandardScaler()).fit(X_train)
    search = NearestNeighbors(n_neighbors=3).fit(scale.transform(X_train))
    return search.kneighbors(scale.transform(X_test))[0].mean(axis=1)


def measure(X: pd.DataFrame, y: np.ndarray, seed: int, by_plan: bool) -> list[dict[str, float]]:
    plan = SplitPlan.find(X, y)
    if by_plan:
        train, test = plan.holdout(y, 0.3, seed)
    else:
        rows = np.arange(len(y))
        train, test = train_test_split(rows, test_size=0.3, stratify=y, random_state=seed)
    classes, results = np.unique(y[test]), []
    # Of two classes, one alone would train no classifier. Only the false alarms count there.
    for left_out in classes if len(classes) > 2 else [None]:
        kept, is_new = train[y[train] != left_out], y[test] == left_out
        groups = plan.take(kept) if by_plan else None
        model = SDAEClassifier(random_state=seed).fit(X.iloc[kept], y[kept], groups=groups)
        novelty = model.novelty(X.iloc[test])
        result = {"false alarms %": 100 * np.mean(novelty[~is_new] > 1)}
        if is_new.any():
            scores = {
                "novelty": novelty,
                "3 neighbours": neighbours(X.iloc[kept], X.iloc[test]),
                "confidence": -model.predict_proba(X.iloc[test]).max(axis=1),
            }
            result |= {name: roc_auc_score(is_new, score) for name, score in scores.items()}
            result["caught %"] = 100 * np.mean(novelty[is_new] > 1)
        results.append(result)
    return results


def cpu_seconds(action: Callable[..., Any], *arguments: Any) -> float:
    began = time.process_time()
    action(*arguments)
    return time.process_time() - began


def cost(rows: int, columns: int) -> None:
    X, y = synthetic(rows, columns)
    estimator = PSOSDAEClassifier(random_state=0, n_jobs=1)
    fit = cpu_seconds(estimator.fit, X, y)
    model, training = estimator.model_, TrainingRows.of(X, y, Classes)
    problem = training.problem(training.matrix(), estimator.plan_, [], 0)
    own_fit = cpu_seconds(fit_known, problem, 0.01, model.schema)
    many = np.resize(X, (200_000, columns))
    predict = cpu_seconds(replace(model, known=None).predict, many)
    novelty = cpu_seconds(model.novelty, many)
    print(f"{rows:,} × {columns}: {own_fit:.2f} s of a fit's {fit:.0f} s")
    print(f"For 200,000 rows, novelty takes {novelty:.2f} s and predict {predict:.2f} s")


def rare(faulty: int, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(2000 + faulty, 10)), rng.permutation(2000 + faulty) < faulty
    X[y] = 2 * X[y] + 3
    training = TrainingRows.of(X, y, Classes)
    problem = training.problem(training.matrix(), training.plan(None, None), [], seed)
    novelty = fit_known(problem, 0.01, training.schema)
    healthy = rng.normal(size=(2000, 10))
    new = healthy + np.repeat([3, -3], 5)
    kinds = {"healthy": healthy, "known fault": 2 * healthy + 3, "new fault": new}
    return {f"{kind} %": 100 * np.mean(novelty(rows) > 1) for kind, rows in kinds.items()}


def main(args: argparse.Namespace) -> None:
    if args.cost:
        cost(*args.cost)
        return
    if args.rare:
        for faulty in args.rare:
            shares = pd.DataFrame([rare(faulty, seed) for seed in range(20)]).mean()
            print(faulty, shares.round(1).to_dict())
        return
    means = {}
    for name in args.sets:
        X, y = table(name, args.data_dir)
        results = [result for seed in args.seeds for result in measure(X, y, seed, args.plan)]
        means[name] = pd.DataFrame(results).mean()
        print(name, means[name].round(3).to_dict(), flush=True)
    summary = pd.DataFrame(means).T
    summary.loc["mean"] = summary.mean()
    print(summary.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS, help="names, or CSV files' stems")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--plan", action="store_true", help="split as psotune fit does")
    parser.add_argument("--cost", nargs=2, type=int, metavar=("ROWS", "COLUMNS"))
    parser.add_argument("--rare", nargs="+", type=int, metavar="ROWS")
    main(parser.parse_args())
