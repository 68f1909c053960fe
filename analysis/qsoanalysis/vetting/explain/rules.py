"""From evidence to a suggestion. The first rule that applies decides."""

from qsoanalysis.lines.absorbers import merged
from qsoanalysis.vetting.explain.evidence import Evidence
from qsoanalysis.vetting.explain.suggestion import Suggestion, listed
from qsoanalysis.vetting.verdict import System


def suggest(evidence: Evidence) -> Suggestion:
    identity = evidence.identity
    if identity is None:
        return Suggestion("unsure", "Too few good pixels lie between 3,500 and 10,500 Å to tell.")
    best = identity.best
    if identity.lead_over(identity.stated) > 30:
        if best.spectral_class != "QSO":
            words = f"It fits a {best.spectral_class.lower()} at z = {best.z:.3f}."
            return Suggestion("misclassified", words, true_class=best.spectral_class)
        return Suggestion("wrong_redshift", f"Its lines fit z = {best.z:.3f}.", z=best.z)
    if not evidence.spectrum.z > 0:
        return Suggestion("unsure", "It has no redshift, and its lines give none.")
    if evidence.troughs.balnicity > 0:
        return Suggestion("bal", f"Its balnicity is {evidence.troughs.balnicity:,.0f} km/s.")
    if found := evidence.absorbers:
        return Suggestion(
            "intrinsic_absorber" if found[0].intrinsic else "nal",
            f"{listed(found[0].ions)} at z = {found[0].z:.3f}.",
            masks=merged([mask for each in found for mask in each.masks]),
            absorbers=tuple(System(each.ion, each.z) for each in found),
        )
    return Suggestion("ordinary", "Its lines fit its redshift, and no absorber was found.")
