"""The spectrum viewer's Bokeh figures. They are made once, and each scene only swaps their data."""

import math
from typing import Any

import numpy as np
import pandas as pd
from bokeh.layouts import column, row
from bokeh.models import (
    BoxSelectTool,
    ColumnDataSource,
    Legend,
    LegendItem,
    PrintfTickFormatter,
    Range1d,
    WheelZoomTool,
)
from bokeh.plotting import figure

from qsoanalysis.arrays import Interval
from qsoanalysis.lines.lists import C_III, C_IV, MG_II
from qsoanalysis.spectra.lattice import SPEED_OF_LIGHT
from qsoanalysis.spectra.spectrum import Mask
from qsoviz.plots import theme
from qsoviz.plots.scene import Scene

MODEL_COLOURS = (theme.ORANGE, theme.BLUE, theme.GREEN, theme.PINK, theme.RED)
ZOOMS = {"C IV": C_IV, "C III]": C_III, "Mg II": MG_II}
ZOOM_REACH = 14_000.0  # km/s either side
NOTHING = np.zeros(0, np.float32)


class SpectrumFigure:
    def __init__(self) -> None:
        self._ink: list[Any] = []  # glyphs in the theme's own ink
        options: dict[str, Any] = {"toolbar_location": None, "tools": [], "min_border_right": 12}
        x_range = Range1d(0, 1)
        self.main = figure(
            name="spectrum", x_range=x_range, y_range=(0, 1), sizing_mode="stretch_both", **options
        )
        self.strip = figure(
            x_range=x_range, y_range=(0, 1), height=92, sizing_mode="stretch_width", **options
        )
        self.zooms = [
            figure(
                x_range=(-ZOOM_REACH / 1e3, ZOOM_REACH / 1e3),
                y_range=(0, 1),
                height=104,
                sizing_mode="stretch_width",
                **options,
            )
            for _ in ZOOMS
        ]
        self._draw_main()
        self._draw_strip()
        self._zoom_sources = [
            self._draw_zoom(plot, name) for plot, name in zip(self.zooms, ZOOMS, strict=True)
        ]
        for plot in (self.main, self.strip, *self.zooms):
            for renderer in plot.renderers:
                renderer.update(nonselection_glyph=None, muted_glyph=None, selection_glyph=None)
        for plot in (self.main, self.strip):
            # Labels of one width spare the browser a new layout for each spectrum.
            plot.yaxis.formatter = PrintfTickFormatter(format="%5.4g")
        zooms = row(self.zooms, sizing_mode="stretch_width")
        self.layout = column(self.main, self.strip, zooms, sizing_mode="stretch_both")

    def _draw_main(self) -> None:
        plot = self.main
        plot.extra_y_ranges = {"height": Range1d(0, 1)}  # so that markers span any zoom
        plot.update(min_border_left=58, min_border_top=2, min_border_bottom=2)
        plot.xaxis.visible = plot.xgrid.visible = False
        self._shading = ColumnDataSource(
            dict.fromkeys(("left", "right", "top", "colour", "alpha"), NOTHING)
        )
        boxes = plot.quad("left", "right", "top", 0, source=self._shading, y_range_name="height")
        boxes.glyph.update(fill_color="colour", fill_alpha="alpha", line_color=None)
        self._markers = ColumnDataSource(
            dict.fromkeys(("x", "bottom", "top", "name", "y", "colour"), NOTHING)
        )
        marks = {"source": self._markers, "y_range_name": "height", "color": "colour"}
        plot.segment("x", "bottom", "x", "top", line_alpha=0.55, **marks)
        plot.text(
            "x",
            "y",
            "name",
            x_offset=3,
            text_font_size="10px",
            text_font={"value": theme.FONT},
            **marks,
        )
        self._band = ColumnDataSource(dict.fromkeys(("x", "low", "high"), NOTHING))
        plot.varea("x", "low", "high", source=self._band, color=MODEL_COLOURS[0], alpha=0.25)
        self._sky, self._error, self._flux = _source(), _source(), _source()
        _line(plot, self._sky, color=theme.SKY, alpha=0.7, y_range_name="height")
        _line(plot, self._error, color=theme.GREY, alpha=0.8)
        self._flux_line = _line(plot, self._flux)
        self._ink.append(self._flux_line.glyph)
        self._models = [_line(plot, _source(), color=colour) for colour in MODEL_COLOURS]
        for each in (plot, self.strip):
            select = BoxSelectTool(dimensions="width", renderers=[each.scatter([], [])])
            wheel = WheelZoomTool(dimensions="width")
            each.add_tools(select, wheel)
            each.toolbar.update(active_drag=select, active_scroll=wheel)

    def _draw_strip(self) -> None:
        self.strip.update(min_border_left=58, min_border_top=4)
        self.strip.yaxis.ticker.desired_num_ticks = 2
        self.strip.xaxis.ticker.desired_num_ticks = 9
        self.strip.xgrid.visible = False
        self._strip, self._flagged = _source(), _source()
        _line(self.strip, self._strip, color=theme.BLUE)
        self.strip.scatter("x", "y", source=self._flagged, color=theme.PINK, size=4)

    def _draw_zoom(self, plot: Any, name: str) -> ColumnDataSource:
        source = ColumnDataSource({"x": [], "flux": [], "model": []})
        plot.vspan([0], color=theme.GREY, alpha=0.55)
        self._ink.append(plot.multi_line("x", "flux", source=source).glyph)
        plot.multi_line("x", "model", source=source, color=MODEL_COLOURS[0])
        plot.update(min_border_left=58 if plot is self.zooms[0] else 12, min_border_top=6)
        plot.xaxis.axis_label = f"Velocity from {name} (1,000 km/s)"
        plot.yaxis.visible = plot.grid.visible = False
        return source

    def set_theme(self, colours: theme.Theme) -> None:
        for plot in (self.main, self.strip, *self.zooms):
            theme.apply_theme(plot, colours)
        for plot in (self.main, self.strip):
            plot.yaxis.major_label_text_font = "ui-monospace, monospace"
        for glyph in self._ink:
            glyph.line_color = colours.ink

    def show(self, scene: Scene) -> None:
        x, layers, sky = scene.x, scene.look.layers, scene.spectrum.sky
        _put(self._flux, x, scene.flux)
        # Smoothing leaves nothing for the other curves' odd pixels to show, and drawing takes time.
        step = 2 if scene.look.smoothing > 100 else 1
        _put(self._error, x, scene.error if "error" in layers else None, step * step)
        _put(self._sky, x, _sky_shape(sky) if "sky" in layers and sky is not None else None)
        curves = list(scene.curves.values())
        for number, renderer in enumerate(self._models):
            _put(renderer.data_source, x, curves[number] if number < len(curves) else None, step)
        self._show_band(scene)
        self._shading.data, self._markers.data = scene.shading(), scene.markers()

        label, values, (low, high) = scene.strip
        _put(self._strip, x, values)
        absorbed = (scene.spectrum.mask & np.uint8(Mask.NARROW_ABSORPTION) > 0) & (
            scene.strip_kind == "filter"
        )
        if absorbed.any() or len(self._flagged.data["x"]):
            self._flagged.data = {"x": x[absorbed], "y": values[absorbed]}
        self.strip.y_range.update(start=low, end=high)
        self.strip.yaxis.axis_label = label
        self.strip.xaxis.axis_label = theme.REST if scene.at_rest else theme.OBSERVED
        self.main.yaxis.axis_label = theme.NORMALISED if scene.composite else theme.FLUX
        for plot, source, centre in zip(
            self.zooms, self._zoom_sources, ZOOMS.values(), strict=True
        ):
            self._show_zoom(scene, plot, source, centre)

    def frame(self, scene: Scene, window: Interval | None = None) -> None:
        """Show a range of x, or all of it, with the y range that suits it."""
        start, end = window or (float(scene.x[0]) * 0.997, float(scene.x[-1]) * 1.003)
        low, high = scene.y_range(window)
        self.main.x_range.update(start=start, end=end)
        self.main.y_range.update(start=low, end=high)

    def _show_band(self, scene: Scene) -> None:
        low, high = scene.band or (NOTHING, NOTHING)
        known = np.flatnonzero(np.isfinite(low + high))
        if known.size or len(self._band.data["x"]):
            self._band.data = {"x": scene.x[known], "low": low[known], "high": high[known]}

    def _show_zoom(self, scene: Scene, plot: Any, source: ColumnDataSource, rest: float) -> None:
        centre = rest * (1 + scene.z) / scene.stretch if math.isfinite(scene.z) else 1.0
        window = (
            centre * (1 - ZOOM_REACH / SPEED_OF_LIGHT),
            centre * (1 + ZOOM_REACH / SPEED_OF_LIGHT),
        )
        part = slice(*scene.x.searchsorted(window))
        flux = scene.flux[part]
        model = next((curve[part] for curve in scene.curves.values()), flux * np.nan)
        source.data = {
            "x": [(scene.x[part] / centre - 1) * SPEED_OF_LIGHT / 1e3],
            "flux": [flux],
            "model": [model],
        }
        low, high = scene.y_range(window, from_zero=False)
        plot.y_range.update(start=low, end=high)


def standalone(scene: Scene, window: Interval | None) -> Any:
    """The spectrum as one figure to save, with its id, redshift and a legend."""
    drawn = SpectrumFigure()
    drawn.show(scene)
    drawn.frame(scene, window)
    plot = drawn.main
    plot.update(title=scene.title, sizing_mode="fixed", width=1200, height=460, min_border_top=8)
    plot.xaxis.update(visible=True, axis_label=drawn.strip.xaxis[0].axis_label)
    smoothing = f", smoothed by σ = {scene.look.smoothing} km/s" if scene.look.smoothing else ""
    named = zip(
        (f"Flux{smoothing}", *scene.curves), (drawn._flux_line, *drawn._models), strict=False
    )
    items = [LegendItem(label={"value": name}, renderers=[renderer]) for name, renderer in named]
    plot.add_layout(
        Legend(items=items, orientation="horizontal", location="top_left", padding=0), "below"
    )
    drawn.set_theme(theme.THEMES["light"])
    return plot


def scene_data(scene: Scene) -> pd.DataFrame:
    spectrum = scene.spectrum
    pixels = {
        "wavelength": spectrum.wavelength,
        "flux": spectrum.flux,
        "ivar": spectrum.ivar,
        "mask": spectrum.mask,
    }
    drawn = {"smoothed_flux": scene.flux, "smoothed_error": scene.error, **scene.models}
    return pd.DataFrame({"id": spectrum.id, "z": scene.z, **pixels, **drawn})


def _source() -> ColumnDataSource:
    return ColumnDataSource({"x": [], "y": []})


def _line(plot: Any, source: ColumnDataSource, **style: Any) -> Any:
    """As a `line`, Bokeh would sort every pixel into a spatial index, for each new spectrum."""
    return plot.multi_line("x", "y", source=source, **style)


def _put(source: ColumnDataSource, x: np.ndarray, y: np.ndarray | None, step: int = 1) -> None:
    if y is not None:
        x, y = x[::step], y[::step]
        drawn = np.isfinite(y) | np.isfinite(np.roll(y, 1))  # one NaN marks a gap of any length
        source.data = {"x": [x[drawn]], "y": [y[drawn]]}
    elif len(source.data["x"]):
        source.data = {"x": [], "y": []}


def _sky_shape(sky: np.ndarray) -> np.ndarray:
    """The sky, scaled to the lowest third of the plot."""
    sky = np.nan_to_num(sky.astype(np.float32), posinf=0, neginf=0)
    return (0.33 * sky / (np.percentile(sky, 99.7) or 1)).clip(0, 0.6).astype(np.float32)
