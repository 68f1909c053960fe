"""The Panel dashboard: one state object and one file per page."""
