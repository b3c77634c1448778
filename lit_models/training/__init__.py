"""Training through Lightning, on any device, in a way that leaves the calling program alone."""

from lit_models.training.gpus import devices
from lit_models.training.random_state import own_random_state
from lit_models.training.threads import one_thread, use_one_thread
from lit_models.training.trainer import fit

__all__ = ["devices", "fit", "one_thread", "own_random_state", "use_one_thread"]
