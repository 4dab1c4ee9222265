"""Small SVG charts, legible on a light or a dark page."""

import math
from html import escape

WIDTH = 680
INK, GRID, WIN, LOSS, THIRD = "#222", "#ddd", "#2166ac", "#d6402b", "#777"


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK) -> str:
    place = f'x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def line(points: list[tuple[float, float]], colour: str, width: float = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def document(title: str, height: int, parts: list[str]) -> str:
    size = f'width="{WIDTH}" height="{height}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    paper = f'<rect {size} fill="white"/>'
    return "\n".join([head, paper, text(8, 14, title), *parts, "</svg>\n"])


def ratio_bars(title: str, bars: list[tuple[str, float, float]]) -> str:
    """Bars of (name, ratio, target) that grow from 1 on a log scale: half is as long as double."""
    left, right, top, pitch = 210, WIDTH - 50, 34, 19
    values = [value for _, ratio, target in bars for value in (ratio, target) if value > 0]
    least, most = min(0.8, *values, 1), max(1.25, *values, 1)
    bottom = top + pitch * len(bars)

    def x_of(ratio: float) -> float:
        return left + (right - left) * math.log(max(ratio, least) / least) / math.log(most / least)

    parts = []
    for index, (name, ratio, target) in enumerate(bars):
        y = top + pitch * (index + 0.5)
        colour = WIN if ratio >= 1 else LOSS
        parts.append(text(left - 10, y, name, "end"))
        parts.append(line([(x_of(1), y), (x_of(ratio), y)], colour, pitch - 6))
        parts.append(text(WIDTH - 8, y, f"{ratio:.2f}", "end", colour))
        if target:
            parts.append(line([(x_of(target), y - 8), (x_of(target), y + 8)], INK, 2))
    parts.append(line([(x_of(1), top - 4), (x_of(1), bottom + 4)], THIRD))
    parts.append(text(x_of(1), bottom + 14, "1", "middle"))
    legend = "Right of 1, gemmd is ahead; left of it, behind. A black tick is the case's target."
    parts.append(text(8, bottom + 32, legend, colour=THIRD))
    return document(title, bottom + 46, parts)


def rate_lines(title: str, series: dict[str, list[tuple[int, float]]]) -> str:
    """Up to three lines of (clients, rate), with both axes from zero."""
    left, right, top, bottom = 70, WIDTH - 70, 36, 270
    counts = sorted({clients for points in series.values() for clients, _ in points})
    highest = max(rate for points in series.values() for _, rate in points)
    power = 10 ** math.floor(math.log10(highest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= highest)
    steps = math.ceil(highest / step)

    def place(clients: int, rate: float) -> tuple[float, float]:
        x = left + (right - left) * clients / counts[-1]
        return x, bottom - (bottom - top) * rate / (steps * step)

    parts = [text((left + right) / 2, bottom + 32, "clients", "middle")]
    for rate in (index * step for index in range(steps + 1)):
        y = place(0, rate)[1]
        parts += [line([(left, y), (right, y)], GRID), text(left - 8, y, f"{rate:,.0f}", "end")]
    parts += [text(place(clients, 0)[0], bottom + 14, str(clients), "middle") for clients in counts]
    for (name, points), colour in zip(series.items(), (WIN, LOSS, THIRD), strict=False):
        places = [place(*point) for point in points]
        parts.append(line(places, colour, 2))
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>' for x, y in places]
        parts.append(text(places[-1][0] + 8, places[-1][1], name, colour=colour))
    return document(title, bottom + 46, parts)
