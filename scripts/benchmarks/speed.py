"""The packed search beside one Lightning Trainer per fit and a plain PyTorch loop.

The baselines train a sample of the search's own fits on one core, and are credited with perfect
use of every core. Wine runs the reference protocol; other sets run the default search.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import torch
from optuna.trial import TrialState

from lit_models import PSOSDAEClassifier, training
from lit_models.tuning.problem import Family, Fit, Problem
from lit_models.tuning.search import SCREENING_EFFORT
from scripts.benchmarks import plain
from scripts.benchmarks.measure import memory_watch, seconds, split


class Watched(PSOSDAEClassifier):
    """Keeps the folds and the recipe, so that the baselines can do the same work."""

    def _family(self, problem: Problem) -> Family:
        self.problem, self.family = problem, super()._family(problem)
        return self.family

    def fits(self) -> list[Fit]:
        folds, fits = range(len(self.problem.folds)), []
        for trial in self.study_.trials:
            efforts = [1.0] if trial.state == TrialState.COMPLETE else [SCREENING_EFFORT]
            efforts = ([SCREENING_EFFORT] + efforts)[::-1][
                : trial.user_attrs["n_fits"] // len(folds)
            ]
            fits += [Fit(trial.params, fold, effort) for effort in efforts for fold in folds]
        assert len(fits) == self.n_fits_
        return fits


def baseline_seconds(search: Watched, fit: Fit, train: object, device: str) -> float:
    problem, family = search.problem, search.family
    rows = problem.scaled(fit.fold, family.scaling(fit.params))
    x, y = torch.from_numpy(rows.x).to(device), torch.from_numpy(rows.y).to(device)

    def run() -> None:
        member, recipe = family.member(problem, fit), family.recipe(0)
        net = plain.PlainSDAE(x.shape[1], problem.n_classes, member, recipe).to(device)
        train(net, x, y, *family.schedule(problem, fit))
        net.head.bias.sum().item()  # waits for a GPU

    return seconds(run)


def product_rate(device: str) -> float:
    """Multiplications a second in large float32 products, on one core or one GPU."""
    a = torch.rand((1024 if device == "cpu" else 8192,) * 2, device=device)
    products = [lambda: (a @ a)[0, 0].item()] + [lambda: a.numpy() @ a.numpy()] * (device == "cpu")
    return len(a) ** 3 / min(seconds(product) for product in products * 8)


def compare(name: str, args: argparse.Namespace) -> None:
    X, _, y, _ = split(name, args.data_dir, args.seed)
    devices = training.devices(args.gpus)
    lanes = joblib.cpu_count() if devices == ["cpu"] else len(devices)
    with tempfile.TemporaryDirectory() as folder, memory_watch() as memory:
        search = Watched(
            recipe="reference" if name == "wine" else "default",
            ensemble=1,
            storage=Path(folder, "study.db"),
            gpus=args.gpus,
            random_state=args.seed,
        ).fit(X, y)
    ours, fits = search.search_seconds_, search.fits()
    work = np.array([search.family.operations(search.problem, fit) for fit in fits])
    print(
        f"{name}: {len(fits)} fits in {ours:.1f} s on {lanes} x {devices[0]}, {max(memory):.2f} GB"
    )
    # Evenly spaced by cost, so that a small sample stands for them all.
    sample = np.argsort(work)[
        ((np.arange(args.sample) + 0.5) * len(fits) / args.sample).astype(int)
    ]
    rivals = {"plain PyTorch loop": plain.loop}
    if name == "wine":
        rivals["a Trainer per fit, with a DataLoader"] = plain.lightning
        rivals["a Trainer per fit, with ready batches"] = partial(plain.lightning, ready=True)
    with training.one_thread():
        for title, train in rivals.items():
            baseline_seconds(search, fits[0]._replace(effort=0.05), train, devices[0])  # warm-up
            each = np.mean([baseline_seconds(search, fits[i], train, devices[0]) for i in sample])
            total = each * len(fits) / lanes
            print(
                f"  {title}: {each:.3f} s a fit, {total:.0f} s; we are {total / ours:.1f} x faster"
            )
        share = work.sum() / ours / lanes / product_rate(devices[0])
    print(f"  the search's own products, without padding, run at {share:.0%} of the machine's rate")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["wine"], help="such as wine satimage letter")
    parser.add_argument("--data-dir", help="a folder of CSV files, in place of OpenML")
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sample", type=int, default=10, help="fits that each baseline trains")
    arguments = parser.parse_args()
    for set_name in arguments.sets:
        compare(set_name, arguments)
