"""Whether the reported score is the score on fresh data.

python -m scripts.benchmarks.honesty plants          # made-up plants whose truth is known
python -m scripts.benchmarks.honesty quantities      # the same, with a number as the label
python -m scripts.benchmarks.honesty tep --data-dir DIR    # DIR/tep/train and DIR/tep/test
"""

import argparse
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from lit_models import PSOSDAEClassifier, load, report
from lit_models.run.data import Data
from lit_models.run.options import Resources, RunOptions, Settings
from lit_models.run.rows import Parts
from lit_models.run.run import Run
from scripts.benchmarks.plants import PLANTS, QUANTITY_PLANTS

FAULT_BEGINS = 160  # rows into each of Tennessee Eastman's test runs


def parted(table: pd.DataFrame, seed: int, **reading: str) -> Parts:
    """The table, read and parted as `psotune fit` does it."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "plant.csv"), index=False)
        data = Data(files=Path(folder, "plant.csv"), reading=reading)
        return data.part(data.read(), seed)


def draw(plant: str, seed: int, trials: int) -> dict[str, float]:
    table, fresh = PLANTS[plant](np.random.default_rng(seed))
    parts = parted(table, seed)
    model = PSOSDAEClassifier(n_trials=trials, ensemble=1, n_jobs=1, random_state=seed)
    model.fit(parts.train.X, parts.train.y, groups=parts.plan)
    scores = report.score("", parts.test.y, model.predict(parts.test.X), groups=parts.evidence)
    value, low, high = scores.accuracy
    truth = model.score(fresh, fresh["fault"])
    exact = binomtest(int(scores.right.sum()), len(scores.right)).proportion_ci()
    return {
        "Reported": 100 * value,
        "Fresh": 100 * truth,
        "Covered": 100 * (low <= truth <= high),
        "Width": 100 * (high - low),
        "Width if independent": 100 * (exact.high - exact.low),
    }


def plants(args: argparse.Namespace) -> None:
    means = {}
    seeds = range(args.seed, args.seed + args.draws)
    for plant in args.plants:
        jobs = (joblib.delayed(draw)(plant, seed, args.trials) for seed in seeds)
        means[plant] = pd.DataFrame(joblib.Parallel(args.jobs)(jobs)).mean()
        print(plant, means[plant].round(1).to_dict(), flush=True)
    print(pd.DataFrame(means).T.round(1).to_string())


def draw_quantity(plant: str, seed: int) -> dict[str, float]:
    """The RMSE of extra trees, which are quick, and gain the most from a leak."""
    table, fresh = QUANTITY_PLANTS[plant](np.random.default_rng(seed))
    parts = parted(table, seed, task="quantity")
    features = list(parts.train.X)
    trees = ExtraTreesRegressor(30, random_state=seed).fit(parts.train.X, parts.train.y)
    errors = {
        "Reported": root_mean_squared_error(parts.test.y, trees.predict(parts.test.X)),
        "Fresh": root_mean_squared_error(fresh["target"], trees.predict(fresh[features])),
    }
    train, test = train_test_split(table, test_size=0.3, random_state=seed)
    trees.fit(train[features], train["target"])
    errors["Random split"] = root_mean_squared_error(test["target"], trees.predict(test[features]))
    return errors | {"Split at random": 100 * parts.plan.only_copies}


def quantities(args: argparse.Namespace) -> None:
    means = {}
    seeds = range(args.seed, args.seed + args.draws)
    for plant in QUANTITY_PLANTS:
        jobs = (joblib.delayed(draw_quantity)(plant, seed) for seed in seeds)
        means[plant] = pd.DataFrame(joblib.Parallel(args.jobs)(jobs)).mean()
    print(pd.DataFrame(means).T.to_string(float_format="{:.3g}".format))


def tep(args: argparse.Namespace) -> None:
    def stacked(part: str, first: int) -> pd.DataFrame:
        runs = [
            pd.DataFrame(np.loadtxt(path)[first:]).add_prefix("v").assign(fault=path.stem)
            for path in sorted(Path(args.data_dir, "tep", part).glob("d*.dat"))
        ]
        return pd.concat(runs)

    official = stacked("test", FAULT_BEGINS)
    with tempfile.TemporaryDirectory() as folder:
        stacked("train", 0).to_csv(Path(folder, "tep.csv"), index=False)
        data, out = Data(files=Path(folder, "tep.csv")), Path(folder, "run")
        run = Run.from_files(
            data, RunOptions(out, Settings(seed=args.seed), Resources(jobs=args.jobs))
        )
        reported = run.results()["models"][0]["accuracy"]
        print(*run.parts.notes, sep="\n")
        print("Reported: {value:.1%} ({low:.1%} to {high:.1%})".format(**reported))
        print(f"Official test runs: {load(out).score(official, official['fault']):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["plants", "quantities", "tep"])
    parser.add_argument("--plants", nargs="+", default=list(PLANTS), choices=list(PLANTS))
    parser.add_argument("--draws", type=int, default=50, help="tables of each plant")
    parser.add_argument("--trials", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0, help="of the first draw")
    parser.add_argument("--jobs", type=int, default=joblib.cpu_count())
    parser.add_argument("--data-dir", help="the folder that holds tep/")
    arguments = parser.parse_args()
    {"plants": plants, "quantities": quantities, "tep": tep}[arguments.part](arguments)
