"""Test accuracy against time: the default search beside what a user would otherwise pick.

A time is that of `fit` on the CPU, with all that an estimator does by default. Unlike a time of
`psotune compare`, it includes our novelty, and no prediction. Each fit is stored, so a run goes on
where it stopped, and models can be added one by one. The others are set against the first.
The ablation is `--models default random classic tpe no-pretraining no-noise single`.
"""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lit_models.compare import fits
from lit_models.compare.models import labels
from lit_models.run.rows import Rows
from lit_models.utils.interrupts import not_swallowed
from scripts.benchmarks.accuracy import models, shifts, tables
from scripts.benchmarks.accuracy.release import Release
from scripts.benchmarks.accuracy.worker import answers, warm_up
from scripts.benchmarks.measure import split
from scripts.datasets import design_tables, more_tables

EIGHT = ["wine", "diabetes", "sonar", "vehicle", "segment", "satimage", "steel_plates", "cwru_time"]
_SKIPPED = {("satimage", 3), ("satimage", 4)}  # the largest of the eight has three splits


def train(
    model: str, seed: int, data: list[Any], jobs: int, release: Release | None, fit: fits.Fit
) -> None:
    X_train, X_test, y_train, y_test = data
    shifted = {level: shifts.shifted(X_train, X_test, level, seed) for level in shifts.LEVELS}
    tests = [X_test, *shifted.values()]
    if model == models.RELEASE:
        assert release is not None
        answered = release.fit(fit, X_train, y_train, tests, seed, jobs)
    else:
        estimator = models.make(model, seed, jobs, X_train)
        with threadpool_limits(jobs), warnings.catch_warnings(action="ignore"), not_swallowed():
            # In threads, since a new process would add its imports to the time.
            with joblib.parallel_config("threading"), fits.timed(fit):
                estimator.fit(X_train, y_train)
            answered = answers(estimator, tests)
        if hasattr(estimator, "study_"):
            summary = estimator.summary()
            fit.measures |= {"search's best": summary["best_value"], "trials": summary["n_trials"]}

    (own, *others), proba, classes = answered
    fit.predictions = labels(own, "classes")
    fit.measures["accuracy"] = 100 * float(np.mean(own == y_test))
    for level, predicted in zip(shifted, others, strict=True):
        fit.measures[level] = 100 * float(np.mean(predicted == np.tile(y_test, shifts.DRAWS)))
    if proba is not None:
        fit.measures["Brier"] = float(np.square(proba - (y_test[:, None] == classes)).sum(1).mean())


def conditions_of(model: str, args: argparse.Namespace) -> fits.Conditions:
    if model == models.RELEASE and args.release:
        return fits.Conditions(args.jobs, code=str(args.release.resolve()))
    return fits.Conditions(args.jobs)


def measure(args: argparse.Namespace, release: Release | None) -> Iterator[dict[str, Any]]:
    """A row for each fit."""
    is_warm = False
    for seed in args.seeds:
        for name in (name for name in args.sets if (name, seed) not in _SKIPPED):
            data = split(name, args.data_dir, seed, args.most_rows)
            sides = zip(data[:2], data[2:], strict=True)
            digest = "-".join(Rows(pd.DataFrame(X), y).digest() for X, y in sides)
            for model in args.models:
                path = args.out / name / f"{seed}-{model}.json"
                if model in args.again:
                    path.unlink(missing_ok=True)
                is_new = fits.stored(path) is None
                if is_new and args.stored:
                    continue
                if is_new and not is_warm and models.is_ours(model):
                    warm_up()
                    is_warm = True
                conditions = conditions_of(model, args)
                work = partial(train, model, seed, data, args.jobs, release)
                try:
                    fit = fits.kept(path, digest, conditions, work)
                except fits.Failed as error:
                    print(f"{model}/{name}/{seed} failed: {error}", flush=True)
                    continue
                row = fit.measures | {"seconds": fit.seconds, "CPU s": fit.cpu_seconds}
                if is_new:
                    shown = ", ".join(f"{key} {value:.4g}" for key, value in row.items())
                    print(f"{model}/{name}/{seed}: {shown}", flush=True)
                elif fit.conditions != conditions and not args.stored:
                    print(f"{model}/{name}/{seed} is kept from {fit.conditions}; see --again.")
                which = {"model": model, "set": name, "seed": seed}
                yield which | {"cores": fit.conditions.cores, "code": fit.conditions.code} | row


def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    with ExitStack() as stack:
        release = stack.enter_context(Release(args.release)) if args.release else None
        results = pd.DataFrame(measure(args, release))
    if results.empty:
        raise SystemExit("There are no results.")
    print(tables.text(results, args.models))
    if args.figure:
        tables.draw(results, args.models, args.figure)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--models",
        nargs="+",
        default=models.USUAL,
        help=f"from {', '.join(models.TITLES)}; and N-trials, such as 8-trials, for a budget",
    )
    add("--sets", nargs="+", default=["eight"], help="names, or eight, design or reporting")
    add("--seeds", nargs="+", type=int, default=range(5), help="satimage skips 3 and 4")
    add("--most-rows", type=int, metavar="N", help="sample larger tables; use another --out")
    add("--jobs", type=int, default=1, help="cores for a fit (default: 1)")
    add("--data-dir", help="a folder of CSV files, in place of OpenML")
    add("--release", type=Path, metavar="DIR", help="a checkout, whose default is model 'release'")
    add("--again", nargs="+", default=[], metavar="MODEL", help="replace these models' stored fits")
    add("--stored", action="store_true", help="train nothing, and report the fits that are stored")
    add("--out", type=Path, default=Path("runs", "accuracy"), help="the folder of the fits")
    add("--figure", type=Path, help="where to draw accuracy against time, on the shared splits")
    args = parser.parse_args(argv)

    args.models = list(dict.fromkeys([*args.models, *([models.RELEASE] if args.release else [])]))
    if unknown := [model for model in args.models if not models.is_known(model)]:
        parser.error(f"unknown models: {', '.join(unknown)}")
    if models.RELEASE in args.models and not (args.release or args.stored):
        parser.error("the model 'release' needs --release DIR")
    if args.release and not (args.release / "lit_models").is_dir():
        parser.error(f"{args.release} is no checkout of this project")
    design = design_tables(args.data_dir)
    named = {
        "eight": EIGHT,
        "design": design,
        "reporting": [name for name in more_tables(args.data_dir) if name not in design],
    }
    if any(named.get(name) == [] for name in args.sets):
        parser.error("those tables need a --data-dir that has them in classes/")
    args.sets = list(dict.fromkeys(each for name in args.sets for each in named.get(name, [name])))
    return args


if __name__ == "__main__":
    main()
