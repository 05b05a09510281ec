"""Draw the speed ratios of races as an SVG: one row a race, on a logarithmic axis."""

import math
from collections.abc import Callable, Sequence
from html import escape

from benchmarks._racing.contestants import FASTCLF, SKLEARN
from benchmarks._racing.standing import Standing

WIDTH, ROW, TOP, MARGIN, LETTER = 760, 20, 62, 52, 6.6
INK, GRID, BLUE, ORANGE = "#24292f", "#dde1e6", "#0072b2", "#c85200"


def as_svg(standings: Sequence[Standing]) -> str:
    """Chart the races in which fastclf and a peer have answers of equal quality."""
    rows = [each for each in standings if each.ratio(each.fastest)]
    rows = [each for each in rows if each.equal_quality(FASTCLF.name)]
    if not rows:
        raise ValueError("no race has results of equal quality from both fastclf and a peer")
    logs = [math.log10(ratio) for row in rows for ratio in _ratios(row)]
    low, high = min(0, math.floor(min(logs))), max(1, math.ceil(max(logs)))
    left = LETTER * max(len(row.race) for row in rows) + MARGIN
    bottom = TOP + ROW * len(rows)

    def place(ratio: float) -> float:
        return left + (WIDTH - MARGIN - left) * (math.log10(ratio) - low) / (high - low)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 10}" '
        f'width="{WIDTH}" font-family="Helvetica, Arial, sans-serif" font-size="12" role="img">',
        "<title>How many times faster fastclf is, in each race</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        _text(12, 18, "Times faster than"),
        _ring(132, 18) + _text(143, 18, "the fastest peer", ORANGE),
        _dot(256, 18) + _text(266, 18, "scikit-learn", BLUE),
    ]
    for ratio in (10.0**power for power in range(low, high + 1)):
        parts.append(_line(place(ratio), TOP - 6, place(ratio), bottom, ratio == 1))
        parts.append(_text(place(ratio), TOP - 16, f"{ratio:,g}x", anchor="middle"))
    parts += [_row(row, TOP + ROW * (i + 0.5), place) for i, row in enumerate(rows)]
    return "\n".join([*parts, "</svg>\n"])


def _ratios(standing: Standing) -> list[float]:
    """Return the ratio over the fastest peer, then that over scikit-learn if it raced."""
    return list(filter(None, map(standing.ratio, (standing.fastest, SKLEARN.name))))


def _row(standing: Standing, y: float, place: Callable[[float], float]) -> str:
    near, *rest = _ratios(standing)
    parts = [_text(12, y, standing.race), _line(place(1), y, place(max([near, *rest])), y)]
    for far in rest:
        parts += [_dot(place(far), y), _text(place(far) + 9, y, _figure(far), BLUE)]
    parts += [_ring(place(near), y), _text(place(near) - 9, y, _figure(near), ORANGE, "end")]
    return "".join(parts)


def _figure(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}"


def _text(x: float, y: float, text: str, colour: str = INK, anchor: str = "start") -> str:
    halo = 'stroke="white" stroke-width="4" paint-order="stroke"'
    return (
        f'<text x="{x:.1f}" y="{y + 4:.1f}" fill="{colour}" text-anchor="{anchor}" {halo}>'
        f"{escape(text)}</text>"
    )


def _line(x1: float, y1: float, x2: float, y2: float, strong: bool = False) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{INK if strong else GRID}"/>'


def _dot(x: float, y: float) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{BLUE}"/>'


def _ring(x: float, y: float) -> str:
    outline = f'fill="none" stroke="{ORANGE}" stroke-width="2"'
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" {outline}/>'
