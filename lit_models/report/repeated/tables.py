"""The two tables of a comparison, as plain text and Markdown."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from lit_models.report.repeated.summary import PairedTest, Summary
from lit_models.report.text import align, number, percent, printable

# Every mark that could begin emphasis, a link, HTML, an entity, code, a formula or a new cell.
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>|&~$#!@:]|(?<=www)\.", re.I)


class TextTable(NamedTuple):
    name: str
    caption: str
    rows: list[list[str]]  # the first is the header
    cautions: Sequence[str] = ()  # for a table that is copied out of the report


def text_tables(summary: Summary, title: str) -> list[TextTable]:
    """The scores and, if there is a rival, the tests."""
    tables = [_scores(summary, title)]
    if summary.tests:
        tables.append(_tests(summary, title))
    return tables


def _scores(summary: Summary, title: str) -> TextTable:
    labels = [measure.label for measure in summary.measures.values()]
    rows = [["Model", *labels, "Seconds", "CPU seconds", "Splits"]]
    for entry in summary.entries:
        cells = []
        for key, measure in summary.measures.items():
            estimate = summary.estimate(entry, key)
            cells.append(f"{measure.show(estimate.value)} ({measure.show_interval(estimate)})")
        times = number(entry.seconds, 2), number(entry.cpu_seconds, 2)
        rows.append([entry.name, *cells, *times, str(len(entry.splits))])
    where = f", on {summary.conditions}" if summary.conditions else ""
    caption = f"Test scores on {title}, and the time of one fit{where}. {summary.method()}"
    return TextTable(f"Scores on {title}", caption, rows)


def _tests(summary: Summary, title: str) -> TextTable:
    rows = [["Rival", "Measure", "Difference", "p", "Adjusted p", "Outcome"]]
    for test in summary.tests:
        label = summary.measures[test.measure].label
        p_values = map(_p_value, (test.p_value, test.adjusted_p_value))
        rows.append([test.rival, label, _difference(summary, test), *p_values, test.outcome])
    unit = " in percentage points" if summary.first.TASK == "classes" else ""
    caption = (
        f"Each rival's score on {title} less that of {summary.entries[0].name}{unit}. A rival wins "
        "or loses if its adjusted p is below 0.05. A tie does not show that two models are equal."
    )
    if summary.split_count > 1 and not all(test.has_spread for test in summary.tests):
        caption += (
            " A difference that is the same on all its splits has no interval and no t-test: its p "
            "is the largest of the splits' own paired tests."
        )
    return TextTable(f"Tests on {title}", caption, rows)


def _difference(summary: Summary, test: PairedTest) -> str:
    def signed(value: float) -> str:
        if summary.measures[test.measure].show is percent:
            return f"{100 * value:+z.1f}"
        return f"+{number(value, 3)}" if value > 0 else number(value, 3)

    lead = test.lead
    if not test.has_spread:
        return signed(lead.value)
    return f"{signed(lead.value)} ({signed(lead.low)} to {signed(lead.high)})"


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def plain(tables: Sequence[TextTable]) -> str:
    paragraphs = []
    for table in tables:
        paragraphs += [textwrap.fill(printable(table.caption), 100), align(table.rows)]
    return "\n\n".join(paragraphs)


def markdown(tables: Sequence[TextTable]) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_MARKS.sub(r"\\\g<0>", printable(text))

    lines = []
    for table in tables:
        header, *body = (f"| {' | '.join(map(escaped, row))} |" for row in table.rows)
        rule = "|:---|" + "---:|" * (len(table.rows[0]) - 1)
        lines += [escaped(table.caption), "", header, rule, *body, ""]
        if table.cautions:
            lines += [escaped(" ".join(table.cautions)), ""]
    return "\n".join(lines)
