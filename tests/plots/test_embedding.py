import json
import re

from bokeh.embed import json_item

from qsoviz.plots.chart import Chart, line, points
from qsoviz.plots.embedding import embeddable
from qsoviz.plots.render import render
from qsoviz.plots.theme import THEMES


def renumbered(item):
    """Its figure as text, with the models numbered in the order of their first mention."""
    numbers = {}
    text = json.dumps([item["target_id"], item["root_id"], item["version"], item["doc"]["roots"]])
    return re.sub(r'"p\d+"', lambda found: str(numbers.setdefault(found[0], len(numbers))), text)


def test_an_item_holds_what_bokehs_own_json_item_does():
    layers = [line([1, 2, 30], [3, 1, 2], "A line"), points([2, 3], [1, 2], ["a", "b"])]
    chart = Chart("Title", "x", "y", layers, log_x=True)
    (ours,) = embeddable({"here": chart})
    assert renumbered(ours) == renumbered(json_item(render(chart, THEMES["light"]).figure, "here"))
