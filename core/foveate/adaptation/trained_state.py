"""`TrainedState`: everything that teaching produces, and its serialization for profiles."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate.adaptation.appearance_fit import fit_classifier, fit_stage_model, smooth_histogram
from foveate.adaptation.appearance_statistics import STATISTIC_LENGTHS, AppearanceStatistics
from foveate.adaptation.exemplars import (
    EXEMPLAR_DTYPE,
    MAX_EXEMPLAR_COUNTS,
    Exemplars,
    fit_exemplar_model,
)
from foveate.errors import SettingsError
from foveate.kernels.grid import Float32Array
from foveate.model.cues.likeness.cue import Likeness
from foveate.model.cues.likeness.descriptor import DESCRIPTOR_LENGTH
from foveate.model.cues.likeness.verifier import TargetVerifier
from foveate.model.weights import Weights

_STORED_DTYPE = np.dtype("<f4")


@dataclass(frozen=True, eq=False)
class TrainedState:
    """What was learned from marks. It holds no image. The defaults are the untaught state.

    Attributes:
        mark_count: The number of marks, including those of the profile.
        weights: The weights directly after teaching. Adaptation varies the weights around these
            instead of around uniform ones.
        appearance_statistics: The sums from which the likeness cue's classifier is fitted.
        exemplars: The descriptors that its verifier compares a candidate with.
    """

    mark_count: int = 0
    weights: Weights | None = None
    appearance_statistics: AppearanceStatistics = field(default_factory=dict)
    exemplars: Exemplars = field(default_factory=Exemplars)

    @cached_property
    def likeness_cue(self) -> Likeness:
        """The likeness cue, with a classifier and a verifier if there has been a positive mark."""
        statistics = self.appearance_statistics
        classifier = fit_classifier(statistics)
        if classifier is None:
            return Likeness()
        verifier = TargetVerifier(
            classifier=classifier,
            colour_amplitudes=np.sqrt(
                smooth_histogram(statistics["colour_marked"]), dtype=np.float32
            ),
            stage_model=fit_stage_model(statistics),
            exemplar_model=fit_exemplar_model(self.exemplars, use_network=False),
            network_exemplar_model=fit_exemplar_model(self.exemplars, use_network=True),
        )
        return Likeness(verifier)

    @classmethod
    def from_serialized(
        cls,
        mark_count: int,
        weights: Weights | None,
        serialized_statistics: Mapping[str, bytes],
        serialized_exemplars: Mapping[str, bytes],
    ) -> TrainedState:
        """Restore the state of a profile, and check that it gives a usable classifier.

        Args:
            mark_count: The number of marks that were taught.
            weights: The weights directly after teaching.
            serialized_statistics: The output of `serialize_statistics`, which may be damaged.
            serialized_exemplars: The output of `serialize_exemplars`, which may be damaged.

        Raises:
            SettingsError: An array is unknown, missing, of the wrong length or degenerate.
        """
        statistics = {
            key: _deserialize_statistic(key, content)
            for key, content in serialized_statistics.items()
        }
        exemplars = {
            key: _deserialize_exemplars(key, content)
            for key, content in serialized_exemplars.items()
        }
        state = cls(mark_count, weights, statistics, Exemplars(**exemplars))
        try:
            with np.errstate(all="raise", under="ignore"):
                classifier = state.likeness_cue.classifier
        except KeyError as error:
            raise SettingsError(f"likeness is damaged: it lacks the key {error}") from None
        except (ValueError, IndexError, FloatingPointError) as error:
            raise SettingsError(f"likeness is damaged: no classifier fits it ({error})") from None
        if classifier and not classifier.is_valid():
            raise SettingsError("likeness is damaged: its classifier has values out of range")
        return state

    def serialize_statistics(self) -> dict[str, bytes]:
        """Return each of `appearance_statistics` as little-endian float32 bytes, by key."""
        return {
            key: sums.astype(_STORED_DTYPE).tobytes()
            for key, sums in self.appearance_statistics.items()
        }

    def serialize_exemplars(self) -> dict[str, bytes]:
        """Return each nonempty field of `exemplars` as little-endian float16 bytes, by name."""
        return {key: rows.tobytes() for key, rows in self.exemplars._asdict().items() if len(rows)}


def _deserialize_exemplars(key: str, content: bytes) -> NDArray[Any]:
    if key not in MAX_EXEMPLAR_COUNTS:
        raise SettingsError(f"exemplars is damaged: it has the unknown key {key!r}")
    row_byte_count = DESCRIPTOR_LENGTH * EXEMPLAR_DTYPE.itemsize
    if len(content) % row_byte_count:
        raise SettingsError(
            f"exemplars is damaged: {key!r} has {len(content)} bytes; "
            f"expected a multiple of {row_byte_count}"
        )
    rows = np.frombuffer(content, EXEMPLAR_DTYPE).reshape(-1, DESCRIPTOR_LENGTH)
    if not (np.isfinite(rows).all() and (abs(rows) <= 1).all()):
        raise SettingsError(f"exemplars is damaged: {key!r} has values outside -1..1")
    return rows


def _deserialize_statistic(key: str, content: bytes) -> Float32Array:
    if key not in STATISTIC_LENGTHS:
        raise SettingsError(f"likeness is damaged: it has the unknown key {key!r}")
    expected_byte_count = STATISTIC_LENGTHS[key] * _STORED_DTYPE.itemsize
    if len(content) != expected_byte_count:
        raise SettingsError(
            f"likeness is damaged: {key!r} has {len(content)} bytes; expected {expected_byte_count}"
        )
    return np.frombuffer(content, _STORED_DTYPE).astype(np.float32)
