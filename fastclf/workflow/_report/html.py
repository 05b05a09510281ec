"""The elements of a page that has no script and loads nothing. All text is escaped here."""

import base64
import io
from collections.abc import Callable, Collection, Iterable
from html import escape
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from fastclf._core.text import printable

HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 72rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: clamp(1.4rem, 5vw, 2rem); line-height: 1.2 }
h2, summary { margin-top: 2.4rem; border-bottom: 1px solid #d5dae1; font-size: 1.4rem }
summary { margin-bottom: 1rem; font-weight: 700; cursor: pointer }
h3 { margin: 0 0 .3rem; font-size: 1.05rem }
ul { padding-left: 1.2rem }
.answer { font-size: 1.1rem; font-weight: 600 }
.warning { padding: .6rem .9rem; background: #fff4dc; border-left: 4px solid #d18b00 }
.scrolls { overflow-x: auto }
table { border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums;
  white-space: nowrap }
th, td { padding: .25rem .5rem; text-align: right; border-bottom: 1px solid #e6e9ee }
.text { text-align: left }
.chosen { background: #e8f1fb; font-weight: 600 }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem }
dt, figcaption, footer, .legend { color: #566070 }
dd, figure { margin: 0; min-width: 0 }
.figures { display: grid; gap: 2rem; margin-top: 1.5rem;
  grid-template-columns: repeat(auto-fill, minmax(min(28rem, 100%), 1fr)) }
img { width: 100% }
figcaption, footer, .legend { margin-top: .4rem; font-size: .9rem }
footer { margin-top: 2rem }
@media (max-width: 30rem) { table { font-size: .75rem } th, td { padding: .25rem .3rem } }
</style>"""
_WIDTH, _DPI = 6.0, 140


class Picture(NamedTuple):
    """`draw` takes ``ax=``."""

    title: str
    caption: str
    draw: Callable[..., Any]
    height: float = 4.5  #: In inches.


def tag(name: str, text: str, style: str = "") -> str:
    """Enclose text."""
    attribute = f' class="{style}"' * bool(style)
    return f"<{name}{attribute}>{escape(printable(text))}</{name}>"


def bullets(items: Iterable[str]) -> str:
    """Make a list."""
    return f"<ul>{''.join(tag('li', item) for item in items)}</ul>"


def facts(pairs: Iterable[list[str]]) -> str:
    """Put each name beside its value."""
    return f"<dl>{''.join(tag('dt', name) + tag('dd', value) for name, value in pairs)}</dl>"


def table(cells: list[list[str]], left: Collection[int] = (), chosen: int | None = None) -> str:
    """Make a table, whose head is the first row. `chosen` counts the rows below that from 0."""

    def row(name: str, texts: list[str], marked: bool = False) -> str:
        body = (tag(name, text, "text" * (i in left)) for i, text in enumerate(texts))
        return ('<tr class="chosen">' if marked else "<tr>") + f"{''.join(body)}</tr>\n"

    body = "".join(row("td", texts, i == chosen) for i, texts in enumerate(cells[1:]))
    whole = f"<table><thead>{row('th', cells[0])}</thead><tbody>{body}</tbody></table>"
    return f'<div class="scrolls">{whole}</div>'


def captioned(title: str, body: str, caption: str) -> str:
    """Frame an element."""
    return f"<figure>{tag('h3', title)}{body}{tag('figcaption', caption)}</figure>"


def _drawn(item: Picture) -> str:
    figure, png = Figure((_WIDTH, item.height), layout="constrained"), io.BytesIO()
    try:
        item.draw(ax=figure.subplots())
        figure.savefig(png, format="png", dpi=_DPI)
    except ValueError as error:  # Such as classes with no direction between them.
        body = tag("p", f"This cannot be drawn: {error}")
    else:
        source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        body = f'<img alt="{escape(printable(item.title))}" src="{source}">'
    return captioned(item.title, body, item.caption)


def side_by_side(items: Iterable[Picture | str]) -> str:
    """Lay out pictures and `captioned` elements, in as many columns as fit."""
    parts = (item if isinstance(item, str) else _drawn(item) for item in items)
    return f'<div class="figures">{"".join(parts)}</div>'


def folded(title: str, body: str) -> str:
    """Make a section that opens on a click."""
    return f"<details>{tag('summary', title)}{body}</details>"
