"""Where the table lies in a grid: its header, its first row, and rows that are not samples."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from statistics import median_high

import numpy as np
import pandas as pd

from lit_models.data.cells import MISSING_NUMBER, decimal_mark, is_number, number_of, text_of
from lit_models.data.columns import Column
from lit_models.data.names import NotHere, counted, label_rank, listing, name_key, unique_names
from lit_models.reading.grid import HEAD_ROWS, LATE_HEADER, Grid, check_columns

SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|std|max|min|合计|总计|总和|平均值?|均值|标准差"
    r"|最大值|最小值)[:：]?",
    re.I,
)
_UNSPLIT = re.compile(r"\d[,;| ]|[,;| ]-?\d")  # several values in one cell
_NO_NAME = re.compile(  # a unit, or a damaged number
    r"[(\[].*|.*([/²°%^]|\d[.,]\d).*|[kmuμ]?(g|V|A|Pa|N|m|s|Hz)|bar|rpm|[Vv]olts?|counts?|-"
)
_LAST_ROWS = 6
EMPTY_ROWS = "with no values"  # in `Layout.skipped`


class Layout:
    """The header and the rows of a grid, found from its first rows.

    `header` is the header's row number, 0 for none, or None to find out. `known` holds names
    that the header is expected to have.
    """

    def __init__(self, grid: Grid, header: int | None = None, known: Collection[str] = ()) -> None:
        self.grid = grid
        check_columns(grid.shape()[1])
        self.rows = {number: row for number, row in grid.head().items() if any(row)}
        if not self.rows:
            raise NotHere("it holds no rows.")
        self.width = max(map(len, self.rows.values()))
        self.skipped: dict[str, list[int]] = {}
        self._known = {name_key(name) for name in known}
        self._kinds = {
            number: [_kind(cell) for cell in row] + [" "] * (self.width - len(row))
            for number, row in self.rows.items()
        }
        lower = list(self.rows)[len(self.rows) // 2 :]
        self._usual = median_high(sum(map(bool, self.rows[number])) for number in lower)
        tallies = map(Counter, zip(*(self._kinds[number] for number in lower), strict=True))
        self.numeric = {c for c, n in enumerate(tallies) if n["n"] and n["n"] >= n["t"]}

        self.header: int | None = None
        self.units: dict[int, str] = {}
        if grid.names is not None:
            self.start = 1 if len(grid.cells) else min(self.rows)
            self.given, self.width = grid.names, len(grid.names)
        else:
            if header and header not in self.rows:
                raise ValueError(f"row {header} is empty, so it is not the header.")
            self.header = self._find_header() if header is None else header or None
            self.start = self._find_start()
            self.given = self._read_names()
        self._data = [row for number, row in self.rows.items() if number >= self.start]
        self.rows_seen = len(self._data)
        self.names = unique_names(self.given)
        self.told = grid.decimal or decimal_mark(c for row in self._data[:50] for c in row[:50])
        self.decimal = self.told or grid.usual_decimal

    def blank(self, column: int) -> bool:
        """Whether a column has no name, and no cell in the first rows."""
        return not self.given[column] and not self.first_cells(column)

    def first_cells(self, column: int) -> list[str]:
        """The filled cells that a column has in the first rows of data."""
        return [row[column] for row in self._data if column < len(row) and row[column]]

    def column(self, frame: pd.DataFrame, place: int, name: str, decimal: str | None) -> Column:
        """One column of the rows that `frames` gave."""
        cells = frame[place]
        if place in self.numeric and cells.dtype == object:
            cells = cells.infer_objects()  # A sheet's numbers come as Python objects.
        return Column.of(cells, name, decimal, bool(self.given[place]), self.units.get(place, ""))

    def frames(
        self, text: Collection[int] = (), stream: bool = False, copied: Collection[int] = ()
    ) -> Iterator[pd.DataFrame]:
        """The sample rows. The columns in `text` keep their spelling even if they look numeric.

        So do those in `copied`, which changes nothing about which rows are samples.
        """
        self.skipped = {}
        numeric = self.numeric - set(text)
        frames = self.grid.frames(self.start, self.width, numeric - set(copied), stream)
        frame = next(frames, None)
        while frame is not None:
            following = next(frames, None)
            frame = self._without_strays(frame, numeric)
            if following is None:
                frame = self._without_summary(frame, text)
                self._check_end(frame)
            if len(frame):
                yield frame
            frame = following

    def body(self, text: Collection[int] = ()) -> pd.DataFrame:
        for frame in self.frames(text):
            return frame
        raise NotHere("it has a header but no rows of data.")

    def spelled(self, column: int) -> pd.Series:
        """A column's text, by row number."""
        kept = self.grid.spelled.get(column)
        return self.body([column])[column] if kept is None else kept

    def notes(self) -> list[str]:
        above = [n for n in self.rows if n < self.start and n != self.header]
        skipped = {"above the data": above, **self.skipped}
        return self.grid.notes + [
            f"Skipped {counted(len(rows), 'row')} {why}: {listing(rows)}."
            for why, rows in skipped.items()
            if rows
        ]

    def origin(self) -> str:
        if self.grid.names is not None:
            return self.grid.origin
        header = f"names in row {self.header}" if self.header else "no header"
        return f"{self.grid.origin}; {header}"

    def _tally(self, number: int) -> Counter[str]:
        """The kinds of cell that a row has in the numeric columns."""
        return Counter(self._kinds[number][column] for column in self.numeric)

    def _find_header(self) -> int | None:
        if self._known:
            hits = {
                number: len(self._known & {name_key(cell) for cell in row})
                for number, row in list(self.rows.items())[:100]
            }
            best = max(hits, key=hits.__getitem__, default=None)
            # Names may be numbers, but then a row of data must not pass for them.
            if best and hits[best] > (
                len(self._known) / 2 if "t" in self._kinds[best] else max(len(self._known) - 1, 1)
            ):
                return best
        wide = [n for n, row in self.rows.items() if self._is_wide(row)]
        if not self.numeric:
            wide = [n for n in wide if sum(map(bool, self.rows[n])) >= self._usual] or wide
            return wide[0] if self._heads_text(wide[0]) else None
        candidates = []
        for number in wide:
            tally = self._tally(number)
            if tally["t"] > tally["n"] or self._is_numbered_header(number):
                candidates.append(number)
            elif self._is_setting(number):
                continue
            elif tally["n"] and sum(map(bool, self.rows[number])) > min(2, self._usual - 1):
                break
        # A row of units or of group names has fewer different cells than the row of names.
        best = None
        for number in candidates:
            gain = self._variety(number) - (self._variety(best) if best else 0)
            # Above a single column, only its looks tell a unit from a name below a title.
            is_name = self._usual == 1 and not _NO_NAME.fullmatch(self.rows[number][0])
            if gain > 0 or (gain == 0 and (number - 1 not in candidates or is_name)):
                best = number
        return best

    def _is_wide(self, row: list[str]) -> bool:
        # pandas leaves the name of its index empty, which is half of a header of two.
        is_after_index = len(row) == self._usual == 2 and not row[0] and 0 in self.numeric
        return is_after_index or 2 * sum(map(bool, row)) > self._usual

    def _is_setting(self, number: int) -> bool:
        """Whether a row is a logger's note such as "Sample rate, 25600", above two columns."""
        return 0 in self.numeric and "".join(self._kinds[number]).rstrip() == "tn"

    def _variety(self, number: int) -> int:
        return len(set(self.rows[number]) - {""})

    def _below(self, number: int, column: int) -> list[str]:
        return [row[column] for n, row in self.rows.items() if n > number and column < len(row)]

    def _heads_text(self, number: int) -> bool:
        """In a table of text alone, names are the cells that never come again."""
        row = self.rows[number]
        if self._known and len(self.rows) < 20:
            return bool(self._known & {name_key(cell) for cell in row})
        repeats = sum(
            cell in self._below(number, column) for column, cell in enumerate(row) if cell
        )
        return 2 * repeats < len(row)

    def _is_numbered_header(self, number: int) -> bool:
        """Names such as 0, 1, 2, ... or wavelengths, perhaps beside a word for the label."""
        row, kinds = self.rows[number], self._kinds[number]
        later = [n for n in self.rows if n > number]
        if not later or any(self._tally(n)["n"] > 2 for n in self.rows if n < number):
            return False
        lone_words = [
            (column, cell)
            for column, cell in enumerate(row)
            if kinds[column] == "t" and cell not in self._below(number, column)
        ]
        if any(label_rank(cell) == 3 for _, cell in lone_words):
            return True
        steps, next_steps = self._steps(number), self._steps(later[0])
        if len(steps) < 2 or not _one_way(steps):
            return False
        if len(later) > 5 and any(column in self.numeric for column, _ in lone_words):
            return True
        if len(later) > 5 and len(steps) >= 10 and not _one_way(next_steps):
            return True
        even = np.allclose(steps, steps[0]) and not np.array_equal(steps, next_steps)
        counts = steps[0] == 1 and row[kinds.index("n")] in ("0", "1")
        fractions = any(re.search("[.,]", cell) for cell in self.rows[later[0]])
        unlike = fractions or len(steps) >= 5 or row[-1] not in self._below(number, len(row) - 1)
        return even and (len(steps) >= 7 or (counts and unlike and len(later) > 5))

    def _steps(self, number: int) -> np.ndarray:
        cells = zip(self.rows[number], self._kinds[number], strict=False)
        numbers = [number_of(cell) for cell, kind in cells if kind == "n"]
        with np.errstate(all="ignore"):
            return np.diff([found[0] for found in numbers if found])

    def _find_start(self) -> int:
        lengths = [len(row) for row in self.rows.values()]
        for number, row in self.rows.items():
            tally = self._tally(number)
            if self.header is None:
                title = tally["t"] >= max(tally["n"], 1) or not (tally["n"] or tally["m"])
                narrow = 2 * sum(map(bool, row)) <= self._usual or sum(map(bool, row)) < 3
                short = len(row) < median_high(lengths) and narrow
                if not (short or (title and narrow and sum(map(bool, row)) < self._usual)):
                    return number
            elif number > self.header:
                dashes = any(row) and set(row) <= {"", "-", "--", "/", "—"}
                units = not tally["n"] and (2 * tally["t"] >= max(len(self.numeric), 3) or dashes)
                units |= tally["t"] > 0 and not tally["n"] and self._is_sparse_text(number)
                if not (units and number <= self.header + 3):
                    return number
        return max(self.rows) + 1

    def _is_sparse_text(self, number: int) -> bool:
        """Whether a row's other cells are unlike the values below them, as in a row of units."""
        row = self.rows[number]
        return not any(
            cell and (self._kinds[number][c] == "n" or cell in self._below(number, c))
            for c, cell in enumerate(row)
            if c not in self.numeric
        )

    def _read_names(self) -> list[str]:
        data = [row for number, row in self.rows.items() if number >= self.start]
        if self.header is None:
            self.width = self._data_width(data, 0)
            return [""] * self.width
        names = list(self.rows[self.header])
        names[0] = re.sub(r"^[#%] (?=.)", "", names[0])
        self.width = self._data_width(data, len(names))
        if len(names) == self.width - 1 and all(len(r) == self.width and r[-1] for r in data):
            if len({row[0] for row in data}) < len(data):
                raise ValueError(
                    f"row {self.header} has {len(names)} names, but the rows have {self.width} "
                    "cells. Give the row of names with --header, or 0 for none."
                )
            names.insert(0, "")  # R writes no name above its row names.
        elif len(names) < self.width and all(len(r) > len(names) and r[len(names)] for r in data):
            raise ValueError(
                f"row {self.header} has {len(names)} names, but the rows have more cells. "
                "Decimal commas need quotes or another separator."
            )
        names += [""] * (self.width - len(names))

        # In a header of two rows, the upper one fills gaps and tells repeated names apart.
        upper = self.rows.get(self.header - 1, [])
        if sum(map(bool, upper)) > 1 and len(upper) == self.width:
            repeats, group = Counter(names), ""
            for column, name in enumerate(names):
                group = upper[column] or group
                if not name:
                    names[column] = upper[column]
                elif repeats[name] > 1:
                    names[column] = f"{group} {name}".strip()
        # Or the lower one names the columns below a heading that spans them.
        lower = self.rows.get(self.header + 1, []) if self.header + 1 < self.start else []
        for column, name in enumerate(lower[: self.width]):
            if name and (not names[column] or (names[column + 1 :][:1] == [""])):
                names[column] = name
            elif column in self.numeric and name not in MISSING_NUMBER:
                self.units[column] = name
        return names

    def _data_width(self, data: list[list[str]], named: int) -> int:
        """Rows may end in spare separators, but one overlong row does not widen the table."""
        usual = Counter(map(len, data)).most_common(1)[0][0] if data else 0
        return max(named, usual)

    def _without_strays(self, frame: pd.DataFrame, numeric: Collection[int]) -> pd.DataFrame:
        """Leave out empty rows, repeats of the header, and notes that stand alone in a row."""
        if self.grid.names is not None and len(self.grid.cells):
            return frame
        # None of these has a number in any numeric column, which rules out most rows at once.
        suspects = frame
        for column in sorted(numeric, key=lambda c: frame[c].dtype == object)[:3]:
            is_no_number = pd.to_numeric(suspects[column], errors="coerce").isna()
            if not is_no_number.any():
                return frame
            suspects = suspects[is_no_number]
        upper = [r for n, r in self.rows.items() if n < self.start and sum(map(bool, r)) > 1]
        repeats = {tuple(_keys(row)) for row in upper}
        names = _keys(self.rows[self.header]) if self.header else []
        if len(suspects) > 1000:
            first = suspects.iloc[:, :2].astype(object).fillna("").astype(str)
            starts = [cell for row in upper for cell in row] + ["", " "]
            suspects = suspects[first.isin(starts).any(axis=1)]
        strays = []
        for number, cells in zip(suspects.index, suspects.to_numpy(dtype=object), strict=True):
            row = [text_of(cell) for cell in cells]
            filled = [column for column, cell in enumerate(row) if cell]
            if not filled:
                why = EMPTY_ROWS
            elif tuple(_keys(row)) in repeats:
                why = "repeating the header"
            elif len(names) > 1 and sorted(_keys(row)) == sorted(names):
                raise ValueError(f"row {number} repeats the names in another order.")
            elif len(filled) == 1 and self._is_note(row[filled[0]], filled[0]):
                why = "with only a note"
            else:
                continue
            strays.append(number)
            self.skipped.setdefault(why, []).append(number)
        return frame.drop(index=strays) if strays else frame

    def _check_end(self, frame: pd.DataFrame) -> None:
        """Refuse a table whose first rows, which gave the layout, were only notes above it."""
        if self.grid.names is not None or not len(frame) or frame.index[-1] <= HEAD_ROWS:
            return
        end = [[cell for cell in map(text_of, row) if cell] for row in frame.tail().to_numpy()]
        wider = self._usual == 1 and all(len(row) > 1 for row in end) and not self.numeric
        unsplit = all(len(row) == 1 and _UNSPLIT.search(row[0]) for row in end)
        if wider or (unsplit and self._usual > 1):
            raise ValueError(f"its last rows are unlike its first ones. {LATE_HEADER}")

    def _is_note(self, cell: str, column: int) -> bool:
        if self.width <= 2:
            return cell.startswith("```")  # Any other word may stand for a missing number.
        return cell.startswith(("```", "# ")) or (column in self.numeric and _kind(cell) == "t")

    def _without_summary(self, frame: pd.DataFrame, text: Collection[int]) -> pd.DataFrame:
        """Leave out closing rows such as "Total" and "Mean"."""
        end = len(frame)
        while end > max(2, len(frame) - _LAST_ROWS):
            row = [text_of(cell) for cell in frame.iloc[end - 1, :3]]
            column = next((c for c, cell in enumerate(row) if cell), 0)
            if not SUMMARY.fullmatch(row[column]):
                break
            # "average" may as well be a class or a category.
            certain = column in self.numeric or re.search("total|计", row[column], re.I)
            if not certain and column in text:
                break
            if (frame[column] == frame.iloc[end - 1, column]).sum() > 1:
                break
            end -= 1
        if end < len(frame):
            self.skipped["of totals"] = list(frame.index[end:])
        return frame.iloc[:end]


def _kind(cell: str) -> str:
    """ " " for an empty cell, "m" for a mark of a missing value, "n" for a number, "t" for text."""
    if cell in MISSING_NUMBER:
        return "m" if cell else " "
    return "n" if is_number(cell) else "t"


def _keys(row: list[str]) -> list[str]:
    return [name_key(cell) for cell in row if cell]


def _one_way(steps: np.ndarray) -> bool:
    return bool((steps > 0).all() or (steps < 0).all())
