"""Fitting the novelty of a detector."""

from dataclasses import replace

import numpy as np

from lit_models.data.plan import Split
from lit_models.data.scaling import Scaler
from lit_models.model.novelty import HealthyRows
from lit_models.novelty.threshold import threshold
from lit_models.sdae.fitting import train_autoencoders
from lit_models.sdae.settings import Member, Recipe


def fit_healthy(
    matrix: np.ndarray,
    measurements: int,
    folds: list[Split],
    false_alarms: float,
    seed: int,
    device: str,
) -> HealthyRows:
    trained = [matrix[train] for train, _ in folds] + [matrix]
    scalers = [Scaler.fit(rows, measurements, "whiten") for rows in trained]
    tables = [scaler.transform(rows) for scaler, rows in zip(scalers, trained, strict=True)]
    member = Member(hidden_sizes=(32,), noise=1.0, seed=seed)
    recipe = Recipe(activation="silu", noise_kind="gaussian", schedule="cosine", seed=seed)
    networks = train_autoencoders(member, recipe, tables, 200, min(len(matrix), 128), device)
    *of_folds, whole = (
        HealthyRows(scaler, layers, 1.0, false_alarms)
        for scaler, layers in zip(scalers, networks, strict=True)
    )
    held_out = [fit(matrix[held]) for fit, (_, held) in zip(of_folds, folds, strict=True)]
    return replace(whole, threshold=threshold(np.concatenate(held_out), false_alarms) or 1.0)
