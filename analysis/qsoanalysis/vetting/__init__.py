"""Verdicts, what they do to the analysis, and the evidence offered to inspectors."""
