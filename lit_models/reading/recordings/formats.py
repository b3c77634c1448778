"""From a file of any format to its parts."""

from pathlib import Path

from lit_models.data.names import listing
from lit_models.reading.arrays import numpy_variables
from lit_models.reading.files import format_of
from lit_models.reading.grid import TooLarge, prefixed
from lit_models.reading.parts import large_sheets
from lit_models.reading.recordings.arrays import npy_part, parquet_part, variable_parts
from lit_models.reading.recordings.part import Part, Wanted
from lit_models.reading.recordings.text import TextFiles, grid_part
from lit_models.reading.recordings.wav import wav_part


def file_parts(path: Path, wanted: Wanted, texts: TextFiles) -> list[Part]:
    try:
        return _parts(path, wanted, texts)
    except TooLarge as error:
        raise ValueError(
            f"{error} A recording may have any length as WAV, .npy, Parquet, or text with a "
            "sample in each row."
        ) from error


def _parts(path: Path, wanted: Wanted, texts: TextFiles) -> list[Part]:
    match format_of(path):
        case "wav":
            return [wav_part(path)]
        case "npy":
            return [npy_part(path, wanted)]
        case "parquet":
            return [parquet_part(path)]
        case "npz":
            return variable_parts(numpy_variables(path, None), "NumPy", wanted)
        case "matlab":
            # Each library loads only when its format comes.
            from lit_models.reading.matlab import matlab_variables

            return variable_parts(matlab_variables(path, None), "Matlab", wanted)
        case "workbook":
            return _sheet_parts(path, wanted)
        case _:
            return [texts.part(path, wanted)]


def _sheet_parts(path: Path, wanted: Wanted) -> list[Part]:
    """Each sheet is a recording, but for a small one such as a legend."""
    from lit_models.reading.workbooks import sheet_grids

    grids = sheet_grids(path, wanted.options)
    is_asked = wanted.options.sheet is not None or wanted.options.stack
    names = list(grids) if is_asked else large_sheets(grids)
    if others := [name for name in grids if name not in names]:
        grids[names[0]].notes.append(f"Not read: {listing(others)} (see --sheet).")
    parts = []
    for name in names:
        title = name if len(names) > 1 else ""
        with prefixed(title):
            parts.append(grid_part(grids[name], wanted))
        parts[-1].title = title
    return parts
