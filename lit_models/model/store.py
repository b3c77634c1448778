"""The model folder: model.json, and the safetensors file that it names."""

import hashlib
import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, Required, TypedDict

import msgspec
import numpy as np
import safetensors.numpy

from lit_models.data.scaling import Scaler
from lit_models.data.schema import Schema
from lit_models.data.sequences import SeriesColumns
from lit_models.model.arrays import Arrays
from lit_models.model.encoding import encoded_width
from lit_models.model.network import Network
from lit_models.model.novelty import KINDS, Novelty
from lit_models.model.parts import ModelParts
from lit_models.model.shapes import check_shapes
from lit_models.model.usual import Usual
from lit_models.signals.windowing import Windowing
from lit_models.tasks import AnyTask, Classes, Healthy, Quantity
from lit_models.tasks.decision import Decision
from lit_models.utils.files import Damaged, atomic, checked, format_version, read_json, write_json

FORMAT_VERSION = 4
_OLD_LAYOUT = "columns.json"  # up to version 2, it held what is now "source"
_WEIGHTS_NAME = r"^weights-[0-9a-f]{12}\.safetensors\Z"
_NOT_EMPTY = msgspec.Meta(min_length=1)


class _Network(msgspec.Struct):
    scaler: int
    activations: Annotated[list[str], _NOT_EMPTY]
    share: Annotated[float, msgspec.Meta(ge=0)]


class _Description(msgspec.Struct):
    """model.json. It has a quantity or classes, unless it is a detector's."""

    weights: Annotated[str, msgspec.Meta(pattern=_WEIGHTS_NAME)]
    label: str | None
    columns: Schema
    networks: list[_Network]
    quantity: Quantity | None = None
    classes: list[str | bool | int | float] | None = None
    classes_dtype: str | None = None
    decision: Decision = Decision()
    source: dict[str, Any] = {}
    novelty: dict[str, Any] | None = None
    usual: dict[str, Any] | None = None
    series: SeriesColumns = SeriesColumns()
    windowing: Windowing | None = None


class _Options(TypedDict, total=False):
    """Those of the reader's `Options` that outlast the training file."""

    sheet: str | int | list[str | int]
    variables: str | list[str]
    separator: str
    decimal: str
    stack: bool
    usual_encoding: str
    # Of recordings: the columns that the user has named, and the channels' units.
    drop: list[str]
    group: str
    time: str
    units: dict[str, str]
    # And what they were read from.
    wav: Literal["pcm", "float"]
    from_variables: bool


class _Source(TypedDict, total=False):
    """The reader's `Source`, as it is stored."""

    labels: Required[Annotated[list[str], _NOT_EMPTY]]
    columns: list[str]
    named: bool
    transposed: bool
    options: _Options
    added: list[str]
    pattern: bool
    first_index: Literal[0, 1] | None
    order: Literal["C", "F"] | None


def write(model: ModelParts, folder: str | os.PathLike[str]) -> None:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    arrays = Arrays()
    scalers: dict[int, int] = {}
    networks = []
    for i, network in enumerate(model.networks):
        scaler = scalers.setdefault(id(network.scaler), len(scalers))
        arrays.put_scaler(f"scaler.{scaler}", network.scaler)
        activations = arrays.put_layers(f"network.{i}", network.layers)
        networks.append({"scaler": scaler, "activations": activations, "share": network.share})
    novelty = model.known and {"kind": model.known.kind, **model.known.store(arrays)}
    usual = model.usual and model.usual.store(arrays)
    content = safetensors.numpy.save(arrays.named)
    # The weights get a new name and model.json is replaced last, so the folder holds one whole
    # model at every moment.
    weights = _weights_name(content)
    with atomic(folder / weights) as temporary:
        temporary.write_bytes(content)
    description = {
        "format_version": FORMAT_VERSION,
        "weights": weights,
        "label": model.label,
        **_describe(model.task),
        "columns": asdict(model.schema),
        "source": model.source,
        "networks": networks,
        "novelty": novelty,
        "usual": usual,
        "series": asdict(model.series),
    }
    if model.windowing is not None:
        description["windowing"] = asdict(model.windowing)
    write_json(folder / "model.json", description)
    for old in folder.iterdir():
        if old.name != weights and re.match(_WEIGHTS_NAME, old.name):
            old.unlink()


def read(folder: str | os.PathLike[str]) -> ModelParts:
    path, version, description = _read_description(folder)
    arrays = Arrays(_read_weights(path.with_name(description.weights)))
    if version < 3:
        source = _old_source(path.with_name(_OLD_LAYOUT), description.columns)
    else:
        source = _source(description.source, path)
    try:
        schema, task = description.columns, _task(description)
        networks = _networks(description.networks, arrays)
        model = ModelParts(schema, networks, task, description.label, source)
        model.series, model.windowing = description.series, description.windowing
        if description.novelty is not None:
            model.known = _novelty(description.novelty, arrays, schema)
        if description.usual is not None:
            model.usual = Usual.restore(description.usual, arrays, schema, task)
        if arrays.named:
            raise ValueError(f"it does not describe {min(arrays.named)}, which the weights hold")
        check_shapes(model)
    except (ValueError, TypeError, OverflowError) as error:
        # The weights have passed their checksum, so it is the description that is wrong.
        raise Damaged(path, error) from None
    return model


def read_schema(folder: str | os.PathLike[str]) -> Schema:
    """This works even if the weights are lost."""
    return _read_description(folder)[2].columns


def _read_description(folder: str | os.PathLike[str]) -> tuple[Path, int, _Description]:
    """model.json's path, format version and content, from a model's folder or a run's."""
    places = [Path(folder) / "model.json", Path(folder) / "model" / "model.json"]
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        raise FileNotFoundError(f"{folder} holds no model: there is no model.json in it.")
    content = read_json(path)
    version = format_version(content, FORMAT_VERSION, path)
    return path, version, checked(content, _Description, path)


def _describe(task: AnyTask) -> dict[str, Any]:
    if isinstance(task, Healthy):
        return {}
    if isinstance(task, Quantity):
        return {"quantity": asdict(task)}
    plain = task.classes.astype(str) if task.classes.dtype.kind in "MmS" else task.classes
    return {
        "classes": [c.item() if isinstance(c, np.generic) else c for c in plain],
        "classes_dtype": task.classes.dtype.str,
        "decision": asdict(task.decision),
    }


def _task(description: _Description) -> AnyTask:
    if description.quantity is not None:
        return description.quantity
    if description.novelty is not None and description.novelty.get("kind") == "healthy":
        return Healthy()
    if description.classes is None or description.classes_dtype is None:
        raise ValueError("it has neither a quantity, nor classes and their type")
    task = Classes(
        np.array(description.classes, dtype=description.classes_dtype), description.decision
    )
    if _describe(task)["classes"] != description.classes:
        raise ValueError(f"the classes are not of type {description.classes_dtype}")
    if len(set(description.classes)) < len(description.classes):
        raise ValueError("a class is listed twice")
    return task


def _source(content: Any, path: Path) -> dict[str, Any]:
    if content == {}:  # the model was not trained on a file
        return {}
    source = checked(content, _Source, path)
    if source.get("columns") and not set(source["labels"]) <= set(source["columns"]):
        raise Damaged(path, "the label is not among the training file's columns")
    return dict(source)


def _old_source(path: Path, schema: Schema) -> dict[str, Any]:
    if not path.is_file():
        return {}
    source = _source(read_json(path), path)
    # A model that was saved from Python over a run's model left the run's layout behind.
    return source if set(schema.features) <= set(source.get("columns", ())) else {}


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:12]}.safetensors"


def _read_weights(path: Path) -> dict[str, np.ndarray]:
    if not path.is_file():
        raise Damaged(path, "it is missing")
    content = path.read_bytes()
    if _weights_name(content) != path.name:
        raise Damaged(path, "it does not match its checksum")
    try:
        return safetensors.numpy.load(content)
    except safetensors.SafetensorError as error:
        raise Damaged(path, error) from None


def _networks(described: list[_Network], arrays: Arrays) -> list[Network]:
    scalers: dict[int, Scaler] = {}
    networks = []
    for i, network in enumerate(described):
        if network.scaler not in scalers:
            scalers[network.scaler] = arrays.take_scaler(f"scaler.{network.scaler}")
        layers = arrays.take_layers(f"network.{i}", network.activations)
        networks.append(Network(scalers[network.scaler], layers, network.share))
    return networks


def _novelty(described: dict[str, Any], arrays: Arrays, schema: Schema) -> Novelty:
    description = dict(described)
    kind = description.pop("kind", None)
    if kind not in KINDS:
        raise ValueError(f"the novelty is of an unknown kind, {kind!r}")
    return KINDS[kind].restore(description, arrays, encoded_width(schema), len(schema.measurements))
