"""`psotune compare`: its options, and what it prints. The work is a `Comparison`'s."""

import argparse
from pathlib import Path

from lit_models.cli import fit
from lit_models.cli.options import say
from lit_models.utils import imports

# Spelled out, so that --help loads no library.
MODELS = (
    *("default", "untuned", "classic", "random", "elm", "pso-elm"),
    *("linear", "svm", "forest", "boosting", "mlp"),
)
_MOST_REPEATS = 200  # the correction for overlap leaves nothing to gain from more


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("comparison").add_argument
    add(
        "--repeats",
        type=_repeats,
        default=10,
        metavar="N",
        help="different splits, as far as the split plan has them (default: 10)",
    )
    add(
        "--models",
        type=_models,
        metavar="A,B",
        help=f"from {', '.join(MODELS)}; the others are tested against the first "
        "(default: the first six, and the baselines of fit)",
    )
    add("--out", metavar="DIR", help="the folder (default: runs/, the file's name and -compare)")
    fit.add_data_arguments(parser, detects=False)
    fit.add_search_arguments(parser.add_argument_group("each search").add_argument)
    fit.add_place_arguments(parser.add_argument_group("where it runs").add_argument)


def run(args: argparse.Namespace) -> int:
    if args.detect:
        raise ValueError(
            "compare is for classes and quantities, so it takes no --detect. "
            "psotune fit --detect scores a detector beside its own baselines."
        )
    if args.healthy is not None:
        raise ValueError("compare counts every mistake alike, so --healthy has no use.")
    from lit_models.run.options import Resources, Settings

    data, note = fit.data_of(args)
    settings = Settings(**fit.options_of(args, Settings))
    resources = Resources(**fit.options_of(args, Resources))
    seed = f"-seed{args.seed}" if args.seed else ""
    out = Path(args.out or Path("runs", f"{fit.file_stem(args)}-compare{seed}"))

    imports.load("lit_models.compare.comparison")
    from lit_models.compare.comparison import Comparison

    comparison = Comparison(data, out, settings, resources, args.repeats, args.models, say)
    if note:
        comparison.notes.append(note)
    results = comparison.results(verbose=True)
    print(results["summary"], end="\n\n")
    print(f"Report:  {out / 'report.html'}")
    print(f"Tables:  {out / 'tables.md'}, {out / 'tables.tex'}")
    return 1 if comparison.never_trained else 0


def _repeats(text: str) -> int:
    if fit.positive(text) > _MOST_REPEATS:
        raise argparse.ArgumentTypeError(f"{text!r} is more than {_MOST_REPEATS}")
    return int(text)


def _models(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name not in MODELS:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(MODELS)}")
    return names
