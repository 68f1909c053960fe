"""The spectrum viewer on its own, for a notebook."""

from typing import Any

import panel as pn

from qsoanalysis.prepare.calibrate import calibrate
from qsoanalysis.prepare.settings import CalibrationSettings
from qsoanalysis.spectra.spectrum import Spectrum
from qsoviz.plots.scene import SMOOTHINGS, Look, Scene
from qsoviz.plots.spectrum import SpectrumFigure
from qsoviz.plots.theme import THEMES


def view(spectrum: Spectrum, *, composite: bool = False) -> pn.Column:
    """A spectrum with its masks, lines and zoom panels. A `composite` is in its own rest frame."""
    figure, shown = (
        SpectrumFigure(),
        spectrum if composite else calibrate(spectrum, CalibrationSettings()),
    )
    figure.set_theme(THEMES["light"])
    z = pn.widgets.FloatInput(
        label="Redshift",
        value=spectrum.z if spectrum.z > 0 and not composite else 0.0,
        step=0.001,
        start=0,
        width=110,
    )
    smoothing = pn.widgets.Select(
        label="Smoothing σ (km/s)", options=list(SMOOTHINGS), value=Look().smoothing, width=140
    )
    rest = pn.widgets.Checkbox(label="Rest frame", align="end")
    plots = pn.pane.Bokeh(figure.layout, height=480, sizing_mode="stretch_width")

    def draw(*_: Any) -> None:
        scene = Scene(
            shown,
            z.value or 0.0,
            spectrum.id,
            Look(smoothing.value, rest.value),
            composite=composite,
        )
        figure.main.title = spectrum.id
        figure.show(scene)
        figure.frame(scene)
        pn.io.push_notebook(plots)

    for widget in (z, smoothing, rest):
        widget.param.watch(draw, "value")
    draw()
    return pn.Column(pn.Row(z, smoothing, rest), plots, sizing_mode="stretch_width")
