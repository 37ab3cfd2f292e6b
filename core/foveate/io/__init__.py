"""File and table utilities, independent of the model: atomic writes, CSV, path matching."""
