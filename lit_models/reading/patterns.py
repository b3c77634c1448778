"""`--names`: the fields in a file's name, such as its class and its load."""

import re
from collections.abc import Mapping
from pathlib import PurePath

from lit_models.data.cells import text_of
from lit_models.data.names import counted, listing, name_key
from lit_models.reading.folders import stem_of

CLASS = "class"
_TOKEN = re.compile(r"(\{[^{}]*\}|\*)")
# Fields with nothing between them part where letters meet digits, as in B007.
_LETTERS_MEET_DIGITS = r"(?:(?<=[^\W\d_])(?=\d)|(?<=\d)(?=[^\W\d_]))"
_EXAMPLE = "Write it as in --names '{class}_{load}'."


class NamePattern:
    """`{name}` is a field, `{}` a field to ignore, and `*` any text. Letter case is ignored.

    Each `/` reaches one folder up. Where a name has more separators than the pattern, `*` takes
    the spare ones, or else the class does: `{class}_{load}` finds inner_race in inner_race_0.
    """

    def __init__(self, pattern: str) -> None:
        self.text = pattern
        tokens = _TOKEN.split(text_of(pattern).replace("\\", "/").removeprefix("./"))
        self._literals, self._holes = tokens[::2], tokens[1::2]
        self._names = [_field_name(hole) for hole in self._holes]
        self.fields = [name for name in self._names if name]
        self._check()
        self._depth = "".join(self._literals).count("/")
        self._regex = self._compile(self._takes_the_rest())
        self._other_way = self._compile(None)

    def read(self, path: PurePath) -> dict[str, str] | None:
        """The fields in a path, or None if it does not match."""
        return self._read(path, self._regex)

    def is_ambiguous(self, path: PurePath) -> bool:
        """Whether the name has spare separators, which another field might have taken."""
        return "*" not in self._holes and self.read(path) != self._read(path, self._other_way)

    def read_all(
        self, paths: Mapping[str, PurePath]
    ) -> tuple[dict[str, dict[str, str]], list[str]]:
        """The fields of each file, by its name, and notes. Files that do not match are refused."""
        found = {name: self.read(path) or {} for name, path in paths.items()}
        if others := [name for name, fields in found.items() if not fields]:
            raise ValueError(
                f"--names {self.text!r} does not match {counted(len(others), 'file')}: "
                f"{listing(others)}."
            )
        unclear = next((name for name, path in paths.items() if self.is_ambiguous(path)), None)
        if unclear is None:
            return found, []
        fields = ", ".join(f"{field} {value!r}" for field, value in found[unclear].items())
        return found, [f"By --names, {unclear!r} has {fields}."]

    def _read(self, path: PurePath, regex: re.Pattern[str]) -> dict[str, str] | None:
        folders = path.parent.parts[-self._depth :] if self._depth else ()
        # A pattern needs no extension, but may have the file's.
        has_extension = bool(path.suffix) and self.text.lower().endswith(path.suffix.lower())
        name = path.name if has_extension else stem_of(path)
        found = regex.fullmatch(text_of("/".join([*folders, name])))
        if found is None:
            return None
        values = zip(self._names, found.groups(), strict=True)
        return {field: value.strip() for field, value in values if field}

    def _check(self) -> None:
        if any("{" in literal or "}" in literal for literal in self._literals):
            raise ValueError(f"--names {self.text!r} has a brace without its partner. {_EXAMPLE}")
        if not self.fields:
            raise ValueError(f"--names {self.text!r} has no field in braces. {_EXAMPLE}")
        if len(set(map(name_key, self.fields))) < len(self.fields):
            raise ValueError(f"--names {self.text!r} has a field twice. {{}} ignores a part.")
        if any(re.search("[:!=,]", field) for field in self.fields):
            raise ValueError(f"--names {self.text!r} takes only a name in braces. {_EXAMPLE}")

    def _takes_the_rest(self) -> int | None:
        if "*" in self._holes:
            return self._holes.index("*")
        return self._names.index(CLASS) if CLASS in self._names else None

    def _compile(self, greedy: int | None) -> re.Pattern[str]:
        regex = re.escape(self._literals[0])
        for place, hole in enumerate(self._holes):
            regex += "([^/]*" if hole == "*" else "([^/]+"
            regex += ")" if place == greedy else "?)"
            following = self._holes[place + 1 : place + 2]
            if following and not self._literals[place + 1] and "*" not in (hole, *following):
                regex += _LETTERS_MEET_DIGITS
            regex += re.escape(self._literals[place + 1])
        return re.compile(regex, re.I)


def _field_name(hole: str) -> str:
    name = hole.strip("{}* ")
    return CLASS if name.casefold() == CLASS else name
