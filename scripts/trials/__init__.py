"""Experiments with ground truth. Tests assert on their results, and the docs tabulate them.

A spot is a peak of the saliency map, and the first spot is the strongest. See docs/glossary.md.
"""
