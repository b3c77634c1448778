"""Optuna's samplers by which the user lists positions: grids, brute force and fixed values."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
    distribution_to_json,
)
from optuna.samplers import BruteForceSampler, GridSampler, PartialFixedSampler
from optuna.trial import FrozenTrial

from lit_models.tuning.problem import LENGTH, Space
from lit_models.tuning.spaces import override


def dictated_values(sampler: object) -> dict[str, list[Any]]:
    """The values that the user has told the sampler to try, for each parameter that it names."""
    if isinstance(sampler, PartialFixedSampler):
        fixed = {name: [value] for name, value in sampler._fixed_params.items()}
        return dictated_values(sampler._base_sampler) | fixed
    if isinstance(sampler, GridSampler):
        return {name: list(values) for name, values in sampler._search_space.items()}
    return {}


def tries_every_point(sampler: object) -> bool:
    """Whether the user has counted the positions, so that no parameter may be added to them."""
    return isinstance(_unwrapped(sampler), GridSampler | BruteForceSampler)


def search_space(
    sampler: object,
    usual: Space,
    changes: Mapping[str, Any],
    extra: Collection[str],
    stored: Mapping[str, str],
) -> Space:
    """`usual` with the user's `changes`, and with room for all that the sampler is to try.

    `stored` is the space of the study to continue, as JSON.
    """
    dictated = dictated_values(sampler)
    needed: dict[str, Any] = {}
    for name, values in dictated.items():
        if name not in usual and name not in extra:
            raise ValueError(f"The sampler names {name!r}, which is no parameter of this search.")
        if not _admits(usual.get(name), values):
            needed[name] = values
    if tries_every_point(sampler) and LENGTH in usual and LENGTH not in dictated:
        needed[LENGTH] = None
    space = override(usual, needed | dict(changes), extra)
    for name, values in dictated.items():
        if not _admits(space.get(name), values):
            raise ValueError(f"The sampler is to try {name} = {values}, which space rules out.")
    if isinstance(_unwrapped(sampler), BruteForceSampler):
        # It would go on asking for the values that a wrapper has fixed away. But a stored study
        # keeps its range.
        kept = [name for name in dictated if stored.get(name) == distribution_to_json(space[name])]
        return override(space, {n: v for n, v in dictated.items() if n not in kept}, extra)
    return space


def space_for(sampler: object, space: Space) -> Space:
    """Brute force wants a step for every range of floats, even one that holds a single value."""
    space = dict(space)
    if isinstance(_unwrapped(sampler), BruteForceSampler):
        for name, distribution in space.items():
            if isinstance(distribution, FloatDistribution) and distribution.single():
                space[name] = FloatDistribution(distribution.low, distribution.low, step=1.0)
    return space


def has_run_out(sampler: object, trials: Sequence[FrozenTrial]) -> bool:
    """Whether a sampler that goes through all positions has repeated one in the last trial."""
    if not tries_every_point(sampler):
        return False
    *earlier, last = trials
    if "fixed_params" in last.system_attrs:  # it was enqueued, not sampled
        return False
    return any(trial.params == last.params and _cell(trial) == _cell(last) for trial in earlier)


def _cell(trial: FrozenTrial) -> tuple[Any, Any]:
    """Its grid and its place there. A stored study may go on with another grid."""
    return trial.system_attrs.get("search_space"), trial.system_attrs.get("grid_id")


def _unwrapped(sampler: object) -> object:
    while isinstance(sampler, PartialFixedSampler):
        sampler = sampler._base_sampler
    return sampler


def _admits(distribution: BaseDistribution | None, values: Sequence[Any]) -> bool:
    """Whether Optuna uses `values` that a sampler dictates. It does outside a range, but not
    outside a list, and it asks no sampler about a fixed value."""
    if isinstance(distribution, CategoricalDistribution):
        return all(value in distribution.choices for value in values)
    if isinstance(distribution, IntDistribution | FloatDistribution) and distribution.single():
        return all(value == distribution.low for value in values)
    return distribution is not None
