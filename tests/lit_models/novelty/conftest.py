import numpy as np
import pandas as pd
import pytest

from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.model import Dense, Model, Network
from lit_models.novelty.known import fit_known
from lit_models.tasks import Classes
from lit_models.tuning.problem import Problem


@pytest.fixture(scope="session")
def fit_novelty():
    """A model with a fitted novelty. That needs no trained network, so its network is blank."""

    def fit(X, labels, kind=Classes, false_alarms=0.01, **order):
        X = pd.DataFrame(X)
        schema = Schema.fit(X)
        task, y = kind.fit(np.asarray(labels), None)
        plan = SplitPlan.find(X, labels, task=task.name, **order)
        matrix = schema.encode(X)
        problem = Problem(matrix, y, task, len(schema.measurements), plan, [], seed=0)
        known = fit_known(problem, false_alarms, schema)
        blank = Dense(np.zeros((matrix.shape[1], task.outputs)), np.zeros(task.outputs), "linear")
        return Model(schema, [Network(known.prototypes.scaler, [blank])], task, known=known)

    return fit
