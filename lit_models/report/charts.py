"""Each figure's numbers and words. The drawing and the workbook both read a `Chart`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from lit_models.data.names import counted
from lit_models.model import Model
from lit_models.report import curves, probes
from lit_models.report.measures import BaseScores
from lit_models.report.scores import Scores
from lit_models.report.text import number, printable

SHOWN_FEATURES = 20
NAMED_CLASSES = 10  # as many as colours and a legend can tell apart

# Any other name is shown with spaces for its underscores.
_FITNESS_NAMES = {
    "brier": "Brier score",
    "f1_macro": "macro F1",
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


@dataclass(frozen=True)
class Chart:
    name: str  # of its files, and of the function that draws it
    title: str
    caption: str
    tables: dict[str, pd.DataFrame]  # by sheet name, in the order that the drawing takes them
    options: dict[str, object] = field(default_factory=dict)  # wording for the drawing


def convergence(history: curves.History) -> Chart:
    table = curves.convergence(history)
    rising = history.direction == "maximize"
    fitness = _FITNESS_NAMES.get(history.fitness, printable(history.fitness).replace("_", " "))
    if not fitness.strip() or fitness == "<lambda>":
        fitness = "custom score"
    caption = (
        f"Each dot is one trial: a set of settings, scored by {fitness} on training rows that it "
        f"was not fitted on ({'higher' if rising else 'lower'} is better). "
    )
    if table["Fitness"].notna().any():
        best = table.loc[(table["Fitness"] == table["Best so far"].iloc[-1]).idxmax()]
        caption += (
            f"The best, {number(best['Fitness'])}, came in trial {best['Trial']:.0f}. The best "
            "of many tries flatters, so judge the model by its test scores. If the line still "
            "moves at the right edge, more trials may help."
        )
    if failed := int(table["Fitness"].isna().sum()):
        caption += f" {counted(failed, 'trial')} gave no score."
    options = {"fitness": fitness, "rising": rising}
    return Chart("convergence", "Progress of the search", caption, {"Convergence": table}, options)


def confusion(scores: Scores) -> Chart:
    counts, shares = curves.confusion(scores)
    caption = (
        "Each line is a true class, and shows what the model called its test rows. The diagonal "
        "(blue) is right; anything off it (orange) is a mistake. Darker means a larger share of "
        "that class."
    )
    if len(counts) > 100:  # the workbook would be mostly zeros, and slow to write
        counts, shares = counts.mask(counts == 0), shares.mask(shares == 0)
        caption += " The workbook leaves zeros blank."
    tables = {"Confusion": counts, "Confusion shares": shares}
    return Chart("confusion", "Confusion matrix", caption, tables)


def roc(scores: Scores) -> Chart:
    points, areas = curves.roc(scores)
    caption = (
        "How many rows of a class are caught, against the false alarms raised, as the alarm "
        "threshold is lowered. The nearer the top left corner, the better. The area under a "
        "curve (AUC) is 1 for a perfect model and 0.5 for guessing."
    )
    if len(areas) > NAMED_CLASSES:
        caption += " The hardest classes are in colour."
    if len(areas) < len(scores.classes):
        caption += " A class needs training rows, and some but not all test rows, to have a curve."
    return Chart("roc", "ROC curves", caption, {"ROC": points, "AUC": areas})


def reliability(scores: Scores) -> Chart:
    caption = (
        "Test rows are gathered by the probability that the model gave. Each point shows how often "
        "that came true, with a 95% interval. On the diagonal, the probabilities can be taken at "
        "their word; below it they are too high, and above it too low."
    )
    tables = {"Reliability": curves.reliability(scores)}
    return Chart("reliability", "Reliability of the probabilities", caption, tables)


def precision_recall(scores: Scores) -> Chart:
    points, summary = curves.precision_recall(scores)
    caption = (
        "As the alarm threshold for a rare class is lowered, more of its rows are found (recall), "
        "and fewer of the alarms are right (precision). A dot marks the model's own decision, "
        "in which the other classes compete. The average precision (AP) is 1 for a perfect model, "
        "and the class's share for guessing."
    )
    if len(summary) < len(curves.rare_classes(scores)):
        caption += f" The {len(summary)} rarest classes are drawn."
    tables = {"Precision-recall": points, "Average precision": summary}
    return Chart("precision_recall", "Precision and recall of rare classes", caption, tables)


def learned_features(model: Model, X: pd.DataFrame, scores: Scores, seed: int) -> Chart:
    table, method = probes.learned_features(model, X, scores, seed)
    network = "the network" if len(model.networks) == 1 else "the ensemble's first network"
    caption = (
        f"The test rows as the last hidden layer of {network} sees them, flattened to a map by "
        f"{method}. Rows that it finds alike lie together, so classes that form their own islands "
        f"are easy to tell apart. The axes have no units.{_sampled(len(table), X)}"
    )
    if table["No."].nunique() > NAMED_CLASSES:
        caption += " Classes are marked at their centres; long names give way to class numbers."
    tables = {"Learned features": table}
    return Chart("learned_features", "Learned features", caption, tables, {"method": method})


def importance(model: Model, X: pd.DataFrame, scores: BaseScores, seed: int) -> Chart:
    table, rows = probes.importance(model, X, scores, seed)
    measure = scores.MEASURES[scores.probed]
    change = "falls" if measure.higher_is_better else "rises"
    caption = (
        f"How far {measure.noun} {change} when one column's values are shuffled among the test "
        "rows, with 95% intervals. A long bar means that the model relies on that column, not that "
        "it is a cause; a grey one may be chance. Columns that repeat each other can stand in for "
        "one another, and then look small."
    )
    if len(table) < X.shape[1]:
        caption += (
            f" Shuffling in blocks first narrowed the {X.shape[1]:,} columns to {len(table)}."
        )
    if len(table) > SHOWN_FEATURES:
        caption += f" The top {SHOWN_FEATURES} are drawn; the workbook has all {len(table)}."
    caption += _sampled(rows, X)
    tables = {"Feature importance": table}
    return Chart("feature_importance", "Feature importance", caption, tables, {"measure": measure})


def noise(
    model: Model,
    X_train: pd.DataFrame,
    X: pd.DataFrame,
    scores: Sequence[BaseScores],
    seed: int,
) -> Chart:
    table, rows = probes.noise(model, X_train, X, scores, seed)
    measure = scores[0].MEASURES[scores[0].probed]
    if len(model.text_features) < X.shape[1]:
        axis = "Noise, as a share of each column's standard deviation"
        caption = "Random (Gaussian) noise is added to every numeric column of the test rows"
    else:
        axis = "Share of cells replaced"
        caption = "Cells of the test rows are replaced by values from random training rows"
    ours = table[table["Model"] == scores[0].name].set_index("Noise")[measure.label]
    caption += (
        f", as from a worse sensor. The flatter the line, the more robust the model. At 20% noise, "
        f"the {measure.noun} of {printable(scores[0].name)} goes from {measure.show(ours[0.0])} "
        f"to {measure.show(ours[0.2])}.{_sampled(rows, X)}"
    )
    options: dict[str, object] = {"measure": measure, "axis": axis}
    return Chart("noise", f"{measure.label} under noise", caption, {"Noise": table}, options)


def _sampled(rows: int, X: pd.DataFrame) -> str:
    return f" From a sample of {rows:,} of the {len(X):,} test rows." if rows < len(X) else ""
