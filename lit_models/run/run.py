"""A run: search on the training rows, score once beside the rivals, and write the folder."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec

import lit_models
from lit_models.data.names import counted, listing
from lit_models.model import Model
from lit_models.reading.samples import ONLY_SDAE, without_unlabelled
from lit_models.run import cautions, rivals, time_limit
from lit_models.run.base import Account, BaseRun, say_how_parted
from lit_models.run.contents import MODEL, USUAL_DELIVERY, Budget, Delivery, Search
from lit_models.run.data import Data
from lit_models.run.folder import RunFolder
from lit_models.run.migration import identified_parts
from lit_models.run.options import Resources, RunOptions, Settings
from lit_models.run.rows import Parts, Unlabelled
from lit_models.run.tasks import RUN_TASKS
from lit_models.signals.windowing import Windowing
from lit_models.table import Table
from lit_models.utils import imports

# The search without the doubted columns tries each scaling once: it need only show the gap.
_SHORT_SEARCH = {"n_trials": 4, "ensemble": 2, "coarse_trials": 0, "storage": None, "timeout": None}


class Run(BaseRun):
    """A search for a model of classes or a quantity.

    A subclass may change the estimator, the rivals or what is drawn.
    """

    folder: RunFolder
    baselines: Sequence[str] | None = None  # those that the report has for the task
    _scored_baselines: Callable[[], rivals.Scored]
    _scored_untuned: Callable[[], Any]
    _novelty: Any = None  # the scores of the model that is being reported on

    def __init__(
        self,
        parts: Parts,
        out: str | os.PathLike[str],
        settings: Settings,
        resources: Resources,
        identity: dict[str, Any],
        say: Callable[[str], None] = lambda text: None,
        delivery: Delivery = USUAL_DELIVERY,
    ) -> None:
        """`identity` tells this run from others in its folder, and `say` hears of its progress."""
        self.parts, self.resources, self.say = parts, resources, say
        self.settings = settings.for_task(parts.plan.task, parts.train.weights is not None)
        self.task = RUN_TASKS[parts.plan.task]
        self.family = self.task.families[settings.model]
        self._decision = self.task.decision(parts.train, delivery)
        self.folder = RunFolder(out, identity, resources.storage, resources.study, say, delivery)
        self._budget = Budget(resources.trials, resources.timeout)

    @classmethod
    def from_files(cls, data: Data, options: RunOptions) -> "Run":
        samples = data.read()
        # The scorings of the tasks differ, so the identity needs no task of its own.
        settings = options.settings.for_task(samples.task, data.weight is not None)
        if not RUN_TASKS[samples.task].families[settings.model].takes_unlabelled:
            samples = without_unlabelled(samples, ONLY_SDAE)
        parts, identity = identified_parts(
            data, samples, settings, options.resources, Path(options.out)
        )
        return cls.from_parts(parts, identity, options)

    @classmethod
    def from_parts(cls, parts: Parts, identity: dict[str, Any], options: RunOptions) -> "Run":
        """Say how the rows were read and parted. `identity` is of the data, in JSON's values."""
        out, settings, resources, say, delivery = options
        say_how_parted(parts.tables, parts.notes, say)
        settings = settings.for_task(parts.plan.task, parts.train.weights is not None)
        return cls(parts, out, settings, resources, identity | asdict(settings), say, delivery)

    def is_finished(self) -> bool:
        """Whether the folder holds this run, with as large a budget as is asked for now."""
        return self.folder.is_finished(self.resources.trials, self.resources.timeout)

    def finished_notice(self) -> str:
        return f"This run is finished. --trials above {self.results()['n_trials']} extends it."

    def places(self) -> dict[str, str]:
        return super().places() | {"Trials": self.folder.dashboard_command()}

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
            "false_alarms": self.folder.delivery.alarm_share,
            **self._decision,
        }
        return getattr(lit_models, self.family.search)(**params | changes)

    def train_search(self, estimator: Any) -> None:
        """Fit one of `estimator()` on the training rows, and on all that goes with them."""
        train, schema = self.parts.train, self._table and self._table.schema
        keywords = train.weight_keywords | self._keywords_for(self.parts.unlabelled)
        estimator.fit(train.X, train.y, groups=self.parts.plan, schema=schema, **keywords)

    def untuned(self) -> Any:
        """The scores of the same family without a search."""
        kind = getattr(lit_models, self.family.single)
        estimator = kind(
            gpus=self.gpus, random_state=self.settings.seed, false_alarms=None, **self._decision
        )
        if "calibrate" in estimator.get_params():
            # Only a miss cost needs a rival's probabilities to be true.
            estimator.set_params(calibrate=self.folder.delivery.has_costs)
        train = self.parts.train
        estimator.fit(train.X, train.y, groups=self.parts.plan, **train.weight_keywords)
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
            novelty=self._novelty,
            n_jobs=self.resources.jobs,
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
    def _table(self) -> Table | None:
        return self.parts.tables[0] if self.parts.tables else None

    @property
    def _windowing(self) -> Windowing | None:
        return self.parts.windowing

    @property
    def _row_counts(self) -> tuple[int, int]:
        return len(self.parts.train.y), self.parts.total_rows

    @cached_property
    def _rivals(self) -> tuple[list[Any], list[str]]:
        """Their scores, and a sentence on each baseline that is left out."""
        self.say("Training the baselines.")
        untuned = self._scored_untuned()
        scores, left_out = self._scored_baselines()
        return [*scores, untuned], left_out

    @cached_property
    def _without_doubted(self) -> Any:
        """The scores without the columns that may be leaks; None without such, or others."""
        train, doubted = self.parts.train, list(self.parts.doubted)
        if not 0 < len(doubted) < train.X.shape[1]:
            return None
        self.say(f"Training without {listing(doubted)}.")
        estimator = self.estimator(**_SHORT_SEARCH, false_alarms=None, verbose=False)
        X, more = train.X.drop(columns=doubted), self.parts.unlabelled
        if more is not None:
            more = more._replace(X=more.X.drop(columns=doubted))
        keywords = train.weight_keywords | self._keywords_for(more)
        estimator.fit(X, train.y, groups=self.parts.plan, **keywords)
        return self.score("Without them", estimator.model_)

    def _keywords_for(self, unlabelled: Unlabelled | None) -> dict[str, Any]:
        if unlabelled is None or not self.family.takes_unlabelled:
            return {}
        return unlabelled.keywords

    def _unlabelled_notes(self) -> list[str]:
        """An estimator that uses such rows says how many itself."""
        if self.parts.unlabelled is None or self.family.takes_unlabelled:
            return []
        return [f"Not used: {counted(len(self.parts.unlabelled.X), 'unlabelled row')}. {ONLY_SDAE}"]

    def _cautions(self, estimator: Any, ours: Any) -> list[str]:
        found = cautions.on_time(estimator.summary())
        if doubted := self.parts.doubted:
            found.append(cautions.on_leaks(doubted, self.task, ours, self._without_doubted))
        return found + self._refit_cautions()

    def _seconds_left(self) -> float | None:
        """What the timeout leaves for training, once the rest is done or provided for."""
        if self.resources.timeout is None:
            return None
        _ = self._rivals, self._without_doubted
        return time_limit.before_report(self.resources, self.parts.test)

    def _finish(self) -> None:
        parts, seed, jobs = self.parts, self.settings.seed, self.resources.jobs
        baselines = partial(
            rivals.score_baselines, parts, self.baselines, seed, jobs, **self._decision
        )
        # Each rival begins once its libraries are loaded, and trains while the next ones load.
        imports.load("lit_models.report")
        with rivals.begun(baselines, parts, jobs) as self._scored_baselines:
            imports.load("lit_models.estimators.base")
            untuned_jobs = 1 if self.resources.gpus else jobs  # CUDA does not survive a fork
            with rivals.begun(self.untuned, parts, untuned_jobs) as self._scored_untuned:
                imports.load("lit_models.run.stored", "alembic.command")  # the study's
                self._search_or_rebuild()

    def _search_or_rebuild(self) -> None:
        from lit_models.run.stored import StoredSearch

        folder, budget = self.folder, self._budget
        stored = folder.search and StoredSearch(folder, folder.search, self.resources.study)
        if not folder.has_search_for(budget):
            estimator = self._search(budget.trials)
            search = msgspec.convert(estimator.summary(), Search)
            if not folder.has_model() or folder.is_improved_by(search, budget):
                self._deliver(estimator, budget)
                return
            self.say("No trial was added, so the stored model and its results are kept.")
        assert folder.search is not None and folder.budget is not None
        if not folder.has_model():
            self.say("Keeping the search, and training its model with this command's options.")
            estimator = self._search(folder.search.n_trials)
            self._deliver(estimator, budget)
        elif folder.results() is None:
            self._rebuild(stored, folder.budget)

    def _search(self, trials: int | None) -> Any:
        """The fitted estimator."""
        seconds = self._seconds_left()
        if seconds is not None and self.folder.delivery.refit:
            seconds = time_limit.before_refit(seconds, *self._row_counts)
        estimator = self.estimator(n_trials=trials, timeout=seconds)
        try:
            self.train_search(estimator)
        finally:
            # At once, and after Ctrl-C too. A run that was finished keeps its model until a better
            # one is scored.
            if hasattr(estimator, "model_") and not self.folder.was_ever_finished:
                self._save(estimator.model_, MODEL)
        return estimator

    def _refit(self, fitted: Any) -> Model:
        rows, plan = self.parts.for_refit()
        schema = fitted.model_.schema.widened(rows.X)
        keywords = {"groups": plan, "schema": schema, **rows.weight_keywords}
        keywords |= self._keywords_for(self.parts.unlabelled_for_refit(plan))
        model = fitted.refit(rows.X, rows.y, timeout=self._seconds_left(), **keywords)
        fitted.hurried_ |= fitted.refit_hurried_  # so that it is said, and more time trains again
        return model

    def _account(self, fitted: Any) -> Account:
        others, left_out = self._rivals
        scores = [self._score_ours(fitted), *others]
        # Those of a stored search include the others.
        notes = self.parts.notes + self._unlabelled_notes() + fitted.notes_ + left_out
        notes = list(dict.fromkeys(notes))
        self._novelty = self._score_novelty(fitted.model_, scores[0].groups)
        results = self._results(fitted, scores, notes)
        return Account(results, partial(self.draw, fitted, scores, notes))

    def _score_novelty(self, model: Model, groups: Any) -> Any:
        from lit_models import report

        train, test, plan = self.parts.train, self.parts.test, self.parts.plan
        left_out = report.leave_classes_out(
            model, train.X, train.y, plan, test.X, test.y, self.settings.seed, self.resources.jobs
        )
        return report.score_novelty(model, test.X, groups, left_out)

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
        on_novelty = [self._novelty.sentence()] if self._novelty else []
        table = "\n".join([report.comparison_table(scores), *left_out, *on_novelty])
        verdict = "\n".join([*self._cautions(estimator, scores[0]), report.verdict(scores)])
        results = {
            "task": parts.plan.task,
            **{f"test_{measure}": ours[measure]["value"] for measure in self.task.measures},
            **estimator.summary(),
            "train_rows": len(parts.train.y),
            "test_rows": len(parts.test.y),
            "unlabelled_rows": estimator.n_unlabelled_,
            "held_out": parts.held_out,
            "notes": notes,
            **report.comparison_json(scores),
            "summary": f"{table}\n\n{verdict}",
        }
        if self._novelty:
            results["test_unknown"] = self._novelty.unknown.value
            results["unknown"] = self._novelty.to_dict()
        if parts.tables:
            results["table"] = parts.tables[0].summary()
        if parts.doubted:
            headline = self.task.measures[0]
            without = None
            if self._without_doubted is not None:
                without = self._without_doubted.to_dict()[headline]
            results["possible_leaks"] = {"columns": parts.doubted, f"{headline}_without": without}
        return results
