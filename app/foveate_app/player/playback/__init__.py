"""Opening sources, and reading their frames at the presentation times."""
