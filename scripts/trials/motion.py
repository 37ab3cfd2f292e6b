"""Clips with known motion under a moving camera, flicker and duplicated frames, and their scores.

Images are 8-bit BGR, and positions are (x, y) in pixels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import cv2
import numpy as np

from foveate import Attention, Result
from foveate.frame import Image
from scripts.support.synthetic_scenes import add_noise, draw_discs

FRAME_RATE = 30  # frames per second
FRAME_SIZE = (384, 216)  # pixels
SETTLING_FRAME_COUNT = 8  # Scores skip these first frames, while the history fills.

_FOCAL_LENGTH = 280  # pixels
_TUNNEL_HALF_SIZE = (4.0, 2.0)  # metres from the camera to the walls, and to the floor and ceiling
_HAZE_DISTANCE = 22.0  # metres; beyond it the texture fades, so that it does not alias
_TEXTURE_SIZE = 512  # pixels
_TEXTURE_SCALE = 28  # pixels per metre
_POSTER_COUNT = 110
_DISC_RADIUS = 9  # pixels
_DISC_COLOURS = ((60, 60, 170), (70, 70, 70))
_ORBIT_RADIUS = 24  # pixels
_ORBIT_SPEED = 2.5  # radians per second
_HIT_RADIUS = 20  # pixels from a disc's centre
_SWAY_FREQUENCY = 1.0  # Hz, as when walking


class TunnelClip(NamedTuple):
    """A clip's `images`, and the `disc_positions` of the two moving discs in each."""

    images: list[Image]
    disc_positions: list[list[tuple[float, float]]]


class Flicker(NamedTuple):
    """A sinusoidal gain.

    Attributes:
        amplitude: Its amplitude, as a fraction of the brightness.
        band_count: The number of its periods across the frame; 0 for oscillating exposure.
        drift: Its change of phase in periods per frame.
        axis: 0 if it varies from row to row, and 1 if from column to column.
    """

    amplitude: float
    band_count: float
    drift: float
    axis: int = 0


def _make_wall_texture(rng: np.random.Generator) -> Image:
    """Return a grey wall with coloured posters."""
    shape = (_TEXTURE_SIZE, _TEXTURE_SIZE, 3)
    plaster = cv2.resize(rng.normal(135, 8, (64, 64)), shape[:2], interpolation=cv2.INTER_CUBIC)
    texture = np.broadcast_to(plaster[..., None], shape).astype(np.uint8, order="C")
    for _ in range(_POSTER_COUNT):
        rectangle = (*rng.integers(0, _TEXTURE_SIZE, 2), *rng.integers(10, 36, 2))
        colour = rng.normal(135, 28) + rng.normal(0, 10, 3)
        cv2.rectangle(texture, rectangle, colour.tolist(), cv2.FILLED)
    return cast(Image, cv2.GaussianBlur(texture, (0, 0), 1))


def _render_tunnel(texture: Image, focus: tuple[float, float], camera_z: float) -> Image:
    """Return the view toward the pixel `focus` from `camera_z` metres along the tunnel."""
    rows, columns = np.indices(FRAME_SIZE[::-1], np.float32)
    ray_x = (columns - focus[0]) / _FOCAL_LENGTH
    ray_y = (rows - focus[1]) / _FOCAL_LENGTH
    inverse_depth = np.maximum(abs(ray_x) / _TUNNEL_HALF_SIZE[0], abs(ray_y) / _TUNNEL_HALF_SIZE[1])
    depth = 1 / (inverse_depth + 1e-3)
    # On each of the four surfaces, one of the two terms is constant.
    texture_y = (ray_x + ray_y) * depth * _TEXTURE_SCALE % _TEXTURE_SIZE
    texture_x = (depth + camera_z) * _TEXTURE_SCALE % _TEXTURE_SIZE
    surfaces = cv2.remap(
        texture, texture_x, texture_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP
    )
    visibility = np.exp(-((depth / _HAZE_DISTANCE) ** 2))[..., None]
    return cast(Image, (visibility * surfaces + (1 - visibility) * 135).astype(np.uint8))


def render_tunnel_clip(
    seed: int, camera_speed: float, frame_count: int, sway: float = 0.0
) -> TunnelClip:
    """Render a camera in a tunnel with posters, in which two discs move in circles.

    Args:
        seed: Selects the posters, the direction of travel and the discs' phases.
        camera_speed: The camera's forward speed in metres per second.
        frame_count: The number of frames, at `FRAME_RATE`.
        sway: The amplitude in pixels with which the camera turns from side to side.
    """
    rng = np.random.default_rng(seed)
    texture = _make_wall_texture(rng)
    centre_x, centre_y = np.multiply(FRAME_SIZE, rng.uniform(0.42, 0.58, 2)).tolist()
    phases = rng.uniform(0, math.tau, 2)
    clip = TunnelClip([], [])
    for index in range(frame_count):
        time = index / FRAME_RATE
        focus_x = centre_x + sway * math.sin(math.tau * _SWAY_FREQUENCY * time)
        positions = [
            (
                focus_x + side * 2 * _ORBIT_RADIUS + _ORBIT_RADIUS * math.cos(angle),
                centre_y + _ORBIT_RADIUS * math.sin(angle),
            )
            for side, angle in zip((-1, 1), phases + _ORBIT_SPEED * time, strict=True)
        ]
        discs = [(x, y, colour) for (x, y), colour in zip(positions, _DISC_COLOURS, strict=True)]
        tunnel = _render_tunnel(texture, (focus_x, centre_y), camera_speed * time)
        clip.images.append(add_noise(draw_discs(tunnel, discs, _DISC_RADIUS), 2, index))
        clip.disc_positions.append(positions)
    return clip


def apply_flicker(images: Sequence[Image], flicker: Flicker) -> list[Image]:
    """Return the consecutive `images` multiplied by the gain of `flicker`."""
    line_count = images[0].shape[flicker.axis]
    phases = np.linspace(0, flicker.band_count, line_count, dtype=np.float32)
    phases = phases.reshape((-1, 1, 1) if flicker.axis == 0 else (-1, 1))
    flickering_images = []
    for index, image in enumerate(images):
        gains = 1 + flicker.amplitude * np.sin(math.tau * (phases + flicker.drift * index))
        flickering_images.append(np.minimum(image * gains, 255).astype(np.uint8))
    return flickering_images


def duplicate_frames[ItemT](items: Sequence[ItemT], ratio: float) -> list[ItemT]:
    """Return as many frames as `items`, of which one in `ratio` is new and the rest repeat it."""
    return [items[math.ceil(index // ratio * ratio)] for index in range(len(items))]


def process_images(images: Sequence[Image], profile: str = "live") -> list[Result]:
    """Return the results of a new model with `profile` for `images`, at `FRAME_RATE`."""
    attention = Attention(profile)
    return [attention.process(image, index / FRAME_RATE) for index, image in enumerate(images)]


def measure_motion_share(results: Sequence[Result]) -> float:
    """Return motion's mean share of the first spot in `results`, after `SETTLING_FRAME_COUNT`."""
    shares = [result.spots[0].shares["motion"] for result in results[SETTLING_FRAME_COUNT:]]
    return float(np.mean(shares))


def measure_scenery_fraction(clip: TunnelClip, profile: str = "live") -> float:
    """Return the fraction of the first two spots of `profile` that are on no disc of `clip`."""
    frames = list(zip(process_images(clip.images, profile), clip.disc_positions, strict=True))
    is_on_scenery = [
        all(math.dist((spot.x, spot.y), position) > _HIT_RADIUS for position in positions)
        for result, positions in frames[SETTLING_FRAME_COUNT:]
        for spot in result.spots[:2]
    ]
    return float(np.mean(is_on_scenery))
