"""An SDAE, and a user's subclass of it, behave as any LightningModule does."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import (
    LambdaCallback,
    LearningRateFinder,
    LearningRateMonitor,
    ModelCheckpoint,
)
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.tuner import Tuner
from sklearn.datasets import load_diabetes, load_wine
from sklearn.metrics import r2_score
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from lit_models import SDAE, TabularDataModule
from lit_models.model.network import forward

pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")
X, Y = load_wine(return_X_y=True)
DATA = TabularDataModule(X, Y, batch_size=45)
x, y = DATA.train_dataloader().tensors


def fit(model, epochs=20, data=DATA, **options):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    quiet |= {"enable_checkpointing": False, "accelerator": "cpu", "devices": 1}
    trainer = pl.Trainer(max_epochs=epochs, **quiet | options)
    trainer.fit(model, data)
    return trainer


def accuracy(model):
    return (model(x).argmax(-1) == y).float().mean(-1)


def rates(model, folder, epochs=10):
    logging = {"logger": CSVLogger(folder), "log_every_n_steps": 1}
    fit(model, epochs, callbacks=[LearningRateMonitor("step")], **logging)
    return pd.read_csv(next(folder.rglob("metrics.csv"))).filter(like="lr-").iloc[:, 0].dropna()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (torch.optim.SGD, {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.01}),
        (torch.optim.AdamW, {"lr": 0.02, "weight_decay": 1.0}),
        (torch.optim.Adagrad, {"lr": 0.1}),
        (torch.optim.LBFGS, {"max_iter": 3, "line_search_fn": "strong_wolfe"}),
    ],
)
def test_a_subclass_may_bring_its_own_optimiser(kind, options):
    class Own(SDAE):
        def configure_optimizers(self):
            return kind(self.parameters(), **options)

    model = Own(13, 3, (16,), activation="silu", noise=0.0)
    fit(model)
    assert accuracy(model) > 0.95
    # Weight decay has not reached the constant unit, on which the biases rest.
    exported = torch.from_numpy(forward(model.dense_layers(), x.numpy()))
    torch.testing.assert_close(exported, model(x), atol=1e-4, rtol=1e-4)


def test_the_default_optimiser_is_adamw():
    class Stock(SDAE):
        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), 0.02, weight_decay=0)

    models = [
        kind(13, 3, (8,), lr=0.02, pretrain_epochs=0, softmax_epochs=0) for kind in (SDAE, Stock)
    ]
    for model in models:
        fit(model, 3)
    torch.testing.assert_close(models[0].state_dict(), models[1].state_dict())


def test_a_subclass_trains_its_own_parameters():
    class Extended(SDAE):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.head, self.pulled = nn.Linear(8, 3), nn.Parameter(torch.zeros(()))

        def forward(self, x):
            return self.head(self.encode(x))

        def training_step(self, batch, batch_idx):
            return super().training_step(batch, batch_idx) + (self.pulled - 0.5) ** 2

    model = Extended(13, 3, (8,), lr=0.05)
    head = model.head.weight.clone()
    fit(model)
    assert model.pulled.item() == pytest.approx(0.5, abs=0.05)
    assert not torch.equal(head, model.head.weight) and accuracy(model) > 0.95


def test_a_subclass_may_replace_the_step_and_the_hooks():
    class Plain(SDAE):
        def training_step(self, batch, batch_idx):
            return functional.cross_entropy(self(batch[0]), batch[1])

    class Hooked(SDAE):
        on_train_start = on_train_batch_start = on_train_epoch_end = lambda *_: None

    plain, hooked, usual = (kind(13, 3, (8,), lr=0.05) for kind in (Plain, Hooked, SDAE))
    for model in (plain, hooked, usual):
        fit(model, 10)
    assert accuracy(plain) > 0.95
    assert torch.equal(hooked(x), usual(x))


def test_callbacks_that_leave_out_the_stages_are_refused():
    class Forgetful(SDAE):
        def configure_callbacks(self):
            return []

    with pytest.raises(ValueError, match=r"super\(\).configure_callbacks"):
        fit(Forgetful(13, 3))


def test_a_subclass_keeps_its_scheduler(tmp_path):
    class Halving(SDAE):
        def configure_optimizers(self):
            optimizer = super().configure_optimizers()
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]

    logged = rates(Halving(13, 3, (8,), lr=0.04, schedule="cosine"), tmp_path)
    assert logged.tolist() == pytest.approx([0.04 / 2 ** (step // 4) for step in range(40)])


def test_a_plateau_and_the_best_checkpoint_are_those_of_fine_tuning(tmp_path):
    class Patient(SDAE):
        def configure_optimizers(self):
            optimizer = super().configure_optimizers()
            plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=2)
            return {"optimizer": optimizer, "lr_scheduler": plateau, "monitor": "val_loss"}

    model, best = Patient(13, 3, (8, 8), noise=0.0), ModelCheckpoint(tmp_path, monitor="train_loss")
    data = TabularDataModule(X, Y, batch_size=45, val_size=0.2)
    fit(model, 50, data, callbacks=[best], enable_checkpointing=True)
    assert accuracy(model) > 0.9
    assert SDAE.load_from_checkpoint(best.best_model_path).stage == "finetune"


def test_a_subclass_with_its_own_checkpoint_hooks_resumes_exactly(tmp_path):
    class Noting(SDAE):
        on_save_checkpoint = on_load_checkpoint = lambda *_: None

    straight, resumed = Noting(13, 3, (8,)), Noting(13, 3, (8,))
    keep = ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    fit(straight, 10, callbacks=[keep], enable_checkpointing=True)
    trainer = pl.Trainer(max_epochs=10, logger=False, enable_checkpointing=False, accelerator="cpu")
    trainer.fit(resumed, DATA, ckpt_path=tmp_path / "epoch=1.ckpt")
    assert torch.equal(resumed(x), straight(x))


def test_a_fit_that_ends_in_pretraining_says_so():
    with pytest.warns(UserWarning, match="Fine-tuning begins after 400 epochs"):
        fit(SDAE(13, 3), -1, max_time={"milliseconds": 1})


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_the_monitor_logs_the_rate_in_use(schedule, tmp_path):
    model = SDAE(13, 3, (8,), lr=0.04, schedule=schedule)
    stages = [step / length for length in (12, 4, 24) for step in range(length)]
    expected = [0.04 * model.net.recipe.rate(progress) for progress in stages]
    assert rates(model, tmp_path).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("frozen", ["net.layers.0", "net.layers.2", "net.decoders"])
def test_a_frozen_layer_stays_as_it_is(frozen):
    model = SDAE(13, 3, (16, 16), lr=0.05, weight_decay=0.01, activation="silu")
    model.get_submodule(frozen).requires_grad_(False)
    before = copy.deepcopy(model.state_dict())
    fit(model)
    same = {name for name, value in model.state_dict().items() if torch.equal(value, before[name])}
    assert same == {name for name in before if name.startswith(frozen)}
    assert accuracy(model) > 0.9


def test_lr_find_sets_the_rate_and_leaves_the_weights(tmp_path):
    model, untouched = (SDAE(13, 3, (16,), lr=1e-7) for _ in range(2))
    trainer = pl.Trainer(max_epochs=30, default_root_dir=tmp_path, accelerator="cpu", logger=False)
    sweep = {"min_lr": 1e-2, "num_training": 30}
    finder = Tuner(trainer).lr_find(model, datamodule=DATA, **sweep)
    assert min(finder.results["loss"][10:]) < 0.7 * max(finder.results["loss"])
    assert model.hparams.lr == finder.suggestion()
    assert torch.equal(pickle.loads(pickle.dumps(model))(x), untouched(x))
    trainer.fit(model, DATA)
    direct = SDAE(13, 3, (16,), lr=finder.suggestion())
    fit(direct, 30)
    assert accuracy(model) > 0.95
    assert model.progress.starts == direct.progress.starts

    callback = LearningRateFinder(1e-2, num_training_steps=30)
    fit(untouched, 30, callbacks=[callback], default_root_dir=tmp_path)
    assert accuracy(untouched) > 0.95


@pytest.mark.parametrize("algorithm", ["norm", "value"])
def test_clipping_treats_each_member_as_if_alone(algorithm):
    clipping = {"gradient_clip_val": 0.05, "gradient_clip_algorithm": algorithm}
    options = {"activation": "silu", "sparsity": 0.01}
    pack, alone = (
        SDAE(13, 3, (8,), lr=[1e30, 0.02], **options),
        SDAE(13, 3, (8,), lr=0.02, **options),
    )
    fit(pack, 10, **clipping)
    fit(alone, 10, **clipping)
    assert not pack(x)[0].isfinite().any()
    torch.testing.assert_close(pack(x)[1], alone(x), atol=1e-4, rtol=1e-4)


def test_each_loader_has_its_own_scores():
    model = SDAE(13, 3, (8,), lr=0.05)
    loaders = [DataLoader(TensorDataset(x, labels), 64) for labels in (y, (y + 1) % 3)]
    right, wrong = fit(model).validate(model, loaders, verbose=False)
    assert right["val_accuracy/dataloader_idx_0"] == pytest.approx(accuracy(model).item())
    assert wrong["val_accuracy/dataloader_idx_1"] < 0.05


def test_the_default_optimiser_follows_a_cycle_of_rate_and_momentum():
    class Cycling(SDAE):
        def configure_optimizers(self):
            optimizer = super().configure_optimizers()
            if self.hparams.seed:
                optimizer = torch.optim.Adam(self.parameters())
            cycle = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.05, total_steps=12)
            return [optimizer], [{"scheduler": cycle, "interval": "step"}]

    ours, stock = (Cycling(13, 3, (8,), pretrain_epochs=0, softmax_epochs=0) for _ in range(2))
    stock.hparams.seed = 1
    fit(ours, 3)
    fit(stock, 3)
    torch.testing.assert_close(ours.state_dict(), stock.state_dict())


def test_a_quantity_is_learned_and_scored():
    features, values = load_diabetes(return_X_y=True)
    data = TabularDataModule(features, values, batch_size=64, test_size=0.3, task="quantity")
    model = SDAE(data.n_features, data.n_classes, (16,))
    trainer = fit(model, data=data)
    predicted = data.task.labels(torch.cat(trainer.predict(model, data)).numpy())
    r2 = r2_score(values[data.rows["test"]], predicted)
    assert r2 > 0.3
    assert trainer.test(model, data, verbose=False)[0]["test_r2"] == pytest.approx(r2, abs=1e-4)
    assert data.task.center == pytest.approx(values[data.rows["train"]].mean())


def test_a_checkpoint_of_release_0_2_goes_on():
    folder = Path(__file__).parents[2] / "fixtures" / "v2-checkpoint"
    path, stages = folder / "sdae.ckpt", []
    model = SDAE.load_from_checkpoint(path, weights_only=True)
    assert model.stage == "finetune"
    watch = LambdaCallback(on_train_epoch_end=lambda _, module: stages.append(module.stage))
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = pl.Trainer(max_epochs=10, callbacks=[watch], accelerator="cpu", **quiet)
    trainer.fit(model, TabularDataModule(X, Y, batch_size=45), ckpt_path=path, weights_only=True)
    assert stages == ["finetune"] * 4
    expected = torch.tensor(pd.read_csv(folder / "logits.csv").to_numpy(), dtype=torch.float32)
    torch.testing.assert_close(model(x[::20]), expected, atol=1e-4, rtol=1e-4)


def run(folder, code):
    (folder / "program.py").write_text(code)
    return subprocess.run(
        [sys.executable, "program.py"], cwd=folder, capture_output=True, text=True, timeout=300
    )


PROGRAM = """
{}
import torch
from sklearn.datasets import load_wine

data = TabularDataModule(*load_wine(return_X_y=True), batch_size=32, val_size=0.2)
model = SDAE(13, 3, (16, 8), lr=0.05, activation="silu")
trainer = Trainer(max_epochs=10, accelerator="cpu", devices={}, enable_progress_bar=False)
trainer.fit(model, data)
assert trainer.callback_metrics["val_accuracy"] > 0.9
torch.save((model.state_dict(), trainer.global_step), f"rank{{trainer.global_rank}}.pt")
"""
OURS = "from lit_models import SDAE, TabularDataModule"


def test_two_devices_share_the_rows_and_agree(tmp_path):
    done = run(tmp_path, PROGRAM.format(f"from pytorch_lightning import Trainer\n{OURS}", 2))
    assert done.returncode == 0, done.stderr
    (one, steps), (other, _) = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(one, other, atol=0, rtol=0)
    assert steps == 10 * 3  # 142 rows, in batches of 32 on each device


def test_a_trainer_of_the_lightning_package_works(tmp_path):
    pytest.importorskip("lightning")
    done = run(tmp_path, PROGRAM.format(f"from lightning import Trainer\n{OURS}", 1))
    assert done.returncode == 0, done.stderr


def test_a_trainer_imported_too_late_is_told_what_to_do():
    lightning = pytest.importorskip("lightning")
    trainer = lightning.Trainer(logger=False, accelerator="cpu")
    with pytest.raises(TypeError, match="from pytorch_lightning import Trainer"):
        trainer.fit(SDAE(13, 3), DATA)
