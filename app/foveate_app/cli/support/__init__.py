"""Support code of the commands: shared options, terminal output, batch runs and summaries."""
