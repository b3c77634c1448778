"""From a row's probabilities to the class that is named."""

import math
import re
import unicodedata
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

# Whole names, in lower case and without digits, spaces or punctuation.
_TROUBLE = r"(fault|failure|defect|damage|error|alarm|anomaly)"
_HEALTHY = re.compile(
    r"healthy?|normal(operation|condition|state)?|nominal|baseline|ok(ay)?|good|intact|undamaged"
    rf"|pass(ed)?|benign|(no|non|not|without){_TROUBLE}(s|y|ive|d)?|{_TROUBLE}(free|less)"
    r"|(正常|健康)(状态|运行)?|无故障|良品|合格"
)
# These stand for any fault at all, and so leave none for another class to be. "Broken" does not.
_ANY_FAULT = re.compile(
    r"fault[sy]?|fail(ed|ures?)?|defect(s|ive)?|bad|abnormal|anomal(y|ies|ous)|unhealthy|n(ot)?ok"
    r"|故障|异常"
)
# Parts of a name that speak against its being the healthy one.
_DOUBTFUL = re.compile(
    rf"{_ANY_FAULT.pattern}|{_TROUBLE}|warn|broke|crack|wear|worn|leak|other|unknown"
)
_NEGATIVE = ("0", "0.0", "false", "no", "none", "negative")  # as answers to "is there a fault?"
_CODE = re.compile(r"[-+]?[\d.]+|[a-z]")  # a name that says nothing
_NEARLY_ALL = 0.9  # of the rows: even a table of faults alone has not so many of one kind
EQUAL_COSTS = "equal"  # a miss cost of 1 that, unlike the default, takes the class weights' place
_LISTED = 12  # classes, in a message


@dataclass(frozen=True)
class Decision:
    """The class with the least expected cost. By default that is the most probable one.

    A miss cost says what each error costs, so it takes the place of the class weights.
    """

    class_weight: tuple[float, ...] | None = None  # of an error on a row of each class
    healthy: int | None = None  # the healthy class's position, where it is known
    miss_cost: float = 1.0  # of calling a fault healthy, in false alarms

    def costs(self, classes: int) -> np.ndarray | None:
        """(true class, named class), or None where all errors cost the same."""
        if self.miss_cost != 1:
            costs = 1 - np.eye(classes)
            costs[:, self.healthy] *= self.miss_cost
            return costs
        if self.class_weight is not None:
            return (1 - np.eye(classes)) * np.array(self.class_weight)[:, None]
        return None

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's position among the classes. It needs no product with `costs`."""
        if self.miss_cost != 1:
            # Naming a fault costs 1 less its probability; "healthy" costs `miss_cost` times that.
            expected = 1 - probabilities
            expected[:, self.healthy] *= self.miss_cost
            return expected.argmin(axis=1)
        if self.class_weight is not None:
            return (probabilities * self.class_weight).argmax(axis=1)
        return probabilities.argmax(axis=1)

    def check(self, classes: int) -> None:
        """Raise a ValueError if it cannot be for so many classes."""
        if self.healthy is not None and not 0 <= self.healthy < classes:
            raise ValueError("the healthy class is none of the classes")
        if self.class_weight is not None and len(self.class_weight) != classes:
            raise ValueError("the decision does not have one weight for each class")
        if not all(0 <= weight < math.inf for weight in self.class_weight or ()):
            raise ValueError("a class weight is negative or not finite")
        if not 0 < self.miss_cost < math.inf or (self.miss_cost != 1 and self.healthy is None):
            raise ValueError("the miss cost is not above 0, or has no healthy class")


def check_miss_cost(miss_cost: Any) -> float:
    if isinstance(miss_cost, str) and miss_cost == EQUAL_COSTS:
        return 1.0
    if not (isinstance(miss_cost, Real) and 0 < float(miss_cost) < math.inf):
        raise ValueError(f"The miss cost must be a number above 0, got {miss_cost!r}.")
    return float(miss_cost)


def healthy_class(classes: Any, counts: Any, named: Any = None) -> int:
    """The position of the class that is `named`, or else of the one that is clearly healthy.

    `counts` are the classes' rows. Raises a ValueError that asks, if there is no such class.
    """
    labels = np.asarray(classes).tolist()
    found = clearly_healthy(labels, counts) if named is None else _position(labels, named)
    if found is not None:
        return found
    largest = np.argsort(-np.asarray(counts), kind="stable")[:_LISTED]
    listed = ", ".join(repr(labels[i]) for i in largest)
    if len(labels) > _LISTED:
        listed += f" and {len(labels) - _LISTED:,} more"
    if named is not None:
        raise ValueError(f"The healthy class {named!r} is none of the classes: {listed}.")
    raise ValueError(
        f"Which class is healthy? The classes are {listed}. Name it with --healthy CLASS, or in "
        "Python with healthy=."
    )


def clearly_healthy(classes: Any, counts: Any) -> int | None:
    """The position of the healthy class, where the names and the sizes leave no doubt."""
    names = [_plain(label) for label in np.asarray(classes).tolist()]
    if called_healthy := [i for i, name in enumerate(names) if says_healthy(name)]:
        return called_healthy[0] if len(called_healthy) == 1 else None
    # Any weaker sign needs the size too. A small class 0 may be the first of several faults, or
    # the answer to "did it pass?".
    shares = np.asarray(counts) / np.sum(counts)
    if negative := [i for i, name in enumerate(names) if name in _NEGATIVE]:
        return negative[0] if len(negative) == 1 and shares[negative[0]] >= 0.5 else None
    others = [i for i, name in enumerate(names) if not _ANY_FAULT.fullmatch(_letters(name))]
    if len(others) == 1 and shares[others[0]] >= 0.5:
        return None if _DOUBTFUL.search(names[others[0]]) else others[0]
    # A word such as "ball" may well name a fault, however many rows it has.
    largest = int(shares.argmax())
    return largest if shares[largest] >= _NEARLY_ALL and _CODE.fullmatch(names[largest]) else None


def says_healthy(label: Any) -> bool:
    """Whether a class's name is one such as "healthy", "Normal_1", "OK" or "no fault"."""
    return _HEALTHY.fullmatch(_letters(label)) is not None


def _position(labels: list[Any], named: Any) -> int | None:
    """A command line gives text, whatever the labels' type."""
    if isinstance(named, str | Real | np.bool_) and named in labels:
        return labels.index(named)
    wanted = _plain(named).removesuffix(".0")
    alike = [i for i, label in enumerate(labels) if _plain(label).removesuffix(".0") == wanted]
    return alike[0] if len(alike) == 1 else None


def _plain(label: Any) -> str:
    return unicodedata.normalize("NFKC", str(label)).casefold().strip()


def _letters(label: Any) -> str:
    return re.sub(r"[\W\d_]", "", _plain(label))
