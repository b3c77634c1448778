"""A run's stored model, from which its report can be drawn again."""

from functools import cached_property
from typing import Any

import msgspec

from lit_models.model import Model, load
from lit_models.run.contents import Search
from lit_models.run.folder import RunFolder
from lit_models.tuning.search import history
from lit_models.tuning.study import finished_trials


class StoredSearch:
    """Stands in for the fitted estimator that made the folder's scored model.

    Refused if the study has lost trials: it could give neither that report nor a better model.
    """

    def __init__(self, folder: RunFolder, search: Search, study: str) -> None:
        self._folder = folder
        self.best_params_, self.notes_ = search.best_params, search.notes
        self.n_unlabelled_ = search.unlabelled_rows
        self._search = search
        trials, self._direction = finished_trials(folder.storage, study)
        if len(trials) < search.n_trials:
            raise ValueError(
                f"The study {study!r} in {folder.shown_storage} has lost trials: it holds "
                f"{len(trials)}, and the model came from {search.n_trials}. The model is kept. "
                f"Restore the study, choose another --out, or move {folder.path / 'model'} away "
                "to search afresh."
            )
        self._trials = trials[: search.n_trials]  # the study may have gone on since

    @cached_property
    def model_(self) -> Model:
        return load(self._folder.scored_model).of_features()

    def summary(self) -> dict[str, Any]:
        summary = msgspec.structs.asdict(self._search)
        del summary["notes"], summary["unlabelled_rows"]
        return summary

    def history(self) -> tuple[list[tuple[int, float | None, int]], str, str]:
        return history(self._trials), self._search.scoring, self._direction
