"""Whether the parts of a model fit together: schema, scalers, layers and task.

NumPy broadcasts, so parts that do not fit can give wrong predictions in place of an error.
"""

import numpy as np

from lit_models.data.scaling import Scaler
from lit_models.data.schema import Schema
from lit_models.model.network import ACTIVATIONS, Network
from lit_models.model.parts import ModelParts
from lit_models.tasks import Quantity


def check_shapes(model: ModelParts) -> None:
    """Raise a ValueError that names the first part that does not fit."""
    schema = model.schema
    _check_schema(schema)
    measurements = len(schema.measurements)
    columns = measurements + len(schema.gaps) + sum(map(len, schema.categories.values()))
    scalers = {id(network.scaler): network.scaler for network in model.networks}
    inputs = {key: _inputs(scaler, columns, measurements) for key, scaler in scalers.items()}
    for number, network in enumerate(model.networks):
        outputs = _outputs(network, inputs[id(network.scaler)], f"network {number}")
        if outputs != model.task.outputs:
            raise ValueError(
                f"network {number} has {outputs} outputs, but the task has {model.task.outputs}"
            )
    if not sum(network.share for network in model.networks) > 0:
        raise ValueError("no network has a share")
    if isinstance(model.task, Quantity):
        _check_quantity(model.task)


def _check_quantity(task: Quantity) -> None:
    if min(task.scale, *task.margins) < 0:
        raise ValueError("the quantity has a negative scale or margin")
    if task.knots[0] >= task.knots[1]:
        raise ValueError("the interval's knots are out of order")


def _check_schema(schema: Schema) -> None:
    if len(set(schema.features)) < len(schema.features):
        raise ValueError("a feature is listed twice")
    if strangers := {*schema.categories, *schema.ignored} - set(schema.features):
        raise ValueError(f"{min(strangers)!r} is described, but is no feature")
    if not set(schema.gaps) <= set(range(len(schema.measurements))):
        raise ValueError("gaps are flagged for a measurement that does not exist")


def _inputs(scaler: Scaler, columns: int, measurements: int) -> int:
    """How many numbers `scaler` makes of an encoded row."""
    for name in ("fill", "center", "gain"):
        _expect(f"a scaler's {name}", getattr(scaler, name), (columns,))
    if scaler.knots is not None:
        for name in ("knots", "scores"):
            shape = (measurements, *scaler.knots.shape[1:])
            _expect(f"a scaler's {name}", getattr(scaler, name), shape)
    if scaler.stepped is not None:
        _expect("a scaler's steps", scaler.steps, (4, len(scaler.stepped)))
    if scaler.components is not None:
        _expect("a scaler's mean", scaler.mean, scaler.components.shape[:1])
    try:
        return scaler.transform(np.zeros((1, columns))).shape[1]
    except (ValueError, IndexError) as error:
        raise ValueError(f"a scaler's arrays do not fit together ({error})") from None


def _outputs(network: Network, inputs: int, name: str) -> int:
    for number, layer in enumerate(network.layers):
        if layer.activation not in ACTIVATIONS:
            raise ValueError(f"{name} has an unknown activation, {layer.activation!r}")
        units = layer.bias.size
        _expect(f"the bias of {name}, layer {number},", layer.bias, (units,))
        _expect(f"the weight of {name}, layer {number},", layer.weight, (inputs, units))
        inputs = units
    return inputs


def _expect(name: str, array: np.ndarray | None, shape: tuple[int, ...]) -> None:
    if array is None:
        raise ValueError(f"{name} is missing")
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the rest asks for {shape}")
