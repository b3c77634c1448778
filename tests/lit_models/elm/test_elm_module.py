import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from sklearn.datasets import load_wine
from torch.utils.data import DataLoader, TensorDataset

from lit_models import MLELM, TabularDataModule

pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")
RAW, LABELS = load_wine(return_X_y=True)
X, Y = torch.tensor((RAW - RAW.mean(0)) / RAW.std(0)).float(), torch.tensor(LABELS)
SWARM = {"n_particles": np.int64(3), "n_iterations": 2, "final_iterations": 1}


def trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    usual = {"enable_model_summary": False, "accelerator": "cpu", "max_epochs": 5}
    return pl.Trainer(**quiet | usual | options)


def fitted(loader, swarm=None, **options):
    model = MLELM(13, 3, (20, 60), swarm=swarm)
    trainer(**options).fit(model, loader)
    return model


def loader(size, x=X, y=Y):
    return DataLoader(TensorDataset(x, y), batch_size=size)


@pytest.mark.parametrize("options", [{}, {"precision": "bf16-mixed"}, {"max_steps": 1}])
def test_batches_and_trainer_settings_do_not_change_the_solution(options):
    np.testing.assert_allclose(
        fitted(loader(32), **options)(X), fitted(loader(178))(X), rtol=0, atol=1e-7
    )


def test_a_limited_epoch_and_an_unsized_one_are_solved():
    expected = fitted(loader(128, X[:128], Y[:128]))(X)
    np.testing.assert_allclose(fitted(loader(32), limit_train_batches=4)(X), expected)
    np.testing.assert_allclose(fitted(batch for batch in loader(32, X[:128], Y[:128]))(X), expected)


@pytest.mark.parametrize("swarm", [None, SWARM])
def test_validation_checkpoint_test_and_predict(tmp_path, swarm):
    data = TabularDataModule(RAW, LABELS, batch_size=40, val_size=0.2, test_size=0.2)
    model = MLELM(data.n_features, data.n_classes, np.array([20, 60]), swarm=swarm)
    saver = pl.callbacks.ModelCheckpoint(tmp_path, monitor="val_loss")
    run = trainer(callbacks=[saver], enable_checkpointing=True)
    run.fit(model, data)
    assert run.current_epoch == 1
    x, y = next(iter(data.val_dataloader()))  # validation saw the solved weights
    assert run.callback_metrics["val_accuracy"] == (model(x).argmax(1) == y).double().mean() > 0.8
    loaded = MLELM.load_from_checkpoint(saver.best_model_path, weights_only=True)
    assert torch.equal(loaded(X), model(X))
    assert loaded.encode(X).shape == (178, 60)
    assert trainer().test(loaded, data, verbose=False)[0]["test_accuracy"] > 0.8
    np.testing.assert_allclose(torch.cat(trainer().predict(loaded, data)).sum(1), 1)


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (X[:, :5], Y, "13 features"),
        (X, Y + 1, "from 0 to 2"),
        (X, Y / 2, "from 0 to 2"),
        (X.where(X < 3, torch.nan), Y, "NaN"),
    ],
)
def test_bad_batches_name_the_cause(x, y, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(loader(50, x, y))


def test_predicting_before_fitting_is_refused():
    with pytest.raises(ValueError, match="no weights yet"):
        trainer().predict(MLELM(13, 3), loader(50))


def test_a_class_without_rows_is_improbable():
    model = fitted(loader(200, X[Y < 2], Y[Y < 2]))
    assert model(X).softmax(1)[:, 2].max() < 0.1


@pytest.mark.gpu
@pytest.mark.parametrize("swarm", [None, {"n_particles": 1}])
def test_the_gpu_agrees_with_the_cpu(swarm):
    on_gpu = fitted(loader(50), swarm, accelerator="gpu", devices=1)
    np.testing.assert_allclose(on_gpu.cpu()(X), fitted(loader(50), swarm)(X), atol=1e-3)
