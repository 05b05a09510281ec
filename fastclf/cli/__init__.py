"""The `fastclf` command: argument parsing and printing."""
