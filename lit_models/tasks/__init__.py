"""What is predicted. A task owns its target, loss, output, scores and strata.

It needs NumPy alone: the losses use only the methods of the tensors that they are given.
"""

from lit_models.tasks.classes import Classes
from lit_models.tasks.healthy import Healthy
from lit_models.tasks.quantity import Quantity

Task = Classes | Quantity  # those that have labels
AnyTask = Task | Healthy
TASKS: dict[str, type[Classes] | type[Quantity]] = {"classes": Classes, "quantity": Quantity}

__all__ = ["TASKS", "AnyTask", "Classes", "Healthy", "Quantity", "Task"]
