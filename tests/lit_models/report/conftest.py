import numpy as np
import pytest

from lit_models.data.preprocess import Preprocessor
from lit_models.model import Dense, Model, Network
from lit_models.tasks import Classes, Quantity


@pytest.fixture(scope="session")
def linear_model():
    """Makes a real `Model` in no time: least squares, behind a hidden layer that copies."""

    def fit(X, y):
        prepared = Preprocessor.fit(X)
        x = prepared.transform(X).astype(float)
        classes, codes = np.unique(y, return_inverse=True)
        solution = np.linalg.lstsq(np.c_[x, np.ones(len(x))], 4 * np.eye(len(classes))[codes])[0]
        layers = [
            Dense(np.eye(x.shape[1]), np.zeros(x.shape[1]), "linear"),
            Dense(solution[:-1], solution[-1], "linear"),
        ]
        return Model(prepared.schema, [Network(prepared.scaler, layers)], Classes(classes))

    return fit


@pytest.fixture(scope="session")
def linear_regressor():
    """The same for a quantity, with an interval from its own residuals."""

    def fit(X, y):
        prepared = Preprocessor.fit(X)
        x = np.c_[prepared.transform(X).astype(float), np.ones(len(y))]
        task, targets = Quantity.fit(y)
        solution = np.linalg.lstsq(x, targets[:, None])[0]
        task = task.with_interval(
            targets, x @ solution, np.full(len(y), 1 / len(y)), np.arange(len(y))
        )
        layers = [Dense(solution[:-1], solution[-1], "linear")]
        return Model(prepared.schema, [Network(prepared.scaler, layers)], task)

    return fit


@pytest.fixture(scope="session")
def scored():
    from lit_models.report import score

    def of(model, X, y, **options):
        proba = model.predict_proba(X)
        return score("Ours", y, model.predict(X), proba, classes=model.classes_, **options)

    return of
