import gc

import pytest
import torch

import lit_models


class Drawing(lit_models.SDAE):
    """Draws from torch's global generator, and has a stock optimiser."""

    def training_step(self, batch, index):
        x, *rest = batch
        return super().training_step((x + 0.01 * torch.randn_like(x), *rest), index)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02)


SEARCH = {"n_trials": 2, "n_particles": 2, "cv": 2, "ensemble": 1}
ELM = {"hidden_sizes": (8, 16)}
EPOCHS = {"pretrain_epochs": 1, "softmax_epochs": 1, "finetune_epochs": 40}
CASES = {
    "sdae": ("SDAEClassifier", {}),
    "sdae subclass": ("SDAEClassifier", EPOCHS | {"module": Drawing}),
    "regressor": ("SDAERegressor", {}),
    "elm": ("MLELMClassifier", ELM),
    "swarm elm": ("PSOMLELMClassifier", ELM),
    "tuned sdae": ("PSOSDAEClassifier", SEARCH | {"n_jobs": 1}),
    "tuned sdae, 2 jobs": ("PSOSDAEClassifier", SEARCH | {"n_jobs": 2}),
    "tuned regressor, 2 jobs": ("PSOSDAERegressor", SEARCH | {"n_jobs": 2}),
    "tuned elm": ("TunedMLELMClassifier", SEARCH | {"n_jobs": 1}),
    "tuned elm, 2 jobs": ("TunedMLELMClassifier", SEARCH | {"n_jobs": 2}),
}


@pytest.fixture(params=CASES)
def estimator(request, short_training):
    """Each estimator in turn."""
    name, options = CASES[request.param]
    return getattr(lit_models, name)(**options, random_state=0)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()
