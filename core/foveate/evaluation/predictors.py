"""The interface of everything that can be scored, with foveate's model and the centre baseline."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from foveate.attention import Attention
from foveate.evaluation.dataset import FrameSample, Stimulus
from foveate.evaluation.metrics import (
    CENTRE_SIGMA_FRACTION,
    FloatArray,
    build_centre_map,
    compute_scoring_shape,
    scoring_map,
)
from foveate.result import Result

#: Called with every frame of one stimulus, in order. It may return None if the frame has no rows.
type PredictFunction = Callable[[FrameSample], Prediction | None]


class Prediction(NamedTuple):
    """A predictor's output for one frame."""

    #: Shape (rows, columns), at any scale. It covers the stimulus; see `scoring_map`.
    saliency: FloatArray
    #: The model's result, which adds per-cue values to the sample table and an overlay to images.
    result: Result | None = None


class Predictor(ABC):
    """A source of saliency maps that `evaluate` can score. Subclass it to score another model."""

    @abstractmethod
    def watching(self, stimulus: Stimulus) -> AbstractContextManager[PredictFunction]:
        """Return a context manager that yields the predict function for `stimulus`.

        Each call must start from fresh state, and several threads may call it concurrently.
        """


@dataclass(frozen=True)
class Model(Predictor):
    """The predictor that runs foveate's model.

    Attributes:
        attention: The model. It is copied for each stimulus, and never modified.
        blur: The sigma of a Gaussian blur, in pixels of the map that `scoring_map` returns.
    """

    attention: Attention
    blur: float = 0.0

    @contextmanager
    def watching(self, stimulus: Stimulus) -> Iterator[PredictFunction]:
        """Yield a function that runs a restarted copy of `attention` on frames of `stimulus`."""
        attention = copy.deepcopy(self.attention)
        attention.restart()
        # A model without state between frames needs to run only on the scored ones.
        is_stateful = attention.compares_frames or attention.settings.adaptation != "off"

        def predict_frame(sample: FrameSample) -> Prediction | None:
            result = attention.process(sample.frame) if is_stateful else None
            if not len(sample.rows):
                return None
            result = result or attention.look(sample.frame)
            return Prediction(scoring_map(result.saliency, stimulus.size, self.blur), result)

        yield predict_frame


@dataclass(frozen=True)
class Centre(Predictor):
    """The baseline: a centred Gaussian. `sigma` is a fraction of the width and of the height."""

    sigma: float = CENTRE_SIGMA_FRACTION

    @contextmanager
    def watching(self, stimulus: Stimulus) -> Iterator[PredictFunction]:
        """Yield a function that returns the same map for every frame of `stimulus`."""
        prediction = Prediction(build_centre_map(compute_scoring_shape(stimulus.size), self.sigma))
        yield lambda sample: prediction
