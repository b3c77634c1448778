"""`psotune fit`: read, split, search, score and write the run's folder."""

import argparse
import functools
import time
from pathlib import Path
from typing import Any

import lit_models
from lit_models.cli.options import read_test, read_training, say
from lit_models.cli.run_rows import Rows, split
from lit_models.data.splits import row_groups
from lit_models.data.table import Table
from lit_models.runs import RunFolder

# With the data, these make a run what it is. The others change only how long or where it runs.
_SETTINGS = (
    "model",
    "seed",
    "test_size",
    "scoring",
    "folds",
    "ensemble",
    "cost_penalty",
    "pca",
    "coarse_trials",
    "coarse_pca",
)
_FAMILIES = {
    "sdae": ("PSO-SDAE", "Untuned SDAE", "PSOSDAEClassifier", "SDAEClassifier"),
    "elm": ("Tuned ML-ELM", "Untuned ML-ELM", "TunedMLELMClassifier", "MLELMClassifier"),
}


def fit(args: argparse.Namespace, began: float) -> int:
    aside = [name for name in dict.fromkeys([args.group, args.time]) if name is not None]
    table = read_training(args, aside)
    say(table.describe())
    if len(table.aside.columns) != len(aside):
        raise ValueError("--group and --time each take one column.")
    rows, given = Rows.of(table, args), None
    if ready := read_test(args, table):
        say(ready.describe())
        given = Rows.of(ready, args)
    train, test, notes = split(rows, given, args.test_size, args.seed)
    say("\n".join(notes))

    settings = {"data": rows.digest(), "test data": test.digest()}
    settings |= {name: getattr(args, name) for name in _SETTINGS}
    folder = RunFolder(args.out or _default_folder(args), settings, args.storage)
    results = folder.results()
    if results is not None and not _extends(args, folder.budget, results):
        say(f"This run is finished. --trials above {results['n_trials']} extends it.")
    else:
        with folder.interruptible():
            results = _train(args, began, table, train, test, notes, folder)
    print(results["summary"])
    print(f"\nReport:  {folder.path / 'report.html'}\nTrials:  {folder.dashboard_command()}")
    return 0


def _default_folder(args: argparse.Namespace) -> Path:
    name = Path(args.file).stem + f"-{args.model}" * (args.model != "sdae")
    return Path("runs", name + f"-seed{args.seed}" * (args.seed != 0))


def _extends(args: argparse.Namespace, earlier: Any, results: dict[str, Any]) -> bool:
    if {"trials": args.trials, "timeout": args.timeout} == earlier:
        return False
    if args.trials is not None:
        return bool(args.trials > results["n_trials"])
    return earlier["timeout"] is not None and (args.timeout or float("inf")) > earlier["timeout"]


def _train(
    args: argparse.Namespace,
    began: float,
    table: Table,
    train: Rows,
    test: Rows,
    notes: list[str],
    folder: RunFolder,
) -> dict[str, Any]:
    from lit_models import report, training

    name, plain_name, tuned, plain = _FAMILIES[args.model]
    gpus = sum(device != "cpu" for device in training.devices(args.gpus * (args.dask is None)))
    together = row_groups(test.X, test.groups)

    def score(title: str, model: Any, note: str) -> report.Scores:
        proba = model.predict_proba(test.X)
        guess = model.classes_[proba.argmax(axis=1)]
        about = {"classes": model.classes_, "groups": together, "predict": model.predict}
        return report.score(title, test.y, guess, proba, note=note, **about)

    @functools.cache
    def rivals() -> list[report.Scores]:
        say("Training the baselines.")
        untuned = getattr(lit_models, plain)(gpus=gpus, random_state=args.seed).fit(
            train.X, train.y
        )
        groups = {"train_groups": train.groups, "test_groups": together}
        return [
            *report.score_baselines(train.X, train.y, test.X, test.y, seed=args.seed, **groups),
            score(plain_name, untuned.model_, "One network with default settings."),
        ]

    timeout = None
    if args.timeout is not None:
        rivals()  # first, so that the search knows the time that is left
        timeout = max(0.01, began + args.timeout - time.monotonic() - _report_seconds(test))
    estimator = getattr(lit_models, tuned)(
        n_trials=args.trials,
        timeout=timeout,
        scoring=args.scoring,
        cv=args.folds,
        ensemble=args.ensemble,
        cost_penalty=args.cost_penalty,
        pca=args.pca,
        coarse_trials=args.coarse_trials,
        coarse_pca=args.coarse_pca,
        storage=folder.storage,
        study_name=args.study,
        gpus=gpus if args.dask is None else args.gpus,
        n_jobs=args.jobs,
        dask=args.dask,
        verbose=True,
        random_state=args.seed,
    )

    def save() -> None:
        estimator.model_.label = table.label
        estimator.save(folder.path / "model")
        table.schema.save(folder.path / "model")

    try:
        estimator.fit(train.X, train.y, groups=train.groups, times=train.times)
    finally:
        # At once, and after Ctrl-C too. A finished run keeps its model until the new one is scored.
        if hasattr(estimator, "model_") and not (folder.path / "results.json").exists():
            save()
    search = estimator.summary()
    count = len(estimator.model_.networks)
    note = f"{count} network{'s' * (count > 1)} from {search['n_trials']} trials."
    scores = [score(name, estimator.model_, note), *rivals()]
    notes = notes + estimator.notes_
    results = {
        "test_accuracy": scores[0].accuracy.value,
        **search,
        "train_rows": len(train.y),
        "test_rows": len(test.y),
        "table": table.summary(),
        "notes": notes,
        **report.comparison_json(scores),
        "summary": f"{report.comparison_table(scores)}\n\n{report.verdict(scores)}",
    }
    say("Writing the report.")
    with folder.finishing(results, {"trials": args.trials, "timeout": args.timeout}):
        save()
        report.write_report(
            folder.path,
            model=estimator.model_,
            X_train=train.X,
            y_train=train.y,
            X_test=test.X,
            y_test=test.y,
            scores=scores,
            history=report.History(*estimator.history()),
            best_params=estimator.best_params_,
            reading=table.describe(),
            notes=notes,
            title=Path(args.file).name,
            seed=args.seed,
        )
    return results


def _report_seconds(test: Rows) -> float:
    return 5.0 + min(test.X.size, 300_000) / 100_000 + len(test.y) / 100_000
