"""Everything besides the frame and the weights that determines a saliency map."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, cast

import msgspec
import numpy as np

from foveate.equations import COMPETITION_RULES, CompetitionRule
from foveate.kernels.grid import SCALE_COUNT
from foveate.kernels.records import RecordTable, build_record_dtype
from foveate.model.cue_parameters import CueParameters, load_default_parameters
from foveate.model.cues.base import Cue
from foveate.model.weights import WeightHierarchy, get_weight_hierarchy
from foveate.settings import Settings

# A spot is on the taught target if the top-down cue, likeness, has more than this share of it.
MIN_TARGET_SHARE = 0.5
#: The number of spots that tracking uses, even if fewer are reported.
MAX_CANDIDATES = 20
#: N of [A]: the number of spots per frame to learn from. It is independent of `Settings.top`, so
#: the number of displayed spots never changes what is learned.
LEARNING_SPOT_COUNT = 6


class NodeParameters(Protocol):
    """The constants of one node."""

    # Multiplies the node's weight. It includes the size of the node's sibling group, so that
    # uniform weights give exactly the generic model.
    gain: float
    # The divisor of long-term normalization.
    average_of_maxima: float
    # The number of competing peaks at which m / M of [N] eq. 5 is one half.
    half_saturation_count: float
    # For a cue, its `Cue.modulation_gain`: 0 if it is not modulated.
    modulation_gain: float


_NODE_PARAMETER_DTYPE = build_record_dtype(NodeParameters)


@dataclass(frozen=True, slots=True)
class ModelConfig:
    """The settings, resolved into the objects and per-node constants that the pipeline reads.

    Attributes:
        settings: The user's settings.
        cues: The enabled cues, in the order of `hierarchy.cue_names`.
        hierarchy: The index of the enabled cues, features and scales.
        competition_rule: The rule that `settings.competition` names.
        cue_parameters: The fitted constants, by cue name.
        node_parameters: The constants of each node.
        modulating_node: The node of the cue that multiplies the other bottom-up cues, or -1.
        uncalibrated_cues: The names of the cues that need an average of maxima and have none.
        history_cues: The enabled cues that aggregate their maps over recent frames.
        has_temporal_cue: Whether one of those needs the differences of consecutive frames.
        needs_network: Whether an enabled cue reads the output of the neural network.
    """

    settings: Settings
    cues: tuple[Cue, ...]
    hierarchy: WeightHierarchy
    competition_rule: CompetitionRule
    cue_parameters: Mapping[str, CueParameters]
    node_parameters: RecordTable[NodeParameters]
    modulating_node: int
    uncalibrated_cues: tuple[str, ...]
    history_cues: tuple[Cue, ...]
    has_temporal_cue: bool
    needs_network: bool

    @classmethod
    def from_settings(
        cls,
        settings: Settings,
        cues: tuple[Cue, ...],
        averages_of_maxima: Mapping[str, float],
        cue_parameters: Mapping[str, CueParameters] | None = None,
    ) -> ModelConfig:
        """Build the configuration.

        Args:
            settings: The user's settings.
            cues: The cues that `settings.cues` names.
            averages_of_maxima: The result of [N] eq. 8, by cue name. Top-down cues need none.
            cue_parameters: Constants to use instead of the built-in ones, by cue name.
        """
        averages = dict(averages_of_maxima) | {cue.name: 1.0 for cue in cues if cue.is_top_down}
        hierarchy = get_weight_hierarchy(cues, settings)
        cue_parameters = resolve_cue_parameters(hierarchy.cue_names, settings, cue_parameters)
        uncalibrated_cues: tuple[str, ...] = ()
        if settings.normalization == "long-term":
            uncalibrated_cues = tuple(name for name in hierarchy.cue_names if name not in averages)
        return cls(
            settings=settings,
            cues=cues,
            hierarchy=hierarchy,
            competition_rule=COMPETITION_RULES[settings.competition],
            cue_parameters=cue_parameters,
            node_parameters=_build_node_parameters(cues, settings, averages, cue_parameters),
            modulating_node=_find_modulating_node(cues, settings),
            uncalibrated_cues=uncalibrated_cues,
            history_cues=tuple(cue for cue in cues if cue.uses_history),
            has_temporal_cue=any(cue.is_temporal for cue in cues),
            needs_network=any(cue.needs_network for cue in cues),
        )

    @property
    def learning_spot_count(self) -> int:
        """The number of each frame's strongest spots that adaptation can learn from."""
        settings = self.settings
        if settings.adaptation == "off":
            return 0
        uses_any_persistent_spot = settings.adaptation == "robust" and settings.feedback
        return MAX_CANDIDATES if uses_any_persistent_spot else LEARNING_SPOT_COUNT

    @property
    def target_radius(self) -> float:
        """The taught target's radius as a fraction of sqrt(frame area), or 0 without a target."""
        if self.hierarchy.top_down_node < 0:
            return 0.0
        return self.cues[self.hierarchy.top_down_node].target_radius


def resolve_cue_parameters(
    cue_names: Iterable[str],
    settings: Settings,
    fitted_parameters: Mapping[str, CueParameters] | None = None,
) -> dict[str, CueParameters]:
    """Return the parameters of each of `cue_names`, from `fitted_parameters` or the built-in ones.

    They were fitted for all-sides contrast, so any other `settings.contrast` gets neutral ones.
    A cue without fitted parameters, such as a custom cue, gets those of intensity at a gain of 1.
    """
    if settings.contrast == "difference":
        return dict.fromkeys(cue_names, CueParameters())
    default_parameters = load_default_parameters()
    fitted_parameters = fitted_parameters or default_parameters
    fallback = msgspec.structs.replace(default_parameters["intensity"], gain=1.0)
    return {name: fitted_parameters.get(name, fallback) for name in cue_names}


def _find_modulating_node(cues: tuple[Cue, ...], settings: Settings) -> int:
    """Return the index of the modulating cue in `cues`, or -1. The papers' model is additive."""
    if settings.contrast == "difference":
        return -1
    return next((node for node, cue in enumerate(cues) if cue.is_modulating), -1)


def _build_node_parameters(
    cues: tuple[Cue, ...],
    settings: Settings,
    averages_of_maxima: Mapping[str, float],
    cue_parameters: Mapping[str, CueParameters],
) -> RecordTable[NodeParameters]:
    """Return the constants of each node of `cues`."""
    hierarchy = get_weight_hierarchy(cues, settings)
    records = np.ones(len(hierarchy.group_indices), _NODE_PARAMETER_DTYPE)
    group_sizes = np.bincount(hierarchy.group_indices, hierarchy.uniform_weights > 0)
    records["gain"] = group_sizes[hierarchy.group_indices]
    records["modulation_gain"][hierarchy.cue_nodes] = [
        0 if cue.is_modulating or cue.is_top_down else cue.modulation_gain for cue in cues
    ]

    user_gains = dict(settings.cue_gains)
    for cue_index, (cue_name, parameters) in enumerate(cue_parameters.items()):
        # These three are views of `records`.
        feature_slice = hierarchy.get_feature_slice(cue_index)
        cue_record = records[hierarchy.cue_nodes][cue_index]
        feature_records = records[hierarchy.feature_nodes][feature_slice]
        scale_records = records[hierarchy.scale_nodes].reshape(-1, SCALE_COUNT)[feature_slice]

        cue_record["gain"] *= user_gains.get(cue_name, 1.0)
        scale_records["gain"] *= np.multiply(parameters.scales, settings.scale_gains)

        # The fitted gains of cues and features are stored as divisors, so that instantaneous
        # normalization ignores them.
        cue_record["average_of_maxima"] = averages_of_maxima.get(cue_name, np.nan) / parameters.gain
        feature_records["average_of_maxima"] = [
            1 / parameters.features.get(name, 1) for name in hierarchy.features_by_cue[cue_name]
        ]

        among_scales, among_features, among_cues = parameters.tolerances
        scale_records["half_saturation_count"] = among_scales
        feature_records["half_saturation_count"] = among_features
        cue_record["half_saturation_count"] = among_cues
    return cast(RecordTable[NodeParameters], records)
