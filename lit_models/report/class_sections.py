"""What the report holds for classes alone."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lit_models.data.names import counted
from lit_models.model import Model
from lit_models.report import charts
from lit_models.report.charts import Chart
from lit_models.report.curves import rare_classes
from lit_models.report.scores import CostScores, Scores, per_class
from lit_models.report.text import align, percent, printable, shorten

_TRADE = ["Decision", "Missed faults", "False alarms", "Wrong faults", "Cost"]


@dataclass(frozen=True)
class ClassSections:
    scores: Sequence[Scores]

    template = "classes.html"

    @property
    def classes(self) -> list[str]:
        return self.scores[0].classes

    def check(self, model: Model) -> None:
        known = [str(label) for label in np.ravel(model.classes_).tolist()]
        if self.classes[: len(known)] != known:
            raise ValueError(
                "The first scores must be the model's, made with classes=model.classes_."
            )

    def text(self) -> list[str]:
        names = [printable(model.name) for model in self.scores]
        table = [["Class", self.scores[0].wording("Rows"), *names]]
        for name, rows, pairs in self._by_class():
            cells = [f"{percent(precision)} / {percent(recall):>6}" for precision, recall in pairs]
            table.append([shorten(printable(name), 40), f"{rows:,}", *cells])
        paragraphs = ["Precision / recall for each class", align(table)]
        if decision := self._decision():
            paragraphs.append(textwrap.fill(printable(decision), 100))
        if trade := self._trade():
            paragraphs.append(align([_TRADE, *map(_as_text, trade)]))
        return paragraphs

    def charts(self) -> list[Chart]:
        return [charts.confusion(self.scores[0]), charts.roc(self.scores[0])]

    def model_charts(self, model: Model, X: pd.DataFrame, seed: int) -> list[Chart]:
        ours = self.scores[0]
        rare = [charts.precision_recall(ours)] if rare_classes(ours) else []
        return [charts.reliability(ours), *rare, charts.learned_features(model, X, ours, seed)]

    def sheets(self, y_train: ArrayLike) -> dict[str, pd.DataFrame]:
        trained = _sizes(y_train)
        table = [
            (i, name, trained.get(name, 0), rows, *(value for pair in pairs for value in pair))
            for i, (name, rows, pairs) in enumerate(self._by_class(), 1)
        ]
        heads = [f"{s.name} {what}" for s in self.scores for what in ("precision", "recall")]
        columns = ["No.", "Class", "Training rows", "Test rows", *heads]
        ours, sheets = self.scores[0], {"Classes": pd.DataFrame(table, columns=columns)}
        sheets["Classes"]["Expected test rows"] = ours.expected
        if ours.healthy is not None:
            sheets["Classes"]["Healthy"] = [name == ours.healthy for name in self.classes]
        if trade := self._trade():
            sheets["Miss cost"] = pd.DataFrame(trade, columns=_TRADE)
        return sheets

    def cautions(self, y_train: ArrayLike) -> list[str]:
        ours, trained = self.scores[0], _sizes(y_train)

        def some(names: list[str]) -> str:
            more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
            return ", ".join(f"“{name}”" for name in names[:5]) + more

        sizes = list(zip(ours.classes, ours.support, ours.recall, strict=True))
        kinds = {
            "Not in the training rows, so counted as wrong for every model": [
                name for name, rows, _ in sizes if rows and name not in trained
            ],
            "Not in the test rows, so not checked at all": [name for name, n, _ in sizes if n == 0],
            "Never recognised in the test rows": [
                name for name, _, recall in sizes if recall == 0 and name in trained
            ],
            "Fewer than 10 test rows, so precision and recall are rough": [
                name for name, rows, _ in sizes if 0 < rows < 10
            ],
        }
        return [f"{kind}: {some(names)}." for kind, names in kinds.items() if names]

    def page(self, y_train: ArrayLike) -> dict[str, Any]:
        return {
            "subject": counted(len(_sizes(y_train)), "class"),
            "classes": self._by_class(),
            "mistakes": _mistakes(self.scores[0]),
            "expected": ["-" if n is None else f"{n:,.1f}" for n in self.scores[0].expected],
            "decision": self._decision(),
            "trade_heads": _TRADE,
            "trade": [_as_text(row) for row in self._trade()],
        }

    def _decision(self) -> str:
        """Which class was taken as healthy, and how a class is named if not by its probability."""
        ours, sentences = self.scores[0], []
        if ours.healthy is not None:
            sentences.append(
                f"“{ours.healthy}” is taken as healthy, and any other class as a fault."
            )
        if isinstance(ours, CostScores):
            sentences.append(
                f"A missed fault costs {ours.decision.miss_cost:g} false alarms, and a wrong fault "
                "one. Every model decides by these costs."
            )
            default = ours.default_errors
            if ours.decision.class_weight and default and default.missed < ours.errors.missed:
                sentences.append(
                    "The default decision misses fewer faults, as it favours rare classes more "
                    "than this miss cost does."
                )
        elif ours.decision.class_weight is not None:
            sentences.append(
                f"{ours.name} weighs the classes when it decides, so it may name one that is not "
                "the most probable."
            )
        return " ".join(sentences)

    def _trade(self) -> list[tuple[Any, ...]]:
        """Under a miss cost, every model's errors, after ours without the miss cost."""
        ours = self.scores[0]
        if not isinstance(ours, CostScores):
            return []
        rows = [
            (f"{model.name}, miss cost {ours.decision.miss_cost:g}", *model.errors)
            for model in self.scores
            if isinstance(model, CostScores)
        ]
        if default := ours.default_errors:
            rows.insert(0, (f"{ours.name}, default decision", *default))
        return rows

    def _by_class(self) -> list[tuple[str, int, list[tuple[float | None, float | None]]]]:
        """Each class's name, its test rows, and every model's precision and recall."""
        return list(zip(self.classes, self.scores[0].support, per_class(self.scores), strict=True))


def _as_text(row: tuple[Any, ...]) -> list[str]:
    return [printable(row[0]), *(f"{value:,.10g}" for value in row[1:])]


def _sizes(y: ArrayLike) -> dict[str, int]:
    return {str(label): int(n) for label, n in pd.Series(np.ravel(y)).value_counts().items()}


def _mistakes(ours: Scores) -> list[tuple[str, str, int, float]]:
    """The commonest (true class, predicted class, rows, share of the true class)."""
    wrong = ours.confusion - np.diag(ours.confusion.diagonal())
    order = np.argsort(-wrong, axis=None, kind="stable")[: min(5, np.count_nonzero(wrong))]
    return [
        (ours.classes[i], ours.classes[j], wrong[i, j], wrong[i, j] / ours.support[i])
        for i, j in zip(*np.unravel_index(order, wrong.shape), strict=True)
    ]
