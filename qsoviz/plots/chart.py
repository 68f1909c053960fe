"""A chart as plain data. `render` draws it, for the dashboard and the report alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qsoanalysis.arrays import Floats, Interval, among
from qsoanalysis.draws import draw
from qsoanalysis.lines.lists import EMISSION
from qsoanalysis.vetting.verdict import Kind
from qsoviz.plots.theme import BLUE, GREY

MAX_POINTS = 5000  # in one layer; a browser draws more too slowly, and the eye gains nothing
Shape = Literal[
    "line", "points", "bars", "band", "whiskers", "spans", "rules", "levels", "image", "labels"
]


@dataclass(frozen=True, eq=False)
class Layer:
    shape: Shape
    columns: dict[str, Any]
    label: str = ""
    colour: str = BLUE
    ids: Sequence[Sequence[str]] = ()  # what selecting each point or bar selects
    style: dict[str, Any] = field(default_factory=dict)  # HoloViews options

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    def same_as(self, other: "Layer") -> bool:
        return self._content == other._content

    @property
    def _content(self) -> object:
        columns = [
            list(each) if np.asarray(each).dtype.kind in "OU" else each.tobytes()
            for each in self.columns.values()
        ]
        return self.shape, self.label, self.colour, self.style, self.ids, columns


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: str  # axis labels, with their units
    y: str
    layers: Sequence[Layer]
    caption: str = ""
    height: int = 250
    x_range: Interval | None = None
    y_range: Interval | None = None  # falling, to turn the axis over
    log_x: bool = False
    log_y: bool = False
    kind: Kind = "spectrum"  # of the ids in its layers
    live: bool = False  # a slider moves its lines, within fixed ranges

    def same_as(self, other: "Chart", *, but_for_lines: bool = False) -> bool:
        if vars(self) | {"layers": len(self.layers), "caption": ""} != vars(other) | {
            "layers": len(other.layers),
            "caption": "",
        }:
            return False
        return all(
            one.same_as(two)
            or (
                but_for_lines
                and one.shape == two.shape == "line"
                and (one.label, one.size) == (two.label, two.size)
            )
            for one, two in zip(self.layers, other.layers, strict=True)
        )

    def data(self) -> pd.DataFrame:
        """Everything that is drawn, a row per point."""
        tables = []
        for number, layer in enumerate(self.layers, 1):
            columns = layer.columns
            if layer.shape == "image":
                x, y = np.meshgrid(columns["x"], columns["y"])
                columns = {"x": x.ravel(), "y": y.ravel(), "value": columns["value"].ravel()}
            if layer.shape != "labels":
                tables.append(pd.DataFrame({"series": layer.label or f"layer {number}", **columns}))
        return pd.concat(tables, ignore_index=True).rename(columns={"x": self.x, "y": self.y})


def line(x: ArrayLike, y: ArrayLike, label: str = "", colour: str = BLUE, **style: Any) -> Layer:
    return Layer("line", _numbers(x=x, y=y), label, colour, style=style)


def lines(x: ArrayLike, rows: Floats, label: str = "", colour: str = BLUE) -> Layer:
    """Several thin curves on one x, as one layer."""
    y = np.pad(np.asarray(rows, float), ((0, 0), (0, 1)), constant_values=np.nan)
    return line(np.tile(np.append(x, np.nan), len(y)), y.ravel(), label, colour, line_width=1)


def points(
    x: ArrayLike,
    y: ArrayLike,
    ids: Sequence[str] = (),
    label: str = "",
    colour: str = BLUE,
    **style: Any,
) -> Layer:
    """With ids, each point leads to its spectrum. `size` may have a value for each point."""
    columns, names = _numbers(x=x, y=y), np.array(ids, object)
    if np.ndim(style.get("size", 0)):
        columns["size"], style["size"] = np.asarray(style["size"], float), "size"
    shown = np.isfinite(columns["x"] + columns["y"])
    if len(names) and shown.sum() > MAX_POINTS:
        label = f"{label} ({MAX_POINTS:,} of {shown.sum():,})"
        shown = among(pd.Index(names, object), draw(names[shown], MAX_POINTS, "points"))
    columns = {
        name: values[shown]
        for name, values in (columns | {"id": names} if len(names) else columns).items()
    }
    return Layer(
        "points", columns, label, colour, [(name,) for name in columns.get("id", ())], style
    )


def histogram(values: pd.Series, edges: Floats, label: str = "", colour: str = BLUE) -> Layer:
    """Of a series indexed by id. Values beyond the edges count in the end bars."""
    values = values.dropna()
    bars = np.digitize(values.to_numpy(float), edges[1:-1])
    names = values.index.to_numpy(object)
    ids = [names[bars == bar].tolist() for bar in range(len(edges) - 1)]
    columns = _numbers(x=edges[:-1], right=edges[1:], y=[len(each) for each in ids])
    return Layer("bars", columns, label, colour, ids)


def edges_for(values: ArrayLike, bars: int = 36) -> Floats:
    """Even bars over all but the far tails of the values."""
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    low, first, third, high = np.percentile(values if values.size else [0, 1], [0.5, 25, 75, 99])
    low, high = max(low, first - 5 * (third - first)), min(high, third + 5 * (third - first))
    count = int(np.clip(2 * np.sqrt(values.size), 6, bars))
    return np.linspace(low, high if high > low else low + 1, count + 1)


def band(
    x: ArrayLike, low: ArrayLike, high: ArrayLike, label: str = "", colour: str = BLUE
) -> Layer:
    columns = _numbers(x=x, low=low, high=high)
    known = np.isfinite(columns["low"] + columns["high"])
    return Layer("band", {name: values[known] for name, values in columns.items()}, label, colour)


def whiskers(x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str = BLUE) -> Layer:
    return Layer("whiskers", _numbers(x=x, low=low, high=high), "", colour)


def spans(intervals: Sequence[Interval], label: str = "", colour: str = GREY) -> Layer:
    """Shaded ranges of x."""
    left, right = np.reshape(intervals, (-1, 2)).T
    return Layer("spans", _numbers(x=left, right=right), label, colour)


def rules(x: Sequence[float], label: str = "", colour: str = GREY) -> Layer:
    """Vertical lines."""
    return Layer("rules", _numbers(x=x), label, colour)


def levels(y: Sequence[float], label: str = "", colour: str = GREY) -> Layer:
    """Horizontal lines."""
    return Layer("levels", _numbers(y=y), label, colour)


def image(x: ArrayLike, rows: Floats, ids: Sequence[str], limits: Interval) -> list[Layer]:
    """A row for each id on evenly spaced x, with a handle at its left that leads to it."""
    x, y = np.asarray(x, float), np.arange(1, len(rows) + 1)
    picture = Layer(
        "image", {"x": x, "y": y, "value": rows.astype(np.float32)}, style={"clim": limits}
    )
    return [
        picture,
        points(np.full(y.size, x[0] - (x[-1] - x[0]) / 100), y, ids, marker="square", size=5),
    ]


def line_names(wavelength: ArrayLike, y: float) -> list[Layer]:
    """The strong emission lines within a rest-frame range, named at height `y`."""
    low, high = np.min(wavelength), np.max(wavelength)
    inside = [each for each in EMISSION if each.major and low < each.wavelength < high]
    x = [each.wavelength for each in inside]
    has_room = np.diff(np.log(x), prepend=-np.inf) > 0.035 * np.log(high / low)
    text = [each.name if room else "" for each, room in zip(inside, has_room, strict=True)]
    names = Layer(
        "labels",
        {**_numbers(x=x, y=[y] * len(x)), "text": text},
        colour=GREY,
    )
    return [Layer("rules", _numbers(x=x), colour=GREY, style={"line_alpha": 0.35}), names]


def _numbers(**columns: ArrayLike) -> dict[str, Any]:
    return {name: np.asarray(values, float) for name, values in columns.items()}
