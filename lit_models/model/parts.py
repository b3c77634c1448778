"""What a fitted model consists of. Saving, checking and exporting need no more than this."""

from dataclasses import dataclass, field
from typing import Any

from lit_models.data.schema import Schema
from lit_models.data.sequences import SeriesColumns
from lit_models.model.network import Network
from lit_models.model.novelty import Novelty
from lit_models.model.usual import Usual
from lit_models.signals.windowing import Windowing
from lit_models.tasks import AnyTask


@dataclass(eq=False, repr=False)
class ModelParts:
    schema: Schema
    networks: list[Network]  # a detector has none
    task: AnyTask
    label: str | None = None
    source: dict[str, Any] = field(default_factory=dict)
    """How the training file was laid out, if there was one: the fields of the reader's `Source`."""
    # Models of format 3 and earlier have neither.
    known: Novelty | None = None
    usual: Usual | None = None
    series: SeriesColumns = SeriesColumns()
    """For a detector with lags: where a table tells which rows precede which."""
    windowing: Windowing | None = None
    """For a model of recordings: how a raw signal becomes the schema's rows."""

    @property
    def reading(self) -> dict[str, Any]:
        """What the reader noted for later files, such as the channels' units."""
        return dict(self.source.get("options", {}))

    @property
    def features(self) -> list[str]:
        return self.schema.features

    @property
    def text_features(self) -> list[str]:
        return list(self.schema.categories)
