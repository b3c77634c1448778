"""A CUDA build of torch, simulated at the calls into its C++ library and NVML."""

import warnings

import pytest
import torch
from sklearn.datasets import load_iris

from lit_models import training
from lit_models.training.lightning import pl
from lit_models.training.trainer import _blank_trainer

X, Y = load_iris(return_X_y=True)
TOO_OLD = "The NVIDIA driver on your system is too old (found version 11040)."


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Install a machine. The file that it returns exists once any process has started CUDA."""
    started = tmp_path / "started"

    def install(cards, error=None, nvml=True):
        def start(*arguments):
            started.touch()
            if error is not None:
                raise RuntimeError(error)

        def count():
            if error is None:
                return cards
            warnings.warn(f"CUDA initialization: {error}", stacklevel=2)
            return 0

        library = {
            "_has_cuda": True,
            "_cuda_init": start,
            "_cuda_getDeviceCount": count,
            "_accelerator_getAccelerator": lambda: torch.device("cuda"),
            "_accelerator_getDeviceIndex": start,
            "_accelerator_getStream": start,
        }
        for name, value in library.items():
            monkeypatch.setattr(torch._C, name, value, raising=False)
        module = {
            "_cudart": object(),
            "_initialized": False,
            "_cached_device_count": None,
            "_queued_calls": [],
            "_lazy_seed_tracker": type(torch.cuda._lazy_seed_tracker)(),
            "_device_count_nvml": lambda: cards if nvml else -1,
        }
        for name, value in module.items():
            monkeypatch.setattr(torch.cuda, name, value)
        _blank_trainer.cache_clear()
        return started

    return install


class WithStockAdam(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def training_step(self, batch, index):
        return (self.weight - 1) ** 2

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.5)


@pytest.mark.filterwarnings("ignore")
def test_an_old_driver_breaks_a_stock_trainer_and_a_stock_optimiser(machine):
    machine(1, TOO_OLD)
    assert torch.cuda.is_available()
    with pytest.raises(RuntimeError, match="too old"):
        pl.Trainer(accelerator="cpu", barebones=True, max_epochs=1).fit(WithStockAdam(), [0])
    with pytest.raises(RuntimeError, match="too old"):
        WithStockAdam().configure_optimizers().step()


@pytest.mark.parametrize(("error", "nvml"), [(TOO_OLD, True), (TOO_OLD, False), (None, True)])
def test_a_module_trains_on_the_cpu_without_starting_cuda(error, nvml, machine, recwarn):
    started = machine(1, error, nvml)
    module = WithStockAdam()
    with training.own_random_state(0):
        training.fit(module, [0])
    assert module.weight.item() == pytest.approx(0.5)
    assert not started.exists()
    assert not recwarn.list


def test_no_estimator_starts_cuda(estimator, machine):
    started = machine(1, TOO_OLD)
    assert estimator.fit(X, Y).score(X, Y) > 0.7
    assert not started.exists()


def test_every_estimator_falls_back_and_says_why(estimator, machine, capsys):
    machine(1, TOO_OLD)
    assert estimator.set_params(gpus=1).fit(X, Y).score(X, Y) > 0.7
    assert capsys.readouterr().err.count(f"running on the CPU. CUDA did not start: {TOO_OLD}") == 1


def test_a_machine_without_a_card_says_so(machine, capsys):
    machine(0, "No CUDA GPUs are available")
    assert training.devices(1) == ["cpu"]
    assert "No CUDA GPUs" in capsys.readouterr().err


def test_a_build_without_cuda_says_so(monkeypatch, capsys):
    monkeypatch.setattr(torch._C, "_has_cuda", False)
    assert training.devices(1) == ["cpu"]
    assert f"{torch.__version__}, has no CUDA" in capsys.readouterr().err


def test_as_many_gpus_as_there_are(machine, capsys):
    machine(2)
    assert training.devices(1) == ["cuda:0"]
    assert capsys.readouterr().err == ""
    assert training.devices(3) == ["cuda:0", "cuda:1"]
    assert "3 asked for, 2 found" in capsys.readouterr().err


@pytest.mark.parametrize("gpus", [-1, 1.5, "1"])
def test_gpus_must_be_a_count(gpus):
    with pytest.raises(ValueError, match="whole number"):
        training.devices(gpus)
