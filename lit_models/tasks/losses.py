"""The supervised losses, and their gradients.

`raw` and `truth` are (members, outputs, rows), and `y` is (members, 1, rows).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


class CrossEntropy:
    """For classes. The label -1 marks a padding row."""

    @staticmethod
    def is_padding(y: Tensor) -> Tensor:
        return y == -1

    @staticmethod
    def truth(y: Tensor, outputs: Tensor) -> Tensor:
        """`outputs` is (outputs, 1), and counts from 0."""
        return (y == outputs).to(outputs.dtype)

    @staticmethod
    def value(raw: Tensor, truth: Tensor) -> Tensor:
        return -(raw.log_softmax(1) * truth).sum(1, keepdim=True)

    @staticmethod
    def gradient(raw: Tensor, truth: Tensor) -> Tensor:
        return raw.softmax(1).sub_(truth)

    @staticmethod
    def output(raw: Tensor) -> Tensor:
        """(..., rows, classes) logits to probabilities."""
        return raw.softmax(-1)


class SquaredError:
    """For a standardised quantity. The label NaN marks a padding row."""

    @staticmethod
    def is_padding(y: Tensor) -> Tensor:
        return y.isnan()

    @staticmethod
    def truth(y: Tensor, outputs: Tensor) -> Tensor:
        return y.to(outputs.dtype).nan_to_num()

    @staticmethod
    def value(raw: Tensor, truth: Tensor) -> Tensor:
        return (raw - truth).square() / 2

    @staticmethod
    def gradient(raw: Tensor, truth: Tensor) -> Tensor:
        return raw.sub_(truth)

    @staticmethod
    def output(raw: Tensor) -> Tensor:
        """(..., rows, 1) to (..., rows)."""
        return raw[..., 0]


Loss = type[CrossEntropy] | type[SquaredError]
