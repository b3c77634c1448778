"""Writes tables to an Excel workbook in which text is always text."""

import io
import math
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from lit_models.report.text import printable, width
from lit_models.report.wording import ROWS, Wording
from lit_models.utils.files import atomic

_CELL_LIMIT = 32_767  # Excel's, in characters


def write_workbook(path: Path, sheets: dict[str, pd.DataFrame], wording: Wording = ROWS) -> None:
    """One sheet for each table. A named index becomes the first column."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        heading = book.add_format({"bold": True, "bg_color": "#e6eaee"})
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            indexed = table.index.name is not None
            header = [table.index.name, *table.columns] if indexed else list(table.columns)
            header = [wording(text) if isinstance(text, str) else text for text in header]
            rows = [header, *table.itertuples(index=indexed, name=None)]
            for i, row in enumerate(rows):
                for j, value in enumerate(row):
                    _write(sheet, i, j, value, None if i else heading)
            for j, column in enumerate(zip(*rows[:200], strict=True)):
                longest = max(width(printable(v)) for v in column if isinstance(v, str))
                sheet.set_column(j, j, min(max(longest + 2, 11), 70))
            sheet.freeze_panes(1, int(indexed))
    with atomic(path) as temporary:
        temporary.write_bytes(content.getvalue())


def _write(sheet: Any, row: int, column: int, value: Any, look: Any) -> None:
    # The typed methods, because plain `write` turns "=..." into a formula and URLs into links.
    if isinstance(value, str):
        text = printable(value)[:_CELL_LIMIT]
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy this into the file as its own XML; in pieces it is escaped.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text, look)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif value is not None and math.isfinite(value):
        sheet.write_number(row, column, value)
