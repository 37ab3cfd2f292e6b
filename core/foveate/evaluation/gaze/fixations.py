"""Fixations as parallel arrays, independent of the table format that they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from foveate.evaluation.metrics import FloatArray
from foveate.io.table_reader import casefold_name


@dataclass(frozen=True, slots=True)
class Fixations:
    """Arrays with one row per fixation. NaN is a value that the table does not give.

    Indexing with a slice, a mask or an array of indices selects rows from every array.
    """

    #: Shape (n, 2): (x, y) in the table's coordinates, or after alignment in stimulus fractions.
    points: FloatArray
    #: Viewer names, empty if the table has none.
    viewers: NDArray[np.object_]
    #: The index among that viewer's fixations on the stimulus, from 0.
    ordinals: FloatArray
    #: Start times in seconds. After alignment they count from the start of the stimulus.
    times: FloatArray
    #: In seconds.
    durations: FloatArray
    #: The line of the table on which the fixation starts.
    line_numbers: NDArray[np.intp]
    #: The video frame in which it starts, according to the table.
    frame_indices: FloatArray

    def __len__(self) -> int:
        return len(self.line_numbers)

    def __getitem__(self, rows: slice | NDArray[np.integer] | NDArray[np.bool_]) -> Fixations:
        return Fixations(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate(cls, groups: Sequence[Fixations]) -> Fixations:
        """Return the rows of all `groups`, in order."""
        names = (field.name for field in fields(cls))
        return cls(*(np.concatenate([getattr(group, name) for group in groups]) for name in names))

    def compute_viewer_indices(self) -> NDArray[np.intp]:
        """Return an index from 0 for each row's viewer. Names are compared case-insensitively."""
        spellings, spelling_indices = factorize_names(self.viewers)
        _, viewer_index_by_spelling = factorize_names(map(casefold_name, spellings))
        return viewer_index_by_spelling[spelling_indices]


def factorize_names(names: Iterable[str]) -> tuple[list[str], NDArray[np.intp]]:
    """Return the distinct `names` in order of appearance, and each name's index among them."""
    index_by_name: dict[str, int] = {}
    indices = np.fromiter(
        (index_by_name.setdefault(name, len(index_by_name)) for name in names), np.intp
    )
    return list(index_by_name), indices
