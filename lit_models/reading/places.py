"""How the training file was laid out, and where another file has the model's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lit_models.data.cells import MISSING, class_key
from lit_models.data.names import NotHere, counted, listing, match_names
from lit_models.data.schema import Schema
from lit_models.reading.layout import Layout


@dataclass(frozen=True)
class Source:
    """The layout of a training file. A model stores these fields, so they are a stored format."""

    labels: list[str]
    """The label's column, or its flag columns."""
    columns: list[str] = field(default_factory=list)
    """Every column of the file, in order; empty if that is not known."""
    named: bool = True
    transposed: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    """The options given for the file that may serve for the next file too."""


@dataclass(frozen=True)
class Expected:
    """What a file that follows the training file should hold."""

    schema: Schema
    classes: list[str]
    source: Source

    def locate(self, layout: Layout) -> dict[str, int]:
        """Where a file has each feature, and the label's columns if it has them."""
        own = layout.grid.label
        places = [place for place in range(layout.width) if place != own]
        found = {}
        if any(layout.given[place] for place in places):
            found = match_names(self.schema.features + self.source.labels, layout.names)
            missing = [name for name in self.schema.features if name not in found]
            # Only a model that never saw names may take named columns by their order.
            if missing and (
                self.source.named or any(layout.given[found[n]] for n in self.schema.features if n in found)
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
            found = {name: found[name] for name in self.schema.features} | {self.source.labels[0]: own}
        return found

    def _orders(self, with_label: bool) -> list[list[str]]:
        """The orders that a file without names may have: all columns or features only."""
        features, labels = set(self.schema.features), set(self.source.labels)
        orders = [self.schema.features, [name for name in self.source.columns if name not in labels]]
        if with_label and self.source.columns:
            orders += [self.source.columns, [n for n in self.source.columns if n in features or n in labels]]
        elif with_label:
            orders += [self.schema.features + self.source.labels, self.source.labels + self.schema.features]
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
                f"expects {widths}, for the features {listing(self.schema.features)}."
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
                f"or give the {len(self.schema.features)} features alone: {listing(self.schema.features)}."
            )
        return fits[0]

    def _distinct(self, fits: Sequence[dict[str, int]]) -> set[tuple[int, ...]]:
        return {tuple(fit[name] for name in self.schema.features) for fit in fits}

    def _types_agree(self, layout: Layout, fit: dict[str, int]) -> bool:
        return all(
            name in self.schema.categories or fit[name] in layout.numeric or not layout.first_cells(fit[name])
            for name in self.schema.features
        )

    def _holds_classes(self, layout: Layout, fit: dict[str, int]) -> bool | None:
        """Whether the supposed label holds the model's classes; None if there is none to see."""
        if self.source.labels[0] not in fit:
            return None
        cells = {cell for cell in layout.first_cells(fit[self.source.labels[0]]) if cell not in MISSING}
        allowed = ["0", "1", "-1"] if len(self.source.labels) > 1 else self.classes
        return set(map(class_key, cells)) <= set(map(class_key, allowed)) if cells else None
