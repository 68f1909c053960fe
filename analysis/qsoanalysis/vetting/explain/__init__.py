"""Why a spectrum is an outlier: the evidence, and the tag that it suggests."""
