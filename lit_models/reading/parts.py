"""A file with several sheets or matrices: which to read, and which belong together."""

from dataclasses import replace

import pandas as pd

from lit_models.reading.grid import HEAD_ROWS, Grid, Options, numbered
from lit_models.reading.layout import Layout
from lit_models.data.names import PART, NotHere, label_rank, listing, match_names, name_key


def choose(
    parts: dict[str, Grid], option: str, options: Options, follows: bool
) -> tuple[list[Grid], str]:
    """The grids to try, the likeliest first, and advice in case none serves.

    `option` is the one that names parts. A file that `follows` the training file is searched
    for the model's columns.
    """
    if len(parts) == 1:
        return list(parts.values()), ""
    if not options.stack and option == "sheet" and (grid := _beside(parts, options)):
        return [grid], ""
    if options.stack or options.sheet is not None:
        grid, sources = _stack(parts, options)
        if grid.label is not None:
            return [grid], ""
        cells = numbered(pd.concat([grid.cells, pd.Series(sources, grid.cells.index)], axis=1))
        names = [*(grid.names or ()), "source"]
        by_source = replace(grid, cells=cells, names=names, label=len(names) - 1)
        return [grid, by_source], ""

    sizes = {name: grid.cells.size for name, grid in parts.items()}
    large = [name for name in parts if 5 * sizes[name] >= max(sizes.values())]
    # train_x and test_x, or the sheets "train" and "test": one table, split in advance.
    split = {name: grid for name, grid in parts.items() if PART.search(name)}
    stems = {name_key(PART.sub("", name)) for name in split}
    if len(split) > 1 and len(stems) == 1 and set(large) <= set(split):
        grid, _ = _stack(split, options)
        if not follows:
            grid.notes.append(f"To keep this split, give --{option} and --test-{option}.")
        return [grid], ""

    advice = (
        f" The file holds {listing(parts)}: choose with --{option}, "
        "or give --stack to read them as one table, their names being the classes."
    )
    if option == "variables" and len(large) > 1 and not follows:
        raise ValueError(f"several variables could hold the samples.{advice}")
    order = sorted(parts, key=lambda name: name not in large) if follows else large
    for name in order:
        others = listing(other for other in parts if other != name)
        parts[name].notes.append(f"Not read: {others} (see --{option}).")
    return [parts[name] for name in order], advice


def _body(grid: Grid, options: Options) -> tuple[list[str], pd.DataFrame]:
    if options.transpose and grid.label is None and not any(grid.names or ()):
        grid = grid.turned()
    layout = Layout(grid, options.header)
    return layout.given, numbered(layout.body().copy(deep=False))


def _beside(parts: dict[str, Grid], options: Options) -> Grid | None:
    """Features on one sheet and their labels on another, as xlsread's users keep them."""
    main = max(parts, key=lambda name: parts[name].cells.size)
    way = -1 if options.transpose else 1
    rows, columns = parts[main].shape()[::way]
    for other, grid in parts.items():
        height, width = grid.shape()[::way]
        named = width == 1 or label_rank(other) > 0
        if not named or width >= columns or abs(height - rows) > min(HEAD_ROWS, rows // 4):
            continue
        try:
            (names, features), (own, labels) = _body(parts[main], options), _body(grid, options)
        except NotHere:
            continue
        if any(label_rank(name) > 1 for name in names):
            return None
        if len(features) != len(labels):
            raise ValueError(
                f"sheet {main!r} has {len(features):,} samples, but {other!r} has "
                f"{len(labels):,} labels. To read one sheet alone, name it with --sheet."
            )
        names = [*names, *([own[0] or other] if width == 1 else own)]
        return Grid(
            numbered(pd.concat([features, labels], axis=1)),
            f"sheets {main!r} and {other!r}, side by side",
            names,
            label=len(names) - 1 if width == 1 else None,
            decimal=options.decimal,
        )
    return None


def _stack(parts: dict[str, Grid], options: Options) -> tuple[Grid, list[str]]:
    """The parts one below the other, and the part that each row comes from."""
    (first_name, first), *_ = parts.items()
    bodies = {name: _body(grid, options) for name, grid in parts.items()}
    names = bodies[first_name][0]
    frames, sources = [], []
    for name, (own, frame) in bodies.items():
        if first.label is not None and parts[name].label == first.label:
            own = [*own[:-1], names[-1]]
        if own != names:
            places = match_names(names, own)
            if not len(places) == len(names) == len(own):
                raise ValueError(
                    f"{first_name!r} and {name!r} have different columns, so they are not one "
                    "table. Choose with --sheet or --variables."
                )
            frame = numbered(frame.iloc[:, [places[column] for column in names]])
        frames.append(frame)
        sources += [name] * len(frame)
    origin = f"{listing(parts)}, one below the other"
    return replace(first, cells=numbered(pd.concat(frames)), origin=origin, names=names), sources
