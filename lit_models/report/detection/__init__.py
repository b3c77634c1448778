"""The scores, the verdict and the report of a detector that learned from healthy rows alone."""

from lit_models.report.detection.comparison import comparison_json, comparison_table, findings
from lit_models.report.detection.scores import DetectorScores, Tested, score

__all__ = ["DetectorScores", "Tested", "comparison_json", "comparison_table", "findings", "score"]
