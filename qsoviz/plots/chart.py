"""A chart as plain data.

A `Chart` is a title, two axis labels and some layers of numbers. `render` draws it for a browser,
`paper` draws it for print, and `Chart.data` gives it as a table, so the three always agree.
"""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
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
_NAMED_LAST = "Si IV", "[O II]", "Hγ"  # they give way to stronger lines, where names would overlap
_LETTER = 0.0115  # the width of a letter in a line's name, as a share of a plot on a laptop
Shape = Literal[
    "line", "points", "bars", "band", "whiskers", "spans", "rules", "levels", "image", "labels"
]


@dataclass(frozen=True, eq=False)
class Layer:
    """One set of marks. Layers with the same `label` share a legend entry, and hide together."""

    shape: Shape
    columns: dict[str, Any]
    label: str = ""
    colour: str = BLUE
    _: KW_ONLY
    name: str = ""  # what a saved table calls it, if not its label
    ids: Sequence[Sequence[str]] = ()  # what selecting each point or bar selects
    style: dict[str, Any] = field(default_factory=dict)  # such as line_width, size and alpha
    undrawn: pd.DataFrame | None = None  # `x`, `y` and `id` of the points past MAX_POINTS

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def is_guide(self) -> bool:
        """Whether it only annotates the data, and has no say in the ranges of the axes."""
        return self.shape in ("rules", "levels", "labels", "spans")

    def same_as(self, other: "Layer") -> bool:
        return self._content == other._content

    @property
    def _content(self) -> object:
        columns = [
            list(each) if np.asarray(each).dtype.kind in "OU" else each.tobytes()
            for each in self.columns.values()
        ]
        return self.shape, self.label, self.colour, self.style, self.ids, columns

    def table(self) -> pd.DataFrame:
        """Return a row for each point, bar or pixel."""
        if self.shape == "image":
            x, y = np.meshgrid(self.columns["x"], self.columns["y"])
            values = self.columns["value"].ravel()
            return pd.DataFrame({"x": x.ravel(), "y": y.ravel(), "value": values})
        rows = pd.DataFrame(self.columns).drop(columns="size", errors="ignore")
        rows = rows.dropna(subset=[name for name in "xy" if name in rows])
        return rows.rename(columns={"value": self.style.get("clabel", "value")})


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: str  # axis labels, with their units
    y: str
    layers: Sequence[Layer]
    caption: str = ""
    _: KW_ONLY
    reference: str = ""  # the figure of a paper that it repeats
    height: int = 250  # pixels on screen; in print, it sets the shape
    x_range: Interval | None = None
    y_range: Interval | None = None  # falling, to turn the axis over
    log_x: bool = False
    log_y: bool = False
    kind: Kind = "spectrum"  # of the ids in its layers
    live: bool = False  # a slider moves its lines, within fixed ranges
    lasso: bool = False  # a drag draws a lasso, and not a box

    def same_as(self, other: "Chart", *, but_for_lines: bool = False) -> bool:
        """Say whether a figure of `other` can show this chart, perhaps by moving its lines."""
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

    def extent(self, axis: Literal["x", "y"]) -> Interval:
        """Return the axis's own range, or else one that holds the data with a little room."""
        given, logarithmic = (
            (self.x_range, self.log_x) if axis == "x" else (self.y_range, self.log_y)
        )
        if given and given[0] != given[1] and min(given) > (0 if logarithmic else -np.inf):
            return float(given[0]), float(given[1])
        layers = [each for each in self.layers if each.size and not each.is_guide]
        shapes = {each.shape for each in layers}
        names = ("x", "right") if axis == "x" else ("y", "low", "high")
        parts = [each.columns[name] for each in layers for name in names if name in each.columns]
        standing = axis == "y" and "bars" in shapes and not logarithmic
        values = np.concatenate([[0] if standing else [], *parts])
        values = np.log10(values[values > 0]) if logarithmic else values
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if values.size else (0, 1)
        share = 0 if axis == "x" and shapes <= {"line", "band"} else 0.06 if axis == "y" else 0.04
        room = share * (high - low) if high > low else 1
        ends = np.array([low - (0 if standing else room), high + room], float)
        low, high = (10**ends if logarithmic else ends).tolist()
        return low, high

    def without(self, labels: Collection[str]) -> "Chart":
        """Return the chart with these entries of its legend left out."""
        return replace(self, layers=[each for each in self.layers if each.label not in labels])

    def data(self) -> pd.DataFrame:
        """Return what is drawn within the ranges, a row per point, with its `series`.

        A curve keeps a peak that leaves the top of the plot. Unnamed guides are left out.
        """
        tables = [
            self._within_ranges(layer).assign(series=layer.name or layer.label or self.title)
            for layer in self.layers
            if layer.size and (layer.name or layer.label or not layer.is_guide)
        ]
        table = pd.concat(tables or [pd.DataFrame(columns=["series", "x", "y"])], ignore_index=True)
        table.insert(0, "series", table.pop("series"))
        for axis, label in (("x", self.x), ("y", self.y)):
            table = table if label in table else table.rename(columns={axis: label})
        return table

    def _within_ranges(self, layer: Layer) -> pd.DataFrame:
        rows = layer.table()
        if self.x_range and "x" in rows:
            low, high = sorted(self.x_range)
            rows = rows[(rows.get("right", rows["x"]) >= low) & (rows["x"] <= high)]
        if self.y_range and layer.shape in ("points", "image"):
            rows = rows[rows["y"].between(*sorted(self.y_range))]
        return rows


def line(
    x: ArrayLike, y: ArrayLike, label: str = "", colour: str = BLUE, *, name: str = "", **style: Any
) -> Layer:
    """Make a curve, which a NaN breaks."""
    return Layer("line", _numbers(x=x, y=y), label, colour, name=name, style=style)


def lines(
    x: ArrayLike,
    rows: Floats,
    label: str = "",
    colour: str = BLUE,
    *,
    name: str = "",
    **saved: ArrayLike,
) -> Layer:
    """Make one layer of thin curves, `rows` (curves, points), on the same `x`.

    Each of `saved` is a further column of the saved table, with a value for each curve, such as
    its number or id, or for each point, such as its value before it was scaled and offset.
    """
    shape = len(rows), np.size(x) + 1  # a NaN after each curve lifts the pen
    y = np.pad(np.asarray(rows, float), ((0, 0), (0, 1)), constant_values=np.nan)
    columns = _numbers(x=np.tile(np.append(x, np.nan), len(y)), y=y.ravel())
    for column, given in saved.items():
        values = np.asarray(given)
        padded = values[:, None] if values.ndim == 1 else np.pad(values, ((0, 0), (0, 1)))
        columns[column] = np.broadcast_to(padded, shape).ravel()
    return Layer("line", columns, label, colour, name=name, style={"line_width": 1})


def points(
    x: ArrayLike,
    y: ArrayLike,
    ids: Sequence[str] = (),
    label: str = "",
    colour: str = BLUE,
    *,
    name: str = "",
    shade: pd.Series | None = None,
    **style: Any,
) -> Layer:
    """Make a scatter plot. With `ids`, each point leads to its spectrum.

    `size` may have a value for each point. `shade` colours each by a number, on a scale that
    bears the series' name.
    """
    columns, names, undrawn = _numbers(x=x, y=y), np.array(ids, object), None
    if np.ndim(style.get("size", 0)):
        columns["size"], style["size"] = np.asarray(style["size"], float), "size"
    if shade is not None:
        columns["value"] = shade.to_numpy(float, na_value=np.nan)
        style |= {"clim": central(shade, margin=0), "clabel": str(shade.name)}
    shown = finite = np.isfinite(columns["x"] + columns["y"])
    if len(names):
        columns["id"] = names
    if len(names) and finite.sum() > MAX_POINTS:
        name, label = name or label, f"{label} ({MAX_POINTS:,} of {finite.sum():,})".strip()
        shown = among(pd.Index(names, object), draw(names[finite], MAX_POINTS, "points")) & finite
        undrawn = pd.DataFrame(columns)[finite & ~shown]
    columns = {column: values[shown] for column, values in columns.items()}
    linked = [(each,) for each in columns.get("id", ())]
    return Layer(
        "points", columns, label, colour, name=name, ids=linked, style=style, undrawn=undrawn
    )


def histogram(values: pd.Series, edges: Floats, label: str = "", colour: str = BLUE) -> Layer:
    """Count a series that is indexed by id. Values beyond the edges count in the end bars."""
    values = values.dropna()
    bars = np.digitize(values.to_numpy(float), edges[1:-1])
    names = values.index.to_numpy(object)
    ids = [names[bars == bar].tolist() for bar in range(len(edges) - 1)]
    columns = _numbers(x=edges[:-1], right=edges[1:], y=[len(each) for each in ids])
    return Layer("bars", columns, label, colour, ids=ids)


def edges_for(values: ArrayLike, bars: int = 36) -> Floats:
    """Return the edges of at most `bars` even bars over all but the far tails of the values."""
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    low, first, third, high = np.percentile(values if values.size else [0, 1], [0.5, 25, 75, 99])
    low, high = max(low, first - 5 * (third - first)), min(high, third + 5 * (third - first))
    count = int(np.clip(2 * np.sqrt(values.size), 6, bars))
    return np.linspace(low, high if high > low else low + 1, count + 1)


def central(values: ArrayLike, *, margin: float = 0.2) -> Interval:
    """Return a range that a few wild values can't stretch, widened by a share of itself."""
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    low, high = np.percentile(values if values.size else [0], [1, 99]).tolist()
    room = margin * (high - low) if high > low else 1
    return low - room, high + room


def log_ticks(low: float, high: float) -> list[float]:
    """Return round values for a logarithmic axis, as many at its low end as at its high end."""
    decades = np.log10(high / low)
    steps = (1, 1.5, 2, 3, 4, 5, 7) if decades < 1.2 else (1, 2, 5) if decades < 3 else (1,)
    powers = range(int(np.floor(np.log10(low))), int(np.ceil(np.log10(high))) + 1)
    ticks = (float(f"{step}e{power}") for power in powers for step in steps)
    return [each for each in ticks if low <= each <= high]


def band(
    x: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    label: str = "",
    colour: str = BLUE,
    *,
    name: str = "",
) -> Layer:
    """Shade the area between two curves."""
    columns = _numbers(x=x, low=low, high=high)
    known = np.isfinite(columns["low"] + columns["high"])
    columns = {column: values[known] for column, values in columns.items()}
    return Layer("band", columns, label, colour, name=name)


def whiskers(
    x: ArrayLike, low: ArrayLike, high: ArrayLike, label: str = "", colour: str = BLUE
) -> Layer:
    """Make a vertical bar from `low` to `high` at each x."""
    return Layer("whiskers", _numbers(x=x, low=low, high=high), label, colour)


def spans(
    intervals: Sequence[Interval], label: str = "", colour: str = GREY, *, top: float = 1
) -> Layer:
    """Shade ranges of x, from the foot of the plot to the share `top` of its height."""
    left, right = np.reshape(intervals, (-1, 2)).T
    return Layer("spans", _numbers(x=left, right=right), label, colour, style={"top": top})


def rules(x: ArrayLike, label: str = "", colour: str = GREY, *, name: str = "") -> Layer:
    """Make dashed vertical lines."""
    return Layer("rules", _numbers(x=x), label, colour, name=name)


def levels(y: ArrayLike, label: str = "", colour: str = GREY, *, name: str = "") -> Layer:
    """Make dashed horizontal lines."""
    return Layer("levels", _numbers(y=y), label, colour, name=name)


def labels(x: ArrayLike, y: ArrayLike, text: Sequence[str], colour: str = GREY) -> Layer:
    """Write words, each with its top left corner at a point."""
    return Layer("labels", {**_numbers(x=x, y=y), "text": list(text)}, colour=colour)


def image(x: ArrayLike, rows: Floats, ids: Sequence[str], limits: Interval) -> list[Layer]:
    """Make a row for each id on evenly spaced x, with a handle at its left that leads to it."""
    x, y = np.asarray(x, float), np.arange(1, len(rows) + 1)
    columns = {"x": x, "y": y, "value": rows.astype(np.float32)}
    handles = np.full(y.size, x[0] - (x[-1] - x[0]) / 100)
    return [
        Layer("image", columns, style={"clim": limits}),
        points(handles, y, ids, name="Id of each row", marker="square", size=5),
    ]


def line_names(wavelength: ArrayLike, y: float, *, logarithmic: bool = False) -> list[Layer]:
    """Mark the strong emission lines within a rest-frame range, and name them at height `y`."""
    low, high = np.min(wavelength), np.max(wavelength)
    inside = [each for each in EMISSION if each.major and low < each.wavelength < high]
    x = np.array([each.wavelength for each in inside])
    widths = _LETTER * np.array([len(each.name) + 0.5 for each in inside])
    places = np.log(x / low) / np.log(high / low) if logarithmic else (x - low) / (high - low)
    places = np.minimum(places, 1 - widths)  # a name at the right edge moves in, to stay whole
    ends = places + widths
    named: list[int] = []
    for at in sorted(range(len(inside)), key=lambda at: inside[at].name in _NAMED_LAST):
        if all(places[at] > ends[other] or ends[at] < places[other] for other in named):
            named.append(at)
    text = [each.name if at in named else "" for at, each in enumerate(inside)]
    starts = low * (high / low) ** places if logarithmic else low + (high - low) * places
    return named_rules(x, y, text, starts=starts)


def named_rules(
    x: ArrayLike, y: float, text: Sequence[str], colour: str = GREY, starts: ArrayLike | None = None
) -> list[Layer]:
    """Make faint vertical lines, each with its words at height `y`, from the line or `starts`."""
    faint = Layer("rules", _numbers(x=x), colour=colour, style={"line_alpha": 0.35})
    return [faint, labels(x if starts is None else starts, [y] * len(text), text, colour)]


def _numbers(**columns: ArrayLike) -> dict[str, Any]:
    return {name: np.asarray(values, float) for name, values in columns.items()}
