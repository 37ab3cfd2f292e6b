"""Rendering results to images, and passing those to the display and the recorder."""
