"""The precision of the values in the output tables, and the check of their cue columns."""

from collections.abc import Mapping, Sequence

from foveate.errors import OutputError

_PIXEL_DECIMALS = 2
_SECOND_DECIMALS = 6


def validate_cue_columns(column_names: Sequence[str], cue_names: Sequence[str]) -> None:
    """Raise `OutputError` if one of `cue_names` occurs more than once in `column_names`."""
    duplicates = [name for name in cue_names if column_names.count(name) > 1]
    if duplicates:
        raise OutputError(f"The cue {min(duplicates)} has the name of another column; rename it")


def select_values(values: Mapping[str, float], names: Sequence[str]) -> list[float | None]:
    """Return the rounded item of `values` for each of `names`, or None if it has none."""
    return [round_significant(values[name]) if name in values else None for name in names]


def round_significant(value: float) -> float:
    """Round `value` to 7 significant digits, the precision of the model's float32."""
    return float(f"{value:.7g}")


def round_seconds(time: float) -> float:
    """Round `time`, in seconds, to the microsecond."""
    return round(float(time), _SECOND_DECIMALS)


def round_pixels(*lengths: float) -> list[float]:
    """Round each of `lengths` to a hundredth of a pixel."""
    return [round(float(length), _PIXEL_DECIMALS) for length in lengths]
