"""Draw a `Chart` with HoloViews."""

from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models import BoxSelectTool, BoxZoomTool, HoverTool, ResetTool, TapTool
from holoviews.plotting.bokeh import BokehRenderer

from qsoviz.plots.chart import Chart, Layer
from qsoviz.plots.theme import FONT, THEMES, Theme, apply_theme

_RENDERER = BokehRenderer.instance(mode="server", webgl=False)  # WebGL is slower without a GPU


@dataclass(frozen=True)
class Drawn:
    figure: Any  # Bokeh's
    sources: list[tuple[Layer, Any]]  # each layer with its ColumnDataSource

    def move_lines(self, chart: Chart) -> None:
        """Show a chart that differs from the one drawn only in its lines."""
        for at, layer in enumerate(_data_layers(chart)):
            before, source = self.sources[at]
            if not layer.same_as(before):
                source.data = dict(layer.columns)
            self.sources[at] = layer, source

    def select(self, ids: set[str]) -> None:
        for layer, source in self.sources:
            if layer.ids:
                source.selected.indices = [
                    row for row, names in enumerate(layer.ids) if not ids.isdisjoint(names)
                ]


def render(chart: Chart, theme: Theme) -> Drawn:
    layers = _data_layers(chart)
    elements = [_element(layer) for layer in layers] or [hv.Curve([])]
    # Each chart is its own plot, so HoloViews can't link axes that happen to share a name.
    plot = _RENDERER.get_plot(hv.Overlay(elements).opts(backend="bokeh", **_options(chart)))
    figure, handles = plot.state, [each.handles for each in plot.subplots.values()]
    drawn = [(layer, each["glyph_renderer"]) for layer, each in zip(layers, handles, strict=False)]
    selectable = [renderer for layer, renderer in drawn if layer.ids]
    for layer, renderer in drawn:
        if "id" in layer.columns:  # HoloViews sends only the columns that it draws
            renderer.data_source.data["id"] = layer.columns["id"].tolist()
    _outline(figure, [each for each in drawn if each[0].shape == "bars"])
    _add_tools(figure, selectable)
    for layer in chart.layers:
        if layer.size and _is_guide(layer):
            _add_guide(figure, layer)
    for renderer in figure.renderers:  # Bokeh walks every model at each change of the page
        renderer.update(hover_glyph=None, muted_glyph=None, selection_glyph=None)
        renderer.nonselection_glyph = (
            renderer.nonselection_glyph if renderer in selectable else None
        )
    figure.update(
        sizing_mode="stretch_width", output_backend="canvas", min_border_left=54, min_border_top=4
    )
    for legend in figure.legend:  # above the axes, where it can hide no data
        legend.update(
            orientation="horizontal", location="top_left", padding=0, margin=2, spacing=12
        )
        legend.update(glyph_height=12, glyph_width=16, label_height=12, click_policy="hide")
        legend.ncols = (
            "auto" if sum(len(layer.label) + 6 for layer in layers if layer.label) < 95 else 3
        )
    apply_theme(figure, theme)
    return Drawn(
        figure, [(layer, each["source"]) for layer, each in zip(layers, handles, strict=False)]
    )


def standalone(chart: Chart, *, simulated: bool) -> Any:
    """The chart as one titled figure to save."""
    figure = render(chart, THEMES["light"]).figure
    figure.update(sizing_mode="fixed", width=1000, height=chart.height + 180, min_border_right=16)
    figure.title.text = chart.title + (" (simulated)" if simulated else "")
    return figure


def _options(chart: Chart) -> dict[str, Any]:
    options = {
        "xlabel": chart.x,
        "ylabel": chart.y,
        "logx": chart.log_x,
        "logy": chart.log_y,
        "title": "",
        "height": chart.height,
        "responsive": True,
        "show_grid": True,
        "show_legend": any(layer.label for layer in chart.layers),
        "legend_position": "top",
        "default_tools": [],
        "toolbar": "right",
    }
    if chart.x_range:
        options["xlim"] = tuple(map(float, chart.x_range))
    if chart.y_range:
        low, high = map(float, chart.y_range)
        options |= {"ylim": (min(low, high), max(low, high)), "invert_yaxis": low > high}
    return options


def _data_layers(chart: Chart) -> list[Layer]:
    return [layer for layer in chart.layers if layer.size and not _is_guide(layer)]


def _is_guide(layer: Layer) -> bool:
    """Whether it only annotates the data. HoloViews takes as long over those as over the data."""
    return layer.shape in ("rules", "levels", "labels") and not layer.label


def _add_guide(figure: Any, layer: Layer) -> None:
    data = layer.columns
    if layer.shape == "labels":
        font = {"text_font": {"value": FONT}, "text_font_size": "10px", "text_baseline": "top"}
        figure.text(
            data["x"], data["y"], data["text"], color=layer.colour, x_offset=3, y_offset=2, **font
        )
    else:
        draw = figure.vspan if layer.shape == "rules" else figure.hspan
        draw(*data.values(), color=layer.colour, line_dash="dashed", **layer.style)


def _outline(figure: Any, histograms: list[tuple[Layer, Any]]) -> None:
    """Filled histograms would muddy each other, so several in one chart become outlines."""
    for layer, renderer in histograms if len(histograms) > 1 else ():
        renderer.glyph.update(fill_alpha=0.08, line_alpha=0)
        renderer.nonselection_glyph.update(fill_alpha=0, line_alpha=0)
        x = np.append(layer.columns["x"], layer.columns["right"][-1]).repeat(2)
        outline = figure.line(
            x, np.pad(layer.columns["y"].repeat(2), 1), color=layer.colour, width=1.5
        )
        for item in (item for legend in figure.legend for item in legend.items):
            if renderer in item.renderers:
                item.renderers = [renderer, outline]


def _add_tools(figure: Any, selectable: list[Any]) -> None:
    zoom = BoxZoomTool()
    figure.tools = [zoom, ResetTool()]
    figure.toolbar.update(active_drag=zoom, active_scroll=None, autohide=True)
    if selectable:
        select = BoxSelectTool(renderers=selectable)
        figure.add_tools(select, TapTool(renderers=selectable, visible=False))
        figure.toolbar.active_drag = select
    if named := [each for each in selectable if "id" in each.data_source.data]:
        figure.add_tools(HoverTool(renderers=named, tooltips=[("id", "@id")], visible=False))


def _element(layer: Layer) -> Any:
    data, colour, label = layer.columns, layer.colour, layer.label
    faded = {"nonselection_alpha": 0.15}
    match layer.shape:
        case "line":
            element, style = (
                hv.Curve(data, "x", "y", label=label),
                {"color": colour, "line_width": 1.3},
            )
        case "points":
            element = hv.Scatter(data, "x", [name for name in data if name != "x"], label=label)
            crowded = len(data["x"]) > 800
            style = {
                "color": colour,
                "size": 3 if crowded else 6,
                "alpha": 0.75,
                "line_width": 0,
                "padding": 0.04,
                **faded,
            }
        case "bars":
            edges = np.append(data["x"], data["right"][-1])
            element = hv.Histogram((edges, data["y"]), kdims="x", vdims="y", label=label)
            style = {
                "fill_color": colour,
                "fill_alpha": 0.4,
                "line_color": colour,
                "line_alpha": 0.7,
                **faded,
            }
        case "band":
            element = hv.Area(data, "x", ["low", "high"], label=label)
            style = {"fill_color": colour, "fill_alpha": 0.25, "line_alpha": 0}
        case "whiskers":
            element = hv.Segments((data["x"], data["low"], data["x"], data["high"]))
            style = {"color": colour, "line_width": 1.5, "padding": 0.08}
        case "spans":
            element = hv.VSpans((data["x"], data["right"]), label=label)
            style = {"color": colour, "alpha": 0.16, "line_alpha": 0, "apply_ranges": False}
        case "rules" | "levels":
            element = (hv.VLines if layer.shape == "rules" else hv.HLines)(data, label=label)
            style = {"color": colour, "line_dash": "dashed", "line_width": 1, "apply_ranges": False}
        case "image":
            x, y = data["x"], data["y"]
            element = hv.Image(data["value"][::-1], bounds=(x[0], y[0] - 0.5, x[-1], y[-1] + 0.5))
            style = {"cmap": "PuOr_r", "colorbar": False}
    return element.opts(backend="bokeh", **{"show_legend": bool(label), **style, **layer.style})
