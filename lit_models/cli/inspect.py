"""psotune inspect: how a file would be read."""

import argparse
import json

from lit_models.cli.options import add_table_arguments, table_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the account as JSON")


def run(args: argparse.Namespace) -> int:
    from lit_models.table import read_table

    if args.detect:
        from lit_models.run.detection.healthy import read_table as read_for_detector

        table = read_for_detector(args.files, args.healthy, **table_options(args))
    elif args.healthy is not None:
        raise ValueError("--healthy changes how a file is read only with --detect.")
    else:
        table = read_table(args.files, **table_options(args))
    print(json.dumps(table.summary()) if args.json else table.describe())
    return 0
