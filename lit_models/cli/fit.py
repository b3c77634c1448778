"""`psotune fit`: its options, and what it prints. The work is a `Run`'s."""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lit_models.cli.options import add_table_arguments, add_test_arguments, say, table_options

if TYPE_CHECKING:
    from lit_models.run.data import Data

# Spelled out, so that --help loads no library.
SCORINGS = {
    "classes": (
        "brier",
        "log_loss",
        "accuracy",
        "balanced_accuracy",
        "f1_macro",
        "roc_auc",
        "average_precision",
    ),
    "quantity": ("rmse", "mae", "r2"),
}

# A detector has no search, no classes to choose between, and nothing that a clock could cut short.
_NOT_FOR_DETECTING = {
    "model": "sdae",
    "cost_penalty": 0,
    "coarse_trials": 0,
    "study": "psotune",
    **dict.fromkeys(["trials", "timeout", "scoring", "weight", "folds", "ensemble", "pca"]),
    **dict.fromkeys(["miss_cost", "coarse_pca", "dask", "storage"]),
}


def add_data_arguments(parser: argparse.ArgumentParser, detects: bool = True) -> None:
    """Those that `data_of` gathers, but for --weight."""
    add_table_arguments(parser, detects)
    add_test_arguments(parser)
    add = parser.add_argument_group("held-out rows").add_argument
    add(
        "--test-size",
        type=_share,
        default=0.3,
        metavar="SHARE",
        help="rows kept for the test (default: 0.3)",
    )
    add(
        "--hold-out",
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="test on a condition, such as load=3, that takes no part in training",
    )
    add("--group", metavar="COLUMN", help="keep rows of one machine, batch or patient on one side")
    add("--time", metavar="COLUMN", help="train on earlier rows and score on later ones")


def add_search_arguments(add: Callable[..., Any]) -> None:
    """`add` is a group's `add_argument`."""
    add("--trials", type=positive, metavar="N", help="trials in all (default: by the table's size)")
    add(
        "--scoring",
        choices=[*SCORINGS["classes"], *SCORINGS["quantity"]],
        metavar="NAME",
        help=f"what the search improves: {', '.join(SCORINGS['classes'])}; for a quantity, "
        f"{', '.join(SCORINGS['quantity'])} (default: the first)",
    )
    add("--weight", metavar="COLUMN", help="how much each row counts in training and the search")
    add("--folds", type=positive, metavar="K", help="1 is a validation split (default: by size)")
    add("--ensemble", type=positive, metavar="N", help="final networks; 1 keeps a single one")
    add(
        "--cost-penalty",
        type=float,
        default=0.0,
        metavar="X",
        help="the score that doubling the cost must earn",
    )
    add("--pca", type=positive, metavar="N", help="train on N principal components")
    add(
        "--coarse-trials",
        type=positive,
        default=0,
        metavar="N",
        help="narrow the ranges with a first search",
    )
    add("--coarse-pca", type=positive, metavar="N", help="as --pca, for the first search alone")
    add(
        "--seed",
        type=_whole,
        default=0,
        metavar="S",
        help="of the splits and the search (default: 0)",
    )


def add_place_arguments(add: Callable[..., Any]) -> None:
    add("--gpus", type=_whole, default=0, metavar="N", help="CUDA devices to use (default: 0)")
    add("--jobs", type=positive, metavar="N", help="cores to use (default: all)")
    add("--dask", metavar="ADDRESS", help="train on this Dask cluster")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add = parser.add_argument_group("the delivered model").add_argument
    add(
        "--false-alarms",
        type=_alarm_share,
        metavar="SHARE",
        help="known or healthy rows that may be called unknown (default: 0.01)",
    )
    add(
        "--miss-cost",
        type=_cost,
        metavar="N",
        help="the false alarms that a missed fault is as bad as (default: no costs)",
    )
    add("--refit", action="store_true", help="after scoring, train the model on every row")

    add = parser.add_argument_group("search").add_argument
    add("--out", metavar="DIR", help="the run's folder (default: runs/ and the file's name)")
    add(
        "--model",
        choices=("sdae", "elm"),
        default="sdae",
        help="the model family; elm predicts only classes (default: sdae)",
    )
    add("--timeout", type=_seconds, metavar="SECONDS", help="time for the whole command")
    add_search_arguments(add)

    add = parser.add_argument_group("where it runs").add_argument
    add_place_arguments(add)
    add("--storage", metavar="URL", help="an Optuna database (default: study.db in the folder)")
    add("--study", default="psotune", metavar="NAME", help="the study's name (default: psotune)")


def run(args: argparse.Namespace) -> int:
    began = time.monotonic()
    if args.detect:
        _check_detecting(args)
    from lit_models.run.contents import Delivery
    from lit_models.run.options import Resources, RunOptions, Settings
    from lit_models.tuning.settings import storage_url

    if args.storage:
        # First, since the rest of an unquoted connection string may be among the files.
        storage_url(args.storage)
    data, note = data_of(args)
    settings = Settings(**options_of(args, Settings))
    resources = Resources(**options_of(args, Resources), began=began)
    delivery = Delivery(
        false_alarms=args.false_alarms,
        miss_cost=args.miss_cost or 1.0,
        equal_costs=args.miss_cost == 1,
        healthy=args.healthy,
        refit=args.refit,
    )
    out = args.out or _default_folder(args)
    kind = _kind_of_run(args.detect, data.window)
    job = kind.from_files(data, RunOptions(out, settings, resources, say, delivery))
    if note:
        job.parts.notes.append(note)
    if job.is_finished():
        say(job.finished_notice())
    print(job.results()["summary"], end="\n\n")
    for name, place in job.places().items():
        print(f"{name}:  {place}")
    return 0


def data_of(args: argparse.Namespace) -> tuple["Data", str]:
    """The files and how to part them, and any note on why they are read as recordings."""
    from lit_models.cli.recognition import window_of
    from lit_models.run.data import Data

    reading = table_options(args)
    window, note = window_of(args, reading)
    if note:
        say(note)

    part = {"sheet": args.test_sheet, "variables": args.test_variables}
    part = {name: value for name, value in part.items() if value is not None}
    data = Data(
        files=args.files,
        reading=reading,
        group=args.group,
        time=args.time,
        weight=args.weight,
        test=args.test or (args.files[0] if part else None),
        test_reading=part,
        test_size=args.test_size,
        names=args.names,
        window=window,
        held_out=args.hold_out,
    )
    return data, note


def options_of(args: argparse.Namespace, kind: type) -> dict[str, Any]:
    """The options that are fields of the dataclass `kind`."""
    return {f.name: getattr(args, f.name) for f in fields(kind) if hasattr(args, f.name)}


def file_stem(args: argparse.Namespace) -> str:
    """The name of the first file or folder, which names the run."""
    first = Path(args.files[0]).resolve() if Path(args.files[0]).is_dir() else Path(args.files[0])
    return first.stem


def _kind_of_run(detect: bool, window: int | None) -> Any:
    if window is None:
        from lit_models.run.detection.run import DetectionRun
        from lit_models.run.run import Run

        return DetectionRun if detect else Run
    from lit_models.run.recordings.run import RecordingDetectionRun, RecordingRun

    return RecordingDetectionRun if detect else RecordingRun


def _check_detecting(args: argparse.Namespace) -> None:
    given = [name for name, default in _NOT_FOR_DETECTING.items() if getattr(args, name) != default]
    if given:
        options = ", ".join(f"--{name.replace('_', '-')}" for name in given)
        raise ValueError(
            f"--detect trains one detector on healthy rows, without a search, so it takes no "
            f"{options}. --false-alarms sets its threshold."
        )


def _default_folder(args: argparse.Namespace) -> Path:
    name = file_stem(args)
    if args.detect:
        name += "-detect"
    if args.model != "sdae":
        name += f"-{args.model}"
    if args.seed:
        name += f"-seed{args.seed}"
    return Path("runs", name)


def _whole(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**31 - 1}")
    return int(text)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _seconds(text: str) -> float:
    return _between(text, math.inf, "a positive number of seconds")


def _share(text: str) -> float:
    return _between(text, 1, "a share between 0 and 1, such as 0.3")


def _alarm_share(text: str) -> float:
    return _between(text, 1, "a share between 0 and 1, such as 0.01 for 1%")


def _cost(text: str) -> float:
    return _between(text, math.inf, "a positive number")


def _between(text: str, top: float, wanted: str) -> float:
    try:
        if 0 < float(text) < top:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")
