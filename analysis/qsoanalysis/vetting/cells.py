"""Lists within one cell of a table: tags, masked intervals and absorbers, as text and back."""

import re
from collections.abc import Iterable

from qsoanalysis.arrays import Interval
from qsoanalysis.lines.lists import ABSORPTION
from qsoanalysis.vetting.tags import TAGS, canonical_tag
from qsoanalysis.vetting.verdict import System


def parse_tags(cell: str) -> tuple[str, ...]:
    """Tags between semicolons, commas or bars; between spaces too, if all are built in."""
    tags = []
    for part in re.split(r"[;,|\n]", cell):
        words = [canonical_tag(word) for word in re.split(r"[\s+/]+", part.strip())]
        tags += words if set(words) <= set(TAGS) else [canonical_tag(part)]
    return tuple(filter(None, tags))


def masks_text(masks: Iterable[Interval]) -> str:
    return ";".join(f"{low}-{high}" for low, high in masks)


def parse_masks(cell: str) -> tuple[Interval, ...]:
    found = [re.fullmatch(r"([\d.]+)\s*(?:-|–|:|to)\s*([\d.]+)", part) for part in _parts(cell)]
    if not all(found):
        raise ValueError(f"masks are written 4000-4010;5120.5-5133, not {cell[:60]!r}")
    return tuple((float(each[1]), float(each[2])) for each in found if each)


def absorbers_text(absorbers: Iterable[System]) -> str:
    return ";".join(f"{each.ion} z={each.z}" for each in absorbers)


def parse_absorbers(cell: str) -> tuple[System, ...]:
    ions = {ion.replace(" ", "").lower(): ion for ion in ABSORPTION}
    found = [
        re.fullmatch(r"([a-z]+)z=([\d.]+)", part.replace(" ", "").lower()) for part in _parts(cell)
    ]
    if not all(each and each[1] in ions for each in found):
        raise ValueError(f"absorbers are written Mg II z=1.507;C IV z=2.01, not {cell[:60]!r}")
    return tuple(System(ions[each[1]], float(each[2])) for each in found if each)


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in cell.split(";") if part.strip()]
