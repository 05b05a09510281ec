"""Write a comparison as one HTML file, which has no script and loads nothing."""

import base64
import io
import itertools
import warnings
from collections.abc import Iterable, Iterator
from html import escape

from matplotlib.figure import Figure

from fastclf import __version__
from fastclf._core.text import printable
from fastclf.io._atomic import FilePath, replacing
from fastclf.workflow._compare.ranking import Ranking
from fastclf.workflow._report.figures import ReportFigure, report_figures
from fastclf.workflow._report.text import legend, ranking_cells, verdict

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 72rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5dae1 }
.ranking { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .3rem .8rem; text-align: right; border-bottom: 1px solid #e6e9ee }
:is(th, td):is(:nth-child(2), :last-child) { text-align: left }
tbody tr:first-child { background: #e8f1fb; font-weight: 600 }
.pictures { display: grid; gap: 2rem;
  grid-template-columns: repeat(auto-fill, minmax(min(28rem, 100%), 1fr)) }
figure, h3 { margin: 0 }
img { width: 100% }
figcaption, footer, .legend { color: #566070; font-size: .9rem }
footer { margin-top: 2rem }
</style>"""


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(printable(text))}</{name}>"


def _list(items: Iterable[str]) -> str:
    return f"<ul>{''.join(_tag('li', item) for item in items)}</ul>"


def _table(head: list[str], *rows: list[str]) -> str:
    body = "".join(f"<tr>{''.join(_tag('td', cell) for cell in row)}</tr>\n" for row in rows)
    names = "".join(_tag("th", cell) for cell in head)
    table = f"<table><thead><tr>{names}</tr></thead>\n<tbody>{body}</tbody></table>"
    return f'<div class="ranking">{table}</div>'


def _figure(item: ReportFigure) -> str:
    figure, png = Figure((6.4, 4.8), layout="constrained"), io.BytesIO()
    try:
        item.draw(ax=figure.subplots())
        figure.savefig(png, format="png", dpi=130)
    except ValueError as error:  # Such as classes with no direction between them.
        body = _tag("p", f"This cannot be drawn: {error}")
    else:
        source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        body = f'<img alt="{escape(item.title)}" src="{source}">'
    return f"<figure>{_tag('h3', item.title)}{body}{_tag('figcaption', item.caption)}</figure>"


def _parts(result: Ranking) -> Iterator[str]:
    title = f"Classifiers for {result.data.name}"
    yield from (_HEAD, _tag("title", title), _tag("h1", title), _table(*ranking_cells(result)))
    yield from (_tag("p", line) for line in verdict(result))
    yield _tag("p", " ".join(legend(result)), ' class="legend"')
    yield _tag("h2", "What was read") + _list(result.data.describe())
    if notes := result.data.notes + result.notes:
        yield _tag("h2", "Notes") + _list(notes)
    for section, members in itertools.groupby(report_figures(result), lambda item: item.section):
        yield f'{_tag("h2", section)}<div class="pictures">{"".join(map(_figure, members))}</div>'
    yield _tag("footer", f"Made by fastclf {__version__}.") + "</html>\n"


def write_report(result: Ranking, path: FilePath) -> None:
    """Write the page. If that fails, an earlier file stays as it was."""
    # The comparison has reported what these models warn of.
    with warnings.catch_warnings(action="ignore"):
        page = "\n".join(_parts(result))
    with replacing(path) as file:
        file.write(page.encode())
