"""Quasar diversity across redshift and luminosity (Yip et al. 2004)."""
