"""A run: search on the training rows, score once beside the rivals, and write the folder."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

import lit_models
from lit_models.data.names import counted, listing
from lit_models.run.contents import Budget, Search
from lit_models.run.data import Data
from lit_models.run.folder import RunFolder, settings_before_plans
from lit_models.run.migration import earlier_parts
from lit_models.run.options import Resources, Settings
from lit_models.run.rows import Parts
from lit_models.run.tasks import RUN_TASKS
from lit_models.tuning.settings import differences, storage_url

# The search without the doubted columns tries each scaling once: it need only show the gap.
_SHORT_SEARCH = {"n_trials": 4, "ensemble": 2, "coarse_trials": 0, "storage": None, "timeout": None}
# The seconds that a timeout keeps for the report: to draw it, and to probe the test rows, of
# which it samples so many cells at most.
_DRAWING_SECONDS, _PROBED_PER_SECOND, _MOST_PROBED = 5.0, 100_000, 300_000
_MOST_CELLS_BESIDE = (
    20_000_000  # in a larger table, baselines beside the search cost too much memory
)
_LEAST_SECONDS = 0.01  # an estimator's timeout must be positive
_NO_TRIALS = (
    "The time ran out before one trial was whole, so the search has chosen nothing: this model "
    "has the default position. Run the command again, with a longer --timeout, to go on."
)
_HURRIED = (
    "The time was too short to train the final model in full. Run the command again with "
    "--trials {n_trials} and no --timeout to do so."
)


class Run:
    """Claims the folder `out`. `results()` then does whatever is left to do.

    A subclass may change the estimator, the rivals or what is drawn.
    """

    baselines: Sequence[str] | None = None  # those that the report has for the task
    _begun_baselines: Callable[[], tuple[list[Any], list[str]]] | None = None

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
        self.parts, self.resources, self.say = parts, resources, say
        self.settings = settings.for_task(parts.plan.task, parts.train.weights is not None)
        self.task = RUN_TASKS[parts.plan.task]
        self.family = self.task.families[settings.model]
        self.folder = RunFolder(out, identity, resources.storage, resources.study, say)
        self._budget = Budget(resources.trials, resources.timeout)

    @classmethod
    def from_files(
        cls,
        data: Data,
        out: str | os.PathLike[str],
        settings: Settings,
        resources: Resources,
        say: Callable[[str], None] = lambda text: None,
    ) -> "Run":
        if resources.storage:
            # First, since the rest of an unquoted connection string may be among the files.
            storage_url(resources.storage)
        samples = data.read()
        # The scorings of the tasks differ, so the identity needs no task of its own.
        settings = settings.for_task(samples.task, data.weight is not None)

        def identity(parts: Parts, earlier: bool) -> dict[str, Any]:
            digests = {
                "data": (parts.whole or parts.train).digest(signed_zeros=earlier),
                "test data": parts.test.digest(signed_zeros=earlier),
            }
            return digests | asdict(settings) | {"test_size": data.test_size}

        parts, stored = None, settings_before_plans(out)
        if stored is not None and samples.task == "classes":
            parts = earlier_parts(data, samples, settings.seed, Path(out))
            # Another run's results are refused below. Without any, the folder starts afresh.
            if differences(stored, identity(parts, True)) and not Path(out, "model").exists():
                parts = None
        earlier = parts is not None
        parts = parts or data.part(samples, settings.seed)
        for table in parts.tables:
            say(table.describe())
        say("\n".join(parts.notes))
        return cls(parts, out, settings, resources, identity(parts, earlier), say)

    def is_finished(self) -> bool:
        """Whether the folder holds this run, with as large a budget as is asked for now."""
        return self.folder.is_finished(self.resources.trials, self.resources.timeout)

    def results(self) -> dict[str, Any]:
        """What results.json holds."""
        if not self.is_finished():
            with self.folder.working():
                # Another command may have finished the run before this one got the folder.
                if not self.is_finished():
                    with self._baselines_beside():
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
        return getattr(lit_models, self.family.search)(**params | changes)

    def untuned(self) -> Any:
        """The scores of the same family without a search."""
        kind = getattr(lit_models, self.family.single)
        estimator = kind(gpus=self.gpus, random_state=self.settings.seed)
        plan = {"groups": self.parts.plan} if self.family.single_takes_plan else {}
        estimator.fit(self.parts.train.X, self.parts.train.y, **plan, **self._weights)
        name = f"Untuned {self.family.name}"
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
            cautions=self._cautions(estimator, scores[0]),
            title=tables[0].name if tables else "",
            seed=self.settings.seed,
        )

    def score(self, name: str, model: Any, note: str = "") -> Any:
        test, evidence = self.parts.test, self.parts.evidence
        return self.task.score(name, model, test, groups=evidence, note=note, predict=model.predict)

    @cached_property
    def gpus(self) -> int:
        """Those of this machine that are used."""
        from lit_models import training

        wanted = self.resources.gpus if self.resources.dask is None else 0
        return sum(device != "cpu" for device in training.devices(wanted))

    @property
    def _weights(self) -> dict[str, Any]:
        """As a keyword of `fit`, if there are any."""
        weights = self.parts.train.weights
        return {} if weights is None else {"sample_weight": weights}

    @cached_property
    def _rivals(self) -> tuple[list[Any], list[str]]:
        """Their scores, and a sentence on each baseline that is left out."""
        self.say("Training the baselines.")
        untuned = self.untuned()
        baselines, left_out = (self._begun_baselines or self._score_baselines)()
        return [*baselines, untuned], left_out

    @contextmanager
    def _baselines_beside(self) -> Iterator[None]:
        """Give the baselines the cores that the imports and the search leave idle."""
        from lit_models.tuning import processes

        small = self.parts.train.X.size <= _MOST_CELLS_BESIDE
        if not small or self.resources.jobs == 1 or not processes.can_fork():
            yield
            return
        with processes.begun_beside(self._score_baselines) as self._begun_baselines:
            yield

    def _score_baselines(self) -> tuple[list[Any], list[str]]:
        from lit_models import report

        train, test = self.parts.train, self.parts.test
        left_out: list[str] = []
        baselines = report.score_baselines(
            train.X,
            train.y,
            test.X,
            test.y,
            models=self.baselines,
            task=self.parts.plan.task,
            train_groups=self.parts.plan,
            test_groups=self.parts.evidence,
            seed=self.settings.seed,
            left_out=left_out.append,
        )
        return baselines, left_out

    @cached_property
    def _without_doubted(self) -> Any:
        """The scores without the columns that may be leaks; None without such, or others."""
        train, doubted = self.parts.train, list(self.parts.doubted)
        if not 0 < len(doubted) < train.X.shape[1]:
            return None
        self.say(f"Training without {listing(doubted)}.")
        estimator = self.estimator(**_SHORT_SEARCH, verbose=False)
        estimator.fit(
            train.X.drop(columns=doubted), train.y, groups=self.parts.plan, **self._weights
        )
        return self.score("Without them", estimator.model_)

    def _cautions(self, estimator: Any, ours: Any) -> list[str]:
        """What must be read before the verdict."""
        cautions, summary = [], estimator.summary()
        if not summary["n_trials"]:
            cautions.append(_NO_TRIALS)
        elif summary["hurried"]:
            cautions.append(_HURRIED.format(**summary))
        if self.parts.doubted:
            cautions.append(self._leak_warning(ours))
        return cautions

    def _leak_warning(self, ours: Any) -> str:
        columns, noun = listing(self.parts.doubted), self.task.label_noun
        if self._without_doubted is None:
            return f"{columns} may give the {noun} away, and no other feature is left."
        headline = self.task.measures[0]
        measure = ours.MEASURES[headline]
        with_them, without = getattr(ours, headline), getattr(self._without_doubted, headline)
        higher, lower = (without, with_them) if measure.higher_is_better else (with_them, without)
        if higher.low > lower.high:
            return f"{columns} gave the {noun} in training, but misleads on the test rows."
        return (
            f"{columns} may give the {noun} away. Without that, a short search scores "
            f"{measure.show(without.value)} ({measure.show_interval(without)}) in place of "
            f"{measure.show(with_them.value)}. Give --drop if it is not known before "
            f"{self.task.when_predicted}, --group if it names the rows' source, or else --keep."
        )

    def _search_seconds(self) -> float | None:
        """What the timeout leaves once the rest is done, or provided for."""
        if self.resources.timeout is None:
            return None
        _ = self._rivals, self._without_doubted
        test = self.parts.test
        probed = min(test.X.size, _MOST_PROBED) + len(test.y)
        for_report = _DRAWING_SECONDS + probed / _PROBED_PER_SECOND
        deadline = self.resources.began + self.resources.timeout
        return max(_LEAST_SECONDS, deadline - time.monotonic() - for_report)

    def _save(self, estimator: Any) -> None:
        model = estimator.model_
        if self.parts.tables:
            table = self.parts.tables[0]
            model = replace(model, label=table.label, source=asdict(table.source))
        model.save(self.folder.path / "model")

    def _finish(self) -> None:
        from lit_models.run.stored import StoredSearch

        folder, stored = self.folder, None
        if folder.search is not None:
            stored = StoredSearch(folder, folder.search, self.resources.study)
        if not folder.has_model_for(self._budget):
            estimator = self._search()
            if folder.is_improved_by(msgspec.convert(estimator.summary(), Search), self._budget):
                scores, notes = self._assess(estimator)
                with folder.finishing(self._results(estimator, scores, notes), self._budget):
                    self._save(estimator)
                    self.draw(estimator, scores, notes)
                return
            self.say("No trial was added, so the stored model and its results are kept.")
        if folder.results() is None:
            self.say("Rebuilding the report of the stored model.")
            scores, notes = self._assess(stored)
            budget = folder.budget or self._budget
            with folder.reporting(self._results(stored, scores, notes), budget):
                self.draw(stored, scores, notes)

    def _search(self) -> Any:
        """The fitted estimator."""
        parts = self.parts
        schema = parts.tables[0].schema if parts.tables else None
        estimator = self.estimator(timeout=self._search_seconds())
        try:
            estimator.fit(
                parts.train.X, parts.train.y, groups=parts.plan, schema=schema, **self._weights
            )
        finally:
            # At once, and after Ctrl-C too. A run that was finished keeps its model until a better
            # one is scored.
            if hasattr(estimator, "model_") and not self.folder.was_ever_finished:
                self._save(estimator)
        return estimator

    def _assess(self, estimator: Any) -> tuple[list[Any], list[str]]:
        """The scores, ours first, and the notes."""
        rivals, left_out = self._rivals
        # Those of a stored search include the others.
        notes = list(dict.fromkeys(self.parts.notes + estimator.notes_ + left_out))
        return [self._score_ours(estimator), *rivals], notes

    def _score_ours(self, estimator: Any) -> Any:
        networks = counted(len(estimator.model_.networks), "network")
        if trials := estimator.summary()["n_trials"]:
            name, note = self.family.tuned_name, f"{networks} from {counted(trials, 'trial')}."
        else:
            name, note = f"Default {self.family.name}", f"{networks} at the default position."
        return self.score(name, estimator.model_, note)

    def _results(self, estimator: Any, scores: list[Any], notes: list[str]) -> dict[str, Any]:
        from lit_models import report

        parts, ours, (_, left_out) = self.parts, scores[0].to_dict(), self._rivals
        table = "\n".join([report.comparison_table(scores), *left_out])
        verdict = "\n".join([*self._cautions(estimator, scores[0]), report.verdict(scores)])
        results = {
            "task": parts.plan.task,
            **{f"test_{measure}": ours[measure]["value"] for measure in self.task.measures},
            **estimator.summary(),
            "train_rows": len(parts.train.y),
            "test_rows": len(parts.test.y),
            "notes": notes,
            **report.comparison_json(scores),
            "summary": f"{table}\n\n{verdict}",
        }
        if parts.tables:
            results["table"] = parts.tables[0].summary()
        if parts.doubted:
            headline = self.task.measures[0]
            without = self._without_doubted and self._without_doubted.to_dict()[headline]
            results["possible_leaks"] = {"columns": parts.doubted, f"{headline}_without": without}
        return results
