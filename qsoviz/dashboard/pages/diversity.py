"""Diversity: the analysis of Yip et al. (2004)."""

from qsoviz.dashboard.view import Page, Section

PAGE = Page(
    "How quasar spectra vary with redshift and luminosity.",
    [Section("Global", lambda view: [], "diversity")],
)
