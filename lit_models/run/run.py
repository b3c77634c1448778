"""A run: search on the training rows, score once beside the rivals, and write the folder."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import lit_models
from lit_models.data.names import counted, listing
from lit_models.run.data import Data
from lit_models.run.folder import RunFolder, settings_before_plans
from lit_models.run.migration import earlier_parts
from lit_models.run.rows import Parts
from lit_models.tuning.settings import differences

# Each family's tuned and untuned model, and their estimators.
_FAMILIES = {
    "sdae": ("PSO-SDAE", "Untuned SDAE", "PSOSDAEClassifier", "SDAEClassifier"),
    "elm": ("Tuned ML-ELM", "Untuned ML-ELM", "TunedMLELMClassifier", "MLELMClassifier"),
}
# The search without the doubted columns tries each scaling once: it need only show the gap.
_SHORT_SEARCH = {"n_trials": 4, "ensemble": 2, "coarse_trials": 0, "storage": None, "timeout": None}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """With the data, these make a run what it is. They are the options of `psotune fit`."""

    model: str = "sdae"
    seed: int = 0
    scoring: str = "brier"
    folds: int | None = None
    ensemble: int | None = None
    cost_penalty: float = 0.0
    pca: int | None = None
    coarse_trials: int = 0
    coarse_pca: int | None = None


@dataclass(frozen=True, kw_only=True)
class Resources:
    """These change only how long or where a run goes."""

    trials: int | None = None
    timeout: float | None = None
    gpus: int = 0
    jobs: int | None = None
    dask: str | None = None
    storage: str | None = None
    study: str = "psotune"
    began: float = field(default_factory=time.monotonic)  # from when `timeout` counts


class Run:
    """Claims the folder `out`. `results()` then does whatever is left to do.

    A subclass may change the estimator, the rivals or what is drawn.
    """

    baselines: Sequence[str] = ("svm", "forest")

    def __init__(
        self,
        parts: Parts,
        out: str | os.PathLike[str],
        settings: Settings,
        resources: Resources,
        identity: dict[str, Any],
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        """`identity` tells this run from others in its folder, and `say` hears of its progress."""
        self.parts, self.settings, self.resources, self.say = parts, settings, resources, say
        self.folder = RunFolder(out, identity, resources.storage, resources.study)

    @classmethod
    def from_files(
        cls,
        data: Data,
        out: str | os.PathLike[str],
        settings: Settings,
        resources: Resources,
        say: Callable[[str], None] = lambda text: None,
    ) -> "Run":
        def identity(parts: Parts) -> dict[str, Any]:
            digests = {
                "data": (parts.whole or parts.train).digest(),
                "test data": parts.test.digest(),
            }
            return digests | asdict(settings) | {"test_size": data.test_size}

        samples = data.read()
        parts, stored = None, settings_before_plans(out)
        if stored is not None:
            parts = earlier_parts(data, samples, settings.seed, Path(out))
            # Another run's results are refused below. Without any, the folder starts afresh.
            if differences(stored, identity(parts)) and not Path(out, "model").exists():
                parts = None
        parts = parts or data.part(samples, settings.seed)
        for table in parts.tables:
            say(table.describe())
        say("\n".join(parts.notes))
        return cls(parts, out, settings, resources, identity(parts), say)

    def is_finished(self) -> bool:
        """Whether the folder holds this run, with as large a budget as is asked for now."""
        return self.folder.is_finished(self.resources.trials, self.resources.timeout)

    def results(self) -> dict[str, Any]:
        """What results.json holds."""
        if not self.is_finished():
            with self.folder.working():
                # Another command may have finished the run before this one got the folder.
                if not self.is_finished():
                    self._finish()
        return self.folder.results() or {}

    def estimator(self, **changes: Any) -> Any:
        """The search, not yet fitted."""
        settings, resources = self.settings, self.resources
        params = {
            "n_trials": resources.trials,
            "scoring": settings.scoring,
            "cv": settings.folds,
            "ensemble": settings.ensemble,
            "cost_penalty": settings.cost_penalty,
            "pca": settings.pca,
            "coarse_trials": settings.coarse_trials,
            "coarse_pca": settings.coarse_pca,
            "storage": self.folder.storage,
            "study_name": resources.study,
            "gpus": self.gpus if resources.dask is None else resources.gpus,
            "n_jobs": resources.jobs,
            "dask": resources.dask,
            "verbose": True,
            "random_state": settings.seed,
        }
        return getattr(lit_models, _FAMILIES[settings.model][2])(**params | changes)

    def untuned(self) -> Any:
        """The scores of the same family without a search."""
        _, name, _, kind = _FAMILIES[self.settings.model]
        estimator = getattr(lit_models, kind)(gpus=self.gpus, random_state=self.settings.seed)
        # A plain SDAE holds no rows out, so it needs no plan.
        plan = {"groups": self.parts.plan} if self.settings.model == "elm" else {}
        estimator.fit(self.parts.train.X, self.parts.train.y, **plan)
        return self.score(name, estimator.model_, "One network with default settings.")

    def draw(self, estimator: Any, scores: list[Any], notes: list[str]) -> None:
        from lit_models import report

        self.say("Writing the report.")
        train, test, tables = self.parts.train, self.parts.test, self.parts.tables
        report.write_report(
            self.folder.path,
            model=estimator.model_,
            X_train=train.X,
            y_train=train.y,
            X_test=test.X,
            y_test=test.y,
            scores=scores,
            history=report.History(*estimator.history()),
            best_params=estimator.best_params_,
            reading=tables[0].describe() if tables else "",
            notes=notes,
            cautions=self._leak_warning(scores[0]),
            title=tables[0].name if tables else "",
            seed=self.settings.seed,
        )

    def score(self, name: str, model: Any, note: str = "") -> Any:
        from lit_models import report

        test = self.parts.test
        proba = model.predict_proba(test.X)
        return report.score(
            name,
            test.y,
            model.classes_[proba.argmax(axis=1)],
            proba,
            classes=model.classes_,
            groups=self.parts.evidence,
            note=note,
            predict=model.predict,
        )

    @cached_property
    def gpus(self) -> int:
        """Those of this machine that are used."""
        from lit_models import training

        wanted = self.resources.gpus if self.resources.dask is None else 0
        return sum(device != "cpu" for device in training.devices(wanted))

    @cached_property
    def _rivals(self) -> list[Any]:
        from lit_models import report

        self.say("Training the baselines.")
        train, test = self.parts.train, self.parts.test
        baselines = report.score_baselines(
            train.X,
            train.y,
            test.X,
            test.y,
            models=self.baselines,
            train_groups=self.parts.plan,
            test_groups=self.parts.evidence,
            seed=self.settings.seed,
        )
        return [*baselines, self.untuned()]

    @cached_property
    def _without_doubted(self) -> Any:
        """The scores without the columns that may be leaks; None without such, or others."""
        train, doubted = self.parts.train, list(self.parts.doubted)
        if not 0 < len(doubted) < train.X.shape[1]:
            return None
        self.say(f"Training without {listing(doubted)}.")
        estimator = self.estimator(**_SHORT_SEARCH, verbose=False)
        estimator.fit(train.X.drop(columns=doubted), train.y, groups=self.parts.plan)
        return self.score("Without them", estimator.model_)

    def _leak_warning(self, ours: Any) -> list[str]:
        from lit_models.report.comparison import interval
        from lit_models.report.text import percent

        if not self.parts.doubted:
            return []
        columns, scores = listing(self.parts.doubted), self._without_doubted
        if scores is None:
            return [f"{columns} may give the class away, and no other feature is left."]
        if scores.accuracy.low > ours.accuracy.high:
            return [f"{columns} gave the class in training, but misleads on the test rows."]
        return [
            f"{columns} may give the class away. Without that, a short search scores "
            f"{percent(scores.accuracy.value)} ({interval(scores.accuracy)}) in place of "
            f"{percent(ours.accuracy.value)}. "
            "Give --drop if it is not known before the diagnosis, --group if it names the rows' "
            "source, or else --keep."
        ]

    def _search_seconds(self) -> float | None:
        """What the timeout leaves once the rest is done, or provided for."""
        if self.resources.timeout is None:
            return None
        _ = self._rivals, self._without_doubted
        test = self.parts.test
        for_report = 5.0 + min(test.X.size, 300_000) / 100_000 + len(test.y) / 100_000
        deadline = self.resources.began + self.resources.timeout
        return max(0.01, deadline - time.monotonic() - for_report)

    def _save(self, estimator: Any) -> None:
        model = estimator.model_
        if self.parts.tables:
            table = self.parts.tables[0]
            model = replace(model, label=table.label, source=asdict(table.source))
        model.save(self.folder.path / "model")

    def _finish(self) -> None:
        from lit_models import report

        parts = self.parts
        schema = parts.tables[0].schema if parts.tables else None
        estimator = self.estimator(timeout=self._search_seconds())
        try:
            estimator.fit(parts.train.X, parts.train.y, groups=parts.plan, schema=schema)
        finally:
            # At once, and after Ctrl-C too. A finished run keeps its model until the new one is
            # scored.
            if hasattr(estimator, "model_") and not (self.folder.path / "results.json").exists():
                self._save(estimator)
        search = estimator.summary()
        networks = counted(len(estimator.model_.networks), "network")
        name, note = (
            _FAMILIES[self.settings.model][0],
            f"{networks} from {search['n_trials']} trials.",
        )
        scores = [self.score(name, estimator.model_, note), *self._rivals]
        notes = parts.notes + estimator.notes_
        verdict = "\n".join([*self._leak_warning(scores[0]), report.verdict(scores)])
        results = {
            "test_accuracy": scores[0].accuracy.value,
            **search,
            "train_rows": len(parts.train.y),
            "test_rows": len(parts.test.y),
            "notes": notes,
            **report.comparison_json(scores),
            "summary": f"{report.comparison_table(scores)}\n\n{verdict}",
        }
        if parts.tables:
            results["table"] = parts.tables[0].summary()
        if parts.doubted:
            without = self._without_doubted and self._without_doubted.accuracy._asdict()
            results["possible_leaks"] = {"columns": parts.doubted, "accuracy_without": without}
        budget = {"trials": self.resources.trials, "timeout": self.resources.timeout}
        with self.folder.finishing(results, budget):
            self._save(estimator)
            self.draw(estimator, scores, notes)
