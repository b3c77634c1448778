"""From trained networks to the model that is delivered."""

from lit_models import training
from lit_models.data.schema import Schema
from lit_models.model import Model, Network
from lit_models.model.usual import Usual
from lit_models.novelty.known import fit_known
from lit_models.tasks import Task
from lit_models.tuning.problem import Problem


def assemble(
    schema: Schema,
    problem: Problem,
    networks: list[Network],
    task: Task,
    false_alarms: float | None,
) -> Model:
    """With `false_alarms` None, the model has no novelty."""
    with training.one_thread():  # so that a seed gives one answer, whatever else is running
        known = None if false_alarms is None else fit_known(problem, float(false_alarms), schema)
    usual = Usual.fit(schema, problem.matrix, problem.y, task)
    return Model(schema, networks, task, known=known, usual=usual)
