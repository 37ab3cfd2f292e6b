"""Compiled image operations on small maps, independent of cues, weights and the papers.

The modules at this level are the operations; `grid` describes the memory layout that they share.
A `levels` parameter is a level table: shape (n, 3), with the (top row, height, width) of each level
of a pyramid. A pyramid is one 2-D array in which those levels are stacked vertically.

They are built on three subpackages: `jit` compiles and caches them, `simd` has the vector types of
their inner loops, and `nn` runs a convolutional network. Only `jit`, `simd` and `nn.tiles` use
Numba's internals.
"""
