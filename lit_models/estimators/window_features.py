"""The features of windows, as a scikit-learn transformer."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from lit_models.data.plan import SplitPlan
from lit_models.estimators.windows import choose_family, sample_windows
from lit_models.signals.families import FAMILIES, SHORTEST, candidates
from lit_models.signals.suggest import usual_family
from lit_models.signals.windowing import Windowing

_SUGGESTING_WINDOWS = 64  # that tell the usual family, where there are no labels


@dataclass(eq=False, repr=False)
class WindowFeatures(TransformerMixin, BaseEstimator):
    """Turns windows of a raw signal into the features that `psotune fit --window` uses.

    `X` is (windows, length, channels), or (windows, length) for one channel. `cut_windows` makes
    it from recordings.

    Args:
        family: "shape", "tones", "bands", "impacts", "octaves", "statistics" or "all". "auto"
            chooses by the labels that `fit` is given, or else takes a detector's family.
        rate: Samples a second. The features' names are then in Hz.
        channels: Their names, for those of the features.

    Attributes:
        family_: The family that is used.
        reason_: A sentence that says why, with each family's score.
    """

    family: str = "auto"
    _: KW_ONLY
    rate: float | None = None
    channels: Sequence[str] | None = None

    def fit(self, X: Any, y: Any = None, groups: Any = None, conditions: Any = None) -> Self:
        """Only the choice of the family learns from the windows.

        It holds out the values of `conditions`, such as each window's load. Without them it holds
        out whole `groups`, or else blocks of successive windows.
        """
        windows = self._windows(X, reset=True)
        check_consistent_length(windows, y, groups, conditions)
        family = "statistics" if self.family == "auto" else self.family
        channels = self._channel_names(windows.shape[2])
        windowing = Windowing(channels, windows.shape[1], family, self.rate)
        if self.family != "auto":
            self.reason_ = "The family was given."
        elif y is None:
            every = math.ceil(len(windows) / _SUGGESTING_WINDOWS)
            signal = windows[::every].reshape(-1, len(channels))
            family = usual_family([signal], windowing.length)
            self.reason_ = "There are no labels, so the family is the usual one for such a signal."
        else:
            family, self.reason_ = _choose(windowing, windows, y, groups, conditions)
        self.family_ = family
        self._windowing = replace(windowing, family=family)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "family_")
        windows = self._windows(X, reset=False)
        if windows.shape[2] != len(self._windowing.channels):
            raise ValueError(
                f"X has {windows.shape[2]} channels, but was fitted with "
                f"{len(self._windowing.channels)}."
            )
        return _features(self._windowing, windows, np.arange(len(windows)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """`input_features` would name the samples of a window, and plays no part."""
        check_is_fitted(self, "family_")
        return np.array(self._windowing.names, dtype=object)

    def _windows(self, X: Any, reset: bool) -> np.ndarray:
        windows = validate_data(self, X, reset=reset, allow_nd=True, ensure_all_finite=False)
        if windows.ndim > 3 or windows.shape[1] < SHORTEST:
            raise ValueError(
                f"X must be (windows, length, channels), with a length of at least {SHORTEST}. "
                f"Its shape is {windows.shape}."
            )
        return np.atleast_3d(windows)

    def _channel_names(self, count: int) -> tuple[str, ...]:
        if self.channels is None:
            return tuple(f"x{i + 1}" for i in range(count))
        if isinstance(self.channels, str) or len(self.channels) != count:
            raise ValueError(
                f"channels must be a list of {count} names, one for each on the last axis of X."
            )
        return tuple(map(str, self.channels))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags


def _features(windowing: Windowing, windows: np.ndarray, rows: np.ndarray) -> np.ndarray:
    family, size = FAMILIES[windowing.family], windowing.batch_size
    batches = (windows[rows[first : first + size]] for first in range(0, len(rows), size))
    return np.vstack([family(batch.swapaxes(1, 2).astype(np.float64)) for batch in batches])


def _choose(
    windowing: Windowing, windows: np.ndarray, y: Any, groups: Any, conditions: Any
) -> tuple[str, str]:
    kind = type_of_target(y, input_name="y")
    if kind not in ("binary", "multiclass", "continuous"):
        raise ValueError(f"family='auto' needs one label for each window, but y is {kind}.")
    y = np.ravel(y)
    task = "quantity" if kind == "continuous" else "classes"
    tried = {name: replace(windowing, family=name) for name in candidates(windowing.length)}
    rows = sample_windows(y, task, sum(len(each.names) for each in tried.values()), seed=0)
    if groups is None:
        # Neighbours may overlap, and would flatter every family if they were parted at random.
        plan = SplitPlan(np.arange(len(y)), position=np.arange(len(y)), reach=1, task=task)
    else:
        plan = SplitPlan.given(len(y), groups, task=task)
    if conditions is not None:
        table = pd.DataFrame(conditions).iloc[rows]
        conditions = table.rename(columns={0: "conditions"})
    features = {name: pd.DataFrame(_features(each, windows, rows)) for name, each in tried.items()}
    return choose_family(features, y[rows], plan.take(rows), conditions, task, seed=0)
