"""Between the encoded matrix and the user's columns, of which a text column is one.

The user's columns are in the order of `column_names`. As `values`, each holds one number: a
measurement, or a category's position among the known ones. NaN is a gap or an unknown category.
"""

import numpy as np

from lit_models.data.schema import Schema


def column_names(schema: Schema) -> list[str]:
    return [*schema.measurements, *schema.categories]


def owners(schema: Schema) -> np.ndarray:
    """For each column of the matrix, the position of the user's column that it comes from."""
    count = len(schema.measurements)
    sizes = np.array([len(known) for known in schema.categories.values()], int)
    texts = count + np.repeat(np.arange(len(sizes)), sizes)
    return np.concatenate([np.arange(count), np.array(schema.gaps, int), texts])


def encoded_width(schema: Schema) -> int:
    return len(owners(schema))


def values_of(schema: Schema, matrix: np.ndarray) -> np.ndarray:
    """From (..., width) to (..., columns)."""
    count = len(schema.measurements)
    values = np.full((*matrix.shape[:-1], len(schema.features)), np.nan)
    values[..., :count] = matrix[..., :count]
    start = count + len(schema.gaps)
    for place, known in enumerate(schema.categories.values(), count):
        flags = matrix[..., start : start + len(known)]
        values[..., place] = np.where(flags.any(axis=-1), flags @ np.arange(len(known)), np.nan)
        start += len(known)
    return values


def matrix_of(schema: Schema, values: np.ndarray) -> np.ndarray:
    """From (..., columns) to (..., width)."""
    count = len(schema.measurements)
    parts = [values[..., :count], np.isnan(values[..., schema.gaps])]
    for place, known in enumerate(schema.categories.values(), count):
        parts.append(values[..., place, None] == np.arange(len(known)))
    return np.concatenate(parts, axis=-1)


def readable(schema: Schema, values: np.ndarray) -> np.ndarray:
    """One row of `values` with its categories by name: floats, or objects if it has any."""
    if not schema.categories:
        return values
    row = values.astype(object)
    for place, known in enumerate(schema.categories.values(), len(schema.measurements)):
        if not np.isnan(values[place]):
            row[place] = known[int(values[place])]
    return row
