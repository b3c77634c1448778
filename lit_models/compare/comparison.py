"""A comparison: every model on every split, and then the report."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from lit_models import report
from lit_models.compare import fits, models, splits
from lit_models.compare.folder import ComparisonFolder
from lit_models.compare.models import CONTENDERS
from lit_models.data.names import counted, listing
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
        self._cautions = [*_on_few_splits(data, len(self._splits), repeats), *left_out]
        self._wording = ROWS
        if isinstance(self._first, RecordingRun):
            self._wording = self._first.windowed.wording
            self._cautions += self._first.windowed.cautions
        if parts.doubted:
            self._cautions.append(
                f"{listing(parts.doubted)} may give the label away, and would then flatter every "
                "model. Give --drop, or else --keep."
            )
        self._say = lambda text: say(self._wording(text))

        self._options = asdict(self._settings) | {"trials": resources.trials}
        self._options["test_size"] = data.test_size
        self.folder = ComparisonFolder(out, splits.digests(parts) | self._options, say)
        say_how_parted(parts.tables, [*parts.notes, *map(self._wording, self._cautions)], say)

    def results(self, verbose: bool = False) -> dict[str, Any]:
        """What results.json holds. `verbose` shows a progress bar on standard error."""
        self._entries = {key: Entry(CONTENDERS[key].name) for key in self._models}
        self._failures: list[dict[str, Any]] = []
        self._described: list[tuple[Any, ...]] = []
        total = len(self._splits) * len(self._models)
        with self.folder.working():
            with tqdm(total=total, unit="fit", file=sys.stderr, disable=not verbose) as bar:
                for number in range(len(self._splits)):
                    self._score_split(number, bar)
            return self._write()

    def _run(self, split: splits.Split) -> Run:
        settings = replace(self._settings, seed=self._settings.seed + split.draw)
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
        conditions = fits.Conditions(cores(run.resources.jobs))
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
            self._cautions.append(f"Split {number + 1}: {fit.note}")
            return
        score: Any = report.score if task == "classes" else report.score_quantity
        truth = models.labels(parts.test.y, task)
        scores = score(entry.name, truth, fit.predictions, groups=parts.evidence)
        history = None
        if fit.search is not None:
            history = report.History(fit.search.trials, fit.search.fitness, fit.search.direction)
        entry.splits[number] = Scored(scores, fit.seconds, fit.cpu_seconds, history)
        if not entry.note:
            note = CONTENDERS[key].note or f"On split {number + 1}: {fit.note}"
            self._entries[key] = replace(entry, note=note)

    def _write(self) -> dict[str, Any]:
        cautions = [*self._cautions, *_on_failures(self._failures)]
        entries = [entry for entry in self._entries.values() if entry.splits]
        if not entries:
            raise ValueError(" ".join(["No model could be trained.", *cautions]))
        described = pd.DataFrame(self._described, columns=_SPLIT_COLUMNS)
        summary = Summary(entries, self._overlap(described))
        doubt = summary.first.doubt(entries[0].name)
        if doubt and (doubt.final or summary.split_count == 1):  # else the mean says more
            cautions.append(f"On split {min(entries[0].splits) + 1}: {doubt.text}")
        cautions = list(map(self._wording, cautions))
        notes = self.notes
        if len(self._splits) > 1:
            notes = [_EACH_SPLIT, *notes]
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

    def _overlap(self, described: pd.DataFrame) -> Overlap:
        sizes = described.set_index("Split").reindex(range(1, len(self._splits) + 1))
        shares = sizes["Test rows"] / (sizes["Test rows"] + sizes["Training rows"])
        return Overlap.of([split.tested for split in self._splits], shares.fillna(shares.mean()))


_EACH_SPLIT = (
    "Every model has the same splits. Columns, scaling and settings are chosen on each split's "
    "training rows alone. What follows is of the first split; the workbook has the others."
)


def _on_few_splits(data: Data, found: int, repeats: int) -> list[str]:
    if found == repeats:
        return []
    cause = splits.only_split(data) or "The split plan"
    return [
        f"{cause} allows only {counted(found, 'split')}, in place of {repeats}. Scoring the same "
        "test rows again would add no evidence."
    ]


def _on_failures(failures: Sequence[dict[str, Any]]) -> list[str]:
    where: dict[tuple[str, str], list[str]] = {}
    for failure in failures:
        where.setdefault((failure["model"], failure["error"]), []).append(str(failure["split"]))
    lines = [
        f"{model} failed on {'split' if len(numbers) == 1 else 'splits'} {', '.join(numbers)}: "
        f"{error}"
        for (model, error), numbers in where.items()
    ]
    advice = (
        "A model's mean is over the splits that it has, and a test over those that both models "
        "have. Run the command again to retry what failed."
    )
    return [*lines, advice] if lines else []
