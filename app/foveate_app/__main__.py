"""The entry point of `python -m foveate_app`."""

from foveate_app.cli import main

main()
