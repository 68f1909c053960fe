"""One self-contained HTML file with the dashboard's figures and tables."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from bokeh.util.paths import static_path

from qsoanalysis.parallel import on_processes, report
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.study.stages import STAGES
from qsoanalysis.study.storage.queues import saved_queues
from qsoanalysis.study.study import Study
from qsoviz.assets import static
from qsoviz.dashboard import worklists
from qsoviz.dashboard.pages import PAGES, page_named
from qsoviz.dashboard.view import Section, View
from qsoviz.markup import Listing, markup, runs_of_blocks, verdict_labels
from qsoviz.plots.blocks import Block, Choice, Controls, Gallery, Table
from qsoviz.plots.chart import Chart
from qsoviz.plots.embedding import embeddable

ROWS = 60  # of a table or gallery; the exports have the rest
FEW = 10  # a gallery that is this short on screen is only a taste of a queue, and stays short
QUEUES = ("suspects", "warnings", "outliers", "oddest")


def report_html(study: Study) -> str:
    """Return the report on the applied results, after running any stage that they lack."""
    analysis = study.run(apply=False)
    view = View(
        analysis,
        STAGES,
        analysis,
        study.config,
        spectrum=next(iter(analysis.store)),
        queues=saved_queues(study.folder),
    )
    pages: dict[tuple[str, str], list[tuple[str, list[str]]]] = {}

    def charts_by_section() -> Iterator[dict[str, Chart]]:
        """Write each section's HTML into `pages`, while workers draw the charts before it."""
        for done, name in enumerate(PAGES, 1):
            page = page_named(name)
            parts = (part for each in page.sections for part in (each, *each.folds))
            for number, section in enumerate(part for part in parts if part.in_report):
                pieces, charts = _pieces(_blocks(section, view), view, f"figure-{name}-{number}")
                pages.setdefault((name.title(), page.sentence), []).append((section.title, pieces))
                yield charts
            report("Drawing the report", done, len(PAGES))

    figures = list(chain.from_iterable(on_processes(embeddable, filter(None, charts_by_section()))))
    return markup(
        "report",
        name=study.folder.resolve().name,
        simulated=analysis.contents.simulated,
        fingerprint=analysis.fingerprint,
        pending=study.pending(),
        css=static("page.css") + static("region.css"),
        # Only Bokeh itself: `Resources` would link Panel's scripts too.
        library=(static_path() / "js" / "bokeh.min.js").read_text("utf-8"),
        pages=pages,
        figures=figures,
    )


def _blocks(section: Section, view: View) -> Iterator[Block]:
    """Yield the section without its controls, for each queue or each value of its choice."""
    if "worklist" in section.follows:
        queues = (worklists.queue(view, name) for name in QUEUES)
        variants = [section.blocks(replace(view, worklist=each)) for each in queues if each.ids]
    else:
        first = list(section.blocks(view))
        items = (item for block in first if isinstance(block, Controls) for item in block.items)
        values = [
            value
            for each in items
            if isinstance(each, Choice) and each.name == section.each
            for value in each.options
            if value != each.value
        ]
        others = (section.blocks(replace(view, options={section.each: each})) for each in values)
        variants = [first, *others]
    yield from (block for each in variants for block in each if not isinstance(block, Controls))


def _for_reading(block: Block, view: View) -> Block:
    """Lengthen a table or gallery, and put each verdict under its thumbnail."""
    if not isinstance(block, Gallery):
        return replace(block, rows=ROWS) if isinstance(block, Table) else block
    judged = view.live.verdicts if block.kind == "spectrum" else view.live.cluster_verdicts

    def picture(name: str) -> tuple[Spectrum, str]:
        spectrum, words = block.picture(name)
        verdicts = judged[name].verdicts if name in judged else ()
        labels = sorted({label for each in verdicts for label in verdict_labels(each)})
        return spectrum, f"{words} · judged {', '.join(labels)}" if labels else words

    return replace(block, picture=picture, rows=ROWS if block.rows > FEW else block.rows)


def _pieces(blocks: Iterable[Block], view: View, name: str) -> tuple[list[str], dict[str, Chart]]:
    """Return the blocks as HTML, and each chart by the id of the element that is left for it."""
    longer = (_for_reading(block, view) for block in blocks)
    placed = [
        (place, block, Listing(block) if isinstance(block, Table | Gallery) else None)
        for place, block in enumerate(longer)
    ]
    pieces, charts = [], dict[str, Chart]()
    for run in runs_of_blocks(placed):
        pieces.append(markup("blocks", blocks=run, marks=None))
        if isinstance(chart := run[-1][1], Chart):
            charts[place := f"{name}-{len(charts)}"] = chart
            pieces.append(f'<div id="{place}"></div>')
    return pieces, charts
