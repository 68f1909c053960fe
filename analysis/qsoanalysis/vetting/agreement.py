"""How well inspectors agree on the spectra that they have both judged."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from math import nan

import pandas as pd

from qsoanalysis.vetting.consensus import Consensus, effect

COLUMNS = ["inspector", "other", "shared", "same_tags", "same_effect", "kappa"]


def agreement(judged: Iterable[Consensus]) -> pd.DataFrame:
    """A row per pair of inspectors: shares that agree, and Cohen's kappa of their sets of tags."""
    shared = defaultdict(list)
    for consensus in judged:
        for one, other in combinations(consensus.verdicts, 2):
            if one.inspector != other.inspector:
                shared[one.inspector, other.inspector].append((one, other))
    rows = []
    for names, pairs in sorted(shared.items()):
        tags = [(one.tags, other.tags) for one, other in pairs]
        effects = [(effect(one), effect(other)) for one, other in pairs]
        rows.append((*names, len(pairs), _same(tags), _same(effects), cohens_kappa(tags)))
    return pd.DataFrame(rows, columns=COLUMNS)


def cohens_kappa(pairs: Sequence[tuple[Hashable, Hashable]]) -> float:
    """Agreement beyond chance: 1 is perfect, 0 is chance, and NaN if chance explains it all."""
    first, second = (Counter(labels) for labels in zip(*pairs, strict=True))
    chance = sum(count * second[label] for label, count in first.items()) / len(pairs) ** 2
    return (_same(pairs) - chance) / (1 - chance) if chance < 1 else nan


def _same(pairs: Sequence[tuple[Hashable, Hashable]]) -> float:
    return sum(one == other for one, other in pairs) / len(pairs)
