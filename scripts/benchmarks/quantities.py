"""Test error on quantities, and the interval's coverage, beside trees with default settings.

The tables are scikit-learn's Diabetes, and each CSV file in --data-dir, with its label last.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from lit_models import PSOSDAERegressor, SDAERegressor

MODELS = {
    "default": lambda seed, jobs: PSOSDAERegressor(random_state=seed, n_jobs=jobs),
    "untuned": lambda seed, jobs: SDAERegressor(random_state=seed),
    "catboost": lambda seed, jobs: CatBoostRegressor(
        random_seed=seed, thread_count=jobs, verbose=False, allow_writing_files=False
    ),
    "lightgbm": lambda seed, jobs: LGBMRegressor(random_state=seed, n_jobs=jobs, verbose=-1),
    "extra-trees": lambda seed, jobs: ExtraTreesRegressor(random_state=seed, n_jobs=jobs),
}


def tables(data_dir: Path | None) -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    found = {"diabetes": load_diabetes(return_X_y=True, as_frame=True)}
    for path in sorted(data_dir.glob("*.csv")) if data_dir else ():
        table = pd.read_csv(path)
        found[path.stem] = pd.get_dummies(table.iloc[:, :-1], dtype=float), table.iloc[:, -1]
    return found


def measure(model: Any, X: pd.DataFrame, y: pd.Series, seed: int) -> dict[str, float]:
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
    began = sum(os.times()[:4])
    model.fit(X_train, y_train)
    result = {"CPU seconds": sum(os.times()[:4]) - began}
    result["RMSE"] = root_mean_squared_error(y_test, model.predict(X_test))
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(X_test).T
        result["covered"] = 100 * np.mean((low <= y_test) & (y_test <= high))
    return result


def main(args: argparse.Namespace) -> None:
    rows = []
    for seed in args.seeds:
        for name, (X, y) in tables(args.data_dir).items():
            for model in args.models if name in (args.sets or [name]) else ():
                result = measure(MODELS[model](seed, args.jobs), X, y, seed)
                print(model, name, seed, pd.Series(result).round(3).to_dict(), flush=True)
                rows.append({"model": model, "set": name, **result})
    means = pd.DataFrame(rows).groupby(["model", "set"], sort=False).mean()
    errors = means["RMSE"].unstack()
    errors["geometric mean"] = np.exp(np.log(errors).mean(axis=1))
    overall = means.drop(columns="RMSE").groupby("model").mean()
    print(errors.join(overall).round(3).to_string())
    if "covered" in means:
        print(means["covered"].dropna().unstack().round(1).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--sets", nargs="+", help="the tables' names (default: all)")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--jobs", type=int, default=joblib.cpu_count(), help="cores to use")
    main(parser.parse_args())
