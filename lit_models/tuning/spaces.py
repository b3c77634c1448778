"""Search spaces: the user's changes to them, positions inside them, and narrowing."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Set
from numbers import Integral, Real
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from lit_models.data.scaling import Scaler
from lit_models.tuning.problem import Family, Params, Problem, Space, distinct

_WHITENED_COLUMNS, _ROWS_PER_COLUMN = 500, 3  # with fewer rows, a covariance is mostly noise
_MOST_CELLS = 150_000_000  # each worker holds the scaled table


def useful_scalings(problem: Problem) -> list[str]:
    """Those that a table of this shape can afford, and may gain from."""
    rows, columns = problem.matrix.shape
    scalings = ["standard"]
    if problem.measurements:
        scalings.append("quantile")
    if 1 < columns <= min(_WHITENED_COLUMNS, rows / _ROWS_PER_COLUMN):
        scalings.append("whiten")
    # Evenly spread ramps suit a quantity, which changes all along a column and not at a few places.
    for ramps in ["steps"] if problem.n_classes else ["steps", "bins"]:
        width = Scaler.width(columns, problem.measurements, ramps, problem.n_classes)
        if problem.measurements and rows * width <= _MOST_CELLS:
            scalings.append(ramps)
    return scalings


def override(space: Space, changes: Mapping[str, Any], extra: Collection[str]) -> Space:
    """`space` with ranges (low, high), lists of choices or fixed values; None removes a name."""
    space = dict(space)
    for name, change in changes.items():
        if name not in space and name not in extra:
            known = ", ".join(dict.fromkeys([*space, *extra]))
            raise ValueError(f"space has no parameter {name!r}. Choose from {known}.")
        if change is None:
            space.pop(name, None)
            continue
        try:
            space[name] = _distribution(change, space.get(name))
        except (ValueError, TypeError) as error:
            raise ValueError(f"space[{name!r}] cannot be {change!r}: {error}") from None
    return space


def _distribution(change: Any, old: BaseDistribution | None) -> BaseDistribution:
    if isinstance(change, BaseDistribution):
        return change
    if isinstance(change, Real):
        change = change, change
    if isinstance(change, str):
        change = [change]
    if isinstance(change, Set):
        change = sorted(change)
    if isinstance(change, list) or not all(isinstance(end, Real) for end in change):
        return CategoricalDistribution([c.item() if hasattr(c, "item") else c for c in change])
    if len(change) != 2 or not all(map(math.isfinite, change)):
        raise ValueError("give a range as (low, high), and choices as a list.")
    log = getattr(old, "log", False) and change[0] > 0
    if all(isinstance(end, Integral) for end in change) and not isinstance(old, FloatDistribution):
        return IntDistribution(int(change[0]), int(change[1]), log)
    return FloatDistribution(float(change[0]), float(change[1]), log)


def inside(params: Params, space: Space) -> Params:
    """The position in `space` that is nearest to `params`."""
    position = {}
    for name, d in space.items():
        value = params.get(name)
        if isinstance(d, CategoricalDistribution):
            value = _nearest_choice(value, d.choices)
        elif isinstance(d, IntDistribution | FloatDistribution):
            value = (d.low + d.high) / 2 if value is None else value
            if d.step:
                value = d.low + round((value - d.low) / d.step) * d.step
            value = min(max(value, d.low), d.high)
        position[name] = value
    return position


def _nearest_choice(value: Any, choices: Sequence[Any]) -> Any:
    if value in choices:
        return value
    if all(isinstance(number, Real) for number in (value, *choices)):
        return min(choices, key=lambda choice: abs(choice - value))
    return choices[0]


def starts(family: Family, problem: Problem, space: Space) -> list[Params]:
    """The positions to try first. The scaling matters most, so the scalings take turns."""
    positions = [inside(params, space) for params in family.portfolio(problem)]
    usual, scalings = inside(family.start(problem), space), space.get("scaling")
    if isinstance(scalings, CategoricalDistribution):
        tried = {params["scaling"] for params in positions}
        positions += [usual | {"scaling": name} for name in scalings.choices if name not in tried]
    positions = in_turns(distinct(positions or [usual]), family, 1)
    for name, d in space.items():
        if isinstance(d, CategoricalDistribution):
            _try_each_choice(positions, name, d.choices)
    return positions


def _try_each_choice(positions: Sequence[Params], name: str, choices: Sequence[Any]) -> None:
    """In place. A position that repeats an earlier one's choice takes one that none has."""
    taken = [params[name] for params in positions]
    untried = [choice for choice in choices if choice not in taken]
    repeats = [params for i, params in enumerate(positions) if taken[i] in taken[:i]]
    for params, choice in zip(repeats, untried, strict=False):
        params[name] = choice


def in_turns(positions: Sequence[Params], family: Family, at_a_time: int) -> list[Params]:
    """The first `at_a_time` of each scaling, then the next so many of each, and so on."""
    seen: Counter[str] = Counter()
    turns = []
    for scaling in map(family.scaling, positions):
        turns.append(seen[scaling] // at_a_time)
        seen[scaling] += 1
    return [positions[i] for i in sorted(range(len(positions)), key=turns.__getitem__)]


def narrowed(space: Space, best: Sequence[Params]) -> Space:
    """The ranges that `best` spans, with a margin of a tenth of the old range on each side."""
    space = dict(space)
    for name, d in space.items():
        if best and isinstance(d, IntDistribution | FloatDistribution):
            low, high = (end(params[name] for params in best) for end in (min, max))
            if d.log:
                factor = (d.high / d.low) ** 0.1
                ends = low / factor, high * factor
            else:
                ends = low - (d.high - d.low) / 10, high + (d.high - d.low) / 10
            low, high = (inside({name: end}, {name: d})[name] for end in ends)
            space[name] = type(d)(low, high, log=d.log, step=d.step)  # type: ignore[arg-type]
    return space
