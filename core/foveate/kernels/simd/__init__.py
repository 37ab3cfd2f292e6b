"""Explicit SIMD vectors for the inner loops of kernels.

Rows are 3 to 192 cells long, so an auto-vectorized loop spends more on its checks and its scalar
remainder than on arithmetic. Written as such loops, `build_pyramids` takes 4 times as long (88 µs
against 21 µs on a 192x108 grid), and `cv2.resize` takes 5 times as long as `downsample_area` on a
1080p frame.

These are generic LLVM vectors, which compile for any processor. Loads and stores check no bounds,
so each caller pads its rows; only those of `pixels` stop at the end of a row. That module,
`float32`, `uint16` and `memory` have the operations, which are built from `types`, `operators` and
`intrinsics`.
"""

# Registers the vector operators with Numba.
from foveate.kernels.simd import operators as operators
