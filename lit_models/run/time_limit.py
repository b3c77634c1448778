"""How a run's --timeout is shared between the search, the refit and the report."""

import time

from lit_models.run.options import Resources
from lit_models.run.rows import Rows

# The seconds that a timeout keeps for the report: to draw it, and to probe the test rows, of
# which it samples so many cells at most.
_DRAWING_SECONDS, _PROBED_PER_SECOND, _MOST_PROBED = 6.0, 100_000, 300_000
_FINAL_SHARE = 0.4  # of a search's time: about what its final networks take when time is short
_LEAST_SECONDS = 0.01  # an estimator's timeout must be positive


def before_report(resources: Resources, test: Rows) -> float:
    """The seconds from now until the report must begin."""
    assert resources.timeout is not None
    probed = min(test.X.size, _MOST_PROBED) + len(test.y)
    for_report = _DRAWING_SECONDS + probed / _PROBED_PER_SECOND
    deadline = resources.began + resources.timeout
    return max(_LEAST_SECONDS, deadline - time.monotonic() - for_report)


def before_refit(seconds: float, scored_rows: int, all_rows: int) -> float:
    """The search's part of the `seconds`. A refit trains the final networks again, on more rows."""
    return seconds / (1 + _FINAL_SHARE * all_rows / scored_rows)
