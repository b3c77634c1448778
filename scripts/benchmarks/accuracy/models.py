"""Our estimators and their peers. A peer's library is loaded only when it is asked for."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import lit_models
from lit_models.compare.models import CONTENDERS, SEARCHES, search_changes
from lit_models.report.sampling import sample_rows

RELEASE = "release"
_OURS = {key: CONTENDERS[key].name for key in (*SEARCHES, "untuned")} | {
    "tpe": "TPE",
    "no-pretraining": "No pretraining",
    "no-noise": "No noise",
    "single": "One network",
}
_PEERS = {
    "catboost": "CatBoost",
    "lightgbm": "LightGBM",
    "forest": "Random forest",
    "svm": "Tuned SVM",
    "mlp": "MLP",
    "realmlp": "RealMLP",
    "tabm": "TabM",
}
TITLES = _OURS | _PEERS | {RELEASE: "Earlier release"}
USUAL = ["default", "8-trials", "untuned", "catboost", "lightgbm", "forest", "svm"]
_BUDGET = re.compile(r"([1-9]\d*)-trials")
_MOST_GRID_ROWS = 4000  # an SVM's time grows with the square of the rows, and the grid has 100 fits
_GAP = "(gap)"  # in a column of text, a category of its own


def is_budget(model: str) -> bool:
    return _BUDGET.fullmatch(model) is not None


def is_ours(model: str) -> bool:
    return model in _OURS or is_budget(model)


def is_known(model: str) -> bool:
    return model in TITLES or is_budget(model)


def title(model: str) -> str:
    return TITLES.get(model, model.replace("-", " "))


def make(model: str, seed: int, jobs: int, X_train: Any) -> Any:
    """The estimator, not yet fitted. `X_train` tells a peer which columns hold text."""
    if is_ours(model):
        return _ours(model, seed, jobs)
    frame = pd.DataFrame(X_train)
    text = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    return _peer(model, seed, jobs, text)


def _ours(model: str, seed: int, jobs: int) -> Any:
    from optuna.samplers import TPESampler

    if model == "untuned":
        return lit_models.SDAEClassifier(random_state=seed, gpus=0)
    changes: dict[str, dict[str, Any]] = {
        **{key: search_changes(key, seed) for key in SEARCHES},
        "tpe": {"sampler": TPESampler(seed=seed)},
        "no-pretraining": {"pretraining": 0},
        "no-noise": {"space": {"noise": 0.0, "finetune_noise": 0.0}},
        "single": {"ensemble": 1},
    }
    budget = _BUDGET.fullmatch(model)
    change = {"n_trials": int(budget[1])} if budget else changes[model]
    return lit_models.PSOSDAEClassifier(random_state=seed, n_jobs=jobs, gpus=0, **change)


def _peer(model: str, seed: int, jobs: int, text: list[str]) -> Any:
    """Each gets text and gaps as its own manual advises: as they are if it can take them, and
    else as one-hot columns, and as medians with a flag."""
    categories = FunctionTransformer(_with_categories, kw_args={"text": text})
    if model == "catboost":
        from catboost import CatBoostClassifier

        quiet = {"verbose": 0, "allow_writing_files": False}
        boosting = CatBoostClassifier(
            random_seed=seed, thread_count=jobs, cat_features=text or None, **quiet
        )
        return make_pipeline(categories, boosting)
    if model == "lightgbm":
        from lightgbm import LGBMClassifier

        return make_pipeline(categories, LGBMClassifier(random_state=seed, n_jobs=jobs, verbose=-1))
    if model in ("realmlp", "tabm"):
        from pytabkit import RealMLP_TD_Classifier, TabM_D_Classifier

        kind = RealMLP_TD_Classifier if model == "realmlp" else TabM_D_Classifier
        network = kind(random_state=seed, n_threads=jobs, device="cpu", verbosity=0)
        filled = _columns(text, "passthrough", _filled()).set_output(transform="pandas")
        return make_pipeline(categories, filled, network)

    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    if model == "forest":
        forest = RandomForestClassifier(300, random_state=seed, n_jobs=jobs)
        return make_pipeline(categories, _columns(text, one_hot, "passthrough"), forest)
    scaled = _columns(text, one_hot, make_pipeline(_filled(), StandardScaler()))
    if model == "mlp":
        return make_pipeline(categories, scaled, MLPClassifier(random_state=seed))
    return make_pipeline(categories, _tuned_svm(scaled, seed, jobs))


def _tuned_svm(scaled: Any, seed: int, jobs: int) -> GridSearchCV:
    """Tuned by five folds of a sample of at most 4,000 training rows, and then fitted on all."""
    grid = {"svc__C": 10.0 ** np.arange(-1, 4), "svc__gamma": 10.0 ** np.arange(-3, 1)}
    folds = _FoldsOfSample(5, shuffle=True, random_state=seed)
    return GridSearchCV(make_pipeline(scaled, SVC()), grid, cv=folds, n_jobs=jobs)


class _FoldsOfSample(StratifiedKFold):
    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        codes = np.unique(y, return_inverse=True)[1]
        rows = sample_rows(codes, _MOST_GRID_ROWS, seed=self.random_state)
        for train, validation in super().split(rows, codes[rows]):
            yield rows[train], rows[validation]


def _filled() -> SimpleImputer:
    return SimpleImputer(strategy="median", add_indicator=True)


def _columns(text: list[str], for_text: Any, for_numbers: Any) -> Any:
    return make_column_transformer((for_text, text), remainder=for_numbers)


def _with_categories(X: Any, text: list[str]) -> Any:
    if not text:
        return X
    return X.assign(
        **{n: X[n].astype(object).fillna(_GAP).map(str).astype("category") for n in text}
    )
