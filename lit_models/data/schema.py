"""The columns that a model was trained on, and where another file has them."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..files import write_json
from .cells import MISSING, class_key
from .layout import Layout
from .names import NotHere, counted, listing, match_names

FILE_NAME = "columns.json"
_FORMAT = 1


@dataclass
class Schema:
    features: list[str]
    text: dict[str, list[str]]
    """The text features, each with the values that it had in training."""
    classes: list[str]
    labels: list[str]
    """The label's column, or its one-hot columns."""
    columns: list[str] = field(default_factory=list)
    """Every column of the training file, in order; empty if that is not known."""
    named: bool = True
    transposed: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    """The options given for the training file that may serve for the next file too."""

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Keep what a model does not know: how its training file was laid out."""
        keys = ("labels", "columns", "named", "transposed", "options")
        stored = {key: getattr(self, key) for key in keys}
        write_json(Path(folder) / FILE_NAME, {"format": _FORMAT, **stored})

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        features: list[str],
        text: dict[str, list[str]],
        classes: list[str],
        label: str | None,
    ) -> "Schema":
        """A model's own account of its columns, with what `save` left in its run or its folder."""
        for path in (Path(folder) / FILE_NAME, Path(folder) / "model" / FILE_NAME):
            if path.is_file():
                try:
                    stored = json.loads(path.read_text(encoding="utf-8"))
                    version = stored.pop("format")
                    schema = cls(features, text, classes, **stored) if version == _FORMAT else None
                except (ValueError, KeyError, TypeError, AttributeError) as error:
                    raise ValueError(f"{path} is damaged ({error}).") from error
                if schema is None:
                    raise ValueError(f"{path} was written by a later release. Upgrade psosampler.")
                if set(features) <= set(schema.columns):
                    return schema
        named = features != [f"x{place + 1}" for place in range(len(features))]
        return cls(features, text, classes, [label or "label"], named=named)

    def locate(self, layout: Layout) -> dict[str, int]:
        """Where a file has each feature, and the label's columns if it has them."""
        own = layout.grid.label
        places = [place for place in range(layout.width) if place != own]
        found = {}
        if any(layout.given[place] for place in places):
            found = match_names(self.features + self.labels, layout.names)
            missing = [name for name in self.features if name not in found]
            # Only a model that never saw names may take named columns by their order.
            if missing and (
                self.named or any(layout.given[found[n]] for n in self.features if n in found)
            ):
                raise NotHere(
                    f"{counted(len(missing), 'column')} that the model needs "
                    f"{'is' if len(missing) == 1 else 'are'} missing: {listing(missing, 50)}. "
                    f"The file has {listing(layout.names, 12)}."
                )
            if missing:
                found = {}
                layout.grid.notes.append("The model's columns have no names: matched by order.")
        found = found or self._by_order(layout, places)
        if own is not None:
            found = {name: found[name] for name in self.features} | {self.labels[0]: own}
        return found

    def _orders(self, with_label: bool) -> list[list[str]]:
        """The orders that a file without names may have: all columns or features only."""
        features, labels = set(self.features), set(self.labels)
        orders = [self.features, [name for name in self.columns if name not in labels]]
        if with_label and self.columns:
            orders += [self.columns, [n for n in self.columns if n in features or n in labels]]
        elif with_label:
            orders += [self.features + self.labels, self.labels + self.features]
        return [order for i, order in enumerate(orders) if order and order not in orders[:i]]

    def _by_order(self, layout: Layout, places: list[int]) -> dict[str, int]:
        orders = self._orders(with_label=layout.grid.label is None)
        trimmed = list(places)
        for end in (-1, 0):
            while trimmed and layout.blank(trimmed[end]):
                trimmed.pop(end)
        fits = [
            dict(zip(order, span, strict=True))
            for span in (places, trimmed)
            for order in orders
            if len(order) == len(span)
        ]
        if not fits:
            widths = " or ".join(map(str, sorted({len(order) for order in orders})))
            raise NotHere(
                f"it has {counted(len(trimmed), 'column')} with no names to match, and the model "
                f"expects {widths}, for the features {listing(self.features)}."
            )
        if len(self._distinct(fits)) > 1:
            fits = [fit for fit in fits if self._types_agree(layout, fit)] or fits
        if len(self._distinct(fits)) > 1:
            verdicts = [self._holds_classes(layout, fit) for fit in fits]
            sure = [fit for fit, verdict in zip(fits, verdicts, strict=True) if verdict]
            possible = [fit for fit, v in zip(fits, verdicts, strict=True) if v is not False]
            fits = sure if sure and layout.rows_seen >= 5 else possible
        if len(self._distinct(fits)) != 1:
            raise ValueError(
                "it has no header, and which of its columns are the features is unclear. "
                "Add a header, "
                f"or give the {len(self.features)} features alone: {listing(self.features)}."
            )
        return fits[0]

    def _distinct(self, fits: Sequence[dict[str, int]]) -> set[tuple[int, ...]]:
        return {tuple(fit[name] for name in self.features) for fit in fits}

    def _types_agree(self, layout: Layout, fit: dict[str, int]) -> bool:
        return all(
            name in self.text or fit[name] in layout.numeric or not layout.first_cells(fit[name])
            for name in self.features
        )

    def _holds_classes(self, layout: Layout, fit: dict[str, int]) -> bool | None:
        """Whether the supposed label holds the model's classes; None if there is none to see."""
        if self.labels[0] not in fit:
            return None
        cells = {cell for cell in layout.first_cells(fit[self.labels[0]]) if cell not in MISSING}
        allowed = ["0", "1", "-1"] if len(self.labels) > 1 else self.classes
        return set(map(class_key, cells)) <= set(map(class_key, allowed)) if cells else None
