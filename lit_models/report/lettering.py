"""What to write for each class and feature in a figure, given the fonts that this system has."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from lit_models.report.text import printable, shorten
from lit_models.report.wording import ROWS, Wording

_BASE_FONT = "DejaVu Sans"  # ships with matplotlib
# Parts of the file names of good Chinese sans-serif fonts on Windows, macOS and Linux.
_PREFERRED = ("msyh", "pingfang", "hiragino sans gb", "notosanscjk", "sourcehansans", "wqy", "hei")
# The most characters of a label. A window's features, such as "ch1: 284.2-377.9 Hz (relative dB)",
# should stay whole.
_CLASS_WIDTH, _FEATURE_WIDTH = 22, 34


class Lettering:
    """Labels that can be drawn: a name where the fonts allow it, and a number otherwise.

    Attributes:
        families: The fonts to draw with, in order of fallback.
        classes: A label for each class.
        features: A label for each feature, by its position.
        key: (label, name) wherever a label is not the name in full.
        wording: For our own words on rows.
    """

    def __init__(
        self,
        classes: Sequence[str],
        features: dict[int, str],
        others: Iterable[str],
        wording: Wording = ROWS,
    ):
        self.wording = wording
        names = [*classes, *features.values(), *others]
        self.families, self._missing = _find_fonts({c for name in names for c in printable(name)})
        self.key: list[tuple[str, str]] = []
        self.classes = list(self._labels("Class", dict(enumerate(classes)), _CLASS_WIDTH).values())
        self.features = self._labels("Feature", features, _FEATURE_WIDTH)

    def text(self, name: str, otherwise: str) -> str:
        """`name` if it is visible and every character of it can be drawn."""
        name = printable(name)
        return name if name.strip() and self._missing.isdisjoint(name) else otherwise

    def _labels(self, kind: str, names: dict[int, str], limit: int) -> dict[int, str]:
        full = {i: self.text(name, f"{kind} #{i + 1}") for i, name in names.items()}
        alike = defaultdict(list)
        for text in full.values():
            alike[shorten(text, limit)].append(text)
        labels = {}
        for i, text in full.items():
            labels[i] = shorten(text, limit)
            # Names that would be shortened alike start from near where they differ.
            shared = len(commonprefix(alike[labels[i]]))
            if len(set(alike[labels[i]])) > 1 and shared > 3:
                labels[i] = shorten(f"…{text[shared - 3 :]}", limit)
        uses = Counter(labels.values())
        for i, label in labels.items():
            if uses[label] > 1:
                labels[i] = f"#{i + 1} {shorten(label, limit - 4)}"
            if labels[i] != printable(names[i]):
                self.key.append((labels[i], printable(names[i])))
        return labels


def _find_fonts(characters: set[str]) -> tuple[list[str], set[str]]:
    """Font families that draw `characters`, and the characters that none of them has."""
    families, missing = [_BASE_FONT], _lacking(_BASE_FONT, characters)
    if not missing:
        return families, missing
    # Ask the system, since matplotlib's own list misses fonts installed after its first run.
    for path in sorted(font_manager.findSystemFonts(), key=_preference):
        try:
            font = FT2Font(path)
            if "lastresort" in font.family_name.lower().replace(" ", ""):
                continue  # it has a box for every character
            if "emoji" in font.family_name.lower() or not font.scalable:
                continue  # colour glyphs come out blank
            if not any(font.get_char_index(ord(c)) for c in missing):
                continue
            font_manager.fontManager.addfont(path)
            # A collection holds a face for each language, and the first is often Japanese.
            faces = [face.name for face in font_manager.fontManager.ttflist if face.fname == path]
            family = next((name for name in faces if name.endswith(" SC")), font.family_name)
            left = _lacking(family, missing)
        except (OSError, RuntimeError, ValueError):
            continue  # a font that FreeType or matplotlib cannot use
        if left != missing:
            families.append(family)
            missing = left
        if not missing:
            break
    return families, missing


def _lacking(family: str, characters: set[str]) -> set[str]:
    """The characters missing from the file that matplotlib picks for `family`."""
    wanted = font_manager.FontProperties(family=[family])
    font = font_manager.get_font(font_manager.findfont(wanted, fallback_to_default=False))
    has = font.get_charmap()
    return {c for c in characters if ord(c) not in has}


def _preference(path: str) -> tuple[int, bool, str]:
    name = Path(path).name.lower()
    rank = next((i for i, part in enumerate(_PREFERRED) if part in name), len(_PREFERRED))
    return rank, "regular" not in name, name
