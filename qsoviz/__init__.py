"""QSOViz's command line, dashboard and report."""
