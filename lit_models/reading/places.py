"""How the training file was laid out, and where another file has the model's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lit_models.data.cells import MISSING, class_key, decimal_mark, is_number, number_of
from lit_models.data.names import NotHere, counted, label_rank, listing, match_names
from lit_models.data.schema import Schema
from lit_models.reading.grid import Order
from lit_models.reading.layout import Layout

_ROWS_PER_CLASS = 5  # values that are rarer on average count or measure something
_MOST_SPREADS = 4  # from the mean of a quantity in training to the median of a later file
_FEWEST_COUNTED = 3  # rows that go up by one, for a column to be row numbers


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
    order: Order | None = None
    """Of the format, if it has arrays. A later file's are unrolled in the same way."""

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
    quantity: Schema | None = None
    """How the label's cells were read, if it is a quantity and that is known."""
    spread: tuple[float, float] | None = None
    """The mean and the standard deviation of a quantity. Then there are no `classes`."""

    def locate(self, layout: Layout) -> dict[str, int]:
        """Where a file has each feature, and the label's columns if it has them."""
        own, grid, count = self.own_label(layout), layout.grid, len(self.schema.features)
        places = [place for place in range(layout.width) if place != own]
        # LIBSVM text was filled up with zeros to the training file's columns, dropped ones too.
        padded = grid.first_index is not None and self.source.first_index is None
        if padded and count < len(places) and not grid.cells[places[count:]].to_numpy().any():
            grid.notes.append(f"Its columns were taken to be the {count} features alone.")
            places = places[:count]
        named = any(layout.given[place] for place in places)
        found = (named and self._by_name(layout)) or self._by_order(layout, places, own is None)
        if own is None:
            return found
        return {name: found[name] for name in self.schema.features} | {self.source.labels[0]: own}

    def own_label(self, layout: Layout) -> int | None:
        """The column that a file marks as its label, where training had no name for one."""
        source = self.source
        if layout.grid.label is not None or (source.named and source.labels[0] not in source.added):
            return layout.grid.label
        others = [name for name in source.columns if name not in source.labels]
        known = match_names(self.schema.features + others, layout.given).values()
        for place, name in enumerate(layout.given):
            if place not in known and label_rank(name) > 1 and self._may_be_label(layout, place):
                return place
        return None

    def decimal(self, layout: Layout, name: str, place: int) -> str | None:
        """The mark that settles a column's "1,234" and "1.234"."""
        cells = layout.first_cells(place)
        told, usual = decimal_mark(cells) or layout.told, layout.grid.usual_decimal
        if told or self.schema.units is None:  # Nor did older models keep their marks.
            return told or usual
        trained = self.schema.decimals.get(name)
        if self.quantity is not None:
            trained = self.quantity.decimals.get(name, trained)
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

    def _by_order(self, layout: Layout, places: list[int], with_label: bool) -> dict[str, int]:
        features = self.schema.features
        orders = self._orders(with_label)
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
        label = self.source.labels[0]
        fitting = [
            fit
            for fit in fits
            if label not in fit
            or (self._may_be_label(layout, fit[label]) and not self._is_shifted(layout, fit))
        ]
        if not fitting:
            held = "the quantity" if self.spread else "the classes"
            raise NotHere(
                f"by their order, its columns would have the label in column {fits[0][label] + 1}, "
                f"which does not hold {held}. Give the {len(features)} features alone."
            )
        fits = fitting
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
        place = fit.get(self.source.labels[0])
        if place is None or self.spread or set(layout.first_cells(place)) <= MISSING:
            return None
        return not self._strangers(layout, place)

    def _may_be_label(self, layout: Layout, place: int) -> bool:
        """A label may have a placeholder or a few new classes, but no measurements. A quantity
        may have a placeholder, or numbers like those of training."""
        if self.spread:
            mean, deviation = self.spread
            if len(set(layout.first_cells(place)) - MISSING) <= 1:
                return True
            numbers = _first_numbers(layout, place)
            return bool(numbers and abs(np.median(numbers) - mean) <= _MOST_SPREADS * deviation)
        strangers = self._strangers(layout, place)
        if any(map(_is_fraction, strangers)) and not any(map(_is_fraction, self.classes)):
            return False
        return len(strangers) <= 1 + layout.rows_seen // _ROWS_PER_CLASS

    def _is_shifted(self, layout: Layout, fit: dict[str, int]) -> bool:
        """Whether row numbers stand first, so that a feature merely passes for the quantity."""
        first = min(fit, key=fit.__getitem__)
        if not self.spread or first in self.schema.dropped:
            return False
        numbers = _first_numbers(layout, fit[first])
        return len(numbers) >= _FEWEST_COUNTED and bool((np.diff(numbers) == 1).all())

    def _strangers(self, layout: Layout, place: int) -> set[str]:
        """The values in a column's first rows that the training file's label did not have."""
        known = self.classes if len(self.source.labels) == 1 else [*self.classes, "0", "1", "-1"]
        cells = set(layout.first_cells(place)) - MISSING
        return set(map(class_key, cells)) - set(map(class_key, known))


def _first_numbers(layout: Layout, place: int) -> list[float]:
    cells = layout.first_cells(place)
    mark = decimal_mark(cells) or layout.decimal or "."
    return [number[0] for cell in cells if (number := number_of(cell, mark))]


def _is_fraction(key: str) -> bool:
    return "." in key and is_number(key)
