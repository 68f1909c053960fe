"""Charts as the JSON that Bokeh's `embed_item` draws in a page with no server."""

from collections.abc import Mapping
from typing import Any

from qsoviz.plots.chart import Chart
from qsoviz.plots.theme import THEMES


def embeddable(charts: Mapping[str, Chart]) -> list[dict[str, Any]]:
    """Return an item for each chart, to be drawn in the element whose id is the chart's key.

    Bokeh's `json_item` gives the same figures, but takes twice as long to check every model.
    """
    # Workers call this, so the process that sends them the charts needn't import Bokeh's models.
    from bokeh import __version__ as version
    from bokeh.core.serialization import Serializer

    from qsoviz.plots.render import render

    items = []
    for place, chart in charts.items():
        figure = render(chart, THEMES["light"]).figure
        doc = {"version": version, "roots": [Serializer(deferred=False).encode(figure)]}
        items.append({"target_id": place, "root_id": figure.id, "doc": doc, "version": version})
    return items
