"""A comparison: every model on every split, and then the report."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from lit_models import report
from lit_models.compare import fits, models, remarks, splits
from lit_models.compare.folder import ComparisonFolder
from lit_models.compare.models import CONTENDERS
from lit_models.data.names import counted
from lit_models.report.repeated import document, tables
from lit_models.report.repeated.statistics import Overlap
from lit_models.report.repeated.summary import Entry, Scored, Summary
from lit_models.report.text import printable
from lit_models.report.wording import ROWS
from lit_models.run.base import say_how_parted
from lit_models.run.data import Data
from lit_models.run.options import Resources, Settings
from lit_models.run.recordings.run import RecordingRun
from lit_models.run.rows import Parts
from lit_models.run.run import Run
from lit_models.tuning.processes import cores
from lit_models.utils.files import write_json

_SPLIT_COLUMNS = ["Split", "Seed", "Training rows", "Test rows", "Features", "Notes"]


class Comparison:
    """Reads the files and claims the folder. `results()` then trains what is not stored yet."""

    def __init__(
        self,
        data: Data,
        out: str | os.PathLike[str],
        settings: Settings,
        resources: Resources,
        repeats: int,
        asked: list[str] | None = None,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        """`asked` has keys of `CONTENDERS`. The others are tested against the first."""
        self._source, self._out = splits.source_of(data), Path(out)
        task, weighted = self._source.task, data.weight is not None
        self._settings, self._resources = settings.for_task(task, weighted), resources
        self._models, left_out = models.choose(asked, task, weighted)
        self._splits = splits.draw_splits(self._source, data, settings.seed, repeats)
        self._first = self._run(self._splits[0])
        parts = self._first.parts
        self.notes = list(parts.notes)
        self._cautions = [*remarks.on_few_splits(data, len(self._splits), repeats), *left_out]
        self._wording = ROWS
        if isinstance(self._first, RecordingRun):
            self._wording = self._first.windowed.wording
            self._cautions += self._first.windowed.cautions
        self._doubted = dict(parts.doubted)
        self._say = lambda text: say(self._wording(text))

        self._options = asdict(self._settings) | {"trials": resources.trials}
        self._options["test_size"] = data.test_size
        self.folder = ComparisonFolder(out, splits.digests(parts) | self._options, say)
        cautions = map(self._wording, [*self._cautions, *remarks.on_leaks(self._doubted)])
        say_how_parted(parts.tables, [*parts.notes, *cautions], say)

    def results(self, verbose: bool = False) -> dict[str, Any]:
        """What results.json holds. `verbose` shows a progress bar on standard error."""
        self._entries = {key: Entry(CONTENDERS[key].name) for key in self._models}
        self._failures: list[dict[str, Any]] = []
        self._left_out: dict[str, dict[int, str]] = {}  # why a model has no fit on a split
        self._model_notes: dict[str, dict[int, str]] = {}  # of each model, on each split
        self._described: list[tuple[Any, ...]] = []
        self._positions: dict[str, dict[int, str]] = {}  # of each search, on each split
        self._conditions: Counter[fits.Conditions] = Counter()
        self._tested: Counter[str] = Counter()  # the splits that score each class
        total = len(self._splits) * len(self._models)
        with self.folder.working():
            self._say_what_is_stored(total)
            with tqdm(total=total, unit="fit", file=sys.stderr, disable=not verbose) as bar:
                for number in range(len(self._splits)):
                    self._score_split(number, bar)
            return self._write()

    @property
    def never_trained(self) -> list[str]:
        """After `results()`: the models that have failed, and have no split."""
        failed = {failure["model"] for failure in self._failures}
        return [e.name for e in self._entries.values() if e.name in failed and not e.splits]

    def _say_what_is_stored(self, total: int) -> None:
        numbers = range(len(self._splits))
        paths = (self.folder.fit_path(number, key) for number in numbers for key in self._models)
        if stored := sum(fits.stored(path) is not None for path in paths):
            self._say(f"Going on: {self.folder.path} holds {stored} of {counted(total, 'fit')}.")

    def _run(self, split: splits.Split) -> Run:
        settings = replace(self._settings, seed=split.seed)
        unused = self._out / "fits" / "run"
        return self._source.run(split.draw, unused, settings, self._resources)

    def _score_split(self, number: int, bar: tqdm) -> None:
        try:
            run = self._run(self._splits[number]) if number else self._first
        except ValueError as error:  # such as training rows in which no column varies
            self._cautions.append(f"Split {number + 1} was left out: {error}")
            bar.update(len(self._models))
            return
        parts = run.parts
        sizes = len(parts.train.y), len(parts.test.y), parts.train.X.shape[1]
        self._described.append((number + 1, run.settings.seed, *sizes, " ".join(parts.notes)))
        digest = "-".join(filter(None, splits.digests(parts).values()))
        self._doubted |= parts.doubted
        if parts.plan.task == "classes":
            self._tested.update(dict.fromkeys(map(str, pd.unique(parts.train.y)), 0))
            self._tested.update(map(str, pd.unique(parts.test.y)))
        resources = run.resources
        gpus = run.gpus if resources.gpus else 0  # to count them, it loads torch
        conditions = fits.Conditions(cores(resources.jobs), gpus, resources.dask is not None)
        for key in self._models:
            contender, path = CONTENDERS[key], self.folder.fit_path(number, key)
            bar.set_description(f"Split {number + 1} of {len(self._splits)}, {contender.name}")
            try:
                fit = fits.kept(path, digest, conditions, partial(contender.train, run))
            except fits.Failed as error:
                failure = {"model": contender.name, "split": number + 1, "error": str(error)}
                self._failures.append(failure)
                bar.clear()
                self._say(printable(f"{contender.name} failed on split {number + 1}: {error}"))
            else:
                self._enter(key, number, fit, parts)
            bar.update()

    def _enter(self, key: str, number: int, fit: fits.Fit, parts: Parts) -> None:
        entry, task = self._entries[key], parts.plan.task
        if not fit.predictions:
            self._left_out.setdefault(key, {})[number] = fit.note
            return
        self._conditions[fit.conditions] += 1
        score: Any = report.score_quantity
        if task == "classes":
            score = partial(report.score, f1_of_tested=True)
        truth = models.labels(parts.test.y, task)
        scores = score(entry.name, truth, fit.predictions, groups=parts.evidence)
        history = None
        if fit.search is not None:
            history = report.History(fit.search.trials, fit.search.fitness, fit.search.direction)
            self._positions.setdefault(key, {})[number] = fit.search.positions
        entry.splits[number] = Scored(scores, fit.seconds, fit.cpu_seconds, history)
        self._model_notes.setdefault(key, {})[number] = CONTENDERS[key].note or fit.note

    def _repeated_searches(self) -> dict[str, list[str]]:
        """For a search, the later ones that have tried the same positions on every split."""
        repeated: dict[str, list[str]] = {}
        keys = [key for key in self._models if key in self._positions]
        for key in keys:
            first = next(other for other in keys if self._positions[other] == self._positions[key])
            if first != key:
                repeated.setdefault(first, []).append(key)
        return repeated

    def _write(self) -> dict[str, Any]:
        left_out = [remarks.on_left_out(why, len(self._splits)) for why in self._left_out.values()]
        cautions = [*self._cautions, *left_out, *remarks.on_failures(self._failures)]
        scored = {
            key: replace(entry, note=remarks.note_of(self._model_notes[key]))
            for key, entry in self._entries.items()
            if entry.splits
        }
        if not scored:
            raise ValueError(" ".join(["No model could be trained.", *cautions]))
        for first, others in self._repeated_searches().items():
            repeated = [scored.pop(key) for key in others]
            cautions.append(remarks.on_repeated_search(repeated, scored[first]))
        entries = list(scored.values())
        searches = [entry for key, entry in scored.items() if key in self._positions]
        described = pd.DataFrame(self._described, columns=_SPLIT_COLUMNS)
        conditions = str(next(iter(self._conditions))) if len(self._conditions) == 1 else ""
        summary = Summary(entries, self._overlap(described), conditions)
        cautions += [
            *remarks.on_leaks(self._doubted),
            *remarks.on_classes(self._tested, len(self._described)),
            *remarks.on_components(self._settings.pca, searches),
            *remarks.on_conditions(self._conditions),
            *remarks.on_guessing(summary),
            *remarks.on_freedom(summary),
        ]
        cautions = list(map(self._wording, cautions))
        notes = self.notes
        if len(self._splits) > 1:
            notes = [remarks.EACH_SPLIT, *notes]
        notes = list(map(self._wording, notes))

        self._say("Writing the report.")
        table, path = self._first.parts.tables[0], self.folder.path
        document.write_report(
            path,
            summary,
            described,
            title=table.name,
            reading=table.describe(),
            settings={name: value for name, value in self._options.items() if value is not None},
            design=self._design(summary, searches),
            notes=notes,
            cautions=cautions,
            wording=self._wording,
            n_jobs=self._resources.jobs,
        )
        shown = self._wording(tables.plain(tables.text_tables(summary, table.name)))
        verdict = "\n".join(map(printable, [*cautions, summary.findings()[0]]))
        results = {
            "format_version": fits.FORMAT_VERSION,
            "task": self._source.task,
            **summary.to_dict(),
            "failures": self._failures,
            "cautions": cautions,
            "notes": notes,
            "summary": f"{shown}\n\n{verdict}",
        }
        write_json(path / "results.json", results)
        return results

    def _design(self, summary: Summary, searches: list[Entry]) -> str:
        """The test's share, the split plan and the budget, for a caption."""
        share = summary.overlap.take(summary.splits).test_shares.mean()
        how_parted = self._first.parts.notes[0]
        sentences = [f"The test has {share:.0%} of the rows in use.", f"In split 1, {how_parted}"]
        return " ".join([*sentences, *remarks.trials(searches)])

    def _overlap(self, described: pd.DataFrame) -> Overlap:
        sizes = described.set_index("Split").reindex(range(1, len(self._splits) + 1))
        shares = sizes["Test rows"] / (sizes["Test rows"] + sizes["Training rows"])
        return Overlap.of([split.tested for split in self._splits], shares.fillna(shares.mean()))
