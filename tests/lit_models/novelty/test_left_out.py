"""The report's table of classes left out."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from lit_models.data.plan import SplitPlan
from lit_models.report.unknown import leave_classes_out
from lit_models.tasks import Quantity


def table(rows, seed, names=("far", "ok", "twin")):
    rng = np.random.default_rng(seed)
    y = rng.choice(names, rows)
    return pd.DataFrame(rng.normal(size=(rows, 4)) + 8 * (y == "far")[:, None]), y


def left_out(model, X, y, *test):
    return leave_classes_out(model, X, y, SplitPlan.find(X, y), *test)


def test_each_line_is_what_a_model_without_that_class_gives(fit_novelty):
    (X, y), (X_test, y_test) = table(400, 0), table(300, 1, ("far", "ok", "twin", "never seen"))
    found = left_out(fit_novelty(X, y), X, y, X_test, y_test)
    far, _, twin = found.classes
    assert (far.name, far.auroc, far.caught) == ("far", 1, 1)
    assert twin.auroc < 0.8 and twin.caught < 0.1
    assert not found.untried and not found.sample

    without = fit_novelty(X[y != "twin"], y[y != "twin"])
    own = without.novelty(pd.concat([X[y == "twin"], X_test[y_test == "twin"]]))
    others = without.novelty(X_test[np.isin(y_test, ["far", "ok"])])
    auroc = roc_auc_score([1] * len(own) + [0] * len(others), [*own, *others])
    assert twin[1:] == pytest.approx((len(own), auroc, np.mean(own > 1), np.mean(others > 1)))
    assert json.loads(json.dumps(found.to_list()))[2]["name"] == "twin"
    assert list(found.sheets()["Left out"]["Class"]) == ["far", "ok", "twin"]


def test_many_rows_and_classes_are_sampled(fit_novelty):
    X, y = table(4000, 0, range(100))
    y[:500] = 77
    found = left_out(fit_novelty(X, y), X, y, X[:600], y[:600])
    assert "77" in [row.name for row in found.classes]
    assert len(found.classes) == 100 - found.untried < 10 and found.sample < 2000


def test_what_cannot_be_tried_is_left(fit_novelty):
    X, y = table(60, 0, ("far", "ok"))
    model = fit_novelty(X, y)
    only_ok = left_out(model, X, y, X[y == "ok"], y[y == "ok"])
    assert [row.name for row in only_ok.classes] == ["far"]
    assert left_out(replace(model, known=None), X, y, X, y) is None
    assert left_out(fit_novelty(X, X[0], Quantity), X, y, X, y) is None
