"""A detector's run: train on healthy rows, and score once beside the baselines."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

import lit_models
from lit_models.data.plan import SplitPlan
from lit_models.data.schema import Schema
from lit_models.model import Model, load
from lit_models.model.shift import ShiftWatch
from lit_models.run.base import Account, BaseRun, say_how_parted
from lit_models.run.contents import Budget
from lit_models.run.data import Data
from lit_models.run.detection import marks
from lit_models.run.detection.parts import HealthyParts, part
from lit_models.run.folder import Folder
from lit_models.run.options import RunOptions
from lit_models.run.rows import Rows
from lit_models.table import Table
from lit_models.tasks import Healthy
from lit_models.utils import imports

NAME = "SDAE detector"
_WHOLE = Budget(trials=None)  # a detector's training has no budget to vary


class DetectionRun(BaseRun):
    _lags: int | str = "auto"

    def __init__(
        self, parts: HealthyParts, folder: Folder, seed: int, gpus: int, say: Callable[[str], None]
    ) -> None:
        self.parts, self.folder, self.seed, self.gpus, self.say = parts, folder, seed, gpus, say

    @classmethod
    def from_files(cls, data: Data, options: RunOptions) -> "DetectionRun":
        """Of the settings it takes the seed, and of the resources the GPUs."""
        parts = part(data, options.delivery.healthy, options.settings.seed)
        identity = parts.digests | {"test_size": data.test_size}
        return cls.from_parts(parts, identity, options)

    @classmethod
    def from_parts(cls, parts: HealthyParts, identity: dict[str, Any], options: RunOptions) -> Self:
        """Say how the rows were read and parted. `identity` is of the data."""
        out, settings, resources, say, delivery = options
        say_how_parted(parts.tables, parts.notes, say)
        folder = Folder(out, {"detect": True, **identity, "seed": settings.seed}, say, delivery)
        return cls(parts, folder, settings.seed, resources.gpus, say)

    def is_finished(self) -> bool:
        return self.folder.has_model() and self.folder.results() is not None

    def finished_notice(self) -> str:
        return "This run is finished."

    @property
    def _table(self) -> Table:
        return self.parts.tables[0]

    @property
    def _row_counts(self) -> tuple[int, int]:
        return len(self.parts.train.y), self.parts.healthy_rows

    def _finish(self) -> None:
        self.say("Training the detector.")
        imports.load("lit_models.estimators.detector", "lit_models.report")
        detector = self._fit(self.parts.train, self.parts.plan, self._table.schema)
        if self.folder.has_model():
            # The report needs the detector's folds and notes, but must describe the stored model.
            detector.model_ = load(self.folder.scored_model).of_features()
            self._rebuild(detector, _WHOLE)
        else:
            self._deliver(detector, _WHOLE)

    def _fit(self, rows: Rows, plan: SplitPlan, schema: Schema) -> Any:
        detector = lit_models.SDAEDetector(
            false_alarms=self.folder.delivery.alarm_share,
            lags=self._lags,
            keep=[name for name in self.parts.digests["keep"] if name in schema.features],
            gpus=self.gpus,
            random_state=self.seed,
        )
        return detector.fit(rows.X, groups=plan, schema=schema)

    def _refit(self, fitted: Any) -> Model:
        rows, plan = self.parts.every_healthy_row()
        return self._fit(rows, plan, self._table.schema.widened(rows.X)).model_

    def _save(self, model: Model, name: str) -> None:
        super()._save(replace(model, series=self.parts.series), name)

    def _account(self, fitted: Any) -> Account:
        from lit_models.report import detection

        parts, model, log = self.parts, fitted.model_, self.parts.log
        scores = self._scores(model, fitted)
        wording = scores[0].test.wording
        notes = list(map(wording, parts.notes + fitted.notes_))
        cautions = list(map(wording, self._cautions(fitted, scores[0])))
        settings = {"false_alarms": model.known.false_alarms, "lags": model.known.lags}
        results = {
            "task": Healthy.name,
            **{f"test_{key}": value.value for key, value in scores[0].estimates.items()},
            "healthy_class": ",".join(log.healthy) or None,
            **settings,
            "train_rows": len(parts.train.y),
            "test_rows": len(parts.test),
            "held_out": parts.digests.get("held out"),
            "notes": notes,
            **detection.comparison_json(scores),
            "summary": "\n".join(
                [detection.comparison_table(scores), "", *cautions, *detection.findings(scores)]
            ),
            "table": self._table.summary(),
        }
        return Account(results, partial(self._draw, scores, settings, notes, cautions))

    def _cautions(self, fitted: Any, ours: Any) -> list[str]:
        parts, log = self.parts, self.parts.log
        return [
            parts.notes[0],
            *fitted.cautions_,
            *marks.cautions(parts.train.X, log.rows.X[log.is_fault]),
            *self._on_shifts(fitted.model_, ours),
            *self._refit_cautions(),
        ]

    def _tested(self, model: Model) -> Any:
        """The test rows, as the report takes them."""
        from lit_models.report import detection

        assert model.known is not None
        parts, log = self.parts, self.parts.log
        rows, share = log.rows.take(parts.test), model.known.false_alarms
        healthy = ",".join(log.healthy) if log.healthy else None
        classes = np.where(log.is_healthy[parts.test], healthy or "", rows.y)
        numbers = log.numbers[parts.test]
        return detection.Tested(classes, healthy, parts.evidence, numbers, rows.times, share)

    def _scores(self, model: Model, fitted: Any) -> list[Any]:
        """Ours first, and then the baselines'."""
        from lit_models.novelty.watched import without_drift
        from lit_models.report import detection
        from lit_models.report.detection.baselines import fit_baselines

        assert model.known is not None
        parts, log, schema = self.parts, self.parts.log, model.schema
        test, share = self._tested(model), model.known.false_alarms
        matrix = schema.encode(log.rows.X)
        novelty = np.empty(len(matrix))
        for places in log.series if model.known.lags else [parts.test]:
            novelty[places] = model.known(matrix[places])
        scores = [detection.score(NAME, novelty[parts.test], test)]

        self.say("Training the baselines.")
        trained = without_drift(schema.encode(parts.train.X), fitted.drifting_)
        tested = without_drift(matrix[parts.test], fitted.drifting_)
        count = len(schema.measurements)
        for baseline in fit_baselines(
            trained, count, fitted.folds_, share, self.seed, fitted.codes_
        ):
            scores.append(detection.score(baseline.name, baseline(tested), test))
        return scores

    def _on_shifts(self, model: Model, scores: Any) -> list[str]:
        """The columns that moved, if far too many test rows without a known fault are flagged."""
        assert model.known is not None and model.usual is not None
        log, lines = self.parts.log, []
        novelty = np.zeros(len(log.rows.y))
        novelty[self.parts.test] = scores.novelty
        order = np.concatenate(log.series)
        machines = np.empty(len(order), int)
        machines[order] = np.arange(len(log.series)).repeat(list(map(len, log.series)))
        kinds = {"healthy": scores.test.is_healthy, "unlabelled": scores.test.is_unlabelled}
        for kind, is_so in kinds.items():
            places = order[np.isin(order, self.parts.test[is_so])]
            watch = ShiftWatch(model.known, model.schema, model.usual)
            for block in model.sequence().blocks(log.rows.X.iloc[places], machines[places]):
                watch.add(block, novelty[places[block.span]])
            if notices := watch.notices():
                lines.append(f"Of the {kind} test rows, {' '.join(map(str.strip, notices))}")
                if kind == "healthy" and not self.folder.delivery.refit:
                    lines[-1] += " With --refit, the delivered model trains on these rows too."
        return lines

    def _draw(
        self, scores: list[Any], settings: dict[str, Any], notes: list[str], cautions: list[str]
    ) -> None:
        from lit_models.report.detection.document import write_report

        self.say("Writing the report.")
        write_report(
            self.folder.path,
            scores=scores,
            sizes={"training row": len(self.parts.train.y), "feature": len(self._table.features)},
            settings=settings,
            reading="\n\n".join(table.describe() for table in self.parts.tables),
            notes=notes,
            cautions=cautions,
            title=self._table.name,
        )
