"""Delimited and aligned text (CSV, TSV, Matlab's -ascii, ARFF) as a grid."""

import codecs
import csv
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import chardet
import pandas as pd

from lit_models.data.cells import MISSING_NUMBER, decimal_mark, is_number, number_of, text_of
from lit_models.reading import spelled
from lit_models.reading.grid import (
    HEAD_ROWS,
    LATE_HEADER,
    Grid,
    Options,
    check_bytes,
    check_size,
    chunk_rows,
    head_rows,
)

_SPACES, _GAPS = r"\s+", r"\s{2,}|\t"
_SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    "，": "full-width commas",
    _SPACES: "spaces",
    _GAPS: "runs of spaces",
}
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": _SPACES, " ": _SPACES, _SPACES: _SPACES}
_NO_TABLES = {
    r'\s*(<[?!a-zA-Z]+[ >]|\[?\s*\{\s*"|version https://git-lfs)': (
        "this is HTML, XML, JSON or a Git LFS pointer, not a table. "
        "Download the data again, or save it as CSV or .xlsx."
    ),
    r"\S+ qid:": "LIBSVM text with qid: is for ranking. Save it without the query ids.",
    r"\S+( +\d+:[-+.\deE]+){3}": "each line of LIBSVM text must begin with one number, its class.",
    "# Created by Octave": "this is Octave's text format. Save it again with `save -v7`.",
}
_BLOCK = 1 << 16
_LONGEST_LINE = 1 << 22
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\{)?""", re.I)


class TextGrid(Grid):
    """Holds the first rows only; pandas parses the rest once their layout is known."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self.codec = options.encoding or _encoding(path, options.usual_encoding)
        lines = self._first_lines()
        attributes = [found for line in lines if (found := _ATTRIBUTE.match(line))]
        names = [found[1] or found[2] or found[3] for found in attributes]
        if names and any(line.startswith("{") for line in lines):
            raise ValueError("sparse ARFF is not read. Save it as plain ARFF, CSV or LIBSVM text.")
        self.quote = "'" if names else '"'
        # Blanked, not removed, so that rows keep their numbers.
        no_rows = ("```", "@", "%") if names else ("```",)
        lines = ["\n" if line.startswith(no_rows) else line for line in lines]
        given = options.separator
        if lines and (told := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
            given, lines[0] = given or told[1], "\n"
        self.separator = self._separator(lines, given)

        rows = self._split(lines, self.separator)
        self.is_padded = any(f"{self.separator} " in self.separator + line for line in lines)
        self.width = max(map(len, rows), default=0)
        self.height = int(path.stat().st_size / max(1, sum(map(len, lines))) * len(lines))
        filled = [number for number, row in enumerate(rows, 1) if row]
        # A long preamble of short lines must not use up the head.
        wide = [number for number in filled if 2 * len(rows[number - 1]) > self.width]
        last = wide[: head_rows(self.width)][-1] if len(wide) > head_rows(self.width) else len(rows)
        self.rows = {n: [text_of(cell) for cell in rows[n - 1]] for n in filled if n <= last}

        seen = [cell for row in self.rows.values() for cell in row[:200]][-2000:]
        decimal = options.decimal or decimal_mark(seen)
        usual = "." if self.separator == "," else None
        if self.separator == ";" and any("," in cell for cell in seen if is_number(cell)):
            usual = ","
        origin = f"{self.codec.upper()} text"
        if not (options.encoding or origin.startswith("UTF")):
            origin += " (if its words look garbled, give --encoding)"
        origin += f", separated by {_SEPARATORS.get(self.separator, repr(self.separator))}"
        if (decimal or usual) == ",":
            origin += ", with decimal commas"
        super().__init__(pd.DataFrame(), origin, names or None, encoding=self.codec)
        self.decimal, self.usual_decimal = decimal, usual
        self.nominal = [place for place, found in enumerate(attributes) if found[4]]

    def head(self) -> dict[int, list[str]]:
        return self.rows

    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    def is_plain(self) -> bool:
        """Whether pandas' quick parser reads it, told only the separator and the decimal mark."""
        return self.names is None and self.separator != _GAPS and self.separator.isascii()

    def is_aligned(self) -> bool:
        return self.separator in (_SPACES, _GAPS)

    def split_lines(self) -> list[list[str]]:
        """The text of every line's cells."""
        try:
            lines = self.path.read_text(self.codec).lstrip("\ufeff").splitlines()
        except UnicodeError as error:
            raise self._undecodable() from error
        return self._split(lines, self.separator)

    def whole(self) -> pd.DataFrame:
        return next(self.frames(min(self.rows, default=1), self.width, (), False))

    def frames(
        self, start: int, width: int, numeric: Collection[int], stream: bool
    ) -> Iterator[pd.DataFrame]:
        if not stream:
            check_bytes(self.path.stat().st_size)
            check_size(self.height, width)
        numeric = set(numeric) - set(self.nominal)
        commas = (self.decimal or self.usual_decimal) == "," and self.separator != ","
        aligned = self.is_aligned()
        # Where it matters whether a cell says "NaN" or is absent, the parser must not merge them.
        literal = [width - 1] if aligned else []
        if stream:
            literal = list(range(width))
        # Each mark slows the parser. Others leave their column as text, to be parsed afterwards.
        missing = ["", "NaN", "nan", *MISSING_NUMBER.intersection(chain(*self.rows.values()))]
        is_quick = not stream and self.is_plain()
        kept = spelled.likely_classes(self.rows, start, numeric - set(literal)) if is_quick else []
        parsed = numeric - set(kept)
        settings: dict[str, Any] = {
            "sep": self.separator,
            "engine": "c" if self.separator != _GAPS and self.separator.isascii() else "python",
            "encoding": self.codec,
            "quotechar": self.quote,
            "decimal": "," if commas else ".",
            "header": None,
            "skiprows": start - 1,
            # pandas cuts some overlong rows short without a word; the spare column shows them.
            "names": range(width + 1),
            "index_col": False,
            "skip_blank_lines": False,
            "skipinitialspace": self.separator != "\t" and (stream or self._must_skip_spaces()),
            "keep_default_na": False,
            "na_values": {
                c: missing if c in parsed and c not in literal else [""] for c in range(width + 1)
            },
            "dtype": {c: object for c in range(width) if c not in parsed},
            "compression": None,
        }
        for frame in self._parse(settings, chunk_rows(width) if stream else None):
            frame.index += start
            for place in kept:
                self.spelled[place] = frame[place]
                frame[place] = spelled.parsed(frame[place], settings["decimal"], missing)
            long = frame.pop(width).dropna().map(text_of)
            if (long != "").any():
                raise _ragged(long.index[long != ""][0], "more", width)
            if aligned:
                short = frame[frame[width - 1].isna()]
                short = short[
                    pd.to_numeric(short[min(numeric, default=0)], errors="coerce").notna()
                ]
                if len(short):
                    raise _ragged(short.index[0], "fewer", width)
            for place in self.nominal:
                values = frame[place].str.strip(' "')
                frame[place] = values.mask(values == "?").astype("category")
            yield frame

    def _must_skip_spaces(self) -> bool:
        """Skipping them makes pandas take half as long again. A stray one is stripped from its
        cell later, but before a quote it would keep that from being seen."""
        if self.is_padded or self.is_aligned():
            return True
        quote = self.quote.encode()
        with self.path.open("rb") as file:
            return any(quote in block for block in iter(partial(file.read, 16 * _BLOCK), b""))

    def _parse(self, settings: dict[str, Any], rows: int | None) -> Iterator[pd.DataFrame]:
        try:
            with self.path.open(encoding=self.codec) as text:
                source = text if self.bare_returns else self.path
                if rows is None:  # without an iterator, pandas may use several cores
                    yield _quietly(pd.read_csv, source, **settings)
                    return
                with pd.read_csv(source, iterator=True, **settings) as reader:
                    while True:
                        yield _quietly(reader.read, rows)
        except (StopIteration, pd.errors.EmptyDataError):
            return
        except UnicodeError as error:
            raise self._undecodable() from error
        except (pd.errors.ParserError, csv.Error) as error:
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise _ragged(int(found[1]), "more", len(settings["names"]) - 1) from error
            if found := re.search(r"EOF inside string starting at row (\d+)", str(error)):
                raise ValueError(f"a quote in row {int(found[1]) + 1} is never closed.") from error
            raise ValueError(f"the text is damaged ({str(error).strip()}).") from error

    def _separator(self, lines: list[str], given: str | None) -> str:
        if not given:
            return max(_SEPARATORS, key=lambda separator: self._fitness(lines, separator))
        if len(given) > 1 and given not in _SPELLED_OUT:
            raise ValueError(f"the separator is one character, 'tab' or 'space', not {given!r}.")
        return _SPELLED_OUT.get(given, given)

    def _first_lines(self) -> list[str]:
        lines: list[str] = []
        size = rows = 0
        try:
            codecs.lookup(self.codec)
            with self.path.open(encoding=self.codec) as file:
                while rows < HEAD_ROWS and (size < 4 * _BLOCK or rows < 25):
                    if not (line := file.readline(_LONGEST_LINE)):
                        break
                    if len(line) == _LONGEST_LINE or size > 16 * _LONGEST_LINE:
                        raise ValueError(f"row {len(lines) + 1} is too long for a table's row.")
                    lines.append(line.lstrip("\ufeff"))
                    size += len(line)
                    rows += not line.startswith(("@", "%"))
                # pandas miscounts the rows to skip if lines end in a carriage return alone.
                self.bare_returns = file.newlines not in (None, "\n", "\r\n")
        except UnicodeError as error:
            raise self._undecodable() from error
        except LookupError as error:
            raise ValueError(f"there is no encoding {self.codec!r}.") from error
        for start, why in _NO_TABLES.items():
            if lines and re.match(start, lines[0]):
                raise ValueError(why)
        if lines and "\0" in lines[0]:
            raise self._undecodable()
        return lines

    def _undecodable(self) -> ValueError:
        return ValueError(
            f"it is damaged, or is not text in {self.codec.upper()}. "
            "Name its encoding, as in --encoding big5 or --encoding utf-16-le."
        )

    def _split(self, lines: list[str], separator: str) -> list[list[str]]:
        if separator in (_SPACES, _GAPS):
            # NumPy and Matlab mark a line of names as a comment.
            lines = [re.sub(r"^[#%]\s", "", line.strip()) for line in lines]
            if separator == _GAPS:
                return [re.split(_GAPS, line) if line else [] for line in lines]
            lines, separator = [line.replace("\t", " ") for line in lines], " "
        rows = csv.reader(lines, delimiter=separator, quotechar=self.quote, skipinitialspace=True)
        try:
            return list(rows)
        except csv.Error as error:
            raise ValueError("a quote is never closed, or a cell is too long.") from error

    def _fitness(self, lines: list[str], separator: str) -> float:
        """High where rows come out equally long and no other separator is left in the cells."""
        lines = [line for line in lines if line.strip()]
        lines = lines[len(lines) // 5 :]
        unused = 1e-9 if separator == "," else 0.0
        marks = " \t" if separator in (_SPACES, _GAPS) else separator
        if not any(mark in line for line in lines for mark in marks):
            return unused
        try:
            rows = self._split(lines, separator)
        except ValueError:
            return 0.0
        width, count = Counter(map(len, rows)).most_common(1)[0]
        if width < 2:
            return unused
        cells = [cell for row in islice(reversed(rows), 20) for cell in row[:50]]
        clean = sum(len(c) for c in cells if not re.search("[,;\t|，]", c) or number_of(c.strip()))
        return count / len(rows) * (clean + 1) / (sum(map(len, cells)) + 1)


def _quietly(read: Callable[..., Any], *arguments: Any, **settings: Any) -> pd.DataFrame:
    """Mixed types and overlong rows are dealt with afterwards."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        return read(*arguments, **settings)


def _encoding(path: Path, usual: str | None) -> str:
    with path.open("rb") as file:
        start = file.read(chardet.DEFAULT_MAX_BYTES)
    found = chardet.detect(start, prefer_superset=False)["encoding"]
    if found is None:
        raise ValueError("this is not text, nor any other format that is read.")
    if usual and not found.lower().startswith("utf"):
        return usual
    # ASCII is the part of UTF-8 that the first rows happened to use.
    return "utf-8" if found == "ascii" else found


def _ragged(row: int, relation: str, width: int) -> ValueError:
    message = (
        f"row {row} has {relation} cells than the table's {width}. Quote any value that holds "
        "the separator, write NaN for a missing one, or name the separator with --separator."
    )
    return ValueError(f"{message} {LATE_HEADER}" if row > HEAD_ROWS else message)
