"""An outlier detector that learns from healthy rows alone."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from lit_models import training
from lit_models.data.names import counted
from lit_models.data.schema import Schema
from lit_models.estimators.base import ModelEstimator
from lit_models.estimators.series import series_columns
from lit_models.model import Model
from lit_models.model.novelty.healthy import MOST_LAGS
from lit_models.model.usual import Usual
from lit_models.novelty.healthy import fit_healthy
from lit_models.novelty.order import Order
from lit_models.novelty.threshold import FALSE_ALARMS
from lit_models.novelty.watched import Watched
from lit_models.tasks import Healthy


@dataclass(eq=False, repr=False)
class SDAEDetector(OutlierMixin, ModelEstimator):
    """Learns what healthy rows are like, and flags the rows that are not.

    `predict` gives 1 for a healthy row and -1 for a flagged one, whose `novelty` is above 1.

    Args:
        false_alarms: The share of new healthy rows that may be flagged.
        lags: How many earlier rows help to judge a row. "auto" takes 7 where the training rows
            are a series, and none otherwise.
        keep: Columns to learn as they are, though they look like counters or hold bad-value codes.
        gpus: 1 trains the autoencoders on a GPU.
    """

    false_alarms: float = FALSE_ALARMS
    _: KW_ONLY
    lags: int | str = "auto"
    keep: str | Sequence[str] | None = None
    gpus: int = 0
    random_state: Any = None

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        times: Any = None,
        schema: Schema | None = None,
    ) -> Self:
        """Every row of `X` is taken as healthy, and `y` is ignored.

        `groups` and `times` say which rows to hold out together for the threshold. `groups` may
        be a whole `SplitPlan`.
        """
        X, lags, seed = self._training_table(X), self._lags(), self._seed()
        if len(X) < 2:
            raise ValueError("A detector needs more than 1 sample, to hold rows out.")
        self.device_ = training.devices(self.gpus)[0]
        watched = Watched.find(X, groups, times, schema, self._kept())
        false_alarms = float(self.false_alarms)
        schema, self.plan_ = watched.schema, watched.plan
        order = Order.find(watched.frame, self.plan_, lags, false_alarms, seed)
        with training.one_thread():
            known = fit_healthy(watched, order, false_alarms, seed, self.device_)
        usual = Usual.fit(schema, watched.matrix, None, Healthy())
        series = series_columns(X, groups, times, schema, self.plan_)
        self.model_ = Model(schema, [], Healthy(), known=known, usual=usual, series=series)
        self.folds_, self.lags_, self.offset_ = order.folds, order.lags, -1.0
        self.codes_, self.drifting_ = watched.codes, watched.drifting
        self.cautions_ = watched.notes
        self.notes_ = _notes(order, false_alarms) + self.cautions_
        return self

    def predict(self, X: Any, *, groups: Any = None, times: Any = None) -> np.ndarray:
        """With lags, `groups` and `times` tell each row's machine and time."""
        X = self._check(X)
        return self.model_.predict(X, groups=groups, times=times)

    def fit_predict(self, X: Any, y: Any = None, **arguments: Any) -> np.ndarray:
        """As `fit`, then `predict` with each row after those that precede it in time."""
        plan = self.fit(X, y, **arguments).plan_
        rows = np.arange(len(plan.units))
        return self.predict(
            X,
            groups=plan.units if plan.grouped_by else np.zeros_like(rows),
            times=rows if plan.position is None else plan.position,
        )

    def score_samples(self, X: Any, *, groups: Any = None, times: Any = None) -> np.ndarray:
        """Minus the novelty, since scikit-learn wants lower to be stranger."""
        return -self.novelty(X, groups=groups, times=times)

    def decision_function(self, X: Any, *, groups: Any = None, times: Any = None) -> np.ndarray:
        """Negative where a row is flagged."""
        return self.score_samples(X, groups=groups, times=times) - self.offset_

    def _kept(self) -> list[str]:
        if self.keep is None:
            return []
        return [str(name) for name in np.atleast_1d(self.keep)]

    def _lags(self) -> int | None:
        if isinstance(self.lags, str) and self.lags == "auto":
            return None
        is_count = isinstance(self.lags, Integral) and not isinstance(self.lags, bool)
        if not (is_count and 0 <= int(self.lags) <= MOST_LAGS):
            raise ValueError(
                f"lags must be 'auto' or a whole number from 0 to {MOST_LAGS}, got {self.lags!r}."
            )
        return int(self.lags)


def _notes(order: Order, false_alarms: float) -> list[str]:
    held = sum(len(rows) for _, rows in order.folds)
    notes = [f"The threshold comes from {counted(held, 'held-out row')}: {order.held_out}."]
    if held * false_alarms < 1:
        notes.append(
            f"They are too few to show a false-alarm rate of {100 * false_alarms:g}%, so the "
            "threshold is extrapolated."
        )
    if order.lags:
        notes.append(
            f"The rows are taken as a series: each is judged with the {counted(order.lags, 'row')} "
            "before it, in the order of time and within its machine, as far as those are known."
        )
    return notes
