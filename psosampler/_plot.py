"""A picture of where the swarm flew and how far apart it was."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from optuna import Study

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
        params: One or two parameters; by default the first two that the objective asked for.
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
    names = list(varied)[:2] if params is None else [params] if isinstance(params, str) else params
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
    shown = np.column_stack([iteration, *(raw[:, space.names.index(name)] for name in names)])[
        :, -2:
    ]

    figure = Figure(figsize=(10, 4.2), layout="constrained")
    moves, spread = figure.subplots(1, 2, width_ratios=(3, 2))
    tracks = [shown[particle == p] for p in np.unique(particle)]
    moves.add_collection(LineCollection(tracks, colors="0.8", linewidths=0.5, zorder=0))
    dots = moves.scatter(shown[:, 0], shown[:, 1], c=iteration, s=14)
    figure.colorbar(dots, label="Iteration", ticks=MaxNLocator(integer=True))
    good = np.flatnonzero((trials.status[numbers] == COMPLETE) & (trials.violation(numbers) == 0))
    if good.size and trials.values.shape[1] == 1:
        best = shown[good[trials.values[numbers[good], 0].argmin()]]
        moves.plot(*best, "r*", markersize=13, label="Best")
        moves.legend()
    moves.set(title="Movement", xlabel="Iteration")
    for side, name in zip("xy"[-len(names) :], names, strict=True):
        _label(moves, side, name, varied[name])

    rounds, unit = np.unique(iteration), space.encode(raw)
    spread.plot(rounds, [_spread(space, unit[iteration == i]) for i in rounds], marker=".")
    spread.set(title="Spread", xlabel="Iteration", ylabel="Share of the range", ylim=(0, None))
    spread.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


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
