"""Units of measurement: when two are the same, and how one becomes another."""

import re
import unicodedata

# Only a change of prefix is converted. Anything else is refused, since "C" may be a temperature or
# a charge, and "t" a tonne or a time.
_BASES = ("g", "m", "s", "A", "V", "W", "Wh", "Hz", "Pa", "N", "Nm", "J", "L", "l", "bar", "Ω")
_POWERS = {"G": 9, "M": 6, "k": 3, "h": 2, "": 0, "c": -2, "m": -3, "μ": -6, "u": -6, "n": -9}
_PREFIXED = {prefix + base: (base, power) for base in _BASES for prefix, power in _POWERS.items()}
_BRACKETED = re.compile(r"[(\[]([^()\[\]]+)[)\]]\s*$")


def conversion(unit: str, wanted: str) -> float | None:
    """The factor that turns numbers in `unit` into `wanted`, or None if it is not known."""
    unit, wanted = _plain(unit), _plain(wanted)
    if unit.partition("/")[1:] == wanted.partition("/")[1:]:  # as in mm/s and m/s
        unit, wanted = unit.partition("/")[0], wanted.partition("/")[0]
    if unit in _PREFIXED and wanted in _PREFIXED:
        (base, power), (wanted_base, wanted_power) = _PREFIXED[unit], _PREFIXED[wanted]
        return 10.0 ** (power - wanted_power) if base.lower() == wanted_base.lower() else None
    return 1.0 if unit.casefold() == wanted.casefold() else None


def is_unit(text: str) -> bool:
    """Whether a cell is plainly a unit, such as mg or m/s². A lone capital may be a machine."""
    text = _plain(text)
    return text.partition("/")[0] in _PREFIXED and not re.fullmatch("[A-Z]", text)


def unit_in_name(name: str) -> str:
    """The "g" of "mass (g)", or ""."""
    found = _BRACKETED.search(unicodedata.normalize("NFKC", name))
    return found[1].strip() if found else ""


def _plain(unit: str) -> str:
    return (unit_in_name(unit) or unicodedata.normalize("NFKC", unit)).replace(" ", "")
