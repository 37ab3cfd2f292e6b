"""Randomly augmented batches of the packed images and their fixations, made on the device.

Points are (x, y) from -1 to 1 across an image, as `grid_sample` takes them; NaN pads a row. Sizes
are (width, height) in pixels. A view is an affine resampling of an image.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

# As `scripts.objects.pack` stores them: OSIE, MIT, the video clips, and images without fixations.
SAMPLE_CATEGORIES = ("pictures", "snapshots", "clips", "unlabelled")
VIEW_SIZE = (518, 364)  # The teacher's input: a whole number of its 14-pixel patches.

_MAX_LOG_STRETCH = 0.18  # of each axis
_MAX_ROTATION_RADIANS = 0.12
_GREYSCALE_PROBABILITY = 0.08


@dataclass
class TrainingBatch:
    """Views of n images, with their fixations."""

    bgr: Tensor  # (n, 3, height, width), from 0 to 1
    points: Tensor  # (n, k, 2), in the view's coordinates
    category_indices: Tensor  # (n,), into `SAMPLE_CATEGORIES`
    view_to_image: Tensor  # (n, 2, 3): affine maps to the image, in which centre bias is defined


def compute_sampling_grid(view_to_image: Tensor, size: tuple[int, int]) -> Tensor:
    """Return the image coordinates of every pixel of views of `size`: (n, height, width, 2).

    `view_to_image` is (n, 2, 3). This is faster than `affine_grid`.
    """
    device = view_to_image.device
    width, height = size
    # The pixel centres of a view, from -1 to 1.
    xs = (torch.arange(width, device=device) * 2 + 1) / width - 1
    ys = (torch.arange(height, device=device) * 2 + 1) / height - 1
    # The three columns of each affine map, each of shape (n, 1, 1, 2).
    x_axis, y_axis, centre = view_to_image[:, None, None].unbind(4)
    return x_axis * xs[:, None] + (y_axis * ys[:, None, None] + centre)


def _sample_uniform(like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """Return uniform random values of shape (len(`like`), *`shape`), on the device of `like`."""
    return torch.rand(len(like), *shape, device=like.device) * (high - low) + low


def _sample_view_transforms(
    indices: Tensor, zoom_range: tuple[float, float], strength: float
) -> Tensor:
    """Return a random zoom, stretch, shift, flip and rotation for each of `indices`: (n, 2, 3)."""
    min_log_zoom, max_log_zoom = np.log(zoom_range)
    zoom = _sample_uniform(indices, min_log_zoom, max_log_zoom, 1).exp()
    stretch = (_sample_uniform(indices, -_MAX_LOG_STRETCH, _MAX_LOG_STRETCH, 2) * strength).exp()
    scale = zoom * stretch
    shift = _sample_uniform(indices, -1, 1, 2) * ((1 - scale).abs() + 0.05)
    scale[:, 0] *= _sample_uniform(indices, -1, 1).sign()
    angle = _sample_uniform(indices, -_MAX_ROTATION_RADIANS, _MAX_ROTATION_RADIANS) * strength
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    return torch.cat([rotation * scale[:, None], shift[..., None]], 2)


def _jitter_colours(bgr: Tensor) -> Tensor:
    """Return `bgr` with a random saturation, gamma, gain, white balance and offset per image."""
    saturation = _sample_uniform(bgr, 0.6, 1.3, 1, 1, 1)
    is_greyscale = _sample_uniform(bgr, 0, 1, 1, 1, 1) <= _GREYSCALE_PROBABILITY
    gamma = _sample_uniform(bgr, -0.4, 0.4, 1, 1, 1).exp()
    gain = _sample_uniform(bgr, 0.65, 1.15, 1, 1, 1)
    channel_gains = _sample_uniform(bgr, 0.92, 1.08, 3, 1, 1)
    offset = _sample_uniform(bgr, -0.05, 0.08, 1, 1, 1)

    grey = bgr.mean(1, keepdim=True)
    saturated = (grey + (bgr - grey) * saturation.masked_fill(is_greyscale, 0)).clamp(0, 1)
    return (saturated**gamma * gain * channel_gains + offset).clamp(0, 1)


class PackedDataset:
    """The file at `path`, which `scripts.objects.pack` wrote, decoded onto the torch `device`.

    Attributes:
        bgr: The n images: uint8, (n, 3, height, width).
        points: Their fixations: (n, k, 2).
        category_indices: Into `SAMPLE_CATEGORIES`: (n,).
        stimulus_names: The file that each image is from: a NumPy array, (n,).
        input_sizes: The size to which foveate scales each image for the network: (n, 2).
        held_out_mask: True for the images that are never trained on: (n,).
    """

    def __init__(self, path: Path, device: str) -> None:
        arrays = np.load(path)
        images: list[cv2.typing.MatLike] = []
        for jpeg in np.split(arrays["jpegs"], arrays["ends"][:-1]):
            image = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
            if image is None:
                raise ValueError(f"Image {len(images)} of path={path} is not a valid JPEG")
            images.append(image)
        self.bgr = torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2)
        self.points = torch.from_numpy(arrays["points"]).to(device)
        self.category_indices = torch.tensor(
            [SAMPLE_CATEGORIES.index(category) for category in arrays["kinds"]], device=device
        )
        self.stimulus_names = arrays["groups"]
        self.input_sizes = torch.from_numpy(arrays["input_sizes"]).to(device)
        self.held_out_mask = torch.from_numpy(arrays["held_out"]).to(device)

    def compute_sampling_probabilities(self, category_fractions: tuple[float, ...]) -> Tensor:
        """Return each image's probability, so that the categories get `category_fractions`.

        Held-out images get 0.
        """
        counts = torch.bincount(
            self.category_indices[~self.held_out_mask], minlength=len(SAMPLE_CATEGORIES)
        )
        category_probabilities = self.points.new_tensor(category_fractions) / counts.clamp(min=1)
        return category_probabilities[self.category_indices].masked_fill(self.held_out_mask, 0)

    def group_by_input_size(self, indices: Tensor) -> Iterator[tuple[Tensor, tuple[int, int]]]:
        """Yield each subset of the image `indices` that shares an input size, with that size."""
        sizes = self.input_sizes[indices]
        for size in sizes.unique(dim=0):
            width, height = size.tolist()
            yield indices[(sizes == size).all(1)], (width, height)

    def make_unaugmented_batch(self, indices: Tensor) -> TrainingBatch:
        """Return the whole images at `indices`, at `VIEW_SIZE`."""
        identity = torch.eye(2, 3, device=indices.device).repeat(len(indices), 1, 1)
        return self._render_views(indices, identity, VIEW_SIZE)

    def sample_batch(
        self, probabilities: Tensor, batch_size: int, zoom_range: tuple[float, float]
    ) -> TrainingBatch:
        """Draw `batch_size` images with `probabilities`, and augment them within `zoom_range`."""
        indices = torch.multinomial(probabilities, batch_size, replacement=True)
        return self.make_augmented_batch(indices, zoom_range, VIEW_SIZE)

    def make_augmented_batch(
        self,
        indices: Tensor,
        zoom_range: tuple[float, float],
        size: tuple[int, int],
        strength: float = 1,
    ) -> TrainingBatch:
        """Return randomly flipped, rotated, stretched and recoloured views.

        Args:
            indices: The images to use.
            zoom_range: The minimum and maximum extent of a view, as a fraction of its image.
            size: The size of the views.
            strength: Scales the rotation, the stretch and the colour change, from 0 to 1.
        """
        view_to_image = _sample_view_transforms(indices, zoom_range, strength)
        batch = self._render_views(indices, view_to_image, size)
        batch.bgr = batch.bgr.lerp(_jitter_colours(batch.bgr), strength)
        return batch

    def _render_views(
        self, indices: Tensor, view_to_image: Tensor, size: tuple[int, int]
    ) -> TrainingBatch:
        """Resample the images, and map their fixations. Those outside a view become NaN."""
        grid = compute_sampling_grid(view_to_image, size)
        bgr = F.grid_sample(self.bgr[indices] / 255, grid, align_corners=False)
        # Points are row vectors, so they are multiplied by the transposed inverse of [a b; c d].
        a, b, c, d = view_to_image[:, :, :2].flatten(1).unbind(1)
        determinant = (a * d - b * c).view(-1, 1, 1)
        transposed_inverse = torch.stack([d, -c, -b, a], 1).view(-1, 2, 2) / determinant
        points = (self.points[indices] - view_to_image[:, None, :, 2]) @ transposed_inverse
        is_outside = (points.abs() > 1).any(2, keepdim=True)
        points = points.masked_fill(is_outside, torch.nan)
        return TrainingBatch(bgr, points, self.category_indices[indices], view_to_image)


def apply_cutmix(bgr: Tensor) -> Tensor:
    """Paste a random rectangle of the previous image into each of `bgr`, (n, 3, height, width).

    This makes scenes that occur in no photograph.
    """
    batch_size, _, height, width = bgr.shape
    centre = torch.rand(2, batch_size, 1, 1, 1, device=bgr.device)
    half_size = torch.rand_like(centre) * 0.35 + 0.15
    xs = torch.linspace(0, 1, width, device=bgr.device)
    ys = torch.linspace(0, 1, height, device=bgr.device)[:, None]
    is_inside = ((xs - centre[0]).abs() < half_size[0]) & ((ys - centre[1]).abs() < half_size[1])
    return torch.where(is_inside, bgr.roll(1, 0), bgr)
