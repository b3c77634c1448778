"""A picture of where the swarm flew and how far apart it was."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from psosampler import _storage
from psosampler._history import History
from psosampler._space import Space
from psosampler._trials import COMPLETE

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_swarm(study: Study, params: Sequence[str] | None = None) -> Figure:
    """Each particle's track over two parameters, and the swarm's spread in each iteration.

    The spread is the mean standard deviation of the parameters, as a share of their ranges; for a
    categorical, the share of particles that differ from the commonest choice.

    Args:
        study: A study that `PSOSampler` has run, loaded with any sampler.
        params: One or two parameters; by default the first two that a trial asked for together.
    """
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    history = History()
    history.update(study)
    varied = {n: d for n, d in history.distributions.items() if not d.single()}
    flown = [
        t for t in _storage.all_trials(study) if _storage.PARTICLE in t.user_attrs and t.params
    ]
    if not flown or not varied:
        raise ValueError("The study has no trials from PSOSampler to plot.")
    if params is None:
        names = _first_together(list(varied), flown)
    else:
        names = [params] if isinstance(params, str) else list(params)
    if not 1 <= len(names) <= 2 or not set(names) <= varied.keys():
        raise ValueError(f"params must be one or two of {list(varied)}, not {params!r}.")
    space = Space(varied)
    trials = history.trials(space)
    numbers = np.array([trial.number for trial in flown])
    particle, iteration = (
        np.array([trial.user_attrs[key] for trial in flown])
        for key in (_storage.PARTICLE, _storage.ITERATION)
    )
    raw = trials.points[numbers]
    columns = [space.names.index(name) for name in names]
    shown = raw[:, columns]
    if len(names) == 1:
        shown = np.column_stack([iteration, shown])

    figure = Figure(figsize=(10, 4.2), layout="constrained")
    moves, spread = figure.subplots(1, 2, width_ratios=(3, 2))
    tracks = [shown[particle == p] for p in np.unique(particle)]
    moves.add_collection(LineCollection(tracks, colors="0.8", linewidths=0.5, zorder=0))
    dots = moves.scatter(shown[:, 0], shown[:, 1], c=iteration, s=14)
    visible = ~np.isnan(shown).any(axis=1)
    if visible.any():
        figure.colorbar(dots, label="Iteration", ticks=MaxNLocator(integer=True))
    good = np.flatnonzero((trials.status[numbers] == COMPLETE) & (trials.violation(numbers) == 0))
    if good.size and trials.values.shape[1] == 1:
        best = good[trials.values[numbers[good], 0].argmin()]
        if visible[best]:
            moves.plot(*shown[best], "r*", markersize=13, label="Best")
            moves.legend()
    # The axes span the ranges. The dots cannot be relied on for that: there may be none.
    ends = np.array([space.low, space.high])[:, columns]
    moves.update_datalim(ends if len(names) == 2 else np.column_stack([iteration[[0, -1]], ends]))
    moves.set(title="Movement", xlabel="Iteration")
    for side, name in zip("xy"[-len(names) :], names, strict=True):
        _label(moves, side, name, varied[name])
    if not visible.any():
        note = (
            "No trial has both parameters" if len(names) == 2 else "No particle has this parameter"
        )
        moves.text(0.5, 0.5, note, ha="center", transform=moves.transAxes)

    rounds, unit = np.unique(iteration), space.encode(raw)
    spread.plot(rounds, [_spread(space, unit[iteration == i]) for i in rounds], marker=".")
    spread.set(title="Spread", xlabel="Iteration", ylabel="Share of the range", ylim=(0, None))
    spread.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _first_together(names: list[str], trials: list[FrozenTrial]) -> list[str]:
    """The first two of `names` that share a trial; else the first one."""
    for pair in itertools.combinations(names, 2):
        if any(trial.params.keys() >= set(pair) for trial in trials):
            return list(pair)
    return names[:1]


def _label(axes: Any, side: str, name: str, distribution: Any) -> None:
    axis = getattr(axes, f"{side}axis")
    axis.set_label_text(name, parse_math=False)
    if hasattr(distribution, "choices"):
        labels = [str(choice) for choice in distribution.choices]
        axis.set_ticks(range(len(labels)), labels, parse_math=False)
    elif distribution.log:
        axes.set(**{f"{side}scale": "log"})


def _spread(space: Space, unit: np.ndarray) -> float:
    spreads = []
    for column, categorical in zip(unit.T, space.categorical, strict=True):
        values = column[~np.isnan(column)]
        if len(values) > 1:
            commonest = np.unique(values, return_counts=True)[1].max() / len(values)
            spreads.append(1 - commonest if categorical else values.std())
    return float(np.mean(spreads)) if spreads else np.nan
