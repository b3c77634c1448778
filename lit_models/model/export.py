"""A model as one ONNX graph, preprocessing included."""

import json
import os
import warnings
from typing import Any

import numpy as np

try:
    import onnx
    from onnx import TensorProto, helper
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Export needs the onnx package: pip install onnx", name="onnx"
    ) from error

from lit_models.data.names import listing
from lit_models.data.scaling import LIMIT
from lit_models.data.schema import Schema
from lit_models.model.encoding import matrix_of
from lit_models.model.graph import Graph
from lit_models.model.novelty import Novelty
from lit_models.model.parts import ModelParts
from lit_models.model.signals import features_graph
from lit_models.signals.windowing import Windowing
from lit_models.tasks import Classes, Healthy, Quantity
from lit_models.utils.files import atomic

_SINGLE = np.finfo(np.float32)
_MOST_BLUR = 2e-3  # of a column's spread or of a novelty; more would move an answer's second digit
_value = helper.make_tensor_value_info


def fine_columns(model: ModelParts) -> list[str]:
    """The measurements that vary so little beside their size that float32 would blur them."""
    names = model.schema.measurements
    blurred = np.zeros(len(names), bool)
    for scaler in (network.scaler for network in model.networks):
        size, gain = np.abs(scaler.fill[: len(names)]), scaler.gain[: len(names)]
        # What rounding changes of the scaled value: at the median, or else between the knots.
        blur = size * _SINGLE.epsneg * gain
        if scaler.knots is not None and scaler.scores is not None:
            rises, widths = np.diff(scaler.scores), np.diff(scaler.knots)
            rounding = np.abs(scaler.knots[:, 1:]) * _SINGLE.epsneg * rises
            blurs = np.divide(rounding, widths, np.zeros_like(widths), where=widths > 0)
            blur = np.quantile(blurs, 0.75, axis=1)
        in_range = (size == 0) | ((size > _SINGLE.tiny) & (size < _SINGLE.max / LIMIT))
        blurred |= (blur > _MOST_BLUR) | ~in_range
    if model.known is not None and model.usual is not None:
        references = matrix_of(model.schema, model.usual.everything.references())
        blurred |= _blurs_novelty(model.known, references, len(names))
    return [name for name, is_blurred in zip(names, blurred, strict=True) if is_blurred]


def _blurs_novelty(known: Novelty, rows: np.ndarray, measurements: int) -> np.ndarray:
    """For each measurement, whether rounding it in these encoded rows moves their novelty."""
    exact = known(rows)

    def search(columns: np.ndarray) -> list[int]:
        rounded = rows.copy()
        with np.errstate(over="ignore"):
            rounded[:, columns] = rows[:, columns].astype(np.float32)
        # A made-up row may lie far out, where a novelty can be steeper than it is near 1.
        if (np.abs(known(rounded) - exact) <= _MOST_BLUR * np.sqrt(exact.clip(1))).all():
            return []
        if len(columns) == 1:
            return columns.tolist()
        first, second = np.array_split(columns, 2)
        return search(first) + search(second) or columns.tolist()

    return np.isin(np.arange(measurements), search(np.arange(measurements)))


def export(model: ModelParts, path: str | os.PathLike[str]) -> None:
    g = Graph()
    if model.windowing is None:
        fine = fine_columns(model)
        inputs, about_inputs = _table_inputs(model, is_fine=bool(fine))
    else:
        fine = []
        inputs, about_inputs = _signal_input(g, model.windowing, model.schema)
        about_inputs["full_scale"] = 1 if "wav" in model.reading else None
        about_inputs["units"] = model.reading.get("units", {})
    encoded = _encode(g, model.schema)
    if isinstance(model.task, Classes):
        outputs, about = _classes(g, model.task, *_networks(g, model, encoded))
    elif isinstance(model.task, Quantity):
        outputs, about = _quantity(g, model.task, *_networks(g, model, encoded)), {}
    else:
        outputs, about = [_value("prediction", TensorProto.INT64, ["rows"])], {}
    if model.known is not None:
        outputs += _novelty(g, model.known, encoded)
        about |= {"false_alarms": model.known.false_alarms, "lags": model.known.lags}
    if isinstance(model.task, Healthy):
        healthy, fault = model.task.predictions(np.array([0.0, np.inf])).astype(np.int64)
        g.op("Where", "unknown", fault, healthy, out="prediction")

    graph = helper.make_graph(g.nodes, model.task.name, inputs, outputs, g.constants)
    # Opset 19 is the first that compares strings.
    proto = helper.make_model(
        graph, producer_name="psosampler", opset_imports=[helper.make_opsetid("", 19)], ir_version=9
    )
    about = {"task": model.task.name} | about_inputs | about
    helper.set_model_props(proto, {k: json.dumps(v, ensure_ascii=False) for k, v in about.items()})
    onnx.checker.check_model(proto)
    with atomic(path) as temporary:
        temporary.write_bytes(proto.SerializeToString())
    if fine:
        warnings.warn(
            f"The input 'features' is float64, because float32 cannot hold {listing(fine)}.",
            stacklevel=2,
        )


def _table_inputs(model: ModelParts, is_fine: bool) -> tuple[list[Any], dict[str, Any]]:
    """The graph's inputs, and their metadata."""
    names = {"features": model.schema.measurements, "text": model.text_features}
    kinds = {
        "features": TensorProto.DOUBLE if is_fine else TensorProto.FLOAT,
        "text": TensorProto.STRING,
    }
    inputs = [_value(key, kinds[key], ["rows", len(used)]) for key, used in names.items() if used]
    return inputs, names


def _signal_input(
    g: Graph, windowing: Windowing, schema: Schema
) -> tuple[list[Any], dict[str, Any]]:
    """As `_table_inputs`. The "features" are then computed in the graph, a row for each window."""
    places = {name: place for place, name in enumerate(windowing.names)}
    used = [places[name] for name in schema.features]
    g.op("Gather", features_graph(g, windowing, "signal"), used, axis=1, out="features")
    # Always float64. In float32 a large offset would drown a channel's weak bands in rounding, and
    # band energies do not tell whether there is one.
    signal = _value("signal", TensorProto.DOUBLE, ["samples", len(windowing.channels)])
    about = {"channels": windowing.channels, "window": windowing.length, "rate": windowing.rate}
    return [signal], about


def _encode(g: Graph, schema: Schema) -> str:
    parts = ["features"] if schema.measurements else []
    if schema.ignored:
        is_ignored = np.isin(schema.measurements, schema.ignored)
        parts = [g.op("Where", is_ignored, np.float64(np.nan), g.cast("features", np.float64))]
    if schema.gaps:
        parts.append(g.op("IsNaN", g.op("Gather", parts[0], schema.gaps, axis=1)))
    for i, (name, known) in enumerate(schema.categories.items()):
        if known:
            # ONNX cannot fold case, so it is given the spellings that are likely to come.
            texts = [*known, *schema.spellings.get(name, ())]
            cases = (str, str.lower, str.upper, str.capitalize, str.title)
            texts = list(dict.fromkeys(case(text) for case in cases for text in texts))
            values = schema.respell(name, texts)
            meaning = np.array([[value == own for own in known] for value in values], float)
            found = g.op("Equal", g.op("Gather", "text", [i], axis=1), texts)
            parts.append(g.op("MatMul", g.op("Cast", found, to=TensorProto.DOUBLE), meaning))
    return g.op("Concat", *(g.op("Cast", part, to=TensorProto.DOUBLE) for part in parts), axis=1)


def _networks(g: Graph, model: ModelParts, encoded: str) -> tuple[list[str], np.ndarray]:
    """Each network's last layer, and their shares, which sum to 1."""
    scalers = {id(network.scaler): network.scaler for network in model.networks}
    inputs = {key: g.scaled(encoded, scaler) for key, scaler in scalers.items()}
    last_layers = [g.forward(inputs[id(n.scaler)], n.layers) for n in model.networks]
    shares = np.array([network.share for network in model.networks])
    return last_layers, shares / shares.sum()


def _novelty(g: Graph, known: Novelty, encoded: str) -> list[Any]:
    g.op("Identity", known.graph(g, encoded), out="novelty")
    g.op("Greater", "novelty", np.float64(1), out="unknown")
    return [
        _value("novelty", TensorProto.DOUBLE, ["rows"]),
        _value("unknown", TensorProto.BOOL, ["rows"]),
    ]


def _classes(
    g: Graph, task: Classes, logits: list[str], shares: np.ndarray
) -> tuple[list[Any], dict[str, Any]]:
    """The graph's outputs, and its metadata."""
    votes = [
        g.op("Mul", g.op("Cast", g.op("Softmax", x, axis=1), to=TensorProto.FLOAT), share)
        for x, share in zip(logits, shares.astype(np.float32), strict=True)
    ]
    g.op("Sum", *votes, out="probabilities")
    whole = task.classes.dtype.kind in "iu"
    classes = task.classes.astype(np.int64) if whole else task.classes.astype(str)
    costs = task.decision.costs(len(classes))
    if costs is None:
        chosen = g.op("ArgMax", "probabilities", axis=1, keepdims=0)
    else:
        expected = g.op("MatMul", g.cast("probabilities", np.float64), costs.astype(np.float64))
        chosen = g.op("ArgMin", expected, axis=1, keepdims=0)
    g.op("Gather", classes, chosen, out="prediction")
    outputs = [
        _value("probabilities", TensorProto.FLOAT, ["rows", len(classes)]),
        _value("prediction", TensorProto.INT64 if whole else TensorProto.STRING, ["rows"]),
    ]
    about = {"classes": classes.tolist(), "miss_cost": float(task.decision.miss_cost)}
    if task.decision.healthy is not None:
        about["healthy"] = classes[task.decision.healthy].item()
    return outputs, about


def _quantity(g: Graph, task: Quantity, standardised: list[str], shares: np.ndarray) -> list[Any]:
    """In float64, since a quantity may vary little beside its size."""
    parts = [
        g.op(
            "Mul", g.op("Cast", g.op("Squeeze", x, [1]), to=TensorProto.DOUBLE), share * task.scale
        )
        for x, share in zip(standardised, shares, strict=True)
    ]
    g.op("Add", g.op("Sum", *parts), np.float64(task.center), out="prediction")
    (first, last), (start, end) = np.array(task.knots, float), np.array(task.margins, float)
    along = g.op("Clip", g.op("Div", g.op("Sub", "prediction", first), last - first), 0.0, 1.0)
    margin = g.op("Add", g.op("Mul", along, end - start), start)
    g.op("Sub", "prediction", margin, out="low")
    g.op("Add", "prediction", margin, out="high")
    return [_value(name, TensorProto.DOUBLE, ["rows"]) for name in ("prediction", "low", "high")]
