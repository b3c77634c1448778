"""What was trained is freed at once, with the garbage collector switched off."""

import weakref
from contextlib import nullcontext

import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_iris
from torch.utils.data import DataLoader

from lit_models import PSOSDAEClassifier, training
from lit_models.training.lightning import pl

X, Y = load_iris(return_X_y=True)
pytestmark = pytest.mark.usefixtures("no_collector")


class Everything(pl.LightningModule):
    """Shows `watch` each thing that it makes or is given."""

    def __init__(self, watch, automatic, error):
        super().__init__()
        self.automatic_optimization = automatic
        self.watch, self.error = watch, error
        self.layer = torch.nn.Linear(2, 1)
        self.callback = watch(pl.Callback())
        watch(self.layer.weight)

    def configure_callbacks(self):
        return [self.callback]

    def configure_optimizers(self):
        optimizer = self.watch(torch.optim.Adam(self.parameters()))
        return [optimizer], [self.watch(torch.optim.lr_scheduler.StepLR(optimizer, 1))]

    def training_step(self, batch, index):
        loss = self.watch(self.layer(self.watch(batch)).sum())
        self.log("loss", loss)
        if self.error is not None and self.current_epoch == 1:
            raise self.error
        if not self.automatic_optimization:
            self.manual_backward(loss)
            self.optimizers().step()
        return loss


class Rows(pl.LightningDataModule):
    def __init__(self, rows):
        super().__init__()
        self.rows = rows

    def train_dataloader(self):
        return DataLoader(self.rows, batch_size=2)


class Batches:
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        yield from self.rows.split(2)


@pytest.mark.parametrize("error", [None, MemoryError, KeyboardInterrupt])
@pytest.mark.parametrize("automatic", [True, False])
@pytest.mark.parametrize("data", [Rows, Batches])
def test_the_trainer_keeps_nothing(data, automatic, error):
    watched = []

    def watch(thing):
        watched.append(weakref.ref(thing))
        return thing

    with pytest.raises(error) if error else nullcontext():
        training.fit(
            watch(Everything(watch, automatic, error)),
            watch(data(watch(torch.ones(4, 2)))),
            max_epochs=3,
            callbacks=[watch(pl.callbacks.LambdaCallback())],
        )
    assert len(watched) > 10
    assert [type(thing()) for thing in watched if thing() is not None] == []


@pytest.fixture
def weights(monkeypatch):
    """Weak references to the weights of everything that has been trained."""
    watched, fit = [], training.fit

    def watching(module, *arguments, **options):
        watched.extend(weakref.ref(weight) for weight in module.state_dict(keep_vars=True).values())
        fit(module, *arguments, **options)

    monkeypatch.setattr(training, "fit", watching)
    monkeypatch.setattr("lit_models.tuning.processes.can_fork", lambda: False)
    return watched


def test_an_estimator_takes_its_weights_with_it(estimator, weights):
    clone(estimator).fit(X, Y)
    assert weights
    assert not any(weight() is not None for weight in weights)


def test_a_pack_is_free_before_it_is_tried_in_halves(weights, monkeypatch, short_training):
    watching, alive = training.fit, []

    def run_out(trainer, *arguments):
        if len(alive) == 1:
            raise torch.OutOfMemoryError

    def fit(module, data, **options):
        alive.append(sum(weight() is not None for weight in weights))
        options["callbacks"] = [pl.callbacks.LambdaCallback(on_train_batch_end=run_out)]
        watching(module, data, **options)

    monkeypatch.setattr(training, "fit", fit)
    PSOSDAEClassifier(n_trials=1, cv=2, ensemble=1, n_jobs=1, random_state=0).fit(X, Y)
    assert alive == [0] * 4  # both folds, each fold, and the final network
