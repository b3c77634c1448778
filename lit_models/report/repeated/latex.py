"""A comparison's tables as LaTeX that pdflatex sets within the line, whatever the user's names."""

import re
import unicodedata
from collections.abc import Sequence

from lit_models.report.repeated.tables import TextTable
from lit_models.report.text import printable

_PREAMBLE = [
    r"% Needs \usepackage{booktabs,graphicx}.",
    r"% Text that pdflatex cannot set shows as code points. With a font for it, change #2 to #1.",
    r"\providecommand{\psotext}[2]{#2}",
]
_WITHIN_THE_LINE = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_MARKS = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "²": r"\textsuperscript{2}",
}
# Beyond ASCII, what LaTeX's default font has: Western letters, and the common accented ones.
_LETTERS = "ß°µ±×–—À-ÏÑ-ÖØ-Ýà-ïñ-öø-ýÿĂăĆćČčĎďĚěĞğİıŁ-ńŇňŐ-œŘ-śŞ-ťŮ-űŹ-ž"
_BEYOND_THE_FONT = re.compile(f"[^ -~{_LETTERS}]+")
_LIGATURE = re.compile(r"([-'])(?=\1)")  # would become a dash, or a quotation mark
_POWER = re.compile(r"\b(\d\.\d+)e(?:\+|(-))0*(\d+)\b")


def latex(tables: Sequence[TextTable]) -> str:
    lines = list(_PREAMBLE)
    for table in tables:
        header, *body = table.rows
        columns = "l" + "c" * (len(header) - 1)
        lines += [r"\begin{table}", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"]
        lines.append(rf"\caption[{{{_escaped(table.name)}}}]{{{_escaped(table.caption)}}}")
        lines.append(rf"\label{{{_label(table.name)}}}")
        lines += [_WITHIN_THE_LINE, rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
        lines += [*_rows(header, " "), r"\midrule"]
        lines += [line for row in body for line in _rows(row, r" (?=\()")]
        lines += [r"\bottomrule", r"\end{tabular}}"]
        if table.cautions:
            cautions = _with_powers(_escaped(" ".join(table.cautions)))
            lines.append(rf"\par\smallskip\raggedright {cautions}\par")
        lines += [r"\end{table}", ""]
    return "\n".join(lines)


def _rows(cells: Sequence[str], at: str) -> list[str]:
    """One row of the table, whose cells go on in a second line from the pattern `at`."""
    parted = [[*re.split(at, cell, maxsplit=1), ""][:2] for cell in cells]
    return [
        " & ".join(map(_cell, line)) + r" \\" for line in zip(*parted, strict=True) if any(line)
    ]


def _cell(text: str) -> str:
    """With a dash in a range, a minus before a number, and powers of ten."""
    text = re.sub(r"(?<=\d)-(?=\d)", "--", _escaped(text))
    text = re.sub(r"(?<![\w-])-(?=\d)", "$-$", text)
    return _with_powers(text)


def _with_powers(text: str) -> str:
    return _POWER.sub(r"\1${}\\times10^{\2\3}$", text)


def _escaped(text: str) -> str:
    text = unicodedata.normalize("NFC", printable(text))  # as macOS does not keep file names
    text = "".join(_MARKS.get(character, character) for character in text)
    return _BEYOND_THE_FONT.sub(_with_code_points, _LIGATURE.sub(r"\1{}", text))


def _with_code_points(found: re.Match[str]) -> str:
    points = " ".join(f"U+{ord(character):04X}" for character in found[0])
    return rf"\psotext{{{found[0]}}}{{[{points}]}}"


def _label(name: str) -> str:
    """Punycode keeps names in other scripts apart, so a paper can hold several tables."""
    plain = printable(name).lower().encode("punycode").decode()
    return "tab:" + "-".join(re.findall("[A-Za-z0-9]+", plain))
