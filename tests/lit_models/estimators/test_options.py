"""Weights, scorers and a user's own module, in the estimators."""

import inspect
import pickle

import numpy as np
import optuna
import pytest
import torch
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from torch import nn

from lit_models import (
    SDAE,
    PSOSDAEClassifier,
    PSOSDAERegressor,
    SDAEClassifier,
    SDAERegressor,
    load,
)
from lit_models.model import Dense
from lit_models.sdae.feed import Rows
from lit_models.sdae.fitting import Schedule, fit_in_batches
from lit_models.training.clock import Clock

pytestmark = pytest.mark.usefixtures("short_training")
TINY = {"n_trials": 2, "cv": 2, "ensemble": 1, "n_jobs": 1, "random_state": 0}
X, Y = load_iris(return_X_y=True)


@pytest.mark.parametrize("weights", [(1, 3), (0.1, 0.3), (100, 300)])
def test_weights_give_the_weighted_mean_and_the_weighted_shares(weights):
    x, y = np.tile(np.linspace(0, 1, 100), 2)[:, None], np.repeat([0, 1], 100)
    given = {"sample_weight": np.repeat(weights, 100)}
    for regressor in (SDAERegressor(random_state=0), PSOSDAERegressor(**TINY)):
        assert regressor.fit(x, y, **given).predict(x).mean() == pytest.approx(0.75, abs=0.05)
    for classifier in (SDAEClassifier(random_state=0), PSOSDAEClassifier(**TINY)):
        shares = classifier.fit(x, y, **given).predict_proba(x)
        assert shares[:, 1].mean() == pytest.approx(0.75, abs=0.05)


def test_rows_of_no_weight_change_nothing():
    weights = np.random.default_rng(0).random(150) * (np.arange(150) % 5 > 0)
    wild = np.where(weights[:, None] > 0, X, 1e6), np.where(weights > 0, Y, 7)
    one, other = (SDAEClassifier(random_state=0).fit(*rows, weights) for rows in ((X, Y), wild))
    np.testing.assert_array_equal(one.predict_proba(X), other.predict_proba(X))


@pytest.mark.parametrize("weight", [0, 1e-12])
def test_wild_labels_of_next_to_no_weight_harm_nothing(weight):
    x = np.random.default_rng(0).normal(size=(300, 2))
    y, weights = x[:, 0] - x[:, 1], np.where(np.arange(300) < 40, weight, 1.0)
    model = SDAERegressor(random_state=0).fit(x, np.where(weights < 1, 1e4, y), weights)
    assert model.score(x, y) > 0.9
    assert weight or not model.plan_.reach


def test_a_row_of_weight_two_stays_on_one_side_of_each_fold():
    rng = np.random.default_rng(0)
    x, y = rng.integers(3, size=(200, 5)), rng.integers(2, size=200)
    model = PSOSDAEClassifier(**TINY, scoring="accuracy")
    assert model.fit(x, y, sample_weight=rng.integers(3, 6, 200)).study_.best_value < 0.62


@pytest.mark.parametrize("weights", [[1.0] * 3, [-1.0] + [1.0] * 149, [np.nan] * 150, [0] * 150])
def test_bad_weights_are_named(weights):
    with pytest.raises(ValueError, match="sample_weight must"):
        SDAEClassifier().fit(X, Y, sample_weight=weights)


def values(estimator, *rows, **options):
    return [trial.value for trial in estimator.fit(*rows, **options).study_.trials]


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_our_rankings_agree_with_scikit_learns_scorers(name):
    x, y = make_classification(200, weights=[0.8], flip_y=0.2, random_state=0)
    options = TINY | {"cv": KFold(2)}
    ours = values(PSOSDAEClassifier(**options, scoring=name), x, y)
    theirs = values(PSOSDAEClassifier(**options, scoring=metrics.get_scorer(name)), x, y)
    assert ours == pytest.approx(theirs) and 0.3 < min(ours) < 1


def test_a_scorer_gets_the_users_rows_labels_and_weights():
    weights, y = np.linspace(0.1, 9, 150), 100 + X[:, 0]

    def scorer(estimator, rows, labels, sample_weight):
        np.testing.assert_allclose(labels, 100 + rows.iloc[:, 0])
        predicted = estimator.predict(rows)
        return -metrics.mean_absolute_error(labels, predicted, sample_weight=sample_weight)

    options = TINY | {"cv": KFold(3)}
    ours = values(PSOSDAERegressor(**options, scoring="mae"), X, y, sample_weight=weights)
    model = PSOSDAERegressor(**options, scoring=scorer)
    assert values(model, X, y, sample_weight=weights) == pytest.approx(np.negative(ours))
    assert model.history()[1:] == ("scorer", "maximize")


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        (lambda y, predicted: 0, "make_scorer"),
        (metrics.f1_score, "make_scorer"),
        ("rmse", "one of brier"),
        ("f1", "multiclass"),
        (lambda model, rows, y: np.nan, "no finite number"),
        (lambda model, rows, y: model.predict(rows[:5]), "only the X"),
    ],
)
def test_a_scorer_that_cannot_work_is_refused_before_training(scoring, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        PSOSDAEClassifier(scoring=scoring, storage=tmp_path / "study.db").fit(X, Y)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("storage", ["postgresql://me:s3cret@db/x", "host=db password=s3cret"])
def test_no_way_to_print_an_estimator_shows_a_password(storage):
    given, changed = (
        PSOSDAEClassifier(storage=storage),
        PSOSDAERegressor().set_params(storage=storage),
    )
    for model in (given, clone(given), pickle.loads(pickle.dumps(changed))):
        assert model.get_params()["storage"] == storage
        texts = (
            repr(model),
            repr(make_pipeline(model)),
            model._repr_html_(),
            str(model.get_params()),
        )
        assert "storage" in texts[0] and "s3cret" not in "".join(texts)


def test_an_estimator_with_a_genetic_sampler_can_be_cloned():
    model = PSOSDAEClassifier(**TINY, sampler=optuna.samplers.NSGAIISampler(seed=0))
    assert values(clone(model), X, Y) == values(model, X, Y)


class Tempered(SDAE):
    """Learns a temperature, by an optimiser and a scheduler of its own."""

    def __init__(self, *args, momentum=0.9, **kwargs):
        super().__init__(*args, **kwargs)
        self.momentum, self.temperature = momentum, nn.Parameter(1 + torch.rand(()) / 10)

    def forward(self, x):
        return super().forward(x) / self.temperature

    def dense_layers(self, member=0):
        *layers, last = super().dense_layers(member)
        factor = 1 / self.temperature.item()
        return [*layers, Dense(last.weight * factor, last.bias * factor, "linear")]

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), self.hparams.lr, self.momentum)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
        return {"optimizer": optimizer, "lr_scheduler": plateau, "monitor": "train_loss"}


def test_a_subclass_is_tuned_with_its_own_arguments(tmp_path):
    options = TINY | {"n_trials": 3, "module": Tempered}
    space = {"momentum": (0.5, 0.95), "scaling": "standard"}
    model = PSOSDAEClassifier(**options, space=space).fit(X, Y)
    assert model.score(X, Y) > 0.8 and "momentum" in model.best_params_
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict_proba(X), model.predict_proba(X))

    again = PSOSDAEClassifier(**options | {"n_jobs": 2}, space=space).fit(X, Y)
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))
    slow = values(
        PSOSDAEClassifier(**options | {"n_trials": 1}, space=space | {"momentum": 0.0}), X, Y
    )
    assert slow[0] > model.study_.trials[0].value


def test_a_subclass_need_not_take_init():
    arguments = inspect.signature(SDAE.__init__).parameters
    named = inspect.Signature([argument for name, argument in arguments.items() if name != "init"])

    class Named(SDAE):
        """As if it spelled out all the other arguments, and had no **kwargs."""

        def __init__(self, *args, **kwargs):
            named.bind(self, *args, **kwargs)
            super().__init__(*args, **kwargs)

    assert PSOSDAEClassifier(**TINY | {"n_trials": 1}, module=Named).fit(X, Y).score(X, Y) > 0.8
    assert SDAEClassifier(module=Named, calibrate=False, random_state=0).fit(X, Y).score(X, Y) > 0.8


def test_a_subclass_gets_the_gradients_of_its_inputs_through_mixup():
    slopes = []

    class Probing(SDAE):
        def training_step(self, batch, index):
            x = batch[0].clone().requires_grad_()
            if self.stage == "finetune":
                x.register_hook(slopes.append)
            return super().training_step([x, *batch[1:]], index)

    options = {"mixup": 0.5, "dropout": 0.1, "finetune_noise": 0.1, "finetune_epochs": 2}
    SDAEClassifier(module=Probing, calibrate=False, random_state=0, **options).fit(X, Y)
    assert slopes and all(slope.abs().sum() > 0 for slope in slopes)


@pytest.mark.parametrize("recipe", ["default", "reference"])
def test_a_space_without_the_first_layer_is_refused_by_name(recipe):
    with pytest.raises(ValueError, match="cannot leave out n1"):
        PSOSDAEClassifier(**TINY, recipe=recipe, space={"n1": None}).fit(X, Y)


def test_a_subclass_keeps_its_defaults_and_gets_even_batches_of_one_type():
    seen = set()

    class Watching(SDAE):
        def __init__(self, *args, activation="relu", **kwargs):
            super().__init__(*args, activation=activation, **kwargs)

        def training_step(self, batch, batch_idx):
            seen.add((self.hparams.activation, len(batch[1]), batch[1].dtype))
            return super().training_step(batch, batch_idx)

    cv = [(np.arange(130), np.arange(130, 150))]
    PSOSDAERegressor(**TINY | {"cv": cv, "n_trials": 1}, module=Watching).fit(X, X[:, 0])
    assert seen == {("relu", 65, torch.float32), ("relu", 75, torch.float32)}


def test_a_subclass_out_of_time_makes_one_update_a_stage():
    stages = []

    class Counting(SDAE):
        def training_step(self, batch, batch_idx):
            stages.append(self.stage)
            return super().training_step(batch, batch_idx)

    clock, rows = Clock(0), Rows(X.astype(np.float32), Y)
    fit_in_batches(Counting(4, 3, (8,)), rows, Schedule((20, 20, 20), 150), "cpu", clock)
    assert clock.hurried and stages == ["pretrain_1", "softmax", "finetune"]


def test_a_subclass_that_could_not_be_saved_is_refused():
    class Doubled(SDAE):
        def forward(self, x):
            return super().forward(2 * x)

    with pytest.raises(ValueError, match="Override dense_layers"):
        SDAEClassifier(module=Doubled).fit(X, Y)
    with pytest.raises(ValueError, match="the class itself"):
        PSOSDAEClassifier(module=SDAE(4, 3)).fit(X, Y)
