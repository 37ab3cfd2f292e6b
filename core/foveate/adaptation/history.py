"""`TeachingHistory`: the examples of each `Attention.teach` call, and the state to undo it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from foveate.adaptation.examples import TeachingExample, merge_examples
from foveate.adaptation.trained_state import TrainedState
from foveate.model.config import ModelConfig
from foveate.model.exclusion import IgnoredAreas
from foveate.model.weights import Weights
lazy from foveate.adaptation.teaching import TrainingProgress, train_on_examples

if TYPE_CHECKING:  # As a field annotation, a lazy import would be resolved at once, and load Numba.
    from foveate.adaptation.teaching import FrameMeasurement


class TeachingStep(NamedTuple):
    """One call of `Attention.teach`.

    Attributes:
        examples: The examples that the call added.
        previous_weights: The weights before the call.
        previous_state: The trained state before the call.
        config: The configuration that it trained under.
        measurements: Those of all examples up to this step, under the cues of `config`.
    """

    examples: tuple[TeachingExample, ...]
    previous_weights: Weights
    previous_state: TrainedState
    config: ModelConfig
    measurements: tuple[FrameMeasurement, ...]


class TeachingHistory:
    """The stack of teaching steps since a profile was loaded or the weights were reset.

    A step trains on its own examples only, so its cost does not grow with the number of marks.
    """

    def __init__(self) -> None:
        self._steps: list[TeachingStep] = []

    @property
    def examples(self) -> list[TeachingExample]:
        """The examples of all steps, oldest first."""
        return [example for step in self._steps for example in step.examples]

    @property
    def mark_count(self) -> int:
        """The number of marks in all steps."""
        return sum(len(example.marks) for example in self.examples)

    def apply_step(
        self,
        examples: Sequence[TeachingExample],
        state: TrainedState,
        weights: Weights,
        config: ModelConfig,
        ignored_areas: IgnoredAreas,
    ) -> TrainedState:
        """Train on `examples`, record the step if that succeeds, and return the new state.

        Args:
            examples: The new examples.
            state: The current trained state.
            weights: The current weights, which undoing the step restores.
            config: The model configuration. It omits the likeness cue, unless that is the only one.
            ignored_areas: The areas to exclude from each frame.
        """
        profile_state = self._steps[0].previous_state if self._steps else state
        if self._can_extend_state(examples, state, config):
            progress = TrainingProgress(profile_state, state, self._steps[-1].measurements)
            new_examples = merge_examples(examples)
        else:
            progress = TrainingProgress(profile_state, profile_state, ())
            new_examples = merge_examples([*self.examples, *examples])
        progress = train_on_examples(progress, new_examples, config, ignored_areas)
        # The copy of `state` omits its fitted classifier and verifier, which are larger than it.
        step = TeachingStep(tuple(examples), weights, replace(state), config, progress.measurements)
        self._steps.append(step)
        return progress.state

    def pop_step(self) -> TeachingStep | None:
        """Remove and return the last step, or return None if there is none."""
        return self._steps.pop() if self._steps else None

    def clear(self) -> None:
        """Remove all steps."""
        self._steps.clear()

    def _can_extend_state(
        self, examples: Sequence[TeachingExample], state: TrainedState, config: ModelConfig
    ) -> bool:
        """Return whether there are earlier steps, and they need not be trained again.

        They must be if other cues or features are enabled now. So must negative marks and examples
        when the first positive mark arrives, since they could not be compared with a target.
        """
        if not self._steps:
            return False
        previous_config = self._steps[-1].config
        trains_appearance = config.settings.weigh_rivals
        is_first_positive = (
            trains_appearance
            and state.likeness_cue.classifier is None
            and any(mark.is_positive for example in examples for mark in example.marks)
        )
        return (
            config.hierarchy == previous_config.hierarchy
            and trains_appearance == previous_config.settings.weigh_rivals
            and not is_first_positive
        )
