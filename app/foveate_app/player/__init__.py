"""The window's state and threads, with no widgets.

A reader thread decodes frames, the model thread processes and renders them, and the GUI thread
displays them. Each stage passes on only its latest item, so a slow stage drops frames and never
accumulates latency. `player.Player` constructs and connects the components.
"""
