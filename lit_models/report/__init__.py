"""Held-out scores, baselines, figures and the report of a run, without torch or a display."""

from lit_models.report.baselines import score_baselines
from lit_models.report.comparison import comparison_json, comparison_table, verdict
from lit_models.report.curves import History
from lit_models.report.document import write_report
from lit_models.report.figures import save_figures
from lit_models.report.measures import Estimate
from lit_models.report.novelty import score_novelty
from lit_models.report.quantity.scores import QuantityScores, score_quantity
from lit_models.report.scores import Scores, score
from lit_models.report.unknown import leave_classes_out

__all__ = [
    "Estimate",
    "History",
    "QuantityScores",
    "Scores",
    "comparison_json",
    "comparison_table",
    "leave_classes_out",
    "save_figures",
    "score",
    "score_baselines",
    "score_novelty",
    "score_quantity",
    "verdict",
    "write_report",
]
