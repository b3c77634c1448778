"""psotune predict: for each row or window of a file, a prediction and its novelty, as CSV."""

from __future__ import annotations

import argparse
import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from lit_models.cli.options import add_format_arguments, check_target, format_options, say
from lit_models.utils.arguments import whole
from lit_models.utils.files import atomic

if TYPE_CHECKING:
    from lit_models.cli.summaries import Summaries
    from lit_models.model import Model
    from lit_models.reading.matching import Chunk
    from lit_models.reading.places import Expected

# No program would open CSV text under such a name.
_OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|tsv|parquet|feather|mat|np[yz]|h5|hdf5|arff|json|xml|html?|pdf|gz|zip)", re.I
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a run's folder, or a saved model")
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a table or recording in any format that fit reads, or a folder",
    )
    parser.add_argument(
        "--out", metavar="CSV", type=Path, help="write a new file for Excel, not standard output"
    )
    parser.add_argument(
        "--id",
        metavar="COLUMN",
        action="append",
        default=[],
        help="copy this column of FILE through, by name or position; may be given again",
    )
    parser.add_argument(
        "--explain", metavar="N", type=int, help="add each row's N most responsible columns"
    )
    group = parser.add_argument_group("recordings", "For a model that judges windows of a signal.")
    group.add_argument(
        "--step",
        metavar="N",
        type=int,
        help="begin a window every N samples (default: windows lie end to end)",
    )
    group.add_argument(
        "--summary", metavar="CSV", type=Path, help="also write a line for each recording"
    )
    add_format_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from lit_models.cli.answers import Answers, added_columns, holds_predictions
    from lit_models.cli.summaries import Summaries, added_to_summaries, holds_summaries
    from lit_models.model import load

    if args.out is not None:
        _check_path("--out", args.out, "predictions", holds_predictions)
    if args.summary is not None:
        _check_path("--summary", args.summary, "summaries", holds_summaries)
        if args.out is not None and args.out.resolve() == args.summary.resolve():
            raise ValueError("--out and --summary need a file each.")
        if args.summary.exists():
            _check_none_lost(args.summary, "summaries", added_to_summaries(args.summary))
    model = load(args.folder)
    summaries = None if model.windowing is None else Summaries(model)
    parts = Answers(model, args.explain, say, summaries).text(_chunks(args, model, summaries))
    if args.out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        sys.stdout.writelines(parts)
    else:
        header = next(parts)
        if args.out.exists():
            _check_none_lost(args.out, "predictions", added_columns(args.out, header, model))
        _write(args.out, chain([header], parts))
    if summaries is not None and args.summary is not None:
        _write(args.summary, summaries.text())
    return 0


def _chunks(args: argparse.Namespace, model: Model, summaries: Summaries | None) -> Iterator[Chunk]:
    from lit_models.reading.matching import stream_chunks

    expected, options = _expected(model), format_options(args)
    if model.windowing is not None and summaries is not None:
        from lit_models.cli.windows import window_chunks

        step = None if args.step is None else whole("--step", args.step, 1)
        return window_chunks(
            args.file, model.windowing, expected.source, summaries, say, args.id, step, **options
        )
    if args.step is not None or args.summary is not None:
        raise ValueError(
            "This model was trained on a table, and --step and --summary are for a model of "
            "recordings."
        )
    series = model.series if model.lags else None
    return stream_chunks(args.file, expected, say, args.id, series, **options)


def _check_path(option: str, path: Path, content: str, holds: Callable[[Path], bool]) -> None:
    """Nothing is replaced but earlier output of the same kind."""
    if _OTHER_FORMATS.fullmatch(path.suffix):
        raise ValueError(
            f"{content.capitalize()} are written as CSV, not as {path.suffix}. "
            f"Give {option} {path.with_suffix('.csv')}, which Excel opens."
        )
    check_target(path)
    if path.exists() and not holds(path):
        raise ValueError(f"{path} exists and holds no {content}. Choose another name.")


def _check_none_lost(path: Path, content: str, added: list[str]) -> None:
    from lit_models.data.names import listing

    if added:
        raise ValueError(
            f"{path} has columns that new {content} would lose: {listing(added)}. "
            "Choose another name, or delete it."
        )


def _write(path: Path, parts: Iterable[str]) -> None:
    # Without the byte-order mark, Excel takes UTF-8 for the local encoding.
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8-sig") as file:
        file.writelines(parts)
    say(f"Wrote {path}.")


def _expected(model: Model) -> Expected:
    from lit_models.data.frames import default_names
    from lit_models.reading.places import Expected, Source
    from lit_models.tasks import Classes, Quantity

    columns = model.features if model.windowing is None else list(model.windowing.channels)
    named = columns != default_names(len(columns))
    source = Source(**model.source or {"labels": [model.label or "label"], "named": named})
    task = model.task
    if isinstance(task, Quantity):
        return Expected(model.schema, [], source, spread=(task.center, task.scale))
    classes = [str(name) for name in task.classes] if isinstance(task, Classes) else []
    return Expected(model.schema, classes, source)
