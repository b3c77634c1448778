"""psotune inspect: how a file would be read."""

import argparse
import json

from lit_models.cli.options import add_table_arguments, table_options
from lit_models.cli.recognition import table_of, window_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the account as JSON")


def run(args: argparse.Namespace) -> int:
    if args.healthy is not None and not args.detect:
        raise ValueError("--healthy changes how a file is read only with --detect.")
    options = table_options(args)
    window, note = window_of(args, options)
    notes = [note] if note else []
    if window is None:
        try:
            table = table_of(args, options)
        except ValueError as error:
            raise ValueError(" ".join([str(error), *notes])) from error
        table.notes += notes
        print(json.dumps(table.summary()) if args.json else table.describe())
        return 0

    from lit_models.reading.recordings.read import read_recordings
    from lit_models.run.recordings.groups import with_groups

    recordings = read_recordings(
        args.files,
        names=args.names,
        needs_label=False if args.detect else None,
        healthy=args.healthy,
        **options,
    )
    recordings, _ = with_groups(recordings)
    recordings.check_window(window)
    recordings.notes += notes
    print(json.dumps(recordings.summary(window)) if args.json else recordings.describe(window))
    return 0
