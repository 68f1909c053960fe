"""Data in, figure out: shared by the dashboard and the report."""
