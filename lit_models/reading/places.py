"""How the training file was laid out, and where another file has the model's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lit_models.data.cells import MISSING, class_key, decimal_mark, is_number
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
    added: list[str] = field(default_factory=list)
    """Those of `columns` that no file has, since they name each row's file, folder or sheet."""
    pattern: bool = False
    """Whether the class is the pattern of the flag columns, and not the one that is raised."""
    first_index: int | None = None
    """Of a LIBSVM file's columns: 0 or 1."""

    def label_name(self) -> str:
        """The label as --label takes it."""
        places = [self.columns.index(name) for name in self.labels]
        if len(places) > 1 and places == list(range(places[0], places[-1] + 1)):
            return f"{self.labels[0]}..{self.labels[-1]}"
        return ",".join(self.labels)

    def width(self) -> int:
        """The columns that a file has beside its label."""
        return len(set(self.columns) - {*self.labels, *self.added})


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
        named = any(layout.given[place] for place in places)
        found = (named and self._by_name(layout)) or self._by_order(layout, places)
        if own is None:
            return found
        return {name: found[name] for name in self.schema.features} | {self.source.labels[0]: own}

    def decimal(self, layout: Layout, name: str, place: int) -> str | None:
        """The mark that settles a column's "1,234" and "1.234"."""
        cells = layout.first_cells(place)
        told, usual = decimal_mark(cells) or layout.told, layout.grid.usual_decimal
        if told or self.schema.units is None:  # Nor did older models keep their marks.
            return told or usual
        trained = self.schema.decimals.get(name)
        unclear = [cell for cell in cells if usual and usual in cell and is_number(cell)]
        # Training's mark would make thousands of what files like this one mean as decimals.
        if unclear and usual != (trained or ".") and trained != ".":
            raise ValueError(
                f"in column {name!r}, {unclear[0]!r} may have decimals, or thousands as by the "
                "training file. Say which mark is the decimal one: --decimal , or --decimal ."
            )
        return trained or "."

    def _by_name(self, layout: Layout) -> dict[str, int]:
        features = self.schema.features
        found = match_names(features + self.source.labels, layout.names)
        missing = [name for name in features if name not in found]
        if not missing:
            return found
        # Only a model that never saw names may take named columns by their order.
        if not self.source.named and not any(
            layout.given[found[n]] for n in features if n in found
        ):
            layout.grid.notes.append("The model's columns have no names: matched by order.")
            return {}
        message = (
            f"{counted(len(missing), 'column')} that the model needs "
            f"{'is' if len(missing) == 1 else 'are'} missing: {listing(missing, 50)}. "
            f"The file has {listing(layout.names, 12)}."
        )
        if layout.grid.encoding and not "".join(missing).isascii():
            message += " If its names are garbled, give --encoding."
        raise NotHere(message)

    def _orders(self, with_label: bool) -> list[list[str]]:
        """The orders that a file without names may have: all columns or features only."""
        features = self.schema.features
        labels = [name for name in self.source.labels if name not in self.source.added]
        columns = [name for name in self.source.columns if name not in self.source.added]
        orders = [features, [name for name in columns if name not in labels]]
        if with_label and columns:
            used = {*features, *labels}
            orders += [columns, [name for name in columns if name in used]]
        elif with_label:
            orders += [features + labels, labels + features]
        return [order for i, order in enumerate(orders) if order and order not in orders[:i]]

    def _by_order(self, layout: Layout, places: list[int]) -> dict[str, int]:
        features = self.schema.features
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
                f"expects {widths}, for the features {listing(features)}."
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
                f"Add a header, or give the {len(features)} features alone: {listing(features)}."
            )
        return fits[0]

    def _distinct(self, fits: Sequence[dict[str, int]]) -> set[tuple[int, ...]]:
        return {tuple(fit[name] for name in self.schema.features) for fit in fits}

    def _types_agree(self, layout: Layout, fit: dict[str, int]) -> bool:
        return all(
            name in self.schema.categories
            or fit[name] in layout.numeric
            or not layout.first_cells(fit[name])
            for name in self.schema.features
        )

    def _holds_classes(self, layout: Layout, fit: dict[str, int]) -> bool | None:
        """Whether the supposed label holds the model's classes; None if there is none to see."""
        if self.source.labels[0] not in fit:
            return None
        cells = {
            cell for cell in layout.first_cells(fit[self.source.labels[0]]) if cell not in MISSING
        }
        allowed = ["0", "1", "-1"] if len(self.source.labels) > 1 else self.classes
        return set(map(class_key, cells)) <= set(map(class_key, allowed)) if cells else None
