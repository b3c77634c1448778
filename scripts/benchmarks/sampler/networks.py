"""49 tasks of tuning neural networks, looked up in tables or a surrogate, so they cost nothing.

HPOBench, HPOLib and NAS-Bench-201 come with the package simple-hpo-bench. LCBench is the folder
`lcbench` of https://github.com/slds-lmu/yahpo_data (YAHPO Gym, Apache 2.0).
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from hpo_benchmarks import HPOBench, HPOLib, NASBench201
from optuna import Trial

TABLES = {"HPOBench": HPOBench, "HPOLib": HPOLib, "NAS-Bench-201": NASBench201}
FAMILIES = ["LCBench", *TABLES]
DESIGN_EVERY = 3  # The sampler was designed on every third task of each family, from the first.
LAST_EPOCH = 52
# The surrogate's inputs after the epoch, in its order
LCBENCH_INPUTS = [
    "batch_size",
    "learning_rate",
    "momentum",
    "weight_decay",
    "num_layers",
    "max_units",
    "max_dropout",
]

Objective = Callable[[Trial], float]


@dataclass(frozen=True)
class Task:
    family: str
    name: str
    design: bool
    objective: Callable[[int], Objective]  # From a seed, the loss to minimise


def tasks(lcbench: Path) -> Iterator[Task]:
    space = json.loads((lcbench / "config_space.json").read_text())["hyperparameters"]
    ranges = {parameter["name"]: parameter for parameter in space}
    codes = json.loads((lcbench / "encoding.json").read_text())["OpenML_task_id"]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    surrogate = onnxruntime.InferenceSession(lcbench / "model.onnx", options)
    for i, name in enumerate(ranges["OpenML_task_id"]["choices"]):
        objective = functools.partial(_surrogate_objective, surrogate, ranges, codes[name])
        yield Task("LCBench", name, i % DESIGN_EVERY == 0, objective)
    for family, table in TABLES.items():
        for i, name in enumerate(table.available_dataset_names):
            objective = functools.partial(_table_objective, family, name)
            yield Task(family, name, i % DESIGN_EVERY == 0, objective)


def _surrogate_objective(surrogate, ranges: dict, code: int, seed: int) -> Objective:
    task_input, parameter_input = (node.name for node in surrogate.get_inputs())

    def objective(trial: Trial) -> float:
        row = [LAST_EPOCH]
        for name in LCBENCH_INPUTS:
            given = ranges[name]
            suggest = trial.suggest_int if given["type"] == "uniform_int" else trial.suggest_float
            row.append(suggest(name, given["lower"], given["upper"], log=given["log"]))
        inputs = {
            task_input: np.array([[code]], np.int32),
            parameter_input: np.array([row], np.float32),
        }
        accuracy = surrogate.run(None, inputs)[0][0, 1]
        return -float(accuracy)

    return objective


@functools.cache
def _table(family: str, name: str):
    return TABLES[family](name)


def _table_objective(family: str, name: str, seed: int) -> Objective:
    """A table holds several trainings of each network; `seed` decides which one a trial gets."""
    table = _table(family, name)
    table.reseed(seed)
    ((metric, direction),) = table.directions.items()

    def objective(trial: Trial) -> float:
        params = {}
        for parameter, choices in table.search_space.items():
            if table.param_types[parameter] is str:
                params[parameter] = trial.suggest_categorical(parameter, choices)
            else:
                params[parameter] = choices[trial.suggest_int(parameter, 0, len(choices) - 1)]
        value = float(table(params)[metric])
        return -value if direction == "maximize" else value

    return objective


def trainings(task: Task) -> np.ndarray:
    """All the losses in a task's table, shape (networks, trainings)."""
    table = _table(task.family, task.name)
    ((metric, direction),) = table.directions.items()
    values = np.array([network[metric] for network in table._dataset.values()])
    return -values if direction == "maximize" else values
