"""The geometry of the dashboard's line charts. A template draws it as SVG, which needs no script."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 560, 220
LEFT, RIGHT, TOP, BOTTOM = 48, 544, 12, 192
Point = tuple[float, float]


@dataclass(frozen=True)
class Line:
    name: str
    last: float
    points: list[Point]


@dataclass(frozen=True)
class Chart:
    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def line_chart(series: Mapping[str, Sequence[Point]], label: Callable[[float], str]) -> Chart:
    """`label` spells a value of x. Every series has at least one point."""
    xs = sorted({x for points in series.values() for x, _ in points})
    ticks = _round_ticks([y for points in series.values() for _, y in points])

    def across(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * ((x - xs[0]) / (xs[-1] - xs[0]) if len(xs) > 1 else 0.5), 1)

    def up(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (y - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    labelled = sorted({xs[round(share * (len(xs) - 1))] for share in (0, 1 / 3, 2 / 3, 1)})
    return Chart(
        [
            Line(name, points[-1][1], [(across(x), up(y)) for x, y in points])
            for name, points in series.items()
        ],
        [(across(x), label(x)) for x in labelled],
        [(up(y), f"{y:g}") for y in ticks],
    )


def _round_ticks(values: Sequence[float]) -> list[float]:
    """Steps of 1, 2 or 5 times a power of ten, which enclose the values."""
    rough = max(max(values) - min(values), 0.02) / 4
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    last = math.ceil(max(values) / step)
    return [
        round(step * count, 10) for count in range(min(math.floor(min(values) / step), last - 1), last + 1)
    ]
