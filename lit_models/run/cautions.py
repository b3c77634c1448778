"""What must be read before the verdict on a search's model."""

from collections.abc import Iterable
from typing import Any

from lit_models.data.names import listing
from lit_models.run.tasks import RunTask

_NO_TRIALS = (
    "The time ran out before one trial was whole, so the search has chosen nothing: this model "
    "has the default position. Run the command again, with a longer --timeout, to go on."
)
_HURRIED = (
    "The time was too short to train the final model in full. Run the command again with "
    "--trials {n_trials} and no --timeout to do so."
)


def on_time(summary: dict[str, Any]) -> list[str]:
    """From a search's `summary()`."""
    if not summary["n_trials"]:
        return [_NO_TRIALS]
    return [_HURRIED.format(**summary)] if summary["hurried"] else []


def on_leaks(doubted: Iterable[str], task: RunTask, ours: Any, without_doubted: Any) -> str:
    """From our scores, and those without the `doubted` columns if any others are left."""
    columns, noun = listing(doubted), task.label_noun
    if without_doubted is None:
        return f"{columns} may give the {noun} away, and no other feature is left."
    headline = task.measures[0]
    measure = ours.MEASURES[headline]
    with_them, without = getattr(ours, headline), getattr(without_doubted, headline)
    higher, lower = (without, with_them) if measure.higher_is_better else (with_them, without)
    if higher.low > lower.high:
        return f"{columns} gave the {noun} in training, but misleads on the test rows."
    return (
        f"{columns} may give the {noun} away. Without that, a short search scores "
        f"{measure.show(without.value)} ({measure.show_interval(without)}) in place of "
        f"{measure.show(with_them.value)}. Give --drop if it is not known before "
        f"{task.when_predicted}, --group if it names the rows' source, or else --keep."
    )
