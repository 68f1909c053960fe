"""A suggested tag with its evidence. It is never a verdict until someone accepts it."""

from collections.abc import Sequence
from dataclasses import dataclass

from qsoanalysis.arrays import Interval
from qsoanalysis.vetting.verdict import System, Verdict


@dataclass(frozen=True)
class Suggestion:
    tag: str  # a key of TAGS
    evidence: str
    z: float | None = None
    true_class: str = ""
    masks: tuple[Interval, ...] = ()  # observed Å
    absorbers: tuple[System, ...] = ()
    also: tuple[str, ...] = ()  # further tags that hold, of no other effect on the analysis

    def verdict(self, subject: str, inspector: str) -> Verdict:
        """What accepting it records."""
        return Verdict(
            subject=subject,
            inspector=inspector,
            tags=(self.tag, *self.also),
            z=self.z,
            true_class=self.true_class,
            masks=self.masks,
            absorbers=self.absorbers,
        )


def listed(names: Sequence[str]) -> str:
    """As in a sentence: a, b and c."""
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
