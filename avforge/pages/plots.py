"""Plots as inline SVG. A series takes its colour from its place, as in `legend`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from markupsafe import Markup

from avforge.pages.layout import series_class, tag
from avforge.scoring.intervals import Estimate

Point: TypeAlias = tuple[float, float]

_WIDTH, _HEIGHT = 340, 250
_LABEL_WIDTH, _LABEL_CHARACTERS = 132, 22


@dataclass(frozen=True, slots=True)
class Axis:
    low: float = 0.0
    high: float = 1.0
    title: str = ""

    @property
    def ticks(self) -> list[float]:
        """Up to six round values."""
        rough = (self.high - self.low) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough * 0.999)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        return [round(n * step, 10) for n in range(first, last + 1)]

    def place(self, value: float, start: float, end: float) -> float:
        return start + (end - start) * (value - self.low) / (self.high - self.low)


def intervals(
    rows: Mapping[str, Sequence[Estimate | None]], axis: Axis, *, mark: float | None = None
) -> Markup:
    """A row for each label, with a dot and its interval for each series. `mark` draws a line."""
    pitch = 12 + 9 * max(map(len, rows.values()))
    bottom = 4 + pitch * len(rows)

    def x(value: float) -> float:
        return axis.place(value, _LABEL_WIDTH, _WIDTH - 14)

    under, over = [], []
    for number, (label, found) in enumerate(rows.items()):
        top = 4 + number * pitch
        if number % 2 == 0:
            under.append(tag("rect", x=0, y=top, width=_WIDTH, height=pitch, class_="band"))
        cut = label if len(label) <= _LABEL_CHARACTERS else f"{label[: _LABEL_CHARACTERS - 1]}…"
        over.append(tag("text", cut, tag("title", label), x=4, y=top + pitch / 2 + 4))
        for series, each in enumerate(found):
            if each and each.value is not None:
                y, tip = top + 10.5 + 9 * series, f"{each.value:.3f} (n = {each.n:,})"
                parts = [tag("title", tip), tag("circle", cx=x(each.value), cy=y, r=3.2)]
                if each.low is not None and each.high is not None:
                    parts.append(tag("line", x1=x(each.low), x2=x(each.high), y1=y, y2=y))
                over.append(tag("g", *parts, class_=series_class(series)))
    for tick in axis.ticks:
        under += [_line(x(tick), 4, x(tick), bottom), _label(f"{tick:g}", x(tick), bottom + 14)]
    if mark is not None:
        under.append(_line(x(mark), 4, x(mark), bottom, "mark"))
    return _svg([*under, *over], bottom + 20)


def lines(series: Sequence[Sequence[Point]], x: Axis, y: Axis) -> Markup:
    drawn = []
    for number, points in enumerate(series):
        path = " ".join(f"{a:.1f},{b:.1f}" for a, b in _placed(points, x, y))
        drawn.append(tag("g", tag("polyline", points=path), class_=series_class(number)))
    return _svg([*_frame(x, y), *drawn], _HEIGHT)


def histogram(series: Sequence[Sequence[int]], x: Axis) -> Markup:
    """Counts in equal bins along `x`, each series as shares of its own total."""
    shares = [[count / (sum(counts) or 1) for count in counts] for counts in series]
    y = Axis(0.0, 1.05 * max(max(each, default=0) for each in shares) or 1.0, "share")
    (left, low), (right, high) = _corners(x, y)
    drawn = []
    for number, bins in enumerate(shares):
        pitch = (right - left) / max(1, len(bins))
        width = (pitch - 1.5) / len(series)
        tops = ((left + n * pitch, y.place(share, low, high)) for n, share in enumerate(bins))
        bars = (
            tag("rect", x=start + number * width, y=top, width=width, height=low - top)
            for start, top in tops
        )
        drawn.append(tag("g", *bars, class_=f"bars {series_class(number)}"))
    return _svg([*_frame(x, y), *drawn], _HEIGHT)


def scatter(
    series: Sequence[Sequence[Point]], x: Axis, y: Axis, *, mark: Point | None = None
) -> Markup:
    """`mark` draws a cross through a point. Points of a series that coincide are drawn once."""
    drawn = []
    for across, down in _placed([mark] if mark else [], x, y):
        (left, low), (right, high) = _corners(x, y)
        drawn += [_line(across, low, across, high, "mark"), _line(left, down, right, down, "mark")]
    for number, points in enumerate(series):
        spots = dict.fromkeys((round(a), round(b)) for a, b in _placed(points, x, y))
        dots = (tag("circle", cx=a, cy=b, r=2.4) for a, b in spots)
        drawn.append(tag("g", *dots, class_=f"cloud {series_class(number)}"))
    return _svg([*_frame(x, y), *drawn], _HEIGHT)


def parity(points: Sequence[Point | None], x: Axis, y: Axis) -> Markup:
    """One dot for each series that has one, and the diagonal."""
    (left, low), (right, high) = _corners(x, y)
    dots = (
        tag("g", tag("circle", cx=across, cy=down, r=4), class_=series_class(number))
        for number, point in enumerate(points)
        for across, down in _placed([point] if point else [], x, y)
    )
    return _svg([*_frame(x, y), _line(left, low, right, high, "mark"), *dots], _HEIGHT)


def _corners(x: Axis, y: Axis) -> list[Point]:
    return _placed([(x.low, y.low), (x.high, y.high)], x, y)


def _placed(points: Sequence[Point], x: Axis, y: Axis) -> list[Point]:
    return [(x.place(a, 46, _WIDTH - 14), y.place(b, _HEIGHT - 38, 10)) for a, b in points]


def _frame(x: Axis, y: Axis) -> Iterator[Markup]:
    (left, low), (right, high) = _corners(x, y)
    for tick in x.ticks:
        across = x.place(tick, left, right)
        yield _line(across, low, across, high) + _label(f"{tick:g}", across, low + 15)
    for tick in y.ticks:
        down = y.place(tick, low, high)
        yield _line(left, down, right, down)
        yield tag("text", f"{tick:g}", x=left - 6, y=down + 4, text_anchor="end")
    yield _label(x.title, (left + right) / 2, _HEIGHT - 6)
    turned = f"translate(11 {(low + high) / 2}) rotate(-90)"
    yield tag("text", y.title, transform=turned, text_anchor="middle")


def _line(x1: float, y1: float, x2: float, y2: float, kind: str = "rule") -> Markup:
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, class_=kind)


def _label(text: str, x: float, y: float) -> Markup:
    return tag("text", text, x=x, y=y, text_anchor="middle")


def _svg(parts: Sequence[Markup], height: float) -> Markup:
    return tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {height}", role="img")
