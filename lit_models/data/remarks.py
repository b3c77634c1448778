"""What was changed or not understood in converting cells, summed over any number of chunks."""

from collections import Counter

from lit_models.data.columns import Column
from lit_models.data.names import counted, listing


class Remarks:
    def __init__(self) -> None:
        self.gaps: Counter[str] = Counter()
        self.infinite: Counter[str] = Counter()
        self.unreadable: Counter[str] = Counter()
        self.examples: dict[str, tuple[int, str]] = {}
        self.unknown: dict[str, str] = {}  # a category that training did not have
        self.converted: dict[str, tuple[str, str]] = {}  # from a unit, to a unit

    def add_numbers(self, column: Column) -> None:
        """The column's `numbers` must have been read."""
        self.gaps[column.name] += column.gaps
        self.infinite[column.name] += column.infinite
        if column.unreadable:
            self.unreadable[column.name] += len(column.unreadable)
            self.examples.setdefault(column.name, column.unreadable[0])

    def notes(self) -> list[str]:
        notes = [
            f"{name!r}: converted from {unit} to {wanted}."
            for name, (unit, wanted) in self.converted.items()
        ]
        for name, count in (+self.infinite).items():
            notes.append(f"{name!r}: {counted(count, 'infinite value')} read as missing.")
        for name, (row, text) in self.examples.items():
            notes.append(
                f"{name!r}: {counted(self.unreadable[name], 'cell')} with no number read as "
                f"missing, such as {listing([text])} in row {row}."
            )
        for name, text in self.unknown.items():
            notes.append(
                f"{name!r} has values that the model does not know, such as {listing([text])}."
            )
        if gaps := +self.gaps:
            notes.append(f"{counted(gaps.total(), 'missing cell')}, in {listing(gaps)}.")
        return notes
