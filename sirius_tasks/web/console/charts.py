"""The geometry of a stacked bar chart, in percent of its box, so that the SVG fits any width."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_TOP, _FLOOR = 4.0, 88.0  # labels go below the floor
_MIN_SLOTS = 16  # keeps bars narrow when there are only a few
_MIN_HEIGHT = 1.2  # one failure among thousands must still show
_LABELS = 6


@dataclass(frozen=True)
class Column:
    label: str
    values: Mapping[str, int]  # by series, from the bottom up
    link: str | None = None
    incomplete: bool = False


@dataclass(frozen=True)
class Bar:
    column: Column
    x: float
    width: float
    pieces: list[tuple[str, float, float]]  # series, y, height
    label_rank: int  # 1 for a label that is always shown, 2 for one that needs a wide screen, 0 for none


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    gridlines: list[tuple[int, float]]  # value, y


def stacked_bars(columns: Sequence[Column]) -> Chart:
    step = _round_up(max((sum(column.values.values()) for column in columns), default=0) / 4)
    scale = (_FLOOR - _TOP) / (4 * step)
    slots = max(len(columns), _MIN_SLOTS)
    width = 94 / slots
    ranks = {number * math.ceil(slots / _LABELS): 1 + number % 2 for number in range(_LABELS)}
    bars = [
        Bar(column, 6 + index * width, width * 0.72, _pieces(column, scale), ranks.get(index, 0))
        for index, column in enumerate(columns)
    ]
    return Chart(bars, [(line * step, _FLOOR - line * step * scale) for line in range(5)])


def _pieces(column: Column, scale: float) -> list[tuple[str, float, float]]:
    pieces, y = [], _FLOOR
    for series, value in column.values.items():
        if value:
            height = max(value * scale, _MIN_HEIGHT)
            y -= height
            pieces.append((series, y, height))
    return pieces


def _round_up(value: float) -> int:
    """The next step that reads well on an axis."""
    magnitude = 10 ** math.floor(math.log10(max(value, 1)))
    return next(int(each * magnitude) for each in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10) if int(each * magnitude) >= value)
