"""Reasons against causes that are known, and the usual values that they stand on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lit_models import MLELMClassifier, SDAEClassifier, SDAEDetector, SDAERegressor, load
from lit_models.data.scaling import SCALINGS, Scaler
from lit_models.data.schema import Schema
from lit_models.model import Dense, Network, usual
from lit_models.model.encoding import matrix_of, values_of
from lit_models.model.network import mean_output
from lit_models.model.reasons.attribution import contributions
from lit_models.model.usual import Usual
from lit_models.tasks import Classes, Healthy
from lit_models.tasks.decision import Decision
from scripts.benchmarks.reasons import named, readings, table

pytestmark = pytest.mark.usefixtures("short_training")


@pytest.mark.parametrize(
    ("estimator", "kind", "share", "correlated"),
    [
        (SDAEClassifier(), "shift", 0.02, True),
        (SDAEClassifier(), "either sign", 0.5, False),
        (SDAEClassifier(), "product", 0.5, False),
        (SDAEClassifier(scaling="steps"), "both high", 0.1, True),
        (MLELMClassifier((24, 200)), "shift", 0.5, True),
    ],
)
def test_the_two_causes_are_named(estimator, kind, share, correlated):
    model = estimator.set_params(random_state=0).fit(*table(kind, share, correlated, 1500, 0))
    X, y = table(kind, share, correlated, int(150 / share), 1)
    assert named(model.model_, X[y == "fault"]) >= 0.9


@pytest.mark.parametrize("first", ["normal", "wear"])
def test_each_class_has_its_own_causes_whether_or_not_one_is_healthy(first):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 8)), np.array([first, "crack", "leak"])[np.arange(900) % 3]
    X[y == "crack", :2] += 5
    X[y == "leak", 1:3] += 5
    model = SDAEClassifier(random_state=0).fit(X, y).model_
    assert (model.usual.healthy is not None) == (first == "normal")
    reasons = model.explain(X, 2)[["reason_1", "reason_2"]]
    for name, causes in {"crack": ["x1", "x2"], "leak": ["x2", "x3"]}.items():
        # With no healthy class, that x1 is low sets a leak apart as much as that x2 is high.
        found = reasons[y == name].isin(causes if first == "normal" else ["x1", "x2", "x3"])
        assert found.all(axis=1).mean() >= 0.9


def test_a_quantity_is_explained_by_what_moves_it_either_way():
    X = np.random.default_rng(0).normal(size=(500, 5))
    model = SDAERegressor(random_state=0).fit(X, 3 * X[:, 1] + X[:, 3]).model_
    rows = [[0.5, -1.5, 1, 1, 0], [1, 0, 0.5, 1.5, 1]]
    assert model.explain(rows, 1)["reason_1"].tolist() == ["x2", "x4"]


@pytest.mark.parametrize("estimator", [SDAEClassifier, SDAEDetector])
def test_an_unknown_row_is_explained_by_what_is_strange_in_it(estimator):
    rng = np.random.default_rng(0)
    X = readings(700, True, rng)
    model = estimator(random_state=0).fit(X[:600], X[:600, 0] > 0).model_
    # One wild reading must not hide the other cause.
    new = X[600:] + 1000 * np.eye(12)[4] + 5 * np.eye(12)[8]
    assert (model.novelty(new) > 1).all()
    reasons = model.explain(new, 2)
    assert ((reasons["reason_1"] == "x5") & (reasons["reason_2"] == "x9")).mean() >= 0.9


def test_a_wide_table_is_explained_with_a_bounded_number_of_scores(monkeypatch):
    X = np.random.default_rng(0).normal(size=(210, 400))
    model = SDAEClassifier(random_state=0).fit(X[:200], X[:200, 0] > 0).model_
    new = X[200:] + 50 * np.eye(400)[333]
    scored, score = [], type(model.known).__call__

    def counting(known, matrix):
        scored.append(len(matrix))
        return score(known, matrix)

    monkeypatch.setattr(type(model.known), "__call__", counting)
    assert set(model.explain(new, 2)["reason_1"]) == {"x334"}
    assert sum(scored) < 800 * len(new)


def test_reasons_are_in_the_users_names_and_values(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "oil": rng.choice(["synthetic", "mineral", "used"], 600, p=[0.6, 0.2, 0.2]),
            "温度": rng.normal(60, 3, 600).round(1),
            "flow": np.where(rng.random(600) < 0.15, np.nan, rng.normal(5, 1, 600)),
        }
    )
    y = np.where(X["oil"] == "used", "wear", np.where(X["flow"].isna(), "leak", "normal"))
    SDAEClassifier(random_state=0).fit(X, y).save(tmp_path)
    model, healthy = load(tmp_path), X[y == "normal"]
    new = pd.DataFrame(
        {"温度": [60, 61, 140], "flow": [5, np.nan, 5], "oil": ["used", "mineral", "mineral"]},
        index=["a", "b", "c"],
    )
    reasons = model.explain(new, 1)
    assert list(reasons) == ["reason_1", "value_1", "usual_1"]
    assert reasons.loc["a"].tolist() == ["oil", "used", "synthetic"]
    assert reasons.loc["b", "reason_1"] == "flow" and np.isnan(reasons.loc["b", "value_1"])
    median = pytest.approx(healthy["温度"].median(), abs=0.1)
    assert reasons.loc["c"].tolist() == ["温度", 140, median]

    # Asked for more than there are, each column comes once, whatever rows stand beside it.
    everything = model.explain(X[:40], 9)
    assert (everything.filter(like="reason").apply(set, axis=1) == set(X)).all()
    assert everything.shape == (40, 9) and model.explain(X[:0], 9).shape == (0, 9)
    pd.testing.assert_frame_equal(model.explain(X[7:9], 9), everything[7:9])
    with pytest.raises(ValueError, match="at least 1"):
        model.explain(X, 0)


@pytest.mark.parametrize("pca", [None, 3])
@pytest.mark.parametrize("scaling", SCALINGS)
def test_contributions_add_up_and_go_to_the_columns_that_differ(scaling, pca, messy):
    X, y = messy
    rng, schema = np.random.default_rng(0), Schema.fit(X)
    matrix = schema.encode(X)
    scaler = Scaler.fit(matrix, 4, scaling, pca, y=pd.factorize(y)[0])
    sizes = [scaler.transform(matrix).shape[1], 6, 5, 3]
    networks = []
    for share, activations in [(1, ["silu", "relu", "linear"]), (3, ["sigmoid", *["linear"] * 2])]:
        layers = [
            Dense(rng.normal(size=sizes[i : i + 2]), rng.normal(size=sizes[i + 1]), activation)
            for i, activation in enumerate(activations)
        ]
        networks.append(Network(scaler, layers, share))
    rows, references, contrast = matrix[:9].copy(), matrix[20:22], rng.normal(size=(9, 3))
    rows[:, 1] = references[0, 1]
    parts = contributions(networks, rows, references, contrast)
    logits, usual_logits = (mean_output(networks, np.copy, m) for m in (rows, references))
    change = ((logits - usual_logits[:, None]) * contrast).sum(axis=2)
    np.testing.assert_allclose(parts.sum(axis=2), change, atol=1e-7)
    assert not parts[0, :, 1].any() and parts[1, :, 1].all()

    def in_single_precision(network):
        layers = [
            Dense(layer.weight.astype("f4"), layer.bias.astype("f4"), layer.activation)
            for layer in network.layers
        ]
        return Network(scaler, layers, network.share)

    single = contributions(list(map(in_single_precision, networks)), rows, references, contrast)
    assert single.dtype == np.float32 and not single[0, :, 1].any()
    np.testing.assert_allclose(single, parts, atol=1e-3 * np.abs(parts).max())


def test_a_row_survives_the_way_to_the_users_columns_and_back(messy):
    X, _ = messy
    schema = Schema.fit(X)
    matrix = schema.encode(X)
    np.testing.assert_array_equal(matrix_of(schema, values_of(schema, matrix)), matrix)


@given(st.integers(1, 3000), st.integers(0, 9), st.sampled_from([0, 3]))
def test_usual_values_do_not_depend_on_the_order_of_the_rows(rows, seed, digits):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, 2)).round(digits)
    schema = Schema.fit(matrix)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(usual, "_MOST_SAMPLED", 1000)
        one, other = (
            Usual.fit(schema, m, None, Healthy()).everything
            for m in (matrix, rng.permutation(matrix))
        )
    np.testing.assert_equal(vars(one), vars(other))
    assert ((matrix <= one.typical).mean(axis=0) >= 0.45).all()
    assert ((matrix >= one.typical).mean(axis=0) >= 0.45).all()


def test_usual_is_the_healthy_class_where_that_is_known():
    matrix, y = np.array([[1.0], [2], [3], [10], [11], [12], [13]]), np.repeat([1, 0], [3, 4])
    schema, task = Schema.fit(matrix), Classes(np.array(["a", "b"]))
    assert Usual.fit(schema, matrix, y, task).shown.typical == [10]
    task = replace(task, decision=Decision(healthy=1))
    assert Usual.fit(schema, matrix, y, task).shown.typical == [2]


def test_a_rare_fault_keeps_its_reasons_where_it_alone_makes_the_row_unknown():
    model = SDAEClassifier(random_state=0).fit(*table("shift", 0.02, False, 1000, 0)).model_
    X, y = table("shift", 0.5, False, 2000, 1)
    unknown = X[(y == "fault") & (model.novelty(X) > 1)]
    assert len(unknown) >= 10 and named(model, unknown) >= 0.7
    broken = X[y == "fault"][:50].assign(s0=5.0)
    assert set(model.explain(broken, 1)["reason_1"]) == {"s0"}


def test_a_model_without_a_novelty_still_explains_its_predictions():
    X, y = table("shift", 0.5, False, 300, 0)
    model = SDAEClassifier(false_alarms=None, random_state=0).fit(X, y).model_
    assert named(model, X[y == "fault"]) >= 0.9
