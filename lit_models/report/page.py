"""Writes the files that every kind of report has: figures, a workbook and one HTML page."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

from lit_models.data.names import counted
from lit_models.report import figures
from lit_models.report.charts import Chart
from lit_models.report.lettering import Lettering
from lit_models.report.text import percent, printable
from lit_models.report.wording import Wording
from lit_models.report.workbook import write_workbook
from lit_models.utils.files import atomic


def write_files(
    folder: Path,
    template: str,
    shown: Sequence[Chart],
    words: Lettering,
    class_names: Sequence[str],
    sheets: Mapping[str, pd.DataFrame],
    params: Mapping[str, Any],
    reading: str,
    /,
    n_jobs: int | None = 1,
    **variables: Any,
) -> Path:
    """Return the page's path. `template` extends page.html, and is given the `variables`."""
    figures.save(folder / "figures", shown, words, class_names, n_jobs)

    settings = {
        name: value if isinstance(value, Real) else str(value) for name, value in params.items()
    }
    sheets, wording = dict(sheets), words.wording
    for chart in shown:
        sheets |= chart.tables
    sheets["Settings"] = pd.DataFrame(
        list(settings.items()), columns=["Setting", "Value"], dtype=object
    )
    if words.key:
        sheets["Key"] = pd.DataFrame(words.key, columns=["In the figures", "Name"])
    about = [(sheet, wording(chart.caption)) for chart in shown for sheet in chart.tables]
    sheets["About"] = pd.DataFrame(about, columns=["Sheet", "Its figure"])
    write_workbook(folder / "report.xlsx", sheets, wording)

    drawn = {c.name: (folder / "figures" / f"{c.name}.svg").read_bytes() for c in shown}
    page = _template(template, wording).render(
        charts={chart.name: chart for chart in shown},
        images={name: base64.b64encode(svg).decode() for name, svg in drawn.items()},
        key=words.key,
        settings={name: _setting(value) for name, value in settings.items()},
        reading=[printable(line) for line in reading.expandtabs().splitlines()],
        **variables,
    )
    with atomic(folder / "report.html") as temporary:
        temporary.write_text(page, encoding="utf-8")
    return folder / "report.html"


def _setting(value: Any) -> str:
    return str(value) if isinstance(value, str | Integral) else f"{value:.4g}"


def _template(name: str, wording: Wording) -> jinja2.Template:
    """Its own text and its variables get the `wording`, unless they are escaped already."""

    class Worded(Extension):
        def filter_stream(self, stream: TokenStream) -> Iterable[Token]:
            for token in stream:
                yield token._replace(value=wording(token.value)) if token.type == "data" else token

    def finalize(value: Any) -> Any:
        return value if hasattr(value, "__html__") else wording(printable(value))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lit_models.report", ""),
        autoescape=True,
        finalize=finalize,
        extensions=[Worded],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "counted": counted,
        "thousands": "{:,}".format,
    }
    return environment.get_template(name)
