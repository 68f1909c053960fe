"""Charts as the JSON that Bokeh's `embed_item` draws in a page with no server."""

from collections.abc import Mapping

import bokeh
from bokeh.core.serialization import Serializer
from bokeh.core.types import ID
from bokeh.document.json import DocJson
from bokeh.embed.standalone import StandaloneEmbedJson

from qsoviz.plots.chart import Chart
from qsoviz.plots.render import render
from qsoviz.plots.theme import THEMES


def embeddable(charts: Mapping[str, Chart]) -> list[StandaloneEmbedJson]:
    """Return an item for each chart, to be drawn in the element whose id is the chart's key.

    Bokeh's `json_item` gives the same figures, but takes twice as long to check every model.
    """
    items = []
    for place, chart in charts.items():
        figure, version = render(chart, THEMES["light"]).figure, bokeh.__version__
        doc = DocJson(version=version, roots=[Serializer(deferred=False).encode(figure)])
        items.append(
            StandaloneEmbedJson(target_id=ID(place), root_id=figure.id, doc=doc, version=version)
        )
    return items
