"""Typed records for kernels, which read the fields of a structured array as attributes."""

from collections.abc import Iterator
from typing import Annotated, Protocol, get_args, get_origin, get_type_hints, overload

import numpy as np
from numpy.typing import NDArray

_SCALAR_DTYPES = {
    bool: np.bool_,
    int: np.int64,
    float: np.float64,
    np.float32: np.float32,
    complex: np.complex128,
}


class RecordTable[RecordT](Protocol):
    """A 1-D structured array as a kernel sees it. Its records are mutable views."""

    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, index: int, /) -> RecordT: ...
    @overload
    def __getitem__(self, index: slice, /) -> RecordTable[RecordT]: ...
    def __iter__(self) -> Iterator[RecordT]: ...


def build_record_dtype(record_class: type) -> np.dtype[np.void]:
    """Return the aligned structured dtype with one field for each annotation of `record_class`.

    A scalar field is annotated `bool`, `int`, `float`, `np.float32` or `complex`, and an array
    field `Annotated[array_type, dtype, shape]`.
    """
    fields = []
    for name, annotation in get_type_hints(record_class, include_extras=True).items():
        if get_origin(annotation) is Annotated:
            _array_type, dtype, shape = get_args(annotation)
        else:
            dtype = _SCALAR_DTYPES[annotation]
            shape = ()
        fields.append((name, dtype, shape))
    return np.dtype(fields, align=True)


def allocate_records(count: int, dtype: np.dtype[np.void]) -> NDArray[np.void]:
    """Return `count` uninitialized records of `dtype`.

    `np.empty` inspects each field, which takes 5 times as long for a track's record.
    """
    return np.ndarray(count, dtype, np.empty(count * dtype.itemsize, np.uint8))
