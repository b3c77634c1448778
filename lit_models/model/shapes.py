"""Whether the parts of a model fit together: windowing, schema, scalers, layers and task.

NumPy broadcasts, so parts that do not fit can give wrong predictions in place of an error.
"""

from lit_models.data.schema import Schema
from lit_models.model.encoding import encoded_width
from lit_models.model.parts import ModelParts
from lit_models.model.widths import output_width, scaled_width
from lit_models.signals.windowing import Windowing
from lit_models.tasks import Classes, Healthy, Quantity


def check_shapes(model: ModelParts) -> None:
    """Raise a ValueError that names the first part that does not fit."""
    schema = model.schema
    _check_schema(schema)
    if model.windowing is not None:
        _check_windowing(model.windowing, schema)
    if isinstance(model.task, Healthy):
        if model.known is None or model.networks:
            raise ValueError("a detector has a novelty, and no other networks")
        return
    measurements, columns = len(schema.measurements), encoded_width(schema)
    scalers = {id(network.scaler): network.scaler for network in model.networks}
    inputs = {key: scaled_width(scaler, columns, measurements) for key, scaler in scalers.items()}
    for number, network in enumerate(model.networks):
        outputs = output_width(network.layers, inputs[id(network.scaler)], f"network {number}")
        if outputs != model.task.outputs:
            raise ValueError(
                f"network {number} has {outputs} outputs, but the task has {model.task.outputs}"
            )
    if not sum(network.share for network in model.networks) > 0:
        raise ValueError("no network has a share")
    if isinstance(model.task, Quantity):
        _check_quantity(model.task)
    if isinstance(model.task, Classes):
        model.task.decision.check(model.task.outputs)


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


def _check_windowing(windowing: Windowing, schema: Schema) -> None:
    computed = set(windowing.names) - set(schema.categories)
    if strangers := [name for name in schema.features if name not in computed]:
        raise ValueError(f"the windows of these channels do not give the feature {strangers[0]!r}")
