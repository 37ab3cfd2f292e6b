"""Compilation of kernels with Numba: the decorators, a reduced pipeline and a disk cache."""
