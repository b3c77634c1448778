"""psotune export: a saved model as one ONNX file."""

import argparse
import warnings
from pathlib import Path

from lit_models.cli.options import check_target, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a run's folder, or a saved model")
    parser.add_argument("--onnx", metavar="FILE", type=Path, required=True, help="where to write")


def run(args: argparse.Namespace) -> int:
    from lit_models.model import load

    check_target(args.onnx)
    if args.onnx.is_file() and args.onnx.stat().st_size and args.onnx.suffix.lower() != ".onnx":
        raise ValueError(f"{args.onnx} exists and is no .onnx file. Choose another name.")
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notices:
        load(args.folder).export_onnx(args.onnx)
    for notice in notices:
        say(str(notice.message))
    say(f"Wrote {args.onnx}.")
    return 0
