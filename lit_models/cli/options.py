"""The options that say how to read a file, shared by the subcommands."""

import argparse
import sys
from pathlib import Path
from typing import Any

_SHORTEST_WINDOW = 2  # a single sample is a row of a table
_FORMAT: dict[str, dict[str, Any]] = {
    "sheet": {"metavar": "SHEET", "help": "the workbook's sheet; several (a,b) are stacked"},
    "variables": {"metavar": "X,Y", "help": "the Matlab or NumPy variables, the labels last"},
    "stack": {
        "action": "store_true",
        "default": None,
        "help": "read all sheets or matrices as one table; their names serve as the classes "
        "if they hold none",
    },
    "encoding": {"metavar": "NAME", "help": "the text's encoding, such as gbk or big5"},
    "separator": {"metavar": "MARK", "help": "one character, 'tab' or 'space'"},
    "decimal": {"metavar": "MARK", "choices": [".", ","], "help": "the decimal mark: . or ,"},
    "header": {"metavar": "ROW", "type": int, "help": "the row of names, or 0 for none"},
    "transpose": {
        "action": argparse.BooleanOptionalAction,
        "help": "whether each sample is a column of the file",
    },
}


class _Listed(argparse.Action):
    """An option that is given twice means the list a,b, and not the last alone."""

    def __call__(self, parser: Any, args: Any, value: Any, option: str | None = None) -> None:
        earlier = getattr(args, self.dest)
        setattr(args, self.dest, value if earlier is None else f"{earlier},{value}")


def say(text: str) -> None:
    """Progress, notices and refusals go to standard error."""
    print(text, file=sys.stderr, flush=True)


def check_target(path: Path) -> None:
    """Refuse a path at which no file can be written, before the work is done."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device. Name a file.")
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {path.parent}.")


def add_format_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("file format", "Found from the file unless given.")
    for name, settings in _FORMAT.items():
        group.add_argument(f"--{name}", **settings)


def add_table_arguments(parser: argparse.ArgumentParser, detects: bool = True) -> None:
    """FILE, and the options that `table_options` gathers.

    A command that `detects` nothing does not show the options for it, but can say why it refuses.
    """
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="a table, or several files or a folder of them"
    )
    group = parser.add_argument_group(
        "columns", "Give a name, a position from 1, a range such as 2-5, or a list such as a,b."
    )
    group.add_argument("--label", metavar="COLUMN", help="what to predict, or its flag columns")
    group.add_argument(
        "--task",
        choices=("classes", "quantity"),
        help="what the label holds (default: a quantity if it is continuous)",
    )
    detect = group.add_argument(
        "--detect", action="store_true", help="learn from healthy rows alone; a label is optional"
    )
    healthy = group.add_argument(
        "--healthy",
        metavar="CLASS",
        action=_Listed,
        help="the class without a fault; with --detect, several as a,b (default: found, or asked)",
    )
    if not detects:
        detect.help = healthy.help = argparse.SUPPRESS
    many: dict[str, Any] = {"metavar": "COLUMNS", "action": "append", "default": []}
    group.add_argument("--drop", help="columns to leave out", **many)
    group.add_argument("--keep", help="columns to use that would be dropped", **many)
    _add_recording_arguments(parser)
    add_format_arguments(parser)


def _add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("recordings", "Raw signals, with a column for each channel.")
    group.add_argument(
        "--window",
        type=_window,
        metavar="N",
        help="read the files as recordings, and judge N samples at a time; 0 reads a table",
    )
    group.add_argument(
        "--names",
        metavar="PATTERN",
        help="the class and conditions in each file's name, as in '{class}_{load}'",
    )


def _window(text: str) -> int:
    if not text.isdecimal() or 0 < int(text) < _SHORTEST_WINDOW:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number of samples, {_SHORTEST_WINDOW} or more, nor 0 for a table"
        )
    return int(text)


def add_test_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("test set")
    group.add_argument(
        "--test",
        metavar="FILE",
        help="a ready test set, a file or a folder; else rows are held out",
    )
    group.add_argument("--test-sheet", metavar="SHEET", help="the test set's sheet")
    group.add_argument("--test-variables", metavar="X,Y", help="the test set's variables")


def format_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in _FORMAT if (value := getattr(args, name)) is not None}


def table_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `read_table`, or with --detect for a detector's reader."""
    columns = {"label": args.label, "drop": args.drop, "keep": args.keep}
    if not args.detect:
        columns["task"] = args.task
    elif args.task is not None:
        raise ValueError("--detect predicts no label, so it takes no --task.")
    return columns | format_options(args)
