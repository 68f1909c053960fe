"""A suggested tag with its evidence. It is never a verdict until someone accepts it."""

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

    def verdict(self, subject: str, inspector: str) -> Verdict:
        """What accepting it records."""
        return Verdict(
            subject=subject,
            inspector=inspector,
            tags=(self.tag,),
            z=self.z,
            true_class=self.true_class,
            masks=self.masks,
            absorbers=self.absorbers,
        )


def listed(names: list[str] | tuple[str, ...]) -> str:
    """ "a, b and c"."""
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
