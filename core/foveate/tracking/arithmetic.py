"""Scalar helpers of the tracking kernels, in which a 2-D vector is the complex number x + iy."""

import math

from foveate.kernels.jit.decorators import inline_function

#: Added to a divisor that can be 0. It is negligible as a length, a speed and a weight.
EPSILON = 1e-9


@inline_function
def compute_smoothing_factor(duration: float, time_constant: float) -> float:
    """Return the gain of an exponential filter with `time_constant` for a step of `duration`."""
    return 1 - math.exp(-duration / time_constant)


@inline_function
def scale_vector(vector: complex, factor: float) -> complex:
    """Return `vector` times `factor`. Numba's complex multiplication is slow to compile."""
    return complex(vector.real * factor, vector.imag * factor)


@inline_function
def compute_squared_norm(vector: complex) -> float:
    """Return the squared length of `vector`."""
    return vector.real * vector.real + vector.imag * vector.imag


@inline_function
def compute_norm(vector: complex) -> float:
    """Return the length of `vector`."""
    return math.sqrt(compute_squared_norm(vector))


@inline_function
def multiply_complex(first: complex, second: complex) -> complex:
    """Return `first` times `second`, without the checks for infinity that are slow to compile."""
    return complex(
        first.real * second.real - first.imag * second.imag,
        first.real * second.imag + first.imag * second.real,
    )


@inline_function
def compute_cosine(first: complex, second: complex) -> float:
    """Return the cosine of the angle between the vectors `first` and `second`; 0 if either is 0."""
    product = first.real * second.real + first.imag * second.imag
    return product / (compute_norm(first) * compute_norm(second) + EPSILON)


@inline_function
def compute_excess(vector: complex, limits: complex) -> complex:
    """Return how far each component of `vector` lies beyond plus or minus that of `limits`.

    A negative limit counts as 0.
    """
    limit_x = max(limits.real, 0.0)
    limit_y = max(limits.imag, 0.0)
    x = min(max(vector.real, -limit_x), limit_x)
    y = min(max(vector.imag, -limit_y), limit_y)
    return vector - complex(x, y)
