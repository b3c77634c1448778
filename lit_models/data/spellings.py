"""Which spellings in a column of text are one value."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from lit_models.data.cells import class_key, fold, text_of

# Short words that people type in any case. Other values this short are symbols: Co, CO.
_SHORT_WORDS = frozenset(["ok", "no", "on", "ng", "up", "hi", "lo", "y", "n", "m", "f", "t"])
_SLIP_SHARE = 0.1  # a spelling rarer than this, beside the commonest one, is a slip
_LONGEST_CODE = 6  # "AaBbCc"; longer mixed case is a word such as "InnerRace"


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """For each spelling, the one that stands for its value: the commonest.

    Letter case is ignored, unless the column uses it to tell codes apart.
    """
    alike: dict[str, list[str]] = defaultdict(list)
    for text, _ in counts.most_common():
        alike[fold(text)].append(text)
    for key, texts in alike.items():
        least = max(2, _SLIP_SHARE * counts[texts[0]])
        common = [text for text in texts if counts[text] >= least]
        if _are_codes(key, common):
            return {text: text for text in counts}
    return {text: alike[fold(text)][0] for text in counts}


def _are_codes(key: str, texts: list[str]) -> bool:
    texts = [text for text in texts if len(text) == len(key) and text.isascii()]
    if len(texts) < 2 or key in _SHORT_WORDS or len(key) > _LONGEST_CODE:
        return False
    if sum(letter.isalpha() for letter in key) <= 2:
        return True
    as_words = (key, key.upper(), key.capitalize(), key.title())
    return any(text not in as_words for text in texts)


def merge_note(name: str, merged: dict[str, str]) -> str:
    pairs = [f"{odd!r} as {usual!r}" for odd, usual in merged.items()]
    return f"{name!r}: read {', '.join(pairs[:8])}."


def respell(texts: Iterable[str], known: Iterable[str]) -> list[str]:
    """Each text as `known` spells it, where just one known value can be meant."""
    exact = set(known)
    meanings: dict[str, list[str]] = defaultdict(list)
    for value in exact:
        meanings[class_key(text_of(value))].append(value)
    result = []
    for text in texts:
        options = [text] if text in exact else meanings.get(class_key(text), [])
        result.append(options[0] if len(options) == 1 else text)
    return result


def spelling_of(cell: object) -> str:
    """The cell's text. A CSV's "3.0" is a sheet's 3."""
    text = text_of(cell)
    return text[:-2] if text.endswith(".0") and re.fullmatch(r"-?\d+\.0", text) else text
