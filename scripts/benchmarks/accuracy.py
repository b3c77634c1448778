"""Test accuracy against time: the default search beside what a user would otherwise pick.

Also the ablation: `--models default random tpe no-pretraining no-noise single`.
Results are kept in a JSON file, so that an interrupted run goes on.
"""

import argparse
import json
import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import optuna
import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from lit_models import PSOSDAEClassifier, SDAEClassifier
from lit_models.utils.files import write_json
from scripts.benchmarks.measure import split

SETS = ["wine", "diabetes", "sonar", "vehicle", "segment", "satimage", "steel_plates", "cwru_time"]


def svm(seed: int, jobs: int) -> Any:
    grid = {"svc__C": 10.0 ** np.arange(-1, 4), "svc__gamma": 10.0 ** np.arange(-3, 1)}
    return GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=5, n_jobs=jobs)


def lightgbm(seed: int, jobs: int) -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(random_state=seed, n_jobs=jobs, verbose=-1)


def realmlp(seed: int, jobs: int) -> Any:
    from pytabkit import RealMLP_TD_Classifier

    return RealMLP_TD_Classifier(random_state=seed, n_threads=jobs, device="cpu", verbosity=0)


def ours(**options: Any) -> Callable[[int, int], Any]:
    return lambda seed, jobs: PSOSDAEClassifier(random_state=seed, n_jobs=jobs, **options)


MODELS: dict[str, Callable[[int, int], Any]] = {
    "default": ours(),
    "8-trials": ours(n_trials=8, ensemble=4),
    "untuned": lambda seed, jobs: SDAEClassifier(random_state=seed),
    "svm": svm,
    "forest": lambda seed, jobs: RandomForestClassifier(random_state=seed, n_jobs=jobs),
    "lightgbm": lightgbm,
    "mlp": lambda seed, jobs: make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)),
    "realmlp": realmlp,
}
TITLES = {
    "default": "PSO-SDAE",
    "8-trials": "PSO-SDAE, 8 trials",
    "untuned": "Untuned SDAE",
    "svm": "Tuned SVM",
    "forest": "Random forest",
    "lightgbm": "LightGBM",
    "mlp": "MLP",
    "realmlp": "RealMLP",
}
ABLATION: dict[str, Callable[[int, int], Any]] = {
    "random": lambda seed, jobs: ours(sampler=optuna.samplers.RandomSampler(seed))(seed, jobs),
    "tpe": lambda seed, jobs: ours(sampler=optuna.samplers.TPESampler(seed=seed))(seed, jobs),
    "no-pretraining": ours(pretraining=0),
    "no-noise": ours(space={"noise": 0.0, "finetune_noise": 0.0}),
    "single": ours(ensemble=1),
}


def measure(model: str, name: str, seed: int, args: argparse.Namespace) -> dict[str, float]:
    X_train, X_test, y_train, y_test = split(name, args.data_dir, seed)
    estimator = (MODELS | ABLATION)[model](seed, args.jobs)
    if model == "single":  # the search is the default's, which is stored
        estimator.set_params(study_name=f"default-{name}-{seed}")
    elif isinstance(estimator, PSOSDAEClassifier):
        estimator.set_params(study_name=f"{model}-{name}-{seed}")
    if isinstance(estimator, PSOSDAEClassifier):
        estimator.set_params(storage=args.out.with_suffix(".db"))
    began, cpu = time.perf_counter(), _cpu_seconds()
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(X_train, y_train)
    result = {"seconds": time.perf_counter() - began, "CPU seconds": _cpu_seconds() - cpu}
    result["accuracy"] = 100 * np.mean(estimator.predict(X_test) == y_test)
    if hasattr(estimator, "predict_proba"):
        truth = np.asarray(y_test)[:, None] == estimator.classes_
        result["Brier"] = float(np.square(estimator.predict_proba(X_test) - truth).sum(1).mean())
    if isinstance(estimator, PSOSDAEClassifier):
        result["search's best"] = estimator.study_.best_value
    return result


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def main(args: argparse.Namespace) -> None:
    args.out.parent.mkdir(parents=True, exist_ok=True)
    kept = json.loads(args.out.read_text()) if args.out.exists() else {}
    rows = []
    for seed in args.seeds:
        for name in (name for name in args.sets if name != "satimage" or seed not in (3, 4)):
            for model in args.models:
                if (key := f"{model}/{name}/{seed}") not in kept:
                    kept[key] = measure(model, name, seed, args)
                    write_json(args.out, kept)
                    print(key, {k: round(float(v), 4) for k, v in kept[key].items()}, flush=True)
                rows.append({"model": model, "set": name, **kept[key]})
    means = pd.DataFrame(rows).groupby(["model", "set"], sort=False).mean()
    table = means["accuracy"].unstack().loc[args.models, args.sets].round(1)
    overall = means.groupby("model", sort=False).mean()
    print(table.join(overall.round(4)).to_string())
    if args.figure:
        draw(overall, args.figure)


def draw(overall: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for model, (time_taken, accuracy) in overall[["CPU seconds", "accuracy"]].iterrows():
        own = "SDAE" in TITLES.get(model, "")
        colour = "#c2410c" if own else "#475569"
        axes.plot(time_taken, accuracy, "o", color=colour)
        label = {
            "xytext": (7, -3) if own else (0, -15),
            "textcoords": "offset points",
            "ha": "left" if own else "center",
            "color": colour,
        }
        axes.annotate(TITLES.get(model, model), (time_taken, accuracy), **label)
    axes.set(xscale="log", xlabel="CPU seconds to fit one table", ylabel="Mean test accuracy (%)")
    axes.margins(0.2, 0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=150)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=[*MODELS, *ABLATION])
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=range(5), help="satimage skips 3 and 4"
    )
    parser.add_argument("--jobs", type=int, default=joblib.cpu_count(), help="cores to use")
    parser.add_argument("--data-dir", help="a folder of CSV files, in place of OpenML")
    parser.add_argument("--out", type=Path, default=Path("runs", "accuracy.json"))
    parser.add_argument("--figure", type=Path, help="where to draw accuracy against time")
    main(parser.parse_args())
