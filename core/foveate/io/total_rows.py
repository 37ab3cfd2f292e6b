"""Detection of a spreadsheet's summary rows, such as totals and averages, which are not data."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_TOTAL_WORDS = (
    r"(sub-?|grand )?totals?( g[eé]n[eé]ral| geral)?|totale|totaal|gesamt|итого|合計|合计|"
    r"(gesamt|zwischen)?(summe|ergebnis)"
)
_STATISTIC_WORDS = (
    r"sum|average|avg|mean|median|count|min(imum)?|max(imum)?|sd|std(ev)?|mittelwert|"
    r"durchschnitt|somme|moyenne|suma|promedio|somma|soma|m[eé]dia|gemiddelde|平均"
)
#: The label of a subtotal starts with the name of its group, as in "ann Total".
_LABEL_PATTERN = re.compile(
    rf"((?P<group>.{{1,200}}?) )??(?P<total>{_TOTAL_WORDS}):?|({_STATISTIC_WORDS})[:.]?",
    re.IGNORECASE,
)
#: Labels of statistics that are also people's names.
_AMBIGUOUS_LABELS = {"max", "min"}
#: A sum may differ by this much from its terms, if it is displayed as an integer.
_SUM_TOLERANCE = 0.51


class TotalRowDetector:
    """Finds summary rows by their label, the first field that is not empty, and their position.

    The label alone is insufficient, because a viewer may be called Max. A total may be anywhere,
    but not beside a row with the same label. Other statistics occur once each, in the footer.
    """

    def __init__(self) -> None:
        self._total_indices: list[int] = []
        #: The labels of the statistics since the last data row, by row index.
        self._footer_labels: dict[int, str] = {}
        self._label_counts = Counter[str]()
        self._previous_fields: Sequence[str] = ()
        self._previous_label = ""

    def add_row(self, row_index: int, fields: Sequence[str]) -> None:
        """Classify the next row, at `row_index`. At least one of its `fields` is not empty."""
        label = next(filter(None, fields))
        match = None if label[-1].isdigit() else _LABEL_PATTERN.fullmatch(label)
        if not match or (match["group"] and match["group"] not in self._previous_fields):
            self._footer_labels.clear()
        elif not match["total"]:
            self._footer_labels[row_index] = label
            self._label_counts[label] += 1
        elif label != self._previous_label:
            self._total_indices.append(row_index)
        elif self._total_indices[-1:] == [row_index - 1]:
            self._total_indices.pop()  # The label repeats, so the previous row was data too.
        self._previous_fields = fields
        self._previous_label = label

    def get_total_row_indices(self) -> list[int]:
        """Return the sorted indices of the summary rows, once all rows have been added."""
        footer = {
            row_index: label.lower()
            for row_index, label in self._footer_labels.items()
            if self._label_counts[label] == 1
        }
        if len(footer) == 1 and not _AMBIGUOUS_LABELS.isdisjoint(footer.values()):
            footer = {}
        return sorted([*self._total_indices, *footer])


def find_summary_rows(labels: Sequence[str], values: NDArray[np.float64]) -> list[int]:
    """Return the indices of the summary rows of a table whose data may be labelled "Total" too.

    A summary has such a label, and its values are incomplete or are a statistic of other rows.

    Args:
        labels: The label of each row.
        values: Shape (rows, columns), with NaN for a missing value. Data rows have none.
    """
    is_data = np.ones(len(labels), bool)
    row_indices = np.arange(len(labels))
    is_complete = ~np.isnan(values).any(axis=1)
    label_array = np.array(labels, object)
    group_start = 0
    for index, label in enumerate(labels):
        if not _LABEL_PATTERN.fullmatch(label):
            continue
        # Copies of the row are left out, since one item may be listed for several sources.
        is_copy = (label_array == label) & (values == values[index]).all(axis=1)
        is_term = is_data & is_complete & ~is_copy
        is_above = row_indices < index
        # A summary may cover all rows, those above it, or those since the previous summary.
        groups = (is_term, is_term & is_above, is_term & is_above & (row_indices >= group_start))
        if not is_complete[index] or any(
            _is_statistic(values[index], values[group]) for group in groups if group.any()
        ):
            is_data[index] = False
            group_start = index + 1
    return [int(index) for index in row_indices[~is_data]]


def _is_statistic(row: NDArray[np.float64], terms: NDArray[np.float64]) -> bool:
    """Return whether `row` is a spreadsheet's summary of the columns of `terms`."""
    statistics = [terms.sum(axis=0), np.full(len(row), len(terms))]
    if len(terms) > 1:
        statistics += [terms.mean(axis=0), np.median(terms, axis=0), terms.std(axis=0, ddof=1)]
        statistics += [terms.min(axis=0), terms.max(axis=0)]
    return bool((np.abs(np.array(statistics) - row) < _SUM_TOLERANCE).all(axis=1).any())


def ends_with_sum(column: Sequence[float]) -> bool:
    """Return whether the last value of `column` is the sum of the others.

    This finds a total with an unknown label. It requires four values, because with three the
    equality may be a coincidence.
    """
    if len(column) <= 3:
        return False
    return column[-1] > 0 and abs(sum(column[:-1]) - column[-1]) < _SUM_TOLERANCE
