"""Whole fits on the CPU's cores and on one GPU, with CUDA graphs and without."""

import argparse
from contextlib import nullcontext
from functools import partial
from unittest import mock

import joblib
import torch
from sklearn.model_selection import train_test_split

from lit_models import MLELMClassifier, PSOMLELMClassifier, PSOSDAEClassifier
from lit_models.sdae import updates
from scripts.benchmarks.measure import seconds, split, synthetic

MODELS = {
    "search": PSOSDAEClassifier,
    "reference": partial(PSOSDAEClassifier, recipe="reference"),
    "elm": MLELMClassifier,
    "pso-elm": PSOMLELMClassifier,
}
CASES = ["reference:wine", "search:vehicle", "search:letter", "search:200000"]
CASES += ["elm:200000", "pso-elm:satimage"]


def compare(case: str, data_dir: str | None) -> None:
    model, name = case.split(":")
    if name.isdecimal():
        X, X_test, y, y_test = train_test_split(
            *synthetic(int(name)), test_size=0.3, random_state=0
        )
    else:
        X, X_test, y, y_test = split(name, data_dir, 0)
    ways = {f"{joblib.cpu_count()} cores": (0, nullcontext()), "GPU": (1, nullcontext())}
    if "elm" not in model:
        ways["GPU, no graphs"] = (1, mock.patch.object(updates, "replayed", updates.direct))
    for way, (gpus, context) in ways.items():
        estimator = MODELS[model](gpus=gpus, random_state=0)
        with context:
            took = seconds(estimator.fit, X, y)
        accuracy = estimator.score(X_test, y_test)
        print(f"{case:<18} {way:<15} {took:6.1f} s  accuracy {accuracy:.2%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", default=CASES, help="MODEL:SET, or MODEL:ROWS to make up"
    )
    parser.add_argument("--data-dir", help="a folder of CSV files, in place of OpenML")
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    X, _, y, _ = split("wine", None, 0)
    for warm_up in (PSOSDAEClassifier(n_trials=2, gpus=1), MLELMClassifier(gpus=1)):
        warm_up.fit(X, y)  # CUDA loads its kernels on first use
    for each in arguments.cases:
        compare(each, arguments.data_dir)
