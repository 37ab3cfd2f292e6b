"""The adaptation weights A of [A] 3.2 (see docs/papers.md), and the hierarchy that indexes them.

Weights, shares and contributions are all vectors with one element per *node*: first the enabled
cues, then their features, and then `SCALE_COUNT` scales for each feature.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from foveate.errors import SettingsError
from foveate.kernels.grid import SCALE_COUNT, Float64Array
from foveate.model.cues.base import Cue
from foveate.settings import Settings

# Two sets of weights are equal if they agree to this relative tolerance.
_EQUALITY_TOLERANCE = 1e-12


class CueSpec(NamedTuple):
    """The attributes of a `Cue` that determine its nodes."""

    name: str
    feature_names: tuple[str, ...]
    is_multiscale: bool
    is_top_down: bool


type HierarchySpec = tuple[CueSpec, ...]


class NamedNodeValues(NamedTuple):
    """A node vector by name. `scales` holds each feature's scales, from fine to coarse."""

    cues: dict[str, float]
    features: dict[str, float]
    scales: dict[str, tuple[float, ...]]


class WeightHierarchy:
    """The index of the cues, features and scales of `spec` in a node vector.

    Obtain one from `get_weight_hierarchy`, so that equal hierarchies are the same object.

    Attributes:
        spec: One entry per cue.
        features_by_cue: The names of each cue's features, by cue name.
        cue_names: The cues' names, in node order.
        feature_names: The features' names, in node order.
        cue_nodes: The cues' slice of a node vector.
        feature_nodes: The features' slice.
        scale_nodes: The scales' slice.
        feature_cue_indices: For each feature, the index of its cue.
        is_multiscale: For each cue, whether it has more than one scale.
        top_down_node: The node of the top-down cue, or -1.
        scale_counts: For each feature, how many of its `SCALE_COUNT` scale nodes are in use.
        group_indices: For each node, its sibling group: 0 for a cue, otherwise 1 + its parent.
        uniform_weights: The generic model's weights: equal among siblings, and 0 at unused nodes.
    """

    def __init__(self, spec: HierarchySpec) -> None:
        self.spec = spec
        self.features_by_cue = {cue.name: cue.feature_names for cue in spec}
        self.cue_names = tuple(self.features_by_cue)
        self.feature_names = tuple(name for cue in spec for name in cue.feature_names)
        cue_count = len(self.cue_names)
        first_scale_node = cue_count + len(self.feature_names)
        self.cue_nodes = slice(0, cue_count)
        self.feature_nodes = slice(cue_count, first_scale_node)
        self.scale_nodes = slice(first_scale_node, None)

        feature_counts = [len(cue.feature_names) for cue in spec]
        self.feature_cue_indices = np.repeat(np.arange(cue_count), feature_counts)
        self.is_multiscale = np.array([cue.is_multiscale for cue in spec])
        self.top_down_node = next((node for node, cue in enumerate(spec) if cue.is_top_down), -1)
        self.scale_counts = np.where(self.is_multiscale[self.feature_cue_indices], SCALE_COUNT, 1)

        cue_parents = np.full(cue_count, -1)
        scale_parents = np.repeat(np.arange(cue_count, first_scale_node), SCALE_COUNT)
        parents = np.concatenate([cue_parents, self.feature_cue_indices, scale_parents])
        self.group_indices = 1 + parents

        is_used = np.ones(len(parents))
        is_used[self.scale_nodes] = (np.arange(SCALE_COUNT) < self.scale_counts[:, None]).ravel()
        group_sizes = np.bincount(self.group_indices, is_used)
        self.uniform_weights: Float64Array = is_used / group_sizes[self.group_indices]

    def __reduce__(self) -> tuple[Callable[[HierarchySpec], WeightHierarchy], tuple[HierarchySpec]]:
        # A copy or an unpickled hierarchy must be the shared instance too.
        return _intern_hierarchy, (self.spec,)

    def get_feature_slice(self, cue_index: int) -> slice:
        """Return the slice of `feature_names` that belongs to the cue at `cue_index`."""
        start = int(np.searchsorted(self.feature_cue_indices, cue_index))
        return slice(start, start + len(self.spec[cue_index].feature_names))

    def split_by_name(self, node_values: Float64Array) -> NamedNodeValues:
        """Return the vector `node_values` as dictionaries, without its unused scales."""
        scale_rows = node_values[self.scale_nodes].reshape(-1, SCALE_COUNT).tolist()
        scales = zip(self.feature_names, scale_rows, self.scale_counts, strict=True)
        return NamedNodeValues(
            dict(zip(self.cue_names, node_values[self.cue_nodes].tolist(), strict=True)),
            dict(zip(self.feature_names, node_values[self.feature_nodes].tolist(), strict=True)),
            {name: tuple(row[:scale_count]) for name, row, scale_count in scales},
        )

    def normalize_groups(self, node_values: Float64Array) -> Float64Array:
        """Return `node_values` with a sum of 1 in each group. A group of zeros becomes uniform."""
        sums = np.bincount(self.group_indices, node_values)[self.group_indices]
        normalized = self.uniform_weights.copy()
        np.divide(node_values, sums, out=normalized, where=sums > 0)
        # Fusion takes a second pass unless the weights are exactly uniform.
        is_uniform = np.isclose(normalized, self.uniform_weights, rtol=_EQUALITY_TOLERANCE, atol=0)
        return np.where(is_uniform, self.uniform_weights, normalized)


@cache
def _intern_hierarchy(spec: HierarchySpec) -> WeightHierarchy:
    return WeightHierarchy(spec)


def get_weight_hierarchy(cues: Iterable[Cue], settings: Settings) -> WeightHierarchy:
    """Return the shared hierarchy of `cues`, with polarities as `settings.rectification` says."""
    split = settings.rectification == "split"
    spec = tuple(
        CueSpec(cue.name, cue.get_feature_names(split=split), cue.is_multiscale, cue.is_top_down)
        for cue in cues
    )
    return _intern_hierarchy(spec)


class Weights:
    """Immutable weights of the cues, features and scales. They sum to 1 among siblings.

    Args:
        hierarchy: The nodes that the weights belong to.
        values: One weight per node. The default is `hierarchy.uniform_weights`.
    """

    __slots__ = ("hierarchy", "values")

    def __init__(self, hierarchy: WeightHierarchy, values: Float64Array | None = None) -> None:
        self.hierarchy = hierarchy
        self.values = hierarchy.uniform_weights.copy() if values is None else values

    @property
    def cues(self) -> dict[str, float]:
        """Each cue's weight, by name. They sum to 1."""
        return self.hierarchy.split_by_name(self.values).cues

    @property
    def features(self) -> dict[str, float]:
        """Each feature's weight, by name. Those of one cue sum to 1."""
        return self.hierarchy.split_by_name(self.values).features

    @property
    def features_by_cue(self) -> dict[str, tuple[str, ...]]:
        """The names of each enabled cue's features."""
        return dict(self.hierarchy.features_by_cue)

    @property
    def scales(self) -> dict[str, tuple[float, ...]]:
        """Each feature's scale weights from fine to coarse, by feature name. They sum to 1."""
        return self.hierarchy.split_by_name(self.values).scales

    def __repr__(self) -> str:
        cue_weights = ", ".join(f"{name}={weight:.3f}" for name, weight in self.cues.items())
        return f"Weights({cue_weights})"

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Weights)
            and self.hierarchy is other.hierarchy
            and np.allclose(self.values, other.values, rtol=_EQUALITY_TOLERANCE, atol=0)
        )

    def replace_values(
        self,
        *,
        cues: Mapping[str, float] | None = None,
        features: Mapping[str, float] | None = None,
        scales: Mapping[str, Sequence[float]] | None = None,
    ) -> Weights:
        """Return a copy with some weights replaced.

        In each group, the other siblings keep their proportions and share the remainder of 1.

        Args:
            cues: New weights, by cue name.
            features: New weights, by feature name.
            scales: New scale weights from fine to coarse, by feature name.

        Raises:
            SettingsError: A name is not enabled, a weight is invalid, or a group sums to 0.
        """
        arguments = {"cues": cues, "features": features, "scales": scales}
        for parameter, named_weights in arguments.items():
            if not isinstance(named_weights, Mapping | None):
                raise SettingsError(f"{parameter} must be a dict by name, not {named_weights!r}")
        hierarchy = self.hierarchy
        requested = _build_node_vector(hierarchy, cues or {}, features or {}, scales or {})
        is_requested = ~np.isnan(requested)
        values = self.values.copy()
        for group in np.unique(hierarchy.group_indices[is_requested]):
            is_sibling = (hierarchy.group_indices == group) & (hierarchy.uniform_weights > 0)
            is_fixed = is_sibling & is_requested
            is_free = is_sibling & ~is_requested
            proportions = values[is_free] if values[is_free].any() else np.ones(is_free.sum())
            remainder = max(1 - requested[is_fixed].sum(), 0)
            values[is_free] = proportions / (proportions.sum() or 1) * remainder
            values[is_fixed] = requested[is_fixed]
            if not values[is_sibling].any():
                parent_names = ("the cues", *hierarchy.cue_names, *hierarchy.feature_names)
                raise SettingsError(f"The weights within {parent_names[group]} cannot all be 0")
        return Weights(hierarchy, hierarchy.normalize_groups(values))

    def remap_to_hierarchy(self, hierarchy: WeightHierarchy) -> Weights:
        """Return these weights for the n cues of `hierarchy`. A cue that is new gets 1 / n."""
        if hierarchy is self.hierarchy:
            return self
        cues, features, scales = self.hierarchy.split_by_name(self.values)
        common_cues = {name: cues[name] for name in hierarchy.cue_names if name in cues}
        old_total = sum(common_cues.values())
        new_total = len(common_cues) / len(hierarchy.cue_names)
        cue_weights = {}
        if old_total:
            cue_weights = {
                name: new_total * weight / old_total for name, weight in common_cues.items()
            }
        return Weights(hierarchy).replace_values(
            cues=cue_weights,
            features={name: features[name] for name in hierarchy.feature_names if name in features},
            scales={name: scales[name] for name in hierarchy.feature_names if name in scales},
        )


def _build_node_vector(
    hierarchy: WeightHierarchy,
    cues: Mapping[str, float],
    features: Mapping[str, float],
    scales: Mapping[str, Sequence[float]],
) -> Float64Array:
    """Validate named weights and return them as a node vector, with NaN at all other nodes."""
    vector = np.full(len(hierarchy.group_indices), np.nan)
    cue_values = vector[hierarchy.cue_nodes]
    feature_values = vector[hierarchy.feature_nodes]
    scale_values = vector[hierarchy.scale_nodes].reshape(-1, SCALE_COUNT)
    for name, value in cues.items():
        weight = _validate_weight(name, value)
        cue_values[_find_name_index(hierarchy.cue_names, name, "cue")] = weight
    for name, value in features.items():
        weight = _validate_weight(name, value)
        feature_values[_find_name_index(hierarchy.feature_names, name, "feature")] = weight
    for name, row in scales.items():
        feature_index = _find_name_index(hierarchy.feature_names, name, "feature")
        scale_count = hierarchy.scale_counts[feature_index]
        if np.shape(row) != (scale_count,):
            raise SettingsError(f"{name} takes {scale_count} scale weights, not {row!r}")
        scale_values[feature_index, :scale_count] = [_validate_weight(name, value) for value in row]
    return vector


def _find_name_index(names: tuple[str, ...], name: str, node_type: str) -> int:
    if name not in names:
        raise SettingsError(f"{name!r} is not an enabled {node_type}; those are {', '.join(names)}")
    return names.index(name)


def _validate_weight(name: str, value: object) -> float:
    if not isinstance(value, int | float | np.number) or not 0 <= float(value) < math.inf:
        raise SettingsError(f"The weight of {name} must be a number of 0 or more, not {value!r}")
    return float(value)
