"""Whether `inspect` and `fit` read their files as a table or as recordings."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lit_models.reading.recordings.recognise import WindowChoice
    from lit_models.table import Table


def window_of(args: argparse.Namespace, options: dict[str, Any]) -> "WindowChoice":
    from lit_models.reading.recordings.recognise import choose_window

    def is_table() -> bool:
        try:
            table_of(args, options)
        except ValueError:
            return False
        return True

    return choose_window(args.files, args.window, args.names, args.detect, is_table, **options)


def table_of(args: argparse.Namespace, options: dict[str, Any]) -> "Table":
    if args.detect:
        from lit_models.run.detection.healthy import read_table as read_for_detector

        return read_for_detector(args.files, args.healthy, names=args.names, **options)

    from lit_models.table import read_table

    return read_table(args.files, names=args.names, **options)
