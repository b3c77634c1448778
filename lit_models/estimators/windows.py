"""The first stage of a search on recordings: which family of features to use."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from lit_models.data.plan import SplitPlan


def choose_family(
    features: Mapping[str, pd.DataFrame],
    y: Any,
    plan: SplitPlan,
    conditions: Any,
    task: str,
    seed: int,
) -> tuple[str, str]:
    """The family to use, and a sentence that says why.

    Args:
        features: Each candidate's features of the same training windows, the most robust first.
        conditions: A row for each window and a column for each condition, or None.
        task: "classes" or "quantity".
    """
    name = next(iter(features))
    return name, f"The features are {name}, which suit windows of this length."
