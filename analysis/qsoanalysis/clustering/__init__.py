"""Set-cover clustering (Brodzeller & Dawson 2022, sections 3.1 and 3.2)."""
