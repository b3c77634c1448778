"""The model folder: model.json, and the safetensors file that it names."""

import hashlib
import json
import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from lit_models.data.scaling import Scaler
from lit_models.data.schema import Schema
from lit_models.model.model import Model
from lit_models.model.network import Dense, Network
from lit_models.tasks import Classes, Quantity, Task
from lit_models.utils.files import atomic, write_json

FORMAT_VERSION = 3
_OLD_LAYOUT = "columns.json"  # up to version 2, it held what is now "source"


def save(model: Model, folder: str | os.PathLike[str]) -> None:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    arrays: dict[str, np.ndarray] = {}
    scalers: dict[int, int] = {}
    networks = []
    for i, network in enumerate(model.networks):
        scaler = scalers.setdefault(id(network.scaler), len(scalers))
        for name, array in vars(network.scaler).items():
            if array is not None:
                arrays[f"scaler.{scaler}.{name}"] = array
        for j, layer in enumerate(network.layers):
            arrays[f"network.{i}.{j}.weight"] = layer.weight
            arrays[f"network.{i}.{j}.bias"] = layer.bias
        activations = [layer.activation for layer in network.layers]
        networks.append({"scaler": scaler, "activations": activations, "share": network.share})
    content = safetensors.numpy.save({k: np.ascontiguousarray(a) for k, a in arrays.items()})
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
    }
    write_json(folder / "model.json", description)
    for old in folder.iterdir():
        if old.name != weights and re.fullmatch(r"weights-[0-9a-f]{12}\.safetensors", old.name):
            old.unlink()


def load(folder: str | os.PathLike[str]) -> Model:
    """Open a saved model, or the model of a run's folder. No code in it is ever run."""
    places = [Path(folder) / "model.json", Path(folder) / "model" / "model.json"]
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        raise FileNotFoundError(f"{folder} holds no model: there is no model.json in it.")
    try:
        description = json.loads(path.read_text(encoding="utf-8"))
        version = description["format_version"]
        if version in range(1, FORMAT_VERSION + 1):
            content = path.with_name(description["weights"]).read_bytes()
            if _weights_name(content) != description["weights"]:
                raise ValueError(f"{description['weights']} does not match its checksum")
            if version < 3:
                description["source"] = _old_source(path.with_name(_OLD_LAYOUT), description)
            return _build(description, safetensors.numpy.load(content))
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"The model in {path.parent} is damaged: {error!r}") from error
    raise ValueError(
        f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade psosampler."
    )


def _describe(task: Task) -> dict[str, Any]:
    if isinstance(task, Quantity):
        return {"quantity": asdict(task)}
    plain = task.classes.astype(str) if task.classes.dtype.kind in "MmS" else task.classes
    return {
        "classes": [c.item() if isinstance(c, np.generic) else c for c in plain],
        "classes_dtype": task.classes.dtype.str,
    }


def _task(description: dict[str, Any]) -> Task:
    if "quantity" in description:
        return Quantity(**description["quantity"])
    return Classes(np.array(description["classes"], dtype=description["classes_dtype"]))


def _old_source(path: Path, description: dict[str, Any]) -> dict[str, Any]:
    if not path.is_file():
        return {}
    source = json.loads(path.read_text(encoding="utf-8"))
    del source["format"]
    # A model that was saved from Python over a run's model left the run's layout behind.
    return source if set(description["columns"]["features"]) <= set(source["columns"]) else {}


def _weights_name(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:12]}.safetensors"


def _build(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    def part(prefix: str) -> dict[str, Any]:
        return {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}

    scalers = {
        n["scaler"]: Scaler(**part(f"scaler.{n['scaler']}.")) for n in description["networks"]
    }
    networks = [
        Network(
            scalers[network["scaler"]],
            [
                Dense(**part(f"network.{i}.{j}."), activation=activation)
                for j, activation in enumerate(network["activations"])
            ],
            network["share"],
        )
        for i, network in enumerate(description["networks"])
    ]
    schema = Schema(**description["columns"])
    return Model(schema, networks, _task(description), description["label"], description["source"])
