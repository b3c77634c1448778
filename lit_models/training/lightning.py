"""Lightning comes as two packages, and each one's Trainer rejects the other's modules.

Ours are built on `pytorch_lightning`, unless the program has already imported `lightning` and
not that.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

_PACKAGES = {"pytorch_lightning", "lightning.pytorch"}

if TYPE_CHECKING:
    import pytorch_lightning as pl
elif _PACKAGES.intersection(sys.modules) == {"lightning.pytorch"}:
    pl = import_module("lightning.pytorch")
else:
    pl = import_module("pytorch_lightning")

(_OTHER,) = _PACKAGES - {pl.__name__}


class LightningModule(pl.LightningModule):
    """Tells a Trainer of the other package which import to use."""

    def save_hyperparameters(self, *args: Any, frame: Any = None, **kwargs: Any) -> None:
        # Left to find the frame itself, Lightning makes a reference cycle that keeps the module,
        # and the variables of all its callers, until the garbage collector runs.
        super().save_hyperparameters(*args, frame=frame or sys._getframe(1), **kwargs)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # That Trainer would only say that this is no LightningModule. The one thing that it asks
        # of a module before then is `isinstance`, which comes here.
        if sys._getframe(1).f_globals.get("__name__") == f"{_OTHER}.utilities.compile":
            raise TypeError(
                f"This {type(self).__name__} is built on {pl.__name__}, but the Trainer is from "
                f"{_OTHER}. Use `from {pl.__name__} import Trainer`, or else import only "
                f"{_OTHER}, and before lit_models."
            )
        return type(self)

    @__class__.setter
    def __class__(self, new: type) -> None:  # torch's parametrizations assign to it
        vars(object)["__class__"].__set__(self, new)


__all__ = ["LightningModule", "pl"]
