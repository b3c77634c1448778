"""psotune inspect: how a file would be read."""

import argparse
import json

from lit_models.cli.options import add_table_arguments, read_training


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the account as JSON")


def run(args: argparse.Namespace) -> int:
    table = read_training(args)
    print(json.dumps(table.summary()) if args.json else table.describe())
    return 0
