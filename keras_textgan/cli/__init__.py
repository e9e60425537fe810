"""The `textgan` command: argument parsing and printing."""
