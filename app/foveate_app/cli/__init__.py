"""The command line. `program` lists the commands, and each is a module that is loaded on demand.

A command's module imports the library lazily, so that `--help` does not load NumPy. A command's
docstring is its help text.
"""

from foveate_app.cli.program import main

__all__ = ["main"]
