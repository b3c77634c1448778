"""Spreadsheets (.xlsx, .xlsm, .xlsb, .xls, .ods) as grids."""

from pathlib import Path

import numpy as np
import pandas as pd
import python_calamine as calamine

from lit_models.data.names import listing, locate
from lit_models.reading.grid import Grid, Options, check_size, numbered

MAX_SHEET_CELLS = 40_000_000


def sheet_grids(path: Path, options: Options) -> dict[str, Grid]:
    """The sheets asked for, or else every visible sheet that holds something, by name."""
    try:
        # Given a file object, calamine goes by the contents and not by the extension.
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            names = [book.sheet_names[i] for i in locate(options.sheet, book.sheet_names, "sheet")]
            names = names or [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.typ == calamine.SheetTypeEnum.WorkSheet
                and sheet.visible == calamine.SheetVisibleEnum.Visible
            ]
            grids = {name: grid for name in names if (grid := _grid(book, name, options))}
    except calamine.PasswordError as error:
        raise ValueError("the workbook has a password. Save a copy without one.") from error
    except (calamine.CalamineError, NotImplementedError) as error:
        if "limit exceeded" in str(error):
            raise ValueError(
                f"a sheet spans more than the limit of {MAX_SHEET_CELLS:,} cells. "
                "Look for a stray cell far from the table (Ctrl+End)."
            ) from error
        raise ValueError(f"the workbook or archive is damaged ({error}).") from error
    if not grids:
        raise ValueError(f"sheet {listing(names)} is empty.")
    return grids


def _grid(book: calamine.CalamineWorkbook, name: str, options: Options) -> Grid | None:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.start is None:
        return None
    check_size(sheet.height, sheet.width, MAX_SHEET_CELLS)
    cells = np.array(sheet.to_python(empty_as_none=True), dtype=object)
    top, left = sheet.start
    # A class name is often written once, in a cell merged down all of its rows.
    for (first, column), (last, _) in merged:
        if 0 <= first - top < len(cells) and 0 <= column - left < cells.shape[1]:
            cells[first - top : last - top + 1, column - left] = cells[first - top, column - left]
    frame = numbered(pd.DataFrame(cells, dtype=object), top + 1)
    return Grid(frame, f"sheet {name!r}", decimal=options.decimal)
