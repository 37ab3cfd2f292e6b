"""Train the network of the `objects` cue. CONTRIBUTING.md lists the commands.

`pack` imports foveate and reads the public data. The other modules need only the `train`
dependency group and the file that `pack` writes.
"""
