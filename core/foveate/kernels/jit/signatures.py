"""The signature of a monomorphic kernel, from its annotations and the arguments of one call."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAliasType, get_args, get_origin

import numba
from numba.core import types

_SCALAR_TYPES = {
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    complex: types.complex128,
}


def infer_signature(
    function: Callable[..., object], arguments: Sequence[object]
) -> tuple[types.Type, ...]:
    """Return the Numba type of each parameter of `function`, which is called with `arguments`.

    A number has its annotated type, also within a tuple, so an int may be passed for a float. A
    uint8 array may be the user's image, so it has any layout. Other types are those of `arguments`.
    """
    annotations = [value for name, value in function.__annotations__.items() if name != "return"]
    return tuple(map(_infer_type, annotations, arguments, strict=True))


def _infer_type(annotation: Any, argument: Any) -> types.Type:
    if isinstance(annotation, TypeAliasType):
        return _infer_type(annotation.__value__, argument)
    if annotation in _SCALAR_TYPES:
        return _SCALAR_TYPES[annotation]
    if get_origin(annotation) is tuple and ... not in get_args(annotation):
        item_types = map(_infer_type, get_args(annotation), argument, strict=True)
        return types.BaseTuple.from_types(list(item_types))
    argument_type = numba.typeof(argument)
    if isinstance(argument_type, types.Array) and argument_type.dtype == types.uint8:
        return argument_type.copy(layout="A")
    return argument_type
