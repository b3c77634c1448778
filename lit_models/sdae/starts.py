"""The portfolios that scripts/portfolio has learned.

Each start adds the most, for its cost, to an ensemble of those before it.
"""

from typing import NamedTuple


class Start(NamedTuple):
    """A position for a table of a few hundred rows. A larger one gets less regularisation."""

    scaling: str
    training_length: float
    lr: float
    noise: float
    finetune_noise: float
    dropout: float
    weight_decay: float
    mixup: float


CLASSES_IF_SMALL = (
    Start("steps", 1.0, 0.025, 0.37, 0.33, 0.43, 0.15, 0.33),
    Start("quantile", 0.4, 0.0094, 0.054, 0.82, 0.073, 2.4, 0.13),
    Start("whiten", 2.5, 0.018, 0.17, 0.042, 0.05, 0.029, 0.065),
    Start("whiten", 1.0, 0.043, 0.15, 0.58, 0.12, 0.51, 0.061),
    Start("steps", 1.0, 0.044, 0.24, 0.053, 0.03, 0.24, 0.22),
    Start("quantile", 1.0, 0.012, 0.17, 0.96, 0.042, 0.071, 0.093),
    Start("whiten", 2.5, 0.017, 0.12, 0.16, 0.012, 0.051, 0.64),
    Start("steps", 0.4, 0.028, 0.2, 0.69, 0.059, 5.9, 0.57),
    Start("steps", 1.0, 0.031, 0.19, 1.0, 0.059, 0.066, 0.08),
    Start("quantile", 1.0, 0.042, 0.13, 0.06, 0.1, 0.045, 0.25),
    Start("steps", 2.5, 0.017, 0.15, 0.11, 0.027, 0.5, 0.098),
    Start("standard", 0.4, 0.0082, 0.066, 0.14, 0.04, 3.7, 0.23),
)
CLASSES_IF_LARGE = (
    Start("steps", 1.0, 0.02, 0.093, 0.66, 0.045, 1.3, 0.46),
    Start("whiten", 0.4, 0.049, 0.13, 0.1, 0.048, 3.6, 0.094),
    Start("standard", 1.0, 0.025, 0.36, 0.066, 0.075, 0.11, 0.098),
    Start("whiten", 1.0, 0.015, 0.22, 0.061, 0.023, 0.39, 0.24),
    Start("steps", 0.4, 0.028, 0.2, 0.69, 0.059, 5.9, 0.57),
    Start("standard", 2.5, 0.018, 0.06, 0.19, 0.014, 0.05, 0.28),
    Start("steps", 1.0, 0.044, 0.24, 0.053, 0.03, 0.24, 0.22),
    Start("standard", 2.5, 0.029, 0.11, 0.59, 0.055, 0.16, 0.6),
    Start("steps", 1.0, 0.009, 0.12, 0.28, 0.027, 0.35, 0.11),
    Start("whiten", 1.0, 0.028, 0.36, 0.2, 0.17, 1.3, 0.2),
    Start("quantile", 1.0, 0.042, 0.13, 0.06, 0.1, 0.045, 0.25),
    Start("standard", 2.5, 0.017, 0.29, 0.04, 0.087, 0.032, 0.16),
)
QUANTITIES = (
    Start("quantile", 1.0, 0.018, 0.23, 0.079, 0.0035, 1.4, 0.14),
    Start("bins", 0.16, 0.018, 0.085, 0.13, 0.0047, 1.2, 0.078),
    Start("standard", 0.16, 0.015, 0.08, 0.063, 0.00047, 5.0, 0.0058),
    Start("bins", 0.4, 0.018, 0.085, 0.085, 0.0047, 0.14, 0.078),
    Start("quantile", 1.0, 0.038, 0.35, 0.026, 0.00028, 0.29, 0.0033),
    Start("bins", 1.0, 0.023, 0.25, 0.064, 0.00016, 0.043, 0.021),
    Start("whiten", 0.16, 0.049, 0.36, 0.065, 0.00074, 2.2, 0.034),
    Start("standard", 1.0, 0.022, 0.15, 0.016, 0.01, 0.054, 0.0037),
    Start("bins", 1.0, 0.03, 0.12, 0.11, 0.0018, 0.73, 0.0033),
    Start("whiten", 0.4, 0.049, 0.36, 0.041, 0.00074, 0.37, 0.034),
    Start("steps", 0.16, 0.042, 0.09, 0.34, 0.0011, 2.9, 0.1),
    Start("bins", 1.0, 0.013, 0.2, 0.043, 0.01, 0.32, 0.08),
)
