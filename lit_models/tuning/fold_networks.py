"""The networks that trials trained on the folds, kept so that the ensemble need not train them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.tuning.problem import Fit, Params, PositionKey, distinct, position_key
from lit_models.tuning.work import Outcome
from lit_models.tuning.workers import Workers


class Validated(NamedTuple):
    """A position, trained on every fold."""

    params: Params
    outcomes: Sequence[Outcome]

    @property
    def predictions(self) -> np.ndarray:
        return np.concatenate([outcome.predictions for outcome in self.outcomes])

    @property
    def whole(self) -> bool:
        """False if the clock cut any fold's training short."""
        return all(outcome.whole for outcome in self.outcomes)


@dataclass
class FoldNetworks:
    """A study stores no weights, so a resumed search trains again those that it needs.

    Rounding depends on a network's pack. So positions train again in the `batches` in which they
    were first trained, and the same packs give the very same networks.
    """

    workers: Workers
    batches: Sequence[list[Params]] = ()
    _kept: dict[PositionKey, Validated] = field(init=False, default_factory=dict)
    _scalers: dict[tuple[int | None, str], Scaler] = field(init=False, default_factory=dict)

    def add(self, position: Validated) -> None:
        if position.whole:
            self._kept[position_key(position.params)] = self._with_shared_scalers(position)

    def keep_only(self, positions: Sequence[Params]) -> None:
        wanted = set(map(position_key, positions))
        self._kept = {key: kept for key, kept in self._kept.items() if key in wanted}

    def missing_fits(self, positions: Sequence[Params]) -> list[Fit]:
        return self.fits(self._missing(positions))

    def fits(self, positions: Sequence[Params], effort: float = 1.0) -> list[Fit]:
        folds = range(len(self.workers.problem.folds))
        return [Fit(params, fold, effort) for params in positions for fold in folds]

    def by_position(
        self, positions: Sequence[Params], outcomes: Sequence[Outcome]
    ) -> list[Validated]:
        """From the outcomes of `fits(positions)`."""
        folds = len(self.workers.problem.folds)
        return [
            Validated(params, outcomes[i * folds : (i + 1) * folds])
            for i, params in enumerate(positions)
        ]

    def validated(self, positions: Sequence[Params], seconds: float) -> list[Validated]:
        """Those that are not kept are trained, within `seconds`."""
        deadline, missing = time.monotonic() + seconds, self._missing(positions)
        found = dict(self._kept)
        batches = self._batches_of(missing)
        for done, batch in enumerate(batches):
            fits = self.fits(batch)
            wanted = {i for i, fit in enumerate(fits) if fit.params in missing}
            allowed = (deadline - time.monotonic()) / (len(batches) - done)
            outcomes = self.workers.run(fits, keep=True, seconds=allowed, only=wanted)
            for position in self.by_position([p for p in batch if p in missing], outcomes):
                found[position_key(position.params)] = self._with_shared_scalers(position)
        return [found[position_key(params)] for params in positions]

    def with_shared_scaler(self, fit: Fit, outcome: Outcome) -> Outcome:
        """One scaler for each fold and scaling, so that predicting scales the rows once."""
        if outcome.network is None:
            return outcome
        key = fit.fold, self.workers.family.scaling(fit.params)
        scaler = self._scalers.setdefault(key, outcome.network.scaler)
        return outcome._replace(network=replace(outcome.network, scaler=scaler))

    def _batches_of(self, positions: list[Params]) -> list[list[Params]]:
        """Positions that are in none, such as hurried ones, make a batch of their own."""
        batches = [batch for batch in self.batches if any(p in batch for p in positions)]
        others = [params for params in positions if not any(params in batch for batch in batches)]
        return [*batches, others] if others else batches

    def _with_shared_scalers(self, position: Validated) -> Validated:
        fits = self.fits([position.params])
        outcomes = list(map(self.with_shared_scaler, fits, position.outcomes))
        return position._replace(outcomes=outcomes)

    def _missing(self, positions: Sequence[Params]) -> list[Params]:
        return [params for params in distinct(positions) if position_key(params) not in self._kept]
