"""The elements of an overlay: spot markers, map layers, areas, the legend, the gauge and labels.

A constant named `*_UNITS` is a length in the units of `Canvas`: pixels at 1280x720.
"""
