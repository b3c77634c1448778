import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping, LambdaCallback, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from sklearn.datasets import load_wine
from sklearn.metrics import f1_score, log_loss
from torch.utils.data import DataLoader, TensorDataset

from lit_models import SDAE, TabularDataModule
from lit_models.sdae.feed import Rows
from lit_models.sdae.fitting import Schedule, fit_in_bursts
from lit_models.training.clock import Clock

pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")
X, Y = load_wine(return_X_y=True)
x, y = torch.tensor((X - X.mean(0)) / X.std(0), dtype=torch.float32), torch.tensor(Y)


def trainer(epochs, **options):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    quiet |= {"enable_checkpointing": False, "accelerator": "cpu", "devices": 1}
    return pl.Trainer(max_epochs=epochs, **quiet | options)


def loader(*tensors, size=None):
    if size is None:
        return DataLoader([tensors], batch_size=None)
    return DataLoader(TensorDataset(*tensors), batch_size=size)


@pytest.mark.parametrize("accelerator", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_one_fit_runs_every_stage_and_logs_true_scores(accelerator, tmp_path):
    data = TabularDataModule(X, Y, batch_size=32, val_size=0.2, test_size=0.2)
    model, stages = SDAE(data.n_features, data.n_classes, (16, 8)), []
    watch = LambdaCallback(on_train_epoch_end=lambda _, module: stages.append(module.stage))
    run = trainer(20, logger=CSVLogger(tmp_path), callbacks=[watch], accelerator=accelerator)
    run.fit(model, data)
    assert stages == ["pretrain_1"] * 3 + ["pretrain_2"] * 3 + ["softmax"] * 2 + ["finetune"] * 12

    (scores,) = run.test(model, data, verbose=False)
    proba, truth = torch.cat(run.predict(model, data)).numpy(), Y[data.rows["test"]]
    assert scores["test_accuracy"] == pytest.approx((proba.argmax(1) == truth).mean())
    assert scores["test_accuracy"] > 0.9
    assert scores["test_f1"] == pytest.approx(f1_score(truth, proba.argmax(1), average="macro"))
    assert scores["test_loss"] == pytest.approx(log_loss(truth, proba), rel=1e-4)
    logged = pd.read_csv(next(tmp_path.rglob("metrics.csv")))
    assert logged["train_loss"].count() == logged["val_accuracy"].count() == 20
    assert model.encode(x).shape == (178, 8)
    assert torch.equal(pickle.loads(pickle.dumps(model))(x), model(x))


@pytest.mark.parametrize("classes", [3, None])
@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"activation": "silu", "noise_kind": "gaussian", "schedule": "cosine", "padded": True},
        {"activation": "relu", "decoder": "sigmoid", "finetune_noise": 0.1, "weight_decay": 0.3},
        {"decoder": "sigmoid", "reconstruction": "bce", "sparsity": 0.0},
    ],
)
def test_autograd_in_a_users_trainer_gives_the_same_weights_as_the_search(recipe, classes):
    options = {"lr": [0.01, 0.02], "noise": [0.2, 0.0], "sparsity": 0.01, "dropout": [0, 0.3]}
    options |= {"pretrain_epochs": 4, "softmax_epochs": 4, "mixup": 0.2, **recipe}
    model = SDAE(13, classes, [(8, 3), (4, 6)], **options).double()
    table = x.sigmoid().double(), y if classes else x[:, 0].double(), x[:, 1].abs().double()
    twin, rows = copy.deepcopy(model), [[t[part] for t in table] for part in np.s_[:170, 20:]]
    tables = [Rows(*(t.numpy() for t in own)) for own in rows]
    fit_in_bursts(twin, tables, Schedule([4] * 4, 170), "cpu", Clock())
    pad = torch.nn.utils.rnn.pad_sequence
    fills = 0, -1 if classes else np.nan, 1
    batch = [pad(list(t), True, fill) for *t, fill in zip(*rows, fills, strict=True)]
    run = trainer(16, precision="64-true", limit_val_batches=0)
    run.fit(model, loader(*batch))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    assert model(x).shape == (2, 178, classes or 1)
    assert not model.encode(x)[0, :, 3:].any()
    logged = run.test(model, loader(*batch), verbose=False)[0]
    assert ("test_accuracy/1" if classes else "test_rmse/1") in logged


@pytest.mark.parametrize("epoch", [0, 2, 3, 6, 9])
def test_resuming_in_any_stage_ends_as_without_a_break(epoch, tmp_path):
    def fit(**resume):
        model = SDAE(
            np.int64(13),
            3,
            np.array([8, 4]),
            schedule="cosine",
            pretrain_epochs=3,
            softmax_epochs=2,
        )
        keep = ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
        data = TabularDataModule(X, Y, batch_size=64)
        trainer(12, callbacks=[keep], enable_checkpointing=True).fit(model, data, **resume)
        return model

    straight, path = fit(), tmp_path / f"epoch={epoch}.ckpt"
    assert torch.load(path, weights_only=True)["epoch"] == epoch
    assert torch.equal(fit(ckpt_path=path, weights_only=True)(x), straight(x))
    loaded = SDAE.load_from_checkpoint(max(tmp_path.glob("epoch=11*")), weights_only=True)
    assert torch.equal(loaded(x), straight(x))


def test_early_stopping_waits_for_fine_tuning():
    model = SDAE(13, 3, (8,), pretrain_epochs=6, softmax_epochs=1)
    run = trainer(100, callbacks=[EarlyStopping("val_accuracy", 2.0, patience=2, mode="max")])
    run.fit(model, loader(x, y), loader(x, y))
    assert (model.stage, run.current_epoch) == ("finetune", 10)


@pytest.mark.parametrize(
    "options",
    [
        {"gradient_clip_val": 0.5, "accumulate_grad_batches": 2},
        {"precision": "bf16-mixed"},
        {"max_steps": 60},
    ],
)
def test_trainer_options_work(options):
    model, order = SDAE(13, 3, (16,), lr=0.03), np.random.default_rng(0).permutation(178)
    trainer(-1 if "max_steps" in options else 20, **options).fit(
        model, loader(x[order], y[order], size=45)
    )
    assert (model(x).argmax(1) == y).float().mean() > 0.9


def test_epochs_given_in_full_end_the_fit_and_too_few_warn():
    epochs = {"pretrain_epochs": 2, "softmax_epochs": 1, "finetune_epochs": 3}
    run = trainer(-1)
    run.fit(SDAE(13, 3, (4, 4), **epochs), loader(x, y))
    assert run.current_epoch == 8
    with pytest.warns(UserWarning, match="Fine-tuning begins after 5 epochs"):
        trainer(3).fit(SDAE(13, 3, (4, 4), **epochs), loader(x, y))


@pytest.mark.parametrize(
    ("options", "batch", "message"),
    [
        ({"activation": "tanh"}, (x, y), "activation must be one of"),
        ({"hidden_sizes": (4, 0)}, (x, y), "hidden_sizes"),
        ({"lr": [0.1, 0.2], "noise": [0.1]}, (x, y), "one entry for each member"),
        ({"decoder": "sigmoid", "reconstruction": "bce"}, (x, y), "between 0 and 1"),
        ({}, (x, y + 1), "from 0 to 2"),
        ({}, (x[:, :5], y), "13 features"),
        ({}, (x / 0, y), "NaN or infinity"),
    ],
)
def test_mistakes_are_named(options, batch, message):
    with pytest.raises(ValueError, match=message):
        trainer(4).fit(SDAE(13, 3, **options), loader(*batch))
