"""The public data sets that the scripts and benchmarks use, loaded by name."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

BUNDLED = {
    "wine": datasets.load_wine,
    "iris": datasets.load_iris,
    "digits": datasets.load_digits,
    "breast_cancer": datasets.load_breast_cancer,
}
OPENML_IDS = {
    "diabetes": 37,  # Pima Indians: NIDDK, V. Sigillito
    "satimage": 294,  # Statlog Landsat: A. Srinivasan (the copy with all 6,435 rows)
    "segment": 36,  # Vision Group, UMass; C. Brodley
    "sonar": 40,  # Gorman and Sejnowski
    "vehicle": 54,  # J. P. Siebert, Turing Institute
    "german_credit": 31,  # H. Hofmann
    "steel_plates": 40982,  # Semeion Research Center
    "letter": 6,  # D. Slate
    "shuttle": 40685,  # J. Catlett, NASA
    "mnist": 554,  # LeCun, Cortes and Burges
    "cwru_time": None,  # features: B. Sahoo; signals: Case Western Reserve University
}
NAMES = [*BUNDLED, *OPENML_IDS]
# Sets with an official split: this many leading rows train, and the rest test.
TRAIN_ROWS = {"satimage": 4435, "mnist": 60000}
_FIRST_FOR_REPORTING = "i"  # further tables with an earlier name serve for design


def more_tables(data_dir: str | Path | None, kind: str = "classes") -> list[str]:
    """The names of the tables in the folder's classes/, or its quantities/."""
    if data_dir is None:
        return []
    return sorted(path.stem for path in Path(data_dir, kind).glob("*.csv"))


def design_tables(data_dir: str | Path | None, kind: str = "classes") -> list[str]:
    """Those of `more_tables` that may shape the product. The others are only for reporting."""
    return [name for name in more_tables(data_dir, kind) if name < _FIRST_FOR_REPORTING]


def load(
    name: str, data_dir: str | Path | None = None
) -> tuple[np.ndarray | pd.DataFrame, np.ndarray]:
    """Return the features and labels of a data set.

    The features are a float array, or a data frame where some columns are text. Sets that do not
    ship with scikit-learn come from OpenML or, if given, from `data_dir`. That folder holds
    NAME.csv with the label in a column "class", and mnist.npz with x_train, y_train, x_test and
    y_test. Any other name is that of a table in the folder's classes/.
    """
    if name in BUNDLED:
        return BUNDLED[name](return_X_y=True)
    if name not in OPENML_IDS and name not in more_tables(data_dir):
        raise ValueError(f"Unknown data set {name!r}. Choose from {', '.join(NAMES)}.")
    if data_dir is None:
        if OPENML_IDS[name] is None:
            raise ValueError(f"{name} is not on OpenML: pass --data-dir, a folder with {name}.csv.")
        X, y = datasets.fetch_openml(data_id=OPENML_IDS[name], return_X_y=True, as_frame=True)
    elif name == "mnist":
        with np.load(Path(data_dir) / "mnist.npz") as arrays:
            images = np.concatenate([arrays["x_train"], arrays["x_test"]])
            X = pd.DataFrame(images.reshape(len(images), -1))
            y = np.concatenate([arrays["y_train"], arrays["y_test"]])
    else:
        folder = Path(data_dir) if name in OPENML_IDS else Path(data_dir, "classes")
        X = pd.read_csv(folder / f"{name}.csv")
        y = X.pop("class")
    if name == "mnist":
        return np.ascontiguousarray(X, dtype=np.float32), np.asarray(y).astype(int)
    if all(map(pd.api.types.is_numeric_dtype, X.dtypes)):
        X = np.ascontiguousarray(X, dtype=np.float64)
    return X, np.asarray(y).astype(str)
