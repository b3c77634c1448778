"""The columns of one or several sheets or files, one below the other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lit_models.data.cells import PADDED
from lit_models.data.columns import Column
from lit_models.data.names import listing, match_names
from lit_models.reading.grid import check_size
from lit_models.reading.layout import Layout


class Stack:
    """`tables` holds the columns of each part in `layouts`. They are matched by name."""

    def __init__(self, layouts: dict[str, Layout], tables: dict[str, list[Column]]) -> None:
        self.layouts = layouts
        self.first = next(iter(layouts.values()))
        self.own_notes: list[str] = []
        self._lengths = [len(table[0]) for table in tables.values()]
        top, top_table = next(iter(tables.items()))
        names = [column.name for column in top_table]
        check_size(sum(self._lengths), len(names))
        self.rows = top_table[0].rows
        if len(tables) > 1:
            self.rows = pd.RangeIndex(1, sum(self._lengths) + 1)

        self._pieces: dict[str, list[Column]] = {name: [] for name in names}
        for part, table in tables.items():
            own = [column.name for column in table]
            if self.first.grid.label is not None and layouts[part].grid.label is not None:
                own[-1] = names[-1]  # y_train and y_test
            places = match_names(names, own)
            if not len(places) == len(names) == len(own):
                odd = [name for name in names if name not in places]
                odd += [name for place, name in enumerate(own) if place not in places.values()]
                advice = "Choose with --sheet or --variables."
                if len(set(self.called("path"))) > 1:
                    advice = "Name the files to read. If one holds the labels, join it on first."
                raise ValueError(
                    f"{top!r} and {part!r} have different columns ({listing(odd)}), so they are "
                    f"not one table. {advice}"
                )
            for name, place in places.items():
                self._pieces[name].append(table[place])
        self.columns = [self._join(pieces) for pieces in self._pieces.values()]

    def called(self, kind: str) -> list[str]:
        """Each part's name of a kind that `Grid.called` has."""
        return [layout.grid.called[kind] for layout in self.layouts.values()]

    def part_numbers(self) -> np.ndarray:
        """For each row, the place of its part."""
        return np.repeat(np.arange(len(self._lengths)), self._lengths)

    def name_column(self, kind: str, name: str = "") -> Column:
        """That name for each row."""
        cells = np.repeat(np.array(self.called(kind), dtype=object), self._lengths)
        return Column(name or kind, cells, self.rows, None, declared=True)

    def part_column(self, name: str, texts: Sequence[str]) -> Column:
        """Each part's text in each of its rows, to be read as any cells are."""
        return Column(name, np.repeat(np.array(texts, dtype=object), self._lengths), self.rows, ".")

    def as_spelled(self, label: Column) -> Column:
        """A column as written, if parsing may have turned "007" into 7, or "1.10" into 1.1."""
        if label not in self.columns or not label.is_numeric:
            return label
        pieces = []
        for layout, piece in zip(self.layouts.values(), self._pieces[label.name], strict=True):
            if piece.name not in layout.names:  # a part without labels
                pieces.append(piece)
                continue
            place = layout.names.index(piece.name)
            padded = any(map(PADDED.fullmatch, layout.first_cells(place)))
            cells = piece.cells
            # A stray word leaves its own chunk of rows as text, but the others are still parsed.
            is_parsed = pd.api.types.infer_dtype(cells) != "string"
            if is_parsed and (padded or not piece.is_whole):
                cells = layout.spelled(place).reindex(piece.rows).to_numpy()
            pieces.append(Column(piece.name, cells, piece.rows, "."))
        return self._join(pieces)

    def origin(self) -> str:
        if len(self.layouts) == 1:
            return self.first.origin()
        return f"{listing(self.layouts)}, one below the other; the first: {self.first.origin()}"

    def notes(self) -> list[str]:
        if len(self.layouts) == 1:
            return self.first.notes() + self.own_notes
        notes = [f"{part}: {n}" for part, layout in self.layouts.items() for n in layout.notes()]
        return notes + self.own_notes

    def _join(self, pieces: Sequence[Column]) -> Column:
        first = pieces[0]
        if len(pieces) == 1:
            return first
        # Once joined, a cell no longer knows the decimal mark of its file.
        parse = len({piece.decimal for piece in pieces}) > 1 and all(p.is_numeric for p in pieces)
        cells = np.concatenate([piece.numbers if parse else piece.cells for piece in pieces])
        units = sorted({piece.unit if parse else piece.stated_unit for piece in pieces} - {""})
        if len(units) > 1:
            raise ValueError(f"column {first.name!r} comes in several units: {listing(units)}.")
        column = Column(
            first.name, cells, self.rows, first.decimal, first.named, unit="".join(units)
        )
        column.declared, column.words = first.declared, first.words
        return column
