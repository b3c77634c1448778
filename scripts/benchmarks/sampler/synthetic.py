"""Test functions with a known optimum, so that a search can be scored by its regret."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import ioh
import numpy as np
from optuna import Trial

REGRET_FLOOR = 1e-3
# f5 is a slope whose optimum is a corner: any sampler that clamps to its bounds solves it at once.
BBOB = [f for f in range(1, 25) if f != 5]
# Two or so from each of BBOB's five groups.
SOME_BBOB = [1, 3, 7, 8, 10, 14, 17, 21]


@dataclass
class Problem:
    name: str
    group: str
    # Gives the value that the sampler is told and the loss by which the trial is judged.
    evaluate: Callable[[Trial, np.random.Generator], tuple[float, float]]


def _regret(function: int, instance: int, dimensions: int) -> Callable[[list[float]], float]:
    problem = ioh.get_problem(function, instance, dimensions)
    return lambda x: problem(x) - problem.optimum.y


def _floats(trial: Trial, dimensions: int) -> list[float]:
    return [trial.suggest_float(f"x{i:02}", -5, 5) for i in range(dimensions)]


def bbob(instance: int, functions=BBOB, dimensions=(5, 10, 20)) -> Iterator[Problem]:
    for d in dimensions:
        for function in functions:
            regret = _regret(function, instance, d)

            def evaluate(trial, rng, regret=regret, d=d):
                value = regret(_floats(trial, d))
                return value, max(value, REGRET_FLOOR)

            group = f"{d}-D,{'multimodal' if function >= 15 else 'f1-f14'}"
            yield Problem(f"f{function}-{d}d", group, evaluate)


def noisy(instance: int) -> Iterator[Problem]:
    """Noise of 30% of the value, or of 5% of the median value over the whole space."""
    for d, kind in ((5, "proportional"), (5, "additive"), (10, "proportional"), (10, "additive")):
        for function in SOME_BBOB:
            regret = _regret(function, instance, d)
            anywhere = np.random.default_rng(0).uniform(-5, 5, (200, d))
            spread = 0.05 * np.median([regret(list(x)) for x in anywhere])

            def evaluate(trial, rng, regret=regret, d=d, kind=kind, spread=spread):
                value, draw = regret(_floats(trial, d)), rng.normal()
                told = value + spread * draw if kind == "additive" else value * np.exp(0.3 * draw)
                return told, max(value, REGRET_FLOOR)

            yield Problem(f"f{function}-{d}d-{kind}", kind, evaluate)


def mixed(instance: int) -> Iterator[Problem]:
    """BBOB with some or all coordinates discrete, and with the function chosen by a categorical."""
    for kinds, group in (("ffffiicc", "mixed"), ("cccccccc", "categorical")):
        for function in SOME_BBOB:
            yield _discretised(function, instance, kinds, group)
    for first in range(4):
        yield _branching(SOME_BBOB[first::2][:2] + SOME_BBOB[7 - first :][:1], instance)


def _discretised(function: int, instance: int, kinds: str, group: str) -> Problem:
    regret = _regret(function, instance, len(kinds))
    optimum = ioh.get_problem(function, instance, len(kinds)).optimum.x
    rng = np.random.default_rng([function, instance])
    # Each grid holds the optimum. A categorical's grid is shuffled, so its order says nothing.
    grids = [np.sort((x + np.linspace(0, 10, 16 if k == "i" else 5, False) + 5) % 10 - 5)
             for x, k in zip(optimum, kinds, strict=True)]  # fmt: skip
    grids = [rng.permutation(g) if k == "c" else g for g, k in zip(grids, kinds, strict=True)]

    def evaluate(trial, rng):
        x = []
        for i, (kind, grid) in enumerate(zip(kinds, grids, strict=True)):
            if kind == "f":
                x.append(trial.suggest_float(f"x{i}", -5, 5))
            elif kind == "i":
                x.append(grid[trial.suggest_int(f"x{i}", 0, len(grid) - 1)])
            else:
                x.append(grid[trial.suggest_categorical(f"x{i}", range(len(grid)))])
        value = regret(x)
        return value, max(value, REGRET_FLOOR)

    return Problem(f"f{function}-{group}", group, evaluate)


def _branching(functions: list[int], instance: int) -> Problem:
    """Each branch has three parameters of its own and shares one; their optima are 0, 1 and 2."""
    regrets = [_regret(function, instance, 3) for function in functions]
    offsets = np.random.default_rng([*functions, instance]).permutation(len(functions))

    def evaluate(trial, rng):
        shared = np.log10(trial.suggest_float("rate", 1e-5, 1, log=True) / 1e-3) ** 2
        branch = trial.suggest_categorical("branch", range(len(functions)))
        x = [trial.suggest_float(f"branch{branch}_x{i}", -5, 5) for i in range(3)]
        value = 2 * np.log1p(regrets[branch](x)) + offsets[branch] + shared
        return value, max(value, REGRET_FLOOR)

    return Problem("branches-" + "-".join(map(str, functions)), "conditional", evaluate)


def _ackley(z: np.ndarray) -> float:
    ripples = np.exp(np.mean(np.cos(2 * np.pi * z)))
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(z**2))) - ripples


TEXTBOOK = {
    "ackley": lambda z: _ackley(6.5 * z),
    "well": lambda z: 1 - np.exp(-np.mean(z**2)),
    "cusp": lambda z: np.sqrt(np.abs(z)).sum(),
    "griewank": lambda z: (
        1 + 3.6 * z @ z - np.prod(np.cos(120 * z / np.arange(1, len(z) + 1) ** 0.5))
    ),
    "rastrigin": lambda z: np.sum(10 + z**2 - 10 * np.cos(2 * np.pi * z)),
    "steps": lambda z: np.floor(4 * np.abs(z)).sum() + 0.5,
}


def textbook(instance: int) -> Iterator[Problem]:
    """Shapes that BBOB has few of: funnels in a plateau, cusps and steps. All are shifted."""
    for d in (3, 8):
        for name, function in TEXTBOOK.items():
            optimum = np.random.default_rng([instance, d, *name.encode()]).uniform(-4, 4, d)

            def evaluate(trial, rng, function=function, optimum=optimum):
                value = float(function(_floats(trial, len(optimum)) - optimum))
                return value, max(value, REGRET_FLOOR)

            yield Problem(f"{name}-{d}d", f"{d}-D", evaluate)
