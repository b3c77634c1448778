import optuna
import pytest
import pytorch_lightning as pl
import torch

from psosampler import PruningCallback, PSOSampler

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Worsening(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def training_step(self, batch):
        self.log("train", 2.0 * self.current_epoch, on_step=False, on_epoch=True, batch_size=1)
        return self.weight.sum()

    def validation_step(self, batch):
        self.log("val", float(self.current_epoch), batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


class Unvalidated(Worsening):
    validation_step = pl.LightningModule.validation_step


def run(module, monitor, upper, **options):
    def objective(trial):
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        callbacks = [PruningCallback(trial, monitor)]
        trainer = pl.Trainer(
            max_epochs=6, accelerator="cpu", callbacks=callbacks, **quiet, **options
        )
        data = torch.utils.data.DataLoader(torch.ones(2))
        trainer.fit(module(), data, None if module is Unvalidated else data)
        return 0

    study = optuna.create_study(
        sampler=PSOSampler(), pruner=optuna.pruners.ThresholdPruner(upper=upper)
    )
    study.optimize(objective, 1)
    return study.trials[0].state.name, study.trials[0].intermediate_values


def test_prunes_on_a_validation_metric():
    assert run(Worsening, "val", 1.5) == ("PRUNED", {0: 0, 1: 1, 2: 2})


def test_reports_only_epochs_that_validated():
    assert run(Worsening, "val", 9, check_val_every_n_epoch=3) == ("COMPLETE", {2: 2, 5: 5})


@pytest.mark.parametrize("module", [Worsening, Unvalidated])
def test_prunes_on_a_training_metric(module):
    assert run(module, "train", 3) == ("PRUNED", {0: 0, 1: 2, 2: 4})


def test_a_wrong_name_is_an_error():
    with pytest.raises(ValueError, match=r"'loss' is not among .*'train', 'val'"):
        run(Worsening, "loss", 1)
