"""Pixel conversions: resizing, colour spaces, and rendering raw images for display.

Only `pillow` and `icc` require Pillow. The other modules work on the lean install.
"""
