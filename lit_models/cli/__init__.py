"""The psotune command. Each subcommand's module loads its libraries only when it runs."""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from lit_models.cli.cores import at_most
from lit_models.cli.options import say

_COMMANDS = {
    "inspect": "Show how a file would be read, without training.",
    "fit": "Tune, score and save a model of a table or of recordings.",
    "compare": "Compare our models and the baselines over repeated splits.",
    "predict": "Write a prediction for each row or window of a file, as CSV.",
    "export": "Write a saved model as one ONNX file.",
}


class _Parser(argparse.ArgumentParser):
    """argparse quotes the words that it refuses, and one may be a storage with a password."""

    def parse(self, argv: Sequence[str] | None) -> argparse.Namespace:
        args, unknown = self.parse_known_args(argv)
        if unknown:
            options = [re.match(r"--[\w-]+|-[A-Za-z]", word) for word in unknown]
            words = [option[0] if option else "VALUE" for option in options]
            self.error(f"unrecognized arguments: {' '.join(words)}")
        return args

    def error(self, message: str) -> NoReturn:
        from lit_models.tuning.settings import shown

        super().error(re.sub(r"\S+", lambda word: shown(word[0]), message))


class _Version(argparse.Action):
    """Looks the version up only when it is asked for, since every command would wait for it."""

    def __call__(self, parser: Any, args: Any, value: Any, option: str | None = None) -> None:
        from importlib.metadata import version

        print(f"psotune {version('psosampler')}")
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Not every console can show Chinese.
    try:
        args = _parser().parse(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        with at_most(getattr(args, "jobs", None)):
            status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python must not flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        say("psotune: interrupted.")
        return 130
    except (ValueError, OSError, ImportError, MemoryError) as error:
        say(f"psotune: {_explain(error)}")
        return 1
    return status


def _parser() -> _Parser:
    parser = _Parser(
        prog="psotune",
        description="From a table of measurements to a tuned, scored and deployable model.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "there is not enough memory for this job."
    return " ".join(str(error).splitlines())
