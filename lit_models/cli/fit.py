"""`psotune fit`: its options. The work is in `run.py`, which takes seconds to import."""

import argparse
import math
import time

from lit_models.cli.options import add_table_arguments, add_test_arguments

SCORINGS = ("brier", "log_loss", "accuracy", "balanced_accuracy", "f1_macro")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    add_test_arguments(parser)
    add = parser.add_argument_group("held-out rows").add_argument
    add(
        "--test-size",
        type=_share,
        default=0.3,
        metavar="SHARE",
        help="rows kept for the test (default: 0.3)",
    )
    add("--group", metavar="COLUMN", help="keep rows of one machine, batch or patient on one side")
    add("--time", metavar="COLUMN", help="train on earlier rows and score on later ones")

    add = parser.add_argument_group("search").add_argument
    add("--out", metavar="DIR", help="the run's folder (default: runs/ and the file's name)")
    add("--model", choices=("sdae", "elm"), default="sdae", help="the model family (default: sdae)")
    add(
        "--trials", type=_positive, metavar="N", help="trials in all (default: by the table's size)"
    )
    add("--timeout", type=_seconds, metavar="SECONDS", help="time for the whole command")
    add(
        "--scoring",
        choices=SCORINGS,
        default="brier",
        help="what the search improves (default: brier)",
    )
    add("--folds", type=_positive, metavar="K", help="1 is a validation split (default: by size)")
    add("--ensemble", type=_positive, metavar="N", help="final networks; 1 keeps a single one")
    add(
        "--cost-penalty",
        type=float,
        default=0.0,
        metavar="X",
        help="the score that doubling the cost must earn",
    )
    add("--pca", type=_positive, metavar="N", help="train on N principal components")
    add(
        "--coarse-trials",
        type=_positive,
        default=0,
        metavar="N",
        help="narrow the ranges with a first search",
    )
    add("--coarse-pca", type=_positive, metavar="N", help="as --pca, for the first search alone")
    add(
        "--seed",
        type=_whole,
        default=0,
        metavar="S",
        help="of the splits and the search (default: 0)",
    )

    add = parser.add_argument_group("where it runs").add_argument
    add("--gpus", type=_whole, default=0, metavar="N", help="CUDA devices to use (default: 0)")
    add("--jobs", type=_positive, metavar="N", help="cores to use (default: all)")
    add("--dask", metavar="ADDRESS", help="train on this Dask cluster")
    add("--storage", metavar="URL", help="an Optuna database (default: study.db in the folder)")
    add("--study", default="psotune", metavar="NAME", help="the study's name (default: psotune)")


def run(args: argparse.Namespace) -> int:
    began = time.monotonic()
    from lit_models.cli.run import fit

    return fit(args, began)


def _whole(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**31 - 1}")
    return int(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _seconds(text: str) -> float:
    return _between(text, math.inf, "a positive number of seconds")


def _share(text: str) -> float:
    return _between(text, 1, "a share between 0 and 1, such as 0.3")


def _between(text: str, top: float, wanted: str) -> float:
    try:
        if 0 < float(text) < top:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")
