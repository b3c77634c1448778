"""Lightning modules, scikit-learn estimators and file readers for tables of measurements."""

from importlib import import_module
from typing import Any

# Loaded on first use: importing torch and Lightning takes seconds, and reading a table or
# predicting needs neither.
_HOMES = {
    "SDAE": "sdae.module",
    "MLELM": "elm.module",
    "TabularDataModule": "data.module",
    "SDAEClassifier": "estimators.sdae",
    "PSOSDAEClassifier": "estimators.tuned_sdae",
    "SDAERegressor": "estimators.sdae",
    "PSOSDAERegressor": "estimators.tuned_sdae",
    "SDAEDetector": "estimators.detector",
    "MLELMClassifier": "estimators.elm",
    "PSOMLELMClassifier": "estimators.elm",
    "TunedMLELMClassifier": "estimators.elm",
    "WindowFeatures": "estimators.window_features",
    "cut_windows": "signals.cutting",
    "SplitPlan": "data.plan",
    "read_table": "table",
    "load": "model",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
