"""Made-up plants whose truth is known. Each gives a table to fit, and fresh rows from the plant.

Where rows have an order, the fresh ones are the next that the plant produces.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter

ROWS, FRESH, SENSORS = 600, 6000, 6
Draw = tuple[pd.DataFrame, pd.DataFrame]
Random = np.random.Generator


def _frame(x: np.ndarray, y: np.ndarray, **columns: object) -> pd.DataFrame:
    frame = pd.DataFrame(x.round(4)).add_prefix("sensor")
    return frame.assign(**columns, fault=np.array(["ok", "wear", "crack"])[y])


def _readings(rng: Random, y: np.ndarray) -> np.ndarray:
    """Each class raises one sensor. The others share a load, as real ones do."""
    x = rng.normal(size=(len(y), SENSORS))
    x[:, 3:] += rng.normal(size=(len(y), 1))
    x[np.arange(len(y)), y] += 1.5
    return x


def _parted(frame: pd.DataFrame, rows: int = ROWS) -> Draw:
    return frame[:rows], frame[rows:]


def independent(rng: Random, shares: tuple[float, ...] = (0.4, 0.3, 0.3)) -> Draw:
    y = rng.choice(3, ROWS + FRESH, p=shares)
    return _parted(_frame(_readings(rng, y), y))


def rare_classes(rng: Random) -> Draw:
    return independent(rng, (0.95, 0.04, 0.01))


def sorted_by_class(rng: Random) -> Draw:
    table, fresh = independent(rng)
    return table.sort_values("fault", kind="stable"), fresh


def sorted_by_a_feature(rng: Random) -> Draw:
    table, fresh = independent(rng)
    return table.sort_values(f"sensor{rng.integers(SENSORS)}"), fresh


def sorted_with_a_clock(rng: Random) -> Draw:
    table, fresh = sorted_by_class(rng)
    hours = np.cumsum(rng.exponential(size=ROWS + FRESH)).round(2)
    return table.assign(meter=hours[:ROWS]), fresh.assign(meter=hours[ROWS:])


def copies(rng: Random) -> Draw:
    table, fresh = independent(rng)
    rows = np.repeat(np.arange(ROWS // 3), rng.integers(1, 6, ROWS // 3))
    return table.iloc[rng.permutation(rows)], fresh


def discrete_rows(rng: Random) -> Draw:
    x = rng.integers([2, 3, 3], size=(ROWS + FRESH, 3))
    y = rng.permutation(np.arange(18) % 3).reshape(2, 3, 3)[tuple(x.T)]
    y = np.where(rng.random(len(y)) < 0.15, rng.integers(3, size=len(y)), y)
    return _parted(_frame(x, y))


def _batches(rng: Random, size: int, pure: bool, named: bool) -> Draw:
    batch = np.arange(ROWS + 3 * FRESH) // size
    y = rng.integers(3, size=len(batch))
    if pure:
        y = np.concatenate([rng.permutation(3) for _ in range(batch.max() // 3 + 1)])[batch]
    offsets = rng.normal(size=(batch.max() + 1, SENSORS))
    x = 0.8 * _readings(rng, y) + offsets[batch]
    if not named:
        return _parted(_frame(x, y))
    table, fresh = _parted(_frame(x, y, batch=[f"B{number}" for number in batch]))
    return table.iloc[rng.permutation(ROWS)], fresh


def named_batches(rng: Random) -> Draw:
    return _batches(rng, 20, pure=True, named=True)


def named_batches_of_mixed_classes(rng: Random) -> Draw:
    return _batches(rng, 30, pure=False, named=True)


def few_named_batches(rng: Random) -> Draw:
    return _batches(rng, 67, pure=True, named=True)


def unnamed_batches(rng: Random) -> Draw:
    return _batches(rng, 20, pure=True, named=False)


def few_unnamed_batches(rng: Random) -> Draw:
    return _batches(rng, 45, pure=True, named=False)


def _wander(rng: Random, rows: int, memory: float) -> np.ndarray:
    """Noise of unit variance that forgets its past at the rate 1 - `memory`."""
    shocks = rng.normal(size=(rows, SENSORS)) * np.sqrt(1 - memory**2)
    shocks[0] = rng.normal(size=SENSORS)
    return lfilter([1], [1, -memory], shocks, axis=0)


def a_run_for_each_class(rng: Random) -> Draw:
    """As a test rig is recorded. The fresh rows are new runs."""

    def runs(rows: int) -> pd.DataFrame:
        y = np.repeat(np.arange(3), rows // 3)
        wander = np.vstack([_wander(rng, rows // 3, 0.9) for _ in range(3)])
        return _frame(0.7 * _readings(rng, y) + wander, y)

    return runs(ROWS), runs(3 * FRESH)


def slow_drift(rng: Random) -> Draw:
    y = rng.integers(3, size=ROWS + ROWS // 2)
    walk = np.cumsum(rng.normal(0, 0.08, (len(y), SENSORS)), axis=0)
    return _parted(_frame(_readings(rng, y) + walk, y))


def drift_with_episodes(rng: Random) -> Draw:
    """Faults last for a while, so the drift alone tells a row's class from its neighbours'."""
    y = np.repeat(np.concatenate([rng.permutation(3) for _ in range(80)]), 25)
    return _parted(_frame(0.7 * _readings(rng, y) + _wander(rng, len(y), 0.98), y))


def a_rule_that_changes(rng: Random) -> Draw:
    """From some row on, two classes show each other's signs."""
    y = rng.integers(3, size=ROWS + FRESH)
    changed = np.arange(len(y)) >= rng.uniform(0.35, 0.75) * ROWS
    x = _readings(rng, y)
    x[np.arange(len(y)), y] += 1.5
    return _parted(_frame(x, np.where(changed, np.array([1, 0, 2])[y], y)))


PLANTS: dict[str, Callable[[Random], Draw]] = {
    plant.__name__: plant
    for plant in (
        independent,
        rare_classes,
        sorted_by_class,
        sorted_by_a_feature,
        sorted_with_a_clock,
        copies,
        discrete_rows,
        named_batches,
        named_batches_of_mixed_classes,
        few_named_batches,
        unnamed_batches,
        few_unnamed_batches,
        a_run_for_each_class,
        slow_drift,
        drift_with_episodes,
        a_rule_that_changes,
    )
}


def _measured(x: np.ndarray, y: np.ndarray, **columns: object) -> pd.DataFrame:
    return pd.DataFrame(x.round(4)).add_prefix("sensor").assign(**columns, target=y.round(4))


def _response(rng: Random, x: np.ndarray) -> np.ndarray:
    return 2 * x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] ** 2 / 2 + rng.normal(0, 0.5, len(x))


def independent_readings(rng: Random) -> Draw:
    x = rng.normal(size=(ROWS + FRESH, SENSORS))
    return _parted(_measured(x, _response(rng, x)))


def sorted_by_the_label(rng: Random) -> Draw:
    table, fresh = independent_readings(rng)
    return table.sort_values("target"), fresh


def sorted_by_a_reading(rng: Random) -> Draw:
    table, fresh = independent_readings(rng)
    return table.sort_values("sensor0"), fresh


def sorted_spectra(rng: Random) -> Draw:
    """Every channel follows the concentration closely, each on a curve of its own."""
    y = rng.lognormal(0, 0.6, ROWS + FRESH)
    x = np.tanh(y[:, None] / np.arange(1, SENSORS + 1)) + rng.normal(0, 0.02, (len(y), SENSORS))
    table, fresh = _parted(_measured(x, y))
    return table.sort_values("target"), fresh


def copied_readings(rng: Random) -> Draw:
    table, fresh = independent_readings(rng)
    rows = np.repeat(np.arange(ROWS // 3), rng.integers(1, 6, ROWS // 3))
    return table.iloc[rng.permutation(rows)], fresh


def _specimens(rng: Random, named: bool) -> Draw:
    """Twenty readings of each specimen, which has one label. The table is shuffled."""
    specimen = np.arange(ROWS + FRESH) // 20
    y = rng.normal(size=specimen.max() + 1)[specimen]
    x = rng.normal(size=(specimen.max() + 1, SENSORS))[specimen]
    x += rng.normal(0, 0.3, x.shape)
    x[:, 0] += y
    names = {"batch": [f"B{number}" for number in specimen]} if named else {}
    table, fresh = _parted(_measured(x, y, **names))
    return table.iloc[rng.permutation(ROWS)], fresh


def named_specimens(rng: Random) -> Draw:
    return _specimens(rng, named=True)


def unnamed_specimens(rng: Random) -> Draw:
    return _specimens(rng, named=False)


def _fleet(rng: Random, machines: int) -> pd.DataFrame:
    """Machines that run to failure, one after the other. Each has its own offsets."""
    runs = []
    for machine in range(machines):
        left = np.arange(rng.integers(50, 100))[::-1]
        x = rng.normal(size=SENSORS) + 0.3 * _wander(rng, len(left), 0.9)
        x[:, :2] += 4 * np.exp(-left / 30)[:, None]
        runs.append(_measured(x, left, machine=machine + 1))
    return pd.concat(runs, ignore_index=True)


def named_runs_to_failure(rng: Random) -> Draw:
    return _fleet(rng, 8), _fleet(rng, 80)


def unnamed_runs_to_failure(rng: Random) -> Draw:
    table, fresh = named_runs_to_failure(rng)
    return table.drop(columns="machine"), fresh


def drifting_readings(rng: Random) -> Draw:
    """The label drifts too, so a row's neighbours tell more of it than its sensors do."""
    x = _wander(rng, ROWS + FRESH, 0.97)
    return _parted(_measured(x, x[:, 0] + _wander(rng, len(x), 0.97)[:, 0]))


def rising_wear(rng: Random) -> Draw:
    """One tool, whose sensors merely drift. The table is in the order of its label."""
    wear = np.cumsum(rng.exponential(size=ROWS + ROWS // 2))
    return _parted(_measured(np.cumsum(rng.normal(size=(len(wear), SENSORS)), axis=0), wear))


QUANTITY_PLANTS: dict[str, Callable[[Random], Draw]] = {
    plant.__name__: plant
    for plant in (
        independent_readings,
        sorted_by_the_label,
        sorted_by_a_reading,
        sorted_spectra,
        copied_readings,
        named_specimens,
        unnamed_specimens,
        named_runs_to_failure,
        unnamed_runs_to_failure,
        drifting_readings,
        rising_wear,
    )
}
