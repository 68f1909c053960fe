"""The commands of `qsoviz`. Each imports what it needs, so that `--help` answers at once."""
