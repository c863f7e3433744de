"""The geometry of a bar chart, in percent of its box, so that it fits any width and its text keeps its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

# The room left for the bars. Labels stand to their left and below them.
LEFT, TOP, BOTTOM = 14.0, 3.0, 88.0
WIDEST_SLOT = 14.0
MOST_LABELS = 8


@dataclass(frozen=True)
class Bar:
    x: float
    width: float
    segments: list[tuple[float, float]]
    """The top and height of each value, stacked from the bottom."""
    labelled: bool


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    ticks: list[tuple[float, float]]
    """The value and place of each grid line."""
    left: float = LEFT


def chart(columns: Sequence[Sequence[float]]) -> Chart | None:
    """`None` if there is nothing to draw."""
    tallest = max(map(sum, columns), default=0)
    if tallest <= 0:
        return None
    magnitude = 10.0 ** math.floor(math.log10(tallest / 4))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor * 4 >= tallest)
    steps = math.ceil(tallest / step)
    scale, slot = (BOTTOM - TOP) / (steps * step), min((100 - LEFT) / len(columns), WIDEST_SLOT)
    every = math.ceil(len(columns) / MOST_LABELS)
    bars = []
    for index, values in enumerate(columns):
        segments = [(BOTTOM - sum(values[: n + 1]) * scale, value * scale) for n, value in enumerate(values)]
        bars.append(Bar(LEFT + (index + 0.15) * slot, 0.7 * slot, segments, index % every == 0))
    return Chart(bars, [(n * step, BOTTOM - n * step * scale) for n in range(steps + 1)])
