"""A family of clips in which one persistent object competes with more salient flashes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from foveate import Attention, Result
from foveate.frame import Image
from foveate.stimuli import BLUE, GREEN, RED, YELLOW, Colour
from scripts.support.synthetic_scenes import SCENE_SIZE, add_noise, make_uniform_image

FRAME_RATE = 25  # frames per second
ADAPTATION_SECONDS = 5  # from the object's appearance to the first scored frame
SCORED_SECONDS = 2

_BACKGROUND_LEVEL = 128
_NOISE_SIGMA = 1  # grey levels
_WHITE = (255, 255, 255)
_BLACK = (0, 0, 0)
# The object's appearance, and the flashes' colours. Weights can separate the two only if some
# feature responds more to the object than to the flashes.
_APPEARANCES: tuple[tuple[str, Colour, tuple[Colour, ...]], ...] = (
    ("vertical stripes", _WHITE, (RED, GREEN, BLUE, YELLOW)),
    ("horizontal stripes", _WHITE, (RED, BLUE)),
    ("disc", RED, (_WHITE,)),
    ("disc", BLUE, (RED, YELLOW, _WHITE)),
    ("disc", GREEN, (_BLACK, _WHITE, RED)),
    ("square", _BLACK, (YELLOW, _WHITE)),
    ("square", RED, (GREEN, BLUE)),
)
_FRAMES_PER_FLASH = (1, 2, 4, 7, 10)
_LATE_ONSET_SECONDS = 3
_DRIFT_SPEED = 30  # pixels per second
# Lengths in pixels.
_OBJECT_RADIUS = 20
_STRIPE_WIDTH = 5
_HIT_RADIUS = 30
_FLASH_RADIUS_RANGE = (14, 24)
_FLASH_MARGIN = 30  # from the image's border
_MIN_FLASH_DISTANCE = 90  # from the object's centre
# The object's contrast is searched in this range of fractions, by this many bisections.
_CONTRAST_RANGE = (0.02, 1.0)
_BISECTION_COUNT = 7


@dataclass(frozen=True)
class FlashScene:
    """The parameters of one clip.

    Attributes:
        seed: Selects the flashes' positions.
        object_shape: `disc`, `square`, `vertical stripes` or `horizontal stripes`.
        object_colour: The object's BGR colour at full contrast.
        flash_colours: The flashes' BGR colours, which are used in turn.
        flash_shape: `disc` or `square`.
        flash_radius: In pixels.
        flash_count: The number of simultaneous flashes.
        frames_per_flash: The flashes jump to new positions after this many frames.
        velocity: The object's, as x + iy in pixels per second.
        onset_seconds: The time at which the object appears.
    """

    seed: int
    object_shape: str
    object_colour: Colour
    flash_colours: tuple[Colour, ...]
    flash_shape: str
    flash_radius: int
    flash_count: int
    frames_per_flash: int
    velocity: complex
    onset_seconds: int

    @classmethod
    def from_seed(cls, seed: int) -> Self:
        """Return the scene of `seed`. Consecutive seeds cycle through appearances and durations."""
        rng = np.random.default_rng(seed)
        speed = _DRIFT_SPEED if seed % 2 else 0
        return cls(
            seed,
            *_APPEARANCES[seed % len(_APPEARANCES)],
            flash_shape=str(rng.choice(["disc", "square"])),
            flash_radius=int(rng.integers(*_FLASH_RADIUS_RANGE)),
            flash_count=int(rng.integers(2, 6)),
            frames_per_flash=_FRAMES_PER_FLASH[seed % len(_FRAMES_PER_FLASH)],
            velocity=complex(speed * np.exp(2j * np.pi * rng.random())),
            onset_seconds=_LATE_ONSET_SECONDS if seed % 3 == 2 else 0,
        )

    def generate_frames(self, contrast: float) -> Iterator[tuple[Image, complex]]:
        """Yield each image, and the position x + iy of the object, whose `contrast` is 0 to 1."""
        rng = np.random.default_rng(self.seed)
        visible_seconds = ADAPTATION_SECONDS + SCORED_SECONDS
        flash_positions: list[complex] = []
        for index in range((self.onset_seconds + visible_seconds) * FRAME_RATE):
            visible_time = index / FRAME_RATE - self.onset_seconds
            position = complex(*SCENE_SIZE) / 2 + self.velocity * (
                visible_time - visible_seconds / 2
            )
            if index % self.frames_per_flash == 0:
                flash_positions = _sample_flash_positions(rng, self.flash_count, position)
            image = self._draw_flashes(flash_positions)
            if visible_time >= 0:
                self._draw_object(image, position, contrast)
            yield add_noise(image, _NOISE_SIGMA, index), position

    def find_contrast(self, saliency_ratio: float) -> float:
        """Return the object's contrast, at most 1, that gives `saliency_ratio`.

        That is the strongest flash's saliency over the object's, in a still image under `classic`.
        """
        position = complex(*SCENE_SIZE) / 2
        rng = np.random.default_rng(self.seed)
        flash_image = self._draw_flashes(_sample_flash_positions(rng, self.flash_count, position))
        attention = Attention()
        low, high = _CONTRAST_RANGE
        for _ in range(_BISECTION_COUNT):
            contrast = (low * high) ** 0.5
            image = flash_image.copy()
            self._draw_object(image, position, contrast)
            saliency = attention.look(image).saliency
            rows, columns = np.indices(saliency.shape) + 0.5
            cell_centres = (columns + 1j * rows) * SCENE_SIZE[0] / saliency.shape[1]
            is_object = abs(cell_centres - position) < _HIT_RADIUS
            if saliency[~is_object].max() > saliency_ratio * saliency[is_object].max():
                low = contrast
            else:
                high = contrast
        return high

    def _draw_flashes(self, positions: list[complex]) -> Image:
        image = make_uniform_image(_BACKGROUND_LEVEL)
        for index, position in enumerate(positions):
            colour = self.flash_colours[index % len(self.flash_colours)]
            _draw_shape(image, self.flash_shape, position, self.flash_radius, colour)
        return image

    def _draw_object(self, image: Image, position: complex, contrast: float) -> None:
        colour = _BACKGROUND_LEVEL + contrast * (np.array(self.object_colour) - _BACKGROUND_LEVEL)
        _draw_shape(image, self.object_shape, position, _OBJECT_RADIUS, colour.round().tolist())


def _draw_shape(image: Image, shape: str, centre: complex, radius: int, colour: Colour) -> None:
    """Draw `shape` on `image`. Stripes alternate between `colour` and its complement."""
    x = round(centre.real)
    y = round(centre.imag)
    if shape == "disc":
        cv2.circle(image, (x, y), radius, colour, cv2.FILLED, cv2.LINE_AA)
        return
    square = image[y - radius : y + radius, x - radius : x + radius]
    square[:] = colour
    is_complement = np.arange(2 * radius) // _STRIPE_WIDTH % 2 == 1
    if shape == "vertical stripes":
        square[:, is_complement] = np.subtract(255, colour)
    elif shape == "horizontal stripes":
        square[is_complement] = np.subtract(255, colour)


def _sample_flash_positions(
    rng: np.random.Generator, flash_count: int, object_position: complex
) -> list[complex]:
    positions: list[complex] = []
    while len(positions) < flash_count:
        position = complex(*rng.uniform(_FLASH_MARGIN, np.subtract(SCENE_SIZE, _FLASH_MARGIN)))
        if abs(position - object_position) > _MIN_FLASH_DISTANCE:
            positions.append(position)
    return positions


def measure_object_hit_rates(
    models: Sequence[Attention], scene: FlashScene, saliency_ratio: float
) -> list[float]:
    """Return for each of `models` the fraction of scored frames whose first spot is on the object.

    Each processes the whole clip of `scene`, with flashes `saliency_ratio` times as salient as it.
    """
    hits = [
        [is_first_spot_near(model.process(image), position) for model in models]
        for image, position in scene.generate_frames(scene.find_contrast(saliency_ratio))
    ]
    return list(np.mean(hits[-SCORED_SECONDS * FRAME_RATE :], axis=0).tolist())


def is_first_spot_near(result: Result, position: complex) -> bool:
    """Return whether the first spot of `result` is on an object at `position`, x + iy in pixels."""
    return any(abs(complex(spot.x, spot.y) - position) < _HIT_RADIUS for spot in result.spots[:1])
